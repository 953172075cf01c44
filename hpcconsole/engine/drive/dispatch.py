"""Decides which waiting steps go to the scheduler now."""

import time
from collections import Counter
from collections.abc import Iterable

from hpcconsole.base.errors import BadInput
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.busy import BusyNodes
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.gates import Gates
from hpcconsole.engine.drive.submit import Submitter
from hpcconsole.engine.plan import Task
from hpcconsole.store.model import Attempt, Step

_A_ROUND_TRIP = 50


class Dispatcher:
    def __init__(self, context: Context, submitter: Submitter) -> None:
        self._context = context
        self._submitter = submitter
        self._gates = Gates(context.run)
        self._busy = BusyNodes(context)
        self._taken: set[Step] = set()
        self._fresh: dict[Step, None] = {}
        self._queue: list[Task] = []
        self._stirred = True
        self._rested = 0.0

    @property
    def can_go_on(self) -> bool:
        """Whether another tick, straight away, might submit more."""
        return bool(self._fresh or (self._stirred and self._queue and self._submitter.window))

    def consider(self, attempts: Iterable[Attempt]) -> None:
        context = self._context
        for attempt in attempts:
            self._stirred = True
            self._busy.consider(attempt)
            step = _next_to_submit(attempt) if attempt in context.run.live else None
            if step is None or step in self._taken:
                continue
            self._taken.add(step)
            try:
                needs = context.planner.specs.of(attempt).needs
            except BadInput:
                needs = ()  # the planner reports it
            if needs and step is attempt.current and not attempt.case.retest:
                self._gates.hold(attempt, needs)
                context.note([step], f"waiting for {', '.join(needs)}")
            else:
                self._fresh[step] = None

    def tick(self) -> bool:
        """Whether anything was submitted."""
        if self._stirred:
            for attempt, blocked in self._gates.opened():
                if not blocked:
                    self._fresh[attempt.current] = None
                elif attempt in self._context.run.live:
                    self._context.conclude(attempt, blocked)
        self._plan()
        # A pass over the queue costs its length, so a long one is passed over less often.
        began = time.monotonic()
        if began < self._rested + (0 if self._stirred else 1):
            return False
        chosen = self._choose() if self._queue and self._submitter.window else []
        self._rested = time.monotonic() + 5 * (time.monotonic() - began) * (len(self._queue) > 500)
        self._stirred = bool(chosen)
        if chosen:
            arrays = self._context.planner.arrays(chosen)[:_A_ROUND_TRIP]
            if not (jobs := self._submitter.prepare(arrays)):
                return True
            sent = {task for array in arrays for task in array}
            self._queue = [task for task in self._queue if task not in sent]
            self._taken -= {step for task in sent for step in task.steps}
            self._queue[:0] = refused = self._submitter.send(jobs)
            self._taken |= {step for task in refused for step in task.steps}
            if refused:
                self._busy.make_room(refused)
        return bool(chosen)

    def _plan(self) -> None:
        if not self._fresh:
            return
        context, planner = self._context, self._context.planner
        planner.forget()
        for step in filter(self._is_waiting, list(self._fresh)):
            if step is step.attempt.current and (obstacle := planner.obstacle(step.attempt)):
                context.conclude(step.attempt, obstacle)
        steps = list(filter(self._is_waiting, self._fresh))
        try:
            tasks = planner.tasks(steps)
        except BadInput:  # one test's bad partition must not stop the others
            tasks = planner.tasks(filter(self._has_a_partition, steps))
        self._fresh.clear()
        self._queue += tasks
        self._queue.sort(key=self._urgency)
        self._stirred, self._rested = True, 0

    def _has_a_partition(self, step: Step) -> bool:
        planner = self._context.planner
        try:
            planner.partition(planner.program(step).resources)
        except BadInput as error:
            self._context.conclude(
                step.attempt, Verdict(Status.ERROR, causes.BadRequest(str(error)))
            )
            return False
        return True

    def _is_waiting(self, step: Step) -> bool:
        attempt, context = step.attempt, self._context
        ending = attempt.cancelling or attempt in context.endings or attempt in context.stopping
        return not step.job and not ending and attempt in context.run.live

    def _urgency(self, task: Task) -> tuple[bool, bool, bool]:
        """The rest of a chain first; jobs for idle nodes before the others; admin tests last."""
        return not task.steps[0].index, task.spec.admin, self._busy.must_wait(task)

    def _choose(self) -> list[Task]:
        run, specs = self._context.run, self._context.planner.specs
        # One step stands for its task: a pack's steps agree on all that matters here.
        out = [next(iter(steps)) for job in run.jobs_out.values() for steps in job.live.values()]
        if any("admin" in s.attempt.definition.table and specs.of(s.attempt).admin for s in out):
            return []
        room = min(run.settings.max_jobs - len(out), self._submitter.window)
        in_arrays = not self._queue[0].shape.hosts
        worth_it = min(run.settings.max_jobs // 10, len(self._queue), self._submitter.window)
        if in_arrays and room < worth_it:
            room = 0  # wait for room for an array worth its submit
        if len(out) >= run.settings.max_jobs:
            self._busy.crowded = True
        if self._busy.crowded:
            self._queue.sort(key=self._urgency)
        # A job that waits for a busy node must not keep its other node from being tested.
        held = {name for s in out for name in s.attempt.hosts if not _is_stuck(s)}
        tests = Counter(step.attempt.case.test for step in out)
        chosen: list[Task] = []
        kept = []
        idle_nodes_wait = False
        for position, task in enumerate(self._queue):
            later_stage = task.steps[0] is not task.steps[0].attempt.current
            if len(chosen) >= room and not task.steps[0].index:
                kept += self._queue[position:]
                if len(out) >= run.settings.max_jobs:
                    unheld = [t for t in self._queue[position:] if held.isdisjoint(t.shape.hosts)]
                    self._busy.make_room(unheld)
                break
            task.steps = list(filter(self._is_waiting, task.steps))
            if not task.steps:
                continue
            kept.append(task)
            if self._busy.crowded and task.shape.hosts and not later_stage:
                if not self._busy.must_wait(task):
                    idle_nodes_wait = True
                elif idle_nodes_wait:
                    continue
            test, cap = task.steps[0].attempt.case.test, task.spec.max_parallel
            if not later_stage and (
                not held.isdisjoint(task.shape.hosts)
                or (cap and tests[test] >= cap)
                or (task.spec.admin and (out or chosen))
            ):
                continue
            chosen.append(task)
            held.update(task.shape.hosts)
            tests[test] += 1
            room = 0 if task.spec.admin else room
        self._queue = kept
        return chosen


def _is_stuck(step: Step) -> bool:
    job = step.job
    pair = len(step.attempt.hosts) > 1
    if not (pair and job) or step.task in job.began:
        return False
    return time.time() - job.at > (5 if step.attempt.wait_reason else 20)


def _next_to_submit(attempt: Attempt) -> Step | None:
    """A chain goes in a stage at a time, since each needs the job id of the one before."""
    for step in attempt.steps:
        if step.exit and not step.succeeded:
            return None
        if not (step.job or step.exit):
            return step
        if not (step.succeeded or (step.job and step.job.id)):
            return None
    return None
