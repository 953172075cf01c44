"""The rules for which tasks may go in now: room, `max_parallel`, admin tests and shared nodes."""

from collections import Counter

from hpcconsole.engine.drive.busy import BusyNodes
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.plan import Task
from hpcconsole.store.model import Step


class Admission:
    """One pass over the waiting tasks, the most urgent first."""

    def __init__(self, context: Context, busy: BusyNodes, window: int) -> None:
        self._context = context
        self._busy = busy
        run = context.run
        # One step stands for its task: a pack's steps agree on all that matters here.
        self._out = [
            next(iter(steps)) for job in run.jobs_out.values() for steps in job.live.values()
        ]
        steps = sum(bool(job.allocation) for job in run.jobs_out.values())
        in_the_queue = len(self._out) - steps + len(context.holds.out())
        self.room = min(run.settings.max_jobs - in_the_queue, window)
        self.at_max_jobs = in_the_queue >= run.settings.max_jobs
        self.chosen: list[Task] = []
        self._tasks_of_test = Counter(step.attempt.case.test for step in self._out)
        self._taken_nodes = {
            name for step in self._out if not self._is_stuck(step) for name in step.attempt.hosts
        }
        self._taken_nodes.update(context.holds.by_node())
        self._idle_nodes_wait = False

    @property
    def admin_test_is_out(self) -> bool:
        specs = self._context.planner.specs
        marked = (step.attempt for step in self._out if "admin" in step.attempt.definition.table)
        return any(specs.of(attempt).admin for attempt in marked)

    def has_room_for(self, task: Task) -> bool:
        """The rest of a chain always has, since its first stage may be waiting to hand over."""
        return len(self.chosen) < self.room or task.steps[0].index > 0

    def has_free_nodes(self, task: Task) -> bool:
        """Two cases on one node would spoil each other's numbers."""
        return self._taken_nodes.isdisjoint(task.shape.hosts)

    def offer(self, task: Task) -> None:
        """Adds the task to `chosen`, if it may go."""
        step = task.steps[0]
        if step is step.attempt.current and not self._may_start(task):
            return
        self.chosen.append(task)
        self._taken_nodes.update(task.shape.hosts)
        self._tasks_of_test[step.attempt.case.test] += 1
        if task.spec.admin:
            self.room = 0

    def _may_start(self, task: Task) -> bool:
        if self._busy.crowded and task.shape.hosts:
            if not self._busy.must_wait(task):
                self._idle_nodes_wait = True
            elif self._idle_nodes_wait:
                return False
        limit = task.spec.max_parallel
        if limit and self._tasks_of_test[task.steps[0].attempt.case.test] >= limit:
            return False
        if task.spec.admin and (self._out or self.chosen):
            return False
        return self.has_free_nodes(task)

    def _is_stuck(self, step: Step) -> bool:
        """A job that waits for a busy node must not keep its other nodes from being tested."""
        job = step.job
        if not job or job.allocation or len(step.attempt.hosts) < 2 or step.task in job.began:
            return False
        return self._context.age(job) > (5 if step.attempt.wait_reason else 20)
