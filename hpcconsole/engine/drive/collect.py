"""Fetches the output of attempts that have ended, judges it, and keeps a bounded copy."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from msgspec.structs import replace

from hpcconsole.base.text import decode
from hpcconsole.diagnosis import causes, site_trouble, verdict
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive import endings
from hpcconsole.engine.drive.cleanups import Cleanups
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.readers.evidence import telling_lines
from hpcconsole.readers.reading import STREAMS, Reading
from hpcconsole.shell import files
from hpcconsole.store import events
from hpcconsole.store.logs import HEAD, TAIL, Excerpt
from hpcconsole.store.model import Attempt, Step

_CHUNK = 2 << 20
_BYTES_A_FETCH = 8 << 20
_GO_ON_FOR = 0.25  # seconds; then cancels and other cases get their turn
_GIVE_WAY_AFTER = 5  # seconds, within one fetch, which only slow patterns reach
_AT_ONCE = 1000
_MEMORY = re.compile(r"exceeded (job )?memory limit|oom.kill", re.IGNORECASE)


@dataclass(eq=False)
class _Stream:
    step: Step
    name: str
    size: int | None
    """From the exit record. Without one, whatever is there."""
    offset: int = 0
    kept: Excerpt = field(default_factory=Excerpt)
    done: bool = False

    def take(self, data: bytes, reading: Reading, end: int) -> None:
        data = data[: end - self.offset]
        self.offset += len(data)
        self.done = self.offset >= end
        reading.feed(self.step.index, self.name, data, last=self.done)
        self.kept.add(data)
        if len(self.kept.head) == HEAD and not reading.wants(self.step.index, self.name):
            self.offset = max(self.offset, end - TAIL)


@dataclass
class _Collection:
    reading: Reading
    streams: list[_Stream]
    progressed: float = field(default_factory=time.monotonic)


class Collector:
    def __init__(self, context: Context, watch: Watch) -> None:
        self._context = context
        self._watch = watch
        self._cleanups = Cleanups(context)
        self._ended: dict[Attempt, None] = {}
        self._open: dict[Attempt, _Collection] = {}
        self.backlogged = False
        """Whether the last tick made progress and left more to do."""

    def consider(self, attempts: Iterable[Attempt]) -> None:
        live = self._context.run.live
        self._ended |= {
            attempt: None for attempt in attempts if attempt in live and attempt.current.exit
        }

    def tick(self) -> bool:
        """Whether anything moved."""
        context = self._context
        ready = (a for a in {**self._ended, **context.endings} if a not in self._open)
        for attempt in list(islice(filter(self._is_settled, ready), _AT_ONCE - len(self._open))):
            self._open[attempt] = self._begin(attempt)
        began = time.monotonic()
        moved = more = self._fetch()
        while more and time.monotonic() < began + _GO_ON_FOR:
            more = self._fetch()
        patience = context.run.settings.output_wait
        for attempt, collection in list(self._open.items()):
            whole = all(stream.done for stream in collection.streams)
            if whole or began - collection.progressed > patience:
                if attempt in context.run.live:
                    self._conclude(attempt, collection)
                for waiting in (self._open, self._ended, context.endings):
                    waiting.pop(attempt, None)
                moved = True
        self.backlogged = moved and bool(self._open or self._ended or context.endings)
        return moved

    def _is_settled(self, attempt: Attempt) -> bool:
        """A cancel or a node failure can look like a crash from inside the job, so ask."""
        step, context = attempt.current, self._context
        exit = step.exit
        if not exit:
            return self._cleanups.is_through(attempt)
        context.endings.pop(attempt, None)  # its own record outranks a guess
        self._ended[attempt] = None
        odd = exit.code > 128 or len(step.nodes) > 1
        if exit.ok or not (exit.stopped == "signal" or (odd and not exit.stopped)):
            return True
        answered, seen = (True, None) if attempt.cancelling else self._watch.word_on(step)
        together = exit.stopped or not (seen and seen.ended) or seen.ended - exit.at < 5
        if answered and together and (ending := endings.by_scheduler(context, step, seen)):
            context.end(attempt, ending)
        return answered

    def _begin(self, attempt: Attempt) -> _Collection:
        streams = [
            _Stream(step, name, getattr(step.exit, name, None))
            for step in attempt.steps
            if step.exit or step.started
            for name in STREAMS
        ]
        for stream in streams:
            stream.done = stream.size == 0
        return _Collection(Reading(self._context.planner.specs.of(attempt)), streams)

    def _fetch(self) -> bool:
        shell, remote = self._context.cluster.shell, self._context.run.remote
        small, large, budget = [], [], _BYTES_A_FETCH
        for collection in self._open.values():
            for name in STREAMS:  # a stream's stages are read in order
                stream = next(
                    (s for s in collection.streams if s.name == name and not s.done), None
                )
                if stream is None or budget <= 0:
                    collection.progressed = time.monotonic() if stream else collection.progressed
                elif stream.size is not None and stream.size <= HEAD + TAIL:
                    small.append((collection, stream))
                    budget -= stream.size
                else:
                    large.append((collection, stream))
                    budget -= _CHUNK if stream.size else TAIL
        moved = False
        names = [stream.step.log_name(stream.name) for _, stream in small]
        heads = files.read_heads(shell, remote, names, HEAD + TAIL)
        give_way = time.monotonic() + _GIVE_WAY_AFTER
        for (collection, stream), name in zip(small, names, strict=True):
            if moved and time.monotonic() > give_way:
                collection.progressed = time.monotonic()
            elif len(heads.get(name, b"")) >= (stream.size or 0):
                stream.take(heads[name], collection.reading, stream.size or 0)
                collection.progressed, moved = time.monotonic(), True
        wanted = [(f"{remote}/{s.step.log_name(s.name)}", s.offset, _CHUNK) for _, s in large]
        for (collection, stream), chunk in zip(
            large, files.read_chunks(shell, wanted), strict=True
        ):
            if stream.size is None:
                stream.size = chunk.size if chunk else 0
            if (chunk and chunk.data) or not stream.size:
                stream.take(chunk.data if chunk else b"", collection.reading, stream.size)
                collection.progressed, moved = time.monotonic(), True
        return moved

    def _conclude(self, attempt: Attempt, collection: _Collection) -> None:
        context, step = self._context, attempt.current
        own = {s.name: s.kept.data for s in collection.streams if s.step is step}
        ending, nodes = context.endings.get(attempt, (None, ""))
        found = self._misplaced(attempt) or ending or self._judge(attempt, collection)
        metrics = collection.reading.series()
        if step.exit and not ending:
            found = site_trouble.excuse(
                found,
                step.exit._replace(
                    suspended=any(s.exit and s.exit.suspended for s in attempt.steps)
                ),
                own.get("stdout", b""),
                own.get("stderr", b""),
                workdir=context.run.settings.workdir,
                measured=bool(metrics),
            )
            metrics = [] if found.kind is Kind.SITE else metrics
        evidence = []
        if found.status in (Status.FAILED, Status.ERROR):
            evidence = telling_lines(own.get("stdout", b""), own.get("stderr", b""))
        if found.status is Status.ERROR and step.job and (not step.exit or step.exit.stopped):
            path = f"{context.run.remote}/jobs/{step.job.token}.{step.task}.log"
            if log := files.read_chunks(context.cluster.shell, [(path, -4096, 4096)])[0]:
                evidence += telling_lines(b"", log.data)
                if step.started and not step.job.packed and _MEMORY.search(decode(log.data)):
                    found = endings.OUT_OF_MEMORY
        if evidence and _says_little(found, collection.reading, step):
            found = replace(found, last_line=evidence[-1])
        if step.name and not step.succeeded:
            found = replace(found, stage=step.name)
        if cleanup := self._cleanups.remarks.pop(attempt, None):
            found = replace(found, cleanup=cleanup)
        if step.exit and step.exit.cleanup:
            found = replace(found, cleanup=causes.CleanupFailed(step.exit.cleanup))
            if found.status in (Status.PASSED, Status.SKIPPED):
                found = replace(found, status=Status.ERROR)
        logs = [
            events.KeptLog(
                s.step.index, s.name, s.offset, len(s.kept.head), context.journal.keep(s.kept.data)
            )
            for s in collection.streams
            if s.kept.head and s.name not in s.step.logs
        ]
        context.conclude(attempt, found, metrics=metrics, logs=logs, evidence=evidence, nodes=nodes)

    def _misplaced(self, attempt: Attempt) -> Verdict | None:
        """extra_args or a site's filter can send a job to other nodes than it asked for."""
        for step in attempt.steps if attempt.hosts else ():
            asked = attempt.hosts[: self._context.planner.program(step).resources.node_count]
            if step.attempt is attempt and step.nodes and not set(asked) <= set(step.nodes):
                return verdict.untested(causes.Misplaced(step.nodes, asked), allowed=False)
        return None

    def _judge(self, attempt: Attempt, collection: _Collection) -> Verdict:
        step, reading = attempt.current, collection.reading
        assert step.exit
        program = self._context.planner.program(step)
        found = verdict.of_exit(step.exit, program.expect.exit_code, program.parts[0].time)
        missing = next((stream for stream in collection.streams if not stream.done), None)
        if found is None and missing:
            path = f"{self._context.run.remote}/{missing.step.log_name(missing.name)}"
            return Verdict(
                Status.ERROR, causes.OutputMissing(missing.name, missing.size or 0, path)
            )
        if found and not (missing or reading.obstacle or step.exit.stopped or step.exit.said):
            fault = reading.reader_fault(step.index, step.exit.code)
            return verdict.of_output([fault]) if fault else found
        if found:
            return found
        if reading.obstacle:
            return Verdict(Status.ERROR, causes.Unjudgeable(reading.obstacle))
        return verdict.of_output(reading.faults(), reading.assumption())


def _says_little(found: Verdict, reading: Reading, step: Step) -> bool:
    """Whether the last line of the output should be added to the cause."""
    if isinstance(found.cause, causes.BadOutput):
        return reading.printed_nothing(step.index)
    return isinstance(found.cause, causes.ExitCode | causes.ExitAfterSkip)
