"""Fetches the output of attempts that have ended, and has each judged once it is whole."""

from collections.abc import Iterable
from itertools import islice

from hpcconsole.engine.drive import endings, judge
from hpcconsole.engine.drive.cleanups import Cleanups
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.output import Output, Stream
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.store.excerpts import HEAD, TAIL
from hpcconsole.store.model import Attempt

_CHUNK = 2 << 20
_BYTES_A_FETCH = 8 << 20
_GO_ON_FOR = 0.25  # seconds; then cancels and other cases get their turn
_GIVE_WAY_AFTER = 5  # seconds, within one fetch, which only slow patterns reach
_AT_ONCE = 1000
_SAME_MOMENT = 5  # seconds between a step's end and its job's, for one to explain the other
_Wanted = list[tuple[Output, Stream]]


class Collector:
    def __init__(self, context: Context, watch: Watch) -> None:
        self._context = context
        self._watch = watch
        self._cleanups = Cleanups(context)
        self._exited: dict[Attempt, None] = {}
        self._fetching: dict[Attempt, Output] = {}
        self.backlogged = False
        """Whether the last tick made progress and left more to do."""

    def consider(self, attempts: Iterable[Attempt]) -> None:
        live = self._context.run.live
        self._exited |= {
            attempt: None for attempt in attempts if attempt in live and attempt.current.exit
        }

    def tick(self) -> bool:
        """Whether anything moved."""
        context = self._context
        ended = (a for a in [*(self._exited | context.endings)] if a not in self._fetching)
        for attempt in list(islice(filter(self._is_ready, ended), _AT_ONCE - len(self._fetching))):
            spec = context.planner.specs.of(attempt)
            self._fetching[attempt] = Output(attempt, spec, context.now())
        began = context.now()
        moved = more = self._fetch()
        while more and context.now() < began + _GO_ON_FOR:
            more = self._fetch()
        patience = context.run.settings.output_wait
        for attempt, output in list(self._fetching.items()):
            if not output.missing or began - output.waiting_since > patience:
                self._finish(attempt, output)
                moved = True
        self.backlogged = moved and bool(self._fetching or self._exited or context.endings)
        return moved

    def _is_ready(self, attempt: Attempt) -> bool:
        """Whether all is known of how it ended, so that only its output is left to fetch."""
        context, step = self._context, attempt.current
        if not step.exit:
            return self._cleanups.is_through(attempt)
        context.endings.pop(attempt, None)  # its own record outranks a guess
        self._exited[attempt] = None
        if step.exit.ok:
            return True
        # From inside a job, a cancel or another node's failure can look like a crash.
        crashed = not step.exit.stopped and (step.exit.code > 128 or len(step.nodes) > 1)
        if not (crashed or step.exit.stopped == "signal"):
            return True
        seen = None
        if not attempt.cancelling:
            if (word := self._watch.word_on(step)) is None:
                return False
            seen = word.seen
        if crashed and seen and seen.ended and seen.ended - step.exit.at >= _SAME_MOMENT:
            return True  # its job went on after it
        if ending := endings.by_scheduler(context, step, seen):
            context.end(attempt, ending)
        return True

    def _finish(self, attempt: Attempt, output: Output) -> None:
        context = self._context
        if attempt in context.run.live:
            judge.conclude(context, attempt, output, self._cleanups.take_trouble(attempt))
        del self._fetching[attempt]
        self._exited.pop(attempt, None)
        context.endings.pop(attempt, None)

    def _fetch(self) -> bool:
        """One round trip for small files, and one for chunks of large ones. Whether data came."""
        small: _Wanted = []
        large: _Wanted = []
        budget = _BYTES_A_FETCH
        for output in self._fetching.values():
            for stream in output.next_streams():
                if budget <= 0:
                    output.waiting_since = self._context.now()
                elif stream.size is not None and stream.size <= HEAD + TAIL and not stream.offset:
                    small.append((output, stream))
                    budget -= stream.size
                else:
                    large.append((output, stream))
                    budget -= _CHUNK if stream.size else TAIL
        got_files = bool(small) and self._fetch_whole(small)
        got_chunks = bool(large) and self._fetch_chunks(large)
        return got_files or got_chunks

    def _fetch_whole(self, wanted: _Wanted) -> bool:
        context, moved = self._context, False
        heads = context.workdir.read_heads([stream.file for _, stream in wanted], HEAD + TAIL)
        now = context.now()
        give_way = now + _GIVE_WAY_AFTER
        for output, stream in wanted:
            data = heads.get(stream.file, b"")
            if moved and now > give_way:
                output.waiting_since = now
            elif len(data) >= (stream.size or 0):
                output.take(stream, data)
                output.waiting_since = now = context.now()
                moved = True
        return moved

    def _fetch_chunks(self, wanted: _Wanted) -> bool:
        context, moved = self._context, False
        chunks = context.workdir.read_chunks((s.file, s.offset, _CHUNK) for _, s in wanted)
        for (output, stream), chunk in zip(wanted, chunks, strict=True):
            data = chunk.data if chunk else b""
            if stream.size is None:
                stream.size = chunk.size if chunk else 0
            if data or not stream.size:
                output.take(stream, data)
                output.waiting_since, moved = context.now(), True
        return moved
