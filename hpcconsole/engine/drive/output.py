"""An ended attempt's output, as far as it has been fetched and read."""

from collections.abc import Iterable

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
    file: str
    offset: int = 0
    kept: Excerpt = field(default_factory=Excerpt)
    done: bool = False


def _sizes(step: Step) -> dict[str, int | None]:
    if not step.exit:
        return dict.fromkeys(STREAMS) if step.started else {}
    sizes: dict[str, int | None] = {"stdout": step.exit.stdout, "stderr": step.exit.stderr}
    for number, size in enumerate(step.exit.files):
        sizes[file_stream(number)] = size
    return sizes


class Output:
    def __init__(self, attempt: Attempt, spec: Spec, now: float) -> None:
        self.reading = Reading(spec, attempt.case.params)
        self.waiting_since = now
        """When it last got data, or had to wait its turn."""
        self.streams = [
            Stream(step, name, size, step.log_name(name))
            for step in attempt.steps
            for name, size in _sizes(step).items()
            if size != 0
        ]
        """Without those that are known to be empty."""

    @property
    def missing(self) -> Stream | None:
        """The first stream that is not whole yet."""
        for stream in self.streams:
            if not stream.done:
                return stream
        return None

    def next_streams(self) -> Iterable[Stream]:
        """At most one of each name, since a chain's stages are read in order."""
        by_name: dict[str, Stream] = {}
        for stream in self.streams:
            if not stream.done:
                by_name.setdefault(stream.name, stream)
        return by_name.values()

    def kept(self, step: Step, name: str) -> bytes:
        for stream in self.streams:
            if stream.step is step and stream.name == name:
                return stream.kept.data
        return b""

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
