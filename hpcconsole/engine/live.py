"""The metrics of an attempt that is still running, read from its log as that grows."""

from hpcconsole.readers.metrics import Series
from hpcconsole.readers.reading import STREAMS, Reading
from hpcconsole.shell import files
from hpcconsole.shell.protocol import Shell
from hpcconsole.store.definitions import Specs
from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run

_MOST_BYTES = 1 << 20  # of one log in one update


class LiveMetrics:
    def __init__(self, run: Run, attempt: Attempt) -> None:
        self._run, self._attempt = run, attempt
        self._reading = Reading(Specs().of(attempt))
        self._offsets: dict[tuple[int, str], int] = {}

    def update(self, shell: Shell) -> list[Series]:
        streams = [
            (step, stream)
            for step in self._attempt.steps
            for stream in STREAMS
            if step.started and self._reading.wants(step.index, stream)
        ]
        wanted = []
        for step, name in streams:
            path = f"{self._run.remote}/{step.log_name(name)}"
            wanted.append((path, self._offsets.get((step.index, name), 0), _MOST_BYTES))
        for (step, name), chunk in zip(streams, files.read_chunks(shell, wanted), strict=True):
            if chunk and chunk.data:
                self._offsets[step.index, name] = chunk.end
                self._reading.feed(step.index, name, chunk.data)
        # Copies, since another thread draws them while the next update appends.
        return [s._replace(sizes=[*s.sizes], values=[*s.values]) for s in self._reading.series()]
