"""Keeps jobs that wait for busy nodes from using up the places that idle nodes' jobs need."""

import time
from collections.abc import Iterable, Sequence
from itertools import islice

from hpcconsole.backends.model import Target
from hpcconsole.base.errors import Problem
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.plan import Task
from hpcconsole.store import events
from hpcconsole.store.model import Attempt, Job

_FRESH = 10  # seconds for which the nodes' states are trusted, while places are short
_GRACE = 3  # seconds that a job gets to start, before it counts as waiting


class BusyNodes:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._ours: dict[str, float] = {}
        """When each node last ran a case of ours. The scheduler calls such a node busy too."""
        self.crowded = False
        """Whether a limit on the number of jobs has held some back."""

    def consider(self, attempt: Attempt) -> None:
        if attempt.hosts and attempt.started:
            until = float("inf") if attempt in self._context.run.live else time.monotonic()
            self._ours |= dict.fromkeys(attempt.hosts, until)

    def must_wait(self, task: Task) -> bool:
        """Whether someone else's job has one of the nodes that the task names."""
        return self._any_busy(task.shape.hosts, task.steps[0].attempt)

    def make_room(self, tasks: Sequence[Task]) -> None:
        """Takes back a waiting job for each of these tasks that could start at once."""
        self.crowded = True
        wanted = sum(bool(task.shape.hosts) and not self.must_wait(task) for task in tasks)
        newest_first = reversed(list(self._context.run.jobs_out.values()))
        jobs = list(islice(filter(self._only_waits, newest_first), wanted))
        if jobs:
            self._withdraw(jobs)

    def _any_busy(self, hosts: Iterable[str], attempt: Attempt) -> bool:
        if not hosts:
            return False
        planner = self._context.planner
        wants = planner.program(attempt.current).resources
        nodes = planner.partition(wants, _FRESH if self.crowded else 3600).by_name
        lately = time.monotonic() - 2 * _FRESH
        for name in hosts:
            idle = name in nodes and nodes[name].idle
            if not idle and self._ours.get(name, float("-inf")) < lately:
                return True
        return False

    def _only_waits(self, job: Job) -> bool:
        attempt = next(job.steps()).attempt
        if not job.id or job.began or attempt.definition.stages or attempt.cancelling:
            return False
        return time.time() - job.at > _GRACE and self._any_busy(attempt.hosts, attempt)

    def _withdraw(self, jobs: list[Job]) -> None:
        # Handed back first: a job that outlives a crash or a failed cancel is a mere duplicate.
        context = self._context
        steps = [step for job in jobs for step in job.steps()]
        context.emit(events.Returned(keys=[step.key for step in steps]))
        context.note(steps, "held back: its nodes are busy, and idle ones go first")
        context.journal.commit()
        try:
            context.cluster.backend.cancel([Target(job.name, job.id) for job in jobs])
        except Problem:
            return  # the next poll finds them, and cancels them then
