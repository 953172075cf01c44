"""Looks at the tasks that wait in the queue, for those that will never start."""

import logging
from collections.abc import Callable

from hpcconsole.backends.model import JobState, Seen, Target
from hpcconsole.base.errors import Problem
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.leftovers import Leftovers
from hpcconsole.engine.drive.missing import Slot
from hpcconsole.engine.drive.partitions import NotYet
from hpcconsole.store.model import Job

_STUCK_AFTER = 30  # seconds for which a job may be ending, before its nodes are looked at

_log = logging.getLogger(__name__)


class Pending:
    def __init__(
        self, context: Context, leftovers: Leftovers, ask_again: Callable[[Job, float], None]
    ) -> None:
        """`ask_again` has a job polled within so many seconds."""
        self._context = context
        self._leftovers = leftovers
        self._ask_again = ask_again
        self._unchecked: dict[Slot, Seen] = {}
        self._hopeless: set[Slot] = set()
        self._ending_since: dict[Slot, float] = {}

    def forget_sightings(self) -> None:
        self._unchecked.clear()
        self._ending_since = {slot: at for slot, at in self._ending_since.items() if slot.steps}

    def saw(self, slot: Slot, seen: Seen) -> None:
        self._unchecked[slot] = seen

    def saw_launched(self, slot: Slot, seen: Seen) -> None:
        """A job that could not be launched on a dead node ends only when that is declared down."""
        if seen.state is not JobState.ENDING or slot.job.allocation:
            return
        now = self._context.now()
        if now - self._ending_since.setdefault(slot, now) > _STUCK_AFTER:
            self._unchecked[slot] = seen

    def tick(self) -> None:
        for slot, seen in list(self._unchecked.items()):
            try:
                self._check(slot, seen)
            except NotYet:
                return
            except Problem as error:  # the next poll tries again
                _log.debug("cannot tell whether job %s can run: %s", slot.job.name, error)
            del self._unchecked[slot]

    def _check(self, slot: Slot, seen: Seen) -> None:
        context, planner = self._context, self._context.planner
        steps = list(slot.steps)
        if not steps or any(step.started for step in steps):
            return  # it has moved on since the poll
        if steps[0] is not steps[0].attempt.current:
            return  # the stage before it decides
        obstacle = planner.host_obstacle(steps[0].attempt)
        if seen.state is JobState.ENDING:
            if obstacle and isinstance(obstacle.cause, causes.NodeUnusable):
                _log.info("job %s is stuck on a node that is out of service", slot.job.name)
                context.stopping |= {step.attempt: obstacle for step in steps}
            return
        too_large = planner.too_large(steps[0], seen.partition)
        why = too_large or (seen.reason if seen.hopeless else "")
        if not why:
            self._hopeless.discard(slot)
        elif slot not in self._hopeless:  # it takes two polls: the site may be changing things
            self._hopeless.add(slot)
            self._ask_again(slot.job, 2)
        elif not too_large and planner.narrow(steps):
            _log.info("job %s can never run, so its cases go into smaller ones", slot.job.name)
            context.hand_back(steps)
            # Now, since the smaller jobs may end the run before another poll.
            tasks = (slot.task,) if slot.job.size > 1 else ()
            target = Target(slot.job.name, seen.job_id, tasks=tasks, if_pending=True)
            self._leftovers.add(slot.job, target)
            return
        else:
            obstacle = Verdict(Status.ERROR, causes.NeverRuns(why, too_large=bool(too_large)))
        if obstacle:
            _log.info("job %s cannot start: %s", slot.job.name, type(obstacle.cause).__name__)
            context.stopping |= {step.attempt: obstacle for step in steps}
