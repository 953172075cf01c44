"""Ends attempts early: on a cancel, at the deadline, or when they can never start."""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import Future
from typing import NamedTuple

from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import Target
from hpcconsole.base.errors import Problem
from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.leftovers import cancel
from hpcconsole.engine.drive.partitions import NotYet
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.engine.drive.workdir import Workdir
from hpcconsole.store import events
from hpcconsole.store.model import Attempt, Job, Step
from hpcconsole.store.state import Run

_RETRY_AFTER = 5  # seconds
_TIME_TO_CLEAN_UP = 330
_log = logging.getLogger(__name__)


class _Stop(NamedTuple):
    """One round of cancels that is under way."""

    verdicts: dict[Attempt, Verdict]
    running: set[Step]
    strays: list[Step]
    future: Future[None] | None
    """None if there was no job to cancel."""


class Stopper:
    def __init__(self, context: Context, watch: Watch) -> None:
        self._context = context
        self._watch = watch
        self._signalled: set[Attempt] = set()
        self._cleaning_up: dict[Attempt, float] = {}
        """Those whose jobs were left to end by themselves, and until when."""
        self._deadlines: set[float] = set()
        self._strays: dict[Step, None] = {}
        """The later stages of chains that have ended."""
        self._stop: _Stop | None = None
        self._retry_at = 0.0

    @property
    def busy(self) -> bool:
        return bool(self._context.stopping or self._strays or self._stop)

    def consider(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            if attempt not in self._context.run.live:
                for step in attempt.steps[attempt.current.index + 1 :]:
                    if step.job:
                        self._strays[step] = None
            elif attempt.cancelling and (attempt not in self._signalled or not attempt.current.job):
                self._context.stopping[attempt] = verdict.CANCELLED
            elif attempt.deadline:
                self._deadlines.add(attempt.deadline)

    def tick(self) -> None:
        context = self._context
        with contextlib.suppress(NotYet):
            self._enforce_deadlines()
        self._end_slow_cleanups()
        try:
            if not self._stop and self.busy and context.now() >= self._retry_at:
                self._stop = self._begin()
            if self._stop and (not self._stop.future or self._stop.future.done()):
                stop, self._stop = self._stop, None
                self._finish(stop)
                context.troubles.pop("cancel", None)
        except Problem as error:
            context.troubles["cancel"] = str(error)
            self._retry_at = context.now() + _RETRY_AFTER

    def _enforce_deadlines(self) -> None:
        context = self._context
        if passed := set(filter(context.has_passed, self._deadlines)):
            reached = {node for case in context.run.cases for node in case.last.current.nodes}
            in_use = {node for attempt in context.run.live for node in attempt.current.nodes}
            for attempt in context.run.live:
                untouched = not (attempt.started or attempt.current.index)
                if attempt.deadline in passed and untouched and attempt not in context.stopping:
                    context.stopping[attempt] = self._too_late(attempt, reached, in_use)
            _log.info("the deadline has passed")
            self._deadlines -= passed

    def _too_late(self, attempt: Attempt, reached: set[str], in_use: set[str]) -> Verdict:
        """`reached` has the nodes that this run got onto, and `in_use` those that it is on now."""
        planner, busy = self._context.planner, []
        if attempt.hosts:
            with contextlib.suppress(Problem):  # the verdict can do without the names
                nodes = planner.partition(planner.program(attempt.current).resources, 5).by_name
                busy = [name for name in attempt.hosts if name in nodes and not nodes[name].idle]
        busy = [name for name in busy if name not in reached] or busy
        cause = causes.QueuedAtDeadline(bool(attempt.hosts), tuple(busy), attempt.wait_reason)
        if in_use.issuperset(busy) and not in_use.isdisjoint(attempt.hosts):
            cause = causes.QueuedAtDeadline(wait_reason="behind other cases of this run")
        return verdict.untested(cause, allowed=self._context.run.options.allow_untested)

    def _begin(self) -> _Stop:
        """Whatever is being submitted waits for a later round, or its cancel could get in first."""
        context = self._context
        for attempt, ending in list(context.stopping.items()):
            if attempt not in context.run.live:
                del context.stopping[attempt]
            elif _beat_the_deadline(attempt, ending):
                context.spare(attempt)
        verdicts = {
            attempt: ending
            for attempt, ending in context.stopping.items()
            if context.submitting.isdisjoint(step.job for step in attempt.steps)
        }
        strays = [step for step in self._strays if step.job not in context.submitting]
        self._store_intent(verdicts)
        # One that would be untested goes on if it has begun, so its later stages are left alone.
        spareable = [a.current for a, ending in verdicts.items() if ending.kind is Kind.UNTESTED]
        for step in _claim(context.workdir, spareable) | self._claim_taken_back(spareable):
            del verdicts[step.attempt]
            context.spare(step.attempt)
        claimed = set(spareable)
        running = _claim(context.workdir, [s for s in _unended_steps(verdicts) if s not in claimed])
        _mark_in_packs(context.workdir, running)
        cluster = context.cluster
        spared = self._spare_for_cleanups(running, verdicts)
        to_end = [step for step in _unended_steps(verdicts) if step not in spared]
        targets = _targets(cluster, to_end + strays)
        if not targets:
            return _Stop(verdicts, running, strays, None)
        _log.info("stopping %d attempts and %d later stages", len(verdicts), len(strays))
        future = context.errands.act(lambda: cancel(cluster, targets))
        return _Stop(verdicts, running, strays, future)

    def _spare_for_cleanups(
        self, running: set[Step], verdicts: dict[Attempt, Verdict]
    ) -> set[Step]:
        """A cancelled job can launch nothing, so these are told by a mark, and end their jobs."""
        context = self._context
        spared = {
            step
            for step in running
            if verdicts[step.attempt] is verdict.CANCELLED and step.attempt not in self._signalled
            if context.planner.specs.of(step.attempt).cleanup_launches
        }
        context.workdir.mark_cancelled([step.key for step in spared])
        self._cleaning_up |= {step.attempt: context.now() + _TIME_TO_CLEAN_UP for step in spared}
        return spared

    def _end_slow_cleanups(self) -> None:
        context = self._context
        for attempt, due in list(self._cleaning_up.items()):
            if attempt not in context.run.live:
                del self._cleaning_up[attempt]
            elif context.now() > due:
                context.stopping[attempt] = verdict.CANCELLED
                del self._cleaning_up[attempt]

    def _claim_taken_back(self, steps: list[Step]) -> set[Step]:
        """Returns those that a job has begun after all, just as it was taken back."""
        if not self._context.run.jobs:
            return set()
        jobless = [step for step in steps if step.attempt.hosts and not step.job]
        beaten = self._context.workdir.claim([step.key for step in jobless])
        return {step for step in jobless if step.key in beaten}

    def _store_intent(self, verdicts: dict[Attempt, Verdict]) -> None:
        """Else the next driver after a crash would find a job that nobody owns up to cancelling."""
        context = self._context
        for attempt, ending in verdicts.items():
            has_job = any(step.job for step in attempt.steps)
            if has_job and not attempt.cancelling and attempt.stopping != ending:
                context.emit(events.Stopping(attempt.case.index, attempt.number, ending))
        context.journal.commit()

    def _finish(self, stop: _Stop) -> None:
        context = self._context
        if stop.future:
            stop.future.result()
        for attempt, ending in stop.verdicts.items():
            context.stopping.pop(attempt, None)
            self._signalled.add(attempt)
            if attempt.current in stop.running and ending is verdict.CANCELLED:
                self._watch.hurry(2)  # its exit record, or the scheduler, will say when it is over
            elif not attempt.current.exit:
                context.end(attempt, ending)
        for step in stop.strays:
            del self._strays[step]


def end_jobs(cluster: Cluster, run: Run, attempts: Collection[Attempt]) -> None:
    """Takes the attempts' jobs off the scheduler now, without a driver. Raises Problem."""
    workdir = Workdir(cluster.shell, run.remote)
    _mark_in_packs(workdir, _claim(workdir, _unended_steps(attempts)))
    targets = _targets(cluster, _unended_steps(attempts))
    if len(attempts) == len(run.live):
        for each in run.allocations.values():
            if not each.over:
                targets.setdefault("job", []).append(Target(each.name, each.id))
    cancel(cluster, targets)


def _beat_the_deadline(attempt: Attempt, ending: Verdict) -> bool:
    return isinstance(ending.cause, causes.QueuedAtDeadline) and bool(attempt.started)


def _unended_steps(attempts: Iterable[Attempt]) -> list[Step]:
    return [step for attempt in attempts for step in attempt.steps if not step.exit]


def _claim(workdir: Workdir, steps: list[Step]) -> set[Step]:
    """After this no job can start one of the steps, come what may. Returns those that had begun."""
    beaten = workdir.claim([step.key for step in steps if step.job and not step.started])
    return {step for step in steps if step.started or step.key in beaten}


def _mark_in_packs(workdir: Workdir, running: Iterable[Step]) -> None:
    workdir.mark_cancelled([step.key for step in running if step.job and _is_shared(step.job)])


def _is_shared(job: Job) -> bool:
    return job.packed or bool(job.allocation)


def _targets(cluster: Cluster, steps: list[Step]) -> dict[str, list[Target]]:
    """The tasks that have nothing to do but these steps, by where their jobs run."""
    ending = set(steps)
    idle: dict[Job, set[int]] = defaultdict(set)
    for job, task in dict.fromkeys((step.job, step.task) for step in steps if step.job):
        if not job.allocation and ending.issuperset(job.live.get(task, ())):
            idle[job].add(task)
    targets = defaultdict(list)
    # The latest first, so that no stage is left in the queue once the running one has ended.
    for job, tasks in reversed(idle.items()):
        if tasks.issuperset(job.live):
            # By name, which takes any duplicate too, unless the id says which cluster.
            elsewhere = cluster.backend_for(job.where).is_elsewhere(job.id)
            targets[job.where].append(Target(job.name, job.id if elsewhere else ""))
        elif job.id:
            targets[job.where].append(Target(job.name, job.id, tuple(sorted(tasks))))
    return targets
