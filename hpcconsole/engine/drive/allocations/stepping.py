"""The driver's phase for allocations, and the dispatcher's way into them."""

from collections.abc import Callable, Collection, Iterable
from math import inf

from hpcconsole.backends.steps import Steps
from hpcconsole.engine.drive.allocations.minding import Minder
from hpcconsole.engine.drive.allocations.releasing import Releaser
from hpcconsole.engine.drive.allocations.sharing import Sharer, Sift
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.leftovers import Leftovers
from hpcconsole.engine.drive.partitions import NotYet
from hpcconsole.engine.drive.submit import Submitter
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.engine.plan import Task
from hpcconsole.store.model import Step

_LOOK_EVERY = 0.5  # seconds, when nothing has happened


class Stepping:
    def __init__(
        self,
        context: Context,
        steps: Steps,
        watch: Watch,
        submitter: Submitter,
        leftovers: Leftovers,
    ) -> None:
        self._context = context
        self._watch = watch
        self._sharer = Sharer(context, steps, submitter)
        self._minder = Minder(context, watch, self._sharer)
        self._releaser = Releaser(context, steps, self._sharer, leftovers, watch)
        self._placed = self._rest_until = -inf

    @property
    def busy(self) -> bool:
        """Whether it has to go on though the run may have ended."""
        return bool(self._context.holds.out()) or self._sharer.post.busy

    @property
    def can_go_on(self) -> bool:
        """Whether another tick, straight away, might place more."""
        context = self._context
        waits = self._sharer.awaits_nodes and context.partitions.reading
        due = context.holds.changed or self._sharer.awaits_nodes
        return self._sharer.has_waiting and due and not waits and context.now() >= self._rest_until

    def offer(self, tasks: Iterable[Task]) -> list[Task]:
        """Returns those that have to be jobs of their own."""
        return self._sharer.offer(tasks)

    def place(self, still_waiting: Sift, on_sent: Callable[[Iterable[Step]], None]) -> list[Task]:
        """Returns the tasks that are left to the queue after all."""
        context, began = self._context, self._context.now()
        if self._sharer.taker.take_answer():
            self._watch.submitted()
        if not (self.can_go_on or began > max(self._placed + _LOOK_EVERY, self._rest_until)):
            return []
        context.holds.changed = False
        try:
            left = self._sharer.place(still_waiting, on_sent)
        except NotYet:
            self._sharer.awaits_nodes = True
            return []
        self._placed = context.now()
        if self._placed - began > 0.02:  # a pass costs the number of waiting jobs
            self._rest_until = self._placed + 2 * (self._placed - began)
        return left

    def tick(self, wanted_by_jobs: Callable[[], Collection[str]]) -> None:
        """The argument gives the nodes for which jobs of their own wait."""
        holds = self._context.holds
        if self._sharer.taker.take_answer():
            self._watch.submitted()
        jobs = holds.jobs()
        wanted = wanted_by_jobs() if holds.out() else ()
        for hold in holds.out():
            own = jobs.get(hold.allocation.token, ())
            self._minder.mind(hold, own)
            if not hold.allocation.over:
                self._releaser.release(hold, own, wanted)
        self._sharer.post.flush()

    def close(self) -> None:
        """After the errands are back."""
        self._sharer.taker.take_answer()
        self._sharer.post.flush()
