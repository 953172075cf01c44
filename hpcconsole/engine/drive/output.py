"""An ended attempt's output, as far as it has been fetched and read."""

from collections.abc import Iterator

from msgspec import Struct, field

from hpcconsole.catalog.spec import Spec
from hpcconsole.readers.reading import STREAMS, Reading, file_stream
from hpcconsole.store.excerpts import HEAD, TAIL, Excerpt
from hpcconsole.store.model import Attempt, Step


class Stream(Struct, eq=False):
    step: Step
    name: str
    size: int | None
    """From the exit record. Without one, it is whatever is there."""
    offset: int = 0
    kept: Excerpt = field(default_factory=Excerpt)
    done: bool = False

    @property
    def file(self) -> str:
        return self.step.log_name(self.name)


class Output:
    def __init__(self, attempt: Attempt, spec: Spec, now: float) -> None:
        self.reading = Reading(spec, attempt.case.params)
        self.waiting_since = now
        """When it last got data, or had to wait its turn."""
        self.streams = []
        for step in attempt.steps:
            if step.exit:
                sizes = {"stdout": step.exit.stdout, "stderr": step.exit.stderr}
                sizes |= {file_stream(n): size for n, size in enumerate(step.exit.files)}
                self.streams += [
                    Stream(step, name, size, done=not size) for name, size in sizes.items()
                ]
            elif step.started:
                self.streams += [Stream(step, name, None) for name in STREAMS]

    @property
    def missing(self) -> Stream | None:
        """The first stream that is not whole yet."""
        return next((stream for stream in self.streams if not stream.done), None)

    def next_streams(self) -> Iterator[Stream]:
        """At most one of each name, since a chain's stages are read in order."""
        for name in dict.fromkeys(stream.name for stream in self.streams):
            for stream in self.streams:
                if stream.name == name and not stream.done:
                    yield stream
                    break

    def kept(self, step: Step, name: str) -> bytes:
        return next((s.kept.data for s in self.streams if s.step is step and s.name == name), b"")

    def kept_files(self, step: Step) -> bytes:
        own = (s for s in self.streams if s.step is step and s.name not in STREAMS)
        return b"".join(stream.kept.data for stream in own)

    def take(self, stream: Stream, data: bytes) -> None:
        """`data` is what the file holds from the stream's offset on, or some of that."""
        end = stream.size or 0
        data = data[: end - stream.offset]
        stream.offset += len(data)
        stream.done = stream.offset >= end
        self.reading.feed(stream.step.index, stream.name, data, last=stream.done)
        stream.kept.add(data)
        head_is_kept = len(stream.kept.head) == HEAD
        if head_is_kept and not self.reading.wants(stream.step.index, stream.name):
            stream.offset = max(stream.offset, end - TAIL)  # nobody reads the middle
