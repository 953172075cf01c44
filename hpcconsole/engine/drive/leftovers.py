"""Cancels jobs that would only hold a place: duplicates, and those with nothing left to run.

No verdict waits for that. If a cancel fails, the next poll finds the job again.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future

from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import JobState, Seen, Target
from hpcconsole.base.errors import Problem
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.survey import Survey, tasks_of
from hpcconsole.store.model import Allocation, Job

_log = logging.getLogger(__name__)


class Leftovers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._waiting: dict[Target, str] = {}
        """With where each runs."""
        self._cancelling: Future[None] | None = None

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._cancelling)

    def add(self, job: Job, target: Target) -> None:
        self._waiting[target] = job.where

    def add_allocation(self, allocation: Allocation) -> None:
        """By name, which takes any duplicate too, unless the id says which cluster."""
        elsewhere = self._context.cluster.backend.is_elsewhere(allocation.id)
        self._waiting[Target(allocation.name, allocation.id if elsewhere else "")] = "job"

    def find(self, survey: Survey) -> None:
        for allocation in self._context.run.allocations.values():
            states = {seen.state for seen in survey.seen.get(allocation.name, ())}
            missed_its_cancel = allocation.dismissed and JobState.RUNNING in states
            if missed_its_cancel or (allocation.over and JobState.PENDING in states):
                self.add_allocation(allocation)
        for job in self._context.run.jobs.values():
            for seen in survey.seen.get(job.name, ()):
                if tasks := _in_the_way(seen, job):
                    target = Target(
                        job.name,
                        seen.job_id,
                        tasks=tasks if job.size > 1 else (),
                        if_pending=seen.state is JobState.PENDING,
                    )
                    self.add(job, target)

    def tick(self) -> None:
        if self._cancelling and self._cancelling.done():
            try:
                self._cancelling.result()
            except Problem as error:
                _log.warning("leftover jobs stay in the queue: %s", error)
            self._cancelling = None
        if self._waiting and not self._cancelling:
            _log.info("cancelling %d leftover jobs", len(self._waiting))
            targets = defaultdict(list)
            for target, where in self._waiting.items():
                targets[where].append(target)
            self._waiting = {}
            cluster = self._context.cluster
            self._cancelling = self._context.errands.act(lambda: cancel(cluster, targets))


def cancel(cluster: Cluster, targets: Mapping[str, Sequence[Target]]) -> None:
    """`targets` are by where their jobs run."""
    for where, batch in targets.items():
        cluster.backend_for(where).cancel(batch)


def _in_the_way(seen: Seen, job: Job) -> tuple[int, ...]:
    if seen.state is JobState.PENDING:
        return tuple(task for task in tasks_of(seen, job.size) if task not in job.live)
    if seen.state is JobState.REFUSED:  # a scheduler may hold such a job for ever
        return tuple(task for task in tasks_of(seen, job.size) if task in job.live)
    return ()
