"""Tasks that have left the queue while steps of theirs have no exit record."""

import logging
from collections.abc import Callable, Collection
from typing import NamedTuple

from hpcconsole.backends.model import JobState, Seen
from hpcconsole.engine import builds
from hpcconsole.engine.drive import endings
from hpcconsole.engine.drive.context import Context
from hpcconsole.store.model import Job, Step

# Seconds for which records are awaited when the scheduler has said what became of the job.
_GRACE = 2
_GRACE_OF_A_PACK = 10

_log = logging.getLogger(__name__)


class Slot(NamedTuple):
    """One task of a job."""

    job: Job
    task: int

    @property
    def steps(self) -> Collection[Step]:
        """Those that have not ended."""
        return self.job.live.get(self.task, ())


class _Gone(NamedTuple):
    due: float
    seen: Seen | None


class Missing:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._gone: dict[Slot, _Gone] = {}
        self._absent_since: dict[Slot, float] = {}
        self.never_arrived: dict[Job, None] = {}
        """Submissions for the submitter to send again."""
        self.overdue = False
        """Whether the last poll found a task whose records are no longer worth waiting for."""

    def has_gone(self, slot: Slot) -> bool:
        return slot in self._gone

    def active(self, slot: Slot) -> None:
        self._absent_since.pop(slot, None)
        self._gone.pop(slot, None)

    def requeued(self, slot: Slot, seen: Seen) -> None:
        self._absent_since.pop(slot, None)
        self._gone.setdefault(slot, _Gone(self._context.now() + self._grace(slot, seen), seen))

    def ended(self, slot: Slot, seen: Seen | None) -> None:
        context = self._context
        self._absent_since.pop(slot, None)
        if slot not in self._gone:
            grace = self._grace(slot, seen)
            self._gone[slot] = _Gone(context.now() + grace, seen)
            self.overdue |= grace <= 0
        context.note(slot.steps, "its job has ended; waiting for its records")

    def absent(self, slot: Slot, polled: float) -> bool:
        """Whether another poll has to confirm it. One absence proves nothing."""
        job = slot.job
        if slot in self._gone or self._may_run_unseen(slot):
            return False
        if polled - self._absent_since.setdefault(slot, polled) < 1:
            return True
        if job.id or job.began or all(step.attempt.cancelling for step in slot.steps):
            self.ended(slot, None)
        else:
            self.never_arrived[job] = None
            del self._absent_since[slot]
        return False

    def end_overdue(self, may_have_more: Callable[[Step], bool]) -> None:
        """Call it just after a look at the inbox, so that one comes between poll and verdict."""
        now, self.overdue = self._context.now(), False
        for slot, gone in list(self._gone.items()):
            if not slot.steps:
                del self._gone[slot]
            elif gone.due <= now and not any(map(may_have_more, slot.steps)):
                state = gone.seen.state if gone.seen else "not listed"
                _log.info(
                    "job %s, task %d, is %s, without records", slot.job.name, slot.task, state
                )
                endings.job_ended(self._context, slot.job, slot.task, gone.seen)
                del self._gone[slot]

    def _may_run_unseen(self, slot: Slot) -> bool:
        """A process on another login node cannot be seen from this one."""
        context, job = self._context, slot.job
        if not job.host or job.host == context.cluster.host:
            return False
        limit = sum(context.planner.program(step).parts[0].time for step in slot.steps)
        limit += builds.allowance(context.planner.specs.of(step.attempt) for step in slot.steps)
        return context.age(job) < limit + 600

    def _grace(self, slot: Slot, seen: Seen | None) -> float:
        """How much longer the task's records may take to show."""
        if all(step.attempt.cancelling for step in slot.steps):
            return 0
        grace: float = self._context.run.settings.output_wait
        if seen and seen.state is not JobState.ENDED:
            # The scheduler's word explains the missing record of one step. Others, in a pack, may
            # have ended in good order, and their records may still be on their way.
            packed = len(slot.steps) > 1 and seen.state is not JobState.CANCELLED
            grace = min(grace, _GRACE_OF_A_PACK if packed else _GRACE)
        if seen and seen.ended and not seen.state.active:
            # The scheduler rounds its times down to a second.
            grace -= self._context.seconds_since(seen.ended) - 1
        return grace
