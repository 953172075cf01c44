"""Keeps jobs that wait for busy nodes from using up the places that idle nodes' jobs need."""

import logging
from collections.abc import Sequence
from itertools import islice
from math import inf

from hpcconsole.backends.model import Target
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.leftovers import Leftovers
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.engine.plan import Task
from hpcconsole.store.model import Attempt, Job

_FRESH = 10  # seconds for which the nodes' states are trusted, while places are short
_GRACE = 3  # seconds that a job gets to start, before it counts as waiting
_log = logging.getLogger(__name__)


class BusyNodes:
    def __init__(self, context: Context, leftovers: Leftovers, watch: Watch) -> None:
        self._context = context
        self._watch = watch
        self._leftovers = leftovers
        self._ours_until: dict[str, float] = {}
        """When each node last ran a case of ours. The scheduler calls such a node busy too."""
        self.crowded = False
        """Whether a limit on the number of jobs has held some back."""

    @property
    def making_room(self) -> bool:
        return self.crowded and self._leftovers.busy

    def consider(self, attempt: Attempt) -> None:
        if attempt.hosts and attempt.started:
            until = inf if attempt in self._context.run.live else self._context.now()
            self._ours_until |= dict.fromkeys(attempt.hosts, until)

    def must_wait(self, task: Task) -> bool:
        """Whether someone else's job has one of the nodes that the task names."""
        return self._any_busy(task.shape.hosts, task.steps[0].attempt)

    def make_room(self, tasks: Sequence[Task]) -> None:
        """Takes back a waiting job for each of these tasks that could start at once."""
        self.crowded = True
        ready = [task for task in tasks if task.shape.hosts and not self.must_wait(task)]
        newest_first = reversed(self._context.run.jobs_out.values())
        for job in list(islice(filter(self._only_waits, newest_first), len(ready))):
            self._withdraw(job)

    def _any_busy(self, hosts: Sequence[str], attempt: Attempt) -> bool:
        if not hosts:
            return False
        context, settings = self._context, self._context.run.settings
        name = context.planner.program(attempt.current).resources.partition or settings.partition
        max_age = _FRESH if self.crowded else 3600
        partition = context.partitions.latest(name, settings.reservation, max_age)
        if partition is None:
            return False
        lately = context.now() - 2 * _FRESH
        for host in hosts:
            node = partition.by_name.get(host)
            ours_until = max(self._ours_until.get(host, -inf), context.holds.freed.get(host, -inf))
            if not (node and node.idle) and ours_until < lately:
                return True
        return False

    def _only_waits(self, job: Job) -> bool:
        attempt = next(job.steps()).attempt
        if not job.id or job.began or attempt.definition.stages or attempt.cancelling:
            return False
        context = self._context
        if job.allocation or context.age(job) <= _GRACE:
            return False
        if not self._any_busy(attempt.hosts, attempt):
            return False
        # It may be what its nodes are busy with, during a long prolog. Only the queue can tell.
        if context.seen_pending.get(job, -inf) < context.now() - _GRACE:
            self._watch.hurry(_GRACE - 1 if job in context.seen_pending else _FRESH / 2)
            return False
        return True

    def _withdraw(self, job: Job) -> None:
        """If it starts after all, it claims its steps, and their next job is a mere duplicate."""
        _log.info("taking back job %s, whose nodes are busy", job.name)
        steps = list(job.steps())
        self._context.hand_back(steps)
        self._context.note(steps, "held back: its nodes are busy, and idle ones go first")
        self._leftovers.add(job, Target(job.name, job.id, if_pending=True))
