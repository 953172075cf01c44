"""Between two rounds of a burn-in: sums the last one up, tidies, waits, and begins the next.

A round is a whole run, with its phases and retests. The next begins in a journal of its own, which
holds all that is still wanted. So neither the files nor the time to replay them grow.
"""

import logging
from concurrent.futures import Future
from math import inf

from msgspec.structs import replace

from hpcconsole.base.errors import Problem
from hpcconsole.diagnosis.burn_in.ledger import Ending, Ledger
from hpcconsole.diagnosis.causes import ACCUSING, Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.drive import stragglers
from hpcconsole.engine.drive.context import Context
from hpcconsole.store import burn_in, events, journal

# In seconds, from the start of one round to that of the next. A few quick rounds do no harm, so
# the least period grows with their number.
_LEAST_PERIOD, _PERIOD_A_ROUND, _STEADY_PERIOD = 2, 0.05, 30
_PERIOD_A_JOB = 0.1
_PERIOD_WITHOUT_A_SCHEDULER = 0.25
_FIRST_BACKOFF, _LONGEST_BACKOFF = 5, 600
_MOST_OVERHEAD = 120  # of a round, that counts towards the duration
_MOST_IDLE_ROUNDS = 20  # in a row: over two hours of them
_log = logging.getLogger(__name__)


class Rounds:
    """For one round. Call `tick` only while it has nothing left to do."""

    def __init__(self, context: Context, *, submits: bool) -> None:
        self._context = context
        self._submits = submits
        self._ended_at = inf
        self._ledger: Ledger | None = None
        self._version = 0
        self._tidying: Future[None] | None = None

    def tick(self) -> bool:
        """Whether the next round has begun, for which the driver has to start afresh."""
        context = self._context
        self._ended_at = min(self._ended_at, context.now())
        if self._ledger is None or self._version != context.run.version:
            self._ledger = burn_in.folded(context.run, self._seconds())
            self._version = context.run.version
        if ending := self._ending(self._ledger):
            self._end(self._ledger, ending)
            return False
        if not self._submits or not self._is_tidy():
            return False
        if context.now() < self._due(self._ledger):
            return False
        self._begin_next(burn_in.folded(context.run, self._seconds(with_pause=True)))
        return True

    def _seconds(self, *, with_pause: bool = False) -> float:
        """How long the round took. Long stretches in which no case ran warm nothing up."""
        context = self._context
        spans = [(a.started, a.ended) for a in context.run.concluded if a.started and a.ended]
        running = reached = 0.0
        for started, ended in sorted(spans):
            running += max(0, ended - max(started, reached))
            reached = max(reached, ended)
        followed = (context.now() if with_pause else self._ended_at) - context.began
        return max(running, min(followed, running + _MOST_OVERHEAD))

    def _ending(self, ledger: Ledger) -> Ending | None:
        context, run, options = self._context, self._context.run, self._context.run.options
        assert run.burn_in
        if run.burn_in.ending:  # and this was a rerun
            return run.burn_in.ending
        done = bool(options.repeat) and ledger.counted >= options.repeat
        done = done or (bool(options.duration) and ledger.seconds >= options.duration)
        if done and not ledger.cut_short:
            return Ending.DONE
        if run.cancelled:
            return Ending.CANCELLED
        if self._is_hopeless(ledger):
            return Ending.NOTHING_RUNS
        if deadline := self._users_deadline():
            # A round that the deadline cut short would leave its nodes untested.
            a_round = ledger.seconds / max(ledger.counted, 1)
            if context.has_passed(deadline - max(a_round, self._due(ledger) - self._ended_at)):
                return Ending.DEADLINE
        return None

    def _users_deadline(self) -> float | None:
        """The one that a sweep has by default is for each round."""
        run = self._context.run
        return None if run.options.retest_time else run.cases[0].attempts[0].deadline

    def _is_hopeless(self, ledger: Ledger) -> bool:
        if _idle_in_a_row(ledger) >= _MOST_IDLE_ROUNDS:
            return True
        attempts = self._context.run.concluded
        may_run = (*ACCUSING, Kind.SITE)
        is_futile = not any(a.status is Status.PASSED or a.kind in may_run for a in attempts)
        return ledger.rounds == 1 and is_futile

    def _due(self, ledger: Ledger) -> float:
        """When the next round may begin."""
        context = self._context
        if idle := _idle_in_a_row(ledger):
            return self._ended_at + min(_FIRST_BACKOFF * 2.0 ** (idle - 1), _LONGEST_BACKOFF)
        if context.cluster.backend.name == "local":
            return context.began + _PERIOD_WITHOUT_A_SCHEDULER
        jobs = sum(job.size for job in context.run.jobs.values() if not job.allocation)
        jobs += len(context.run.allocations)
        by_number = min(ledger.rounds * _PERIOD_A_ROUND, _STEADY_PERIOD)
        return context.began + max(_LEAST_PERIOD, by_number, jobs * _PERIOD_A_JOB)

    def _is_tidy(self) -> bool:
        """This round's files stay for one more: a job that went in twice must find its claims."""
        context = self._context
        if self._tidying is None:
            failures = burn_in.worth_keeping(context.run)
            stems = [a.case.stem for a in failures if a.case.past and a.case.past.went_wrong]
            workdir, number = context.workdir, context.run.round
            self._tidying = context.errands.act(lambda: workdir.forget_rounds(number, stems))
        if not self._tidying.done():
            return False
        try:
            self._tidying.result()
        except Problem as error:
            _log.debug("old rounds stay on the cluster until the next has ended: %s", error)
        return True

    def _end(self, ledger: Ledger, ending: Ending) -> None:
        run = self._context.run
        assert run.burn_in
        if run.burn_in.ending:  # a rerun makes it no longer
            ledger = replace(ledger, seconds=run.burn_in.ledger.seconds)
        _log.info("the burn-in ends after %d rounds: %s", ledger.rounds, ending)
        diagnosis = burn_in.diagnose(run, ledger, run.by_id)
        self._context.emit(events.RoundsEnded(ledger, ending, diagnosis))

    def _begin_next(self, ledger: Ledger) -> None:
        context, run, writer = self._context, self._context.run, self._context.journal
        *opening, first = journal.opening(context.folder)
        assert isinstance(first, events.RoundBegan)
        opening = [e for e in opening if not isinstance(e, events.Defined | events.SettingsChanged)]
        now, deadline = context.clock.wall(), self._users_deadline()
        if run.options.retest_time:
            deadline = now + run.options.deadline
        writer.start_afresh()
        past = [
            burn_in.as_past(run, context.folder, attempt, writer.keep)
            for attempt in burn_in.worth_keeping(run)
        ]
        began = events.RoundBegan(
            at=now,
            cases=first.cases,
            deadline=deadline,
            number=run.round + 1,
            ledger=ledger,
            diagnosis=burn_in.diagnose(run, ledger, {each.case.id for each in past}, goes_on=True),
            past=past,
        )
        settings = events.SettingsChanged(run.settings, run.options.flags)
        # Until the last of these, they say only what is known. So a torn write changes nothing.
        for event in (*map(events.Defined.of, list(run.definitions.values())), *opening, settings):
            context.emit(event)
        context.emit(began)
        stragglers.leave_out_hanging_nodes(context)
        writer.commit()
        writer.forget_earlier()
        _log.info("round %d has begun", run.round)


def _idle_in_a_row(ledger: Ledger) -> int:
    if ledger.idle.last != ledger.rounds:
        return 0
    first, last = ledger.idle.spans[-1]
    return last - first + 1
