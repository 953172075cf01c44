"""Takes waiting steps through their `needs`, the planner and admission, to the submitter."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.base.errors import BadInput, Unreachable
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.admission import Admission
from hpcconsole.engine.drive.busy import BusyNodes
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.gates import Gates
from hpcconsole.engine.drive.holds import hosts_of
from hpcconsole.engine.drive.leftovers import Leftovers
from hpcconsole.engine.drive.partitions import NotYet
from hpcconsole.engine.drive.submit import Submitter
from hpcconsole.engine.drive.turns import Turns
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.engine.plan import Task
from hpcconsole.store.model import Attempt, Step

if TYPE_CHECKING:
    from hpcconsole.engine.drive.allocations.stepping import Stepping

_JOBS_A_ROUND_TRIP = 50
_LONG_QUEUE = 500
_PLAN_AGAIN_AFTER = 5  # seconds, when the nodes could not be read


class _Rank(NamedTuple):
    """Tasks go in this order: False first."""

    is_first_stage: bool
    is_admin: bool
    nodes_are_busy: bool


class Dispatcher:
    def __init__(
        self,
        context: Context,
        submitter: Submitter,
        leftovers: Leftovers,
        watch: Watch,
        stepping: Stepping | None,
    ) -> None:
        self._context = context
        self._stepping = stepping
        self._submitter = submitter
        self._gates = Gates(context.run)
        self._turns = Turns(context.run)
        self._busy = BusyNodes(context, leftovers, watch)
        # A step is at a gate, then unchecked, then unplanned, and then in a task of the queue.
        self._held: set[Step] = set()
        """All of those."""
        self._unchecked: dict[Step, None] = {}
        self._unplanned: dict[Step, None] = {}
        self._queue: list[Task] = []
        self._awaits_nodes = False
        self._plan_at = 0.0
        self._changed = True
        """Whether anything has happened since a pass over the queue found nothing to send."""
        self._rest_until = 0.0

    @property
    def can_go_on(self) -> bool:
        """Whether another tick, straight away, might submit more."""
        can_place = self._stepping is not None and self._stepping.can_go_on
        return self._can_plan or can_place or (self._changed and self._can_send)

    def wanted_nodes(self) -> set[str]:
        """Those for which jobs of their own wait, here or in the scheduler's queue."""
        wanted = {node for task in self._queue for node in task.shape.hosts}
        for job in self._context.run.jobs_out.values():
            if not (job.allocation or job.began):
                wanted.update(hosts_of(job))
        return wanted

    @property
    def _can_plan(self) -> bool:
        waits = self._awaits_nodes and self._context.partitions.reading
        ready = not waits and self._context.now() >= self._plan_at
        return ready and bool(self._unchecked or self._unplanned)

    @property
    def _can_send(self) -> bool:
        return bool(self._queue and self._submitter.window) and not self._busy.making_room

    def consider(self, attempts: Iterable[Attempt]) -> None:
        """There is at least one."""
        self._changed = self._context.holds.changed = True
        live = self._context.run.live
        for attempt in attempts:
            self._busy.consider(attempt)
            if attempt in live:
                step = _next_to_submit(attempt)
                if step and step not in self._held:
                    self._hold(step)

    def take_back(self, refused: list[Task]) -> None:
        """Tasks that a limit turned away go first next time, as they are."""
        if refused:
            self._queue[:0] = refused
            self._held.update(step for task in refused for step in task.steps)
            self._busy.make_room(refused)

    def tick(self) -> bool:
        """Whether anything was submitted."""
        if self._changed:
            self._open_gates()
        if self._can_plan:
            self._try_to_plan()
        if self._stepping:
            self._place(self._stepping)
        now = self._context.now()
        # Time alone can free a node or a place, so even a quiet queue gets a pass each second.
        if not self._can_send or now < self._rest_until + (0 if self._changed else 1):
            return False
        chosen = self._choose()
        self._changed = bool(chosen)
        self._rest_until = self._context.now()
        if len(self._queue) > _LONG_QUEUE:  # a pass costs its length
            self._rest_until += 5 * (self._context.now() - now)
        if chosen:
            self._send(chosen)
        return bool(chosen)

    def _hold(self, step: Step) -> None:
        context, attempt = self._context, step.attempt
        self._held.add(step)
        try:
            needs = context.planner.specs.of(attempt).needs
        except BadInput:
            needs = ()  # the planner reports it
        if needs and step is attempt.current and not attempt.case.retest:
            self._gates.hold(attempt, needs)
            context.note([step], f"waiting for {', '.join(needs)}")
        elif step is not attempt.current or not self._turns.hold(attempt):
            self._unchecked[step] = None

    def _open_gates(self) -> None:
        for attempt in self._turns.due():
            self._unchecked[attempt.current] = None
        for attempt, blocked in self._gates.opened():
            if not blocked:
                self._unchecked[attempt.current] = None
            elif attempt in self._context.run.live:
                self._context.conclude(attempt, blocked)

    def _try_to_plan(self) -> None:
        context = self._context
        if not self._awaits_nodes:
            context.planner.forget()
        self._awaits_nodes = False
        try:
            self._check()
            self._plan()
            context.troubles.pop("nodes", None)
        except NotYet:
            self._awaits_nodes = True
        except Unreachable as error:
            context.troubles["nodes"] = str(error)
            self._plan_at = context.now() + _PLAN_AGAIN_AFTER

    def _check(self) -> None:
        """Gives the attempts that cannot run here their verdicts."""
        context = self._context
        for step in list(self._unchecked):
            is_next = step is step.attempt.current and self._is_waiting(step)
            if is_next and (obstacle := context.planner.obstacle(step.attempt)):
                context.conclude(step.attempt, obstacle)
            del self._unchecked[step]
            self._unplanned[step] = None

    def _plan(self) -> None:
        steps = self._still_waiting(self._unplanned)
        try:
            tasks = self._context.planner.tasks(steps)
        except BadInput:  # one test's bad partition must not stop the others
            tasks = self._context.planner.tasks(list(filter(self._has_a_partition, steps)))
        self._unplanned.clear()
        self._enqueue(self._stepping.offer(tasks) if self._stepping else tasks)

    def _place(self, stepping: Stepping) -> None:
        self._changed |= self._context.holds.changed  # nodes may have been given back
        if left := stepping.place(self._still_waiting, self._held.difference_update):
            self._enqueue(left)

    def _enqueue(self, tasks: list[Task]) -> None:
        self._queue += tasks
        self._queue.sort(key=self._rank)
        self._changed, self._rest_until = True, 0

    def _has_a_partition(self, step: Step) -> bool:
        """If not, its attempt is an error."""
        context, planner = self._context, self._context.planner
        try:
            planner.partition(planner.program(step).resources)
        except BadInput as error:
            context.conclude(step.attempt, Verdict(Status.ERROR, causes.BadRequest(str(error))))
            return False
        return True

    def _is_waiting(self, step: Step) -> bool:
        attempt, context = step.attempt, self._context
        ending = context.is_being_stopped(step) or attempt in context.endings
        return attempt in context.run.live and not ending and step is _next_to_submit(attempt)

    def _still_waiting(self, steps: Iterable[Step]) -> list[Step]:
        """Lets go of the others, so that they are taken anew if they come back."""
        waiting = []
        for step in steps:
            if self._is_waiting(step):
                waiting.append(step)
            else:
                self._held.discard(step)
        return waiting

    def _rank(self, task: Task) -> _Rank:
        return _Rank(task.steps[0].index == 0, task.spec.admin, self._busy.must_wait(task))

    def _choose(self) -> list[Task]:
        window, max_jobs = self._submitter.window, self._context.run.settings.max_jobs
        admission = Admission(self._context, self._busy, window)
        if admission.admin_test_is_out:
            return []
        makes_arrays = not self._queue[0].shape.hosts
        if makes_arrays and admission.room < min(max_jobs // 10, len(self._queue), window):
            admission.room = 0  # wait until there is room for an array that is worth its submit
        if admission.at_max_jobs:
            self._busy.crowded = True
        if self._busy.crowded:
            self._queue.sort(key=self._rank)
        offered, unoffered = [], []
        for position, task in enumerate(self._queue):
            if not admission.has_room_for(task):
                unoffered = self._queue[position:]
                break
            task.steps = self._still_waiting(task.steps)
            if task.steps:
                offered.append(task)
                admission.offer(task)
        self._queue = offered + unoffered
        if admission.at_max_jobs:
            self._busy.make_room(list(filter(admission.has_free_nodes, unoffered)))
        return admission.chosen

    def _send(self, chosen: list[Task]) -> None:
        arrays = self._context.planner.arrays(chosen)[:_JOBS_A_ROUND_TRIP]
        if submissions := self._submitter.prepare(arrays):
            sent = {task for array in arrays for task in array}
            self._queue = [task for task in self._queue if task not in sent]
            self._held -= {step for task in sent for step in task.steps}
            self._submitter.send(submissions)


def _next_to_submit(attempt: Attempt) -> Step | None:
    """A chain goes in a stage at a time, since each needs the job id of the one before."""
    for step in attempt.steps:
        if step.exit:
            if step.exit.ok:
                continue
            return None
        if not step.job:
            return step
        if not step.job.id:
            return None
    return None
