"""Lets retests go to the scheduler a batch at a time, once all the batch's nodes are free.

A control that went ahead while its suspect was still in another retest would measure alone.
"""

from collections import defaultdict

from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run


class Turns:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._held: dict[int, list[Attempt]] = defaultdict(list)
        self._released: set[int] = set()

    def hold(self, attempt: Attempt) -> bool:
        """False for an attempt that need not wait for its turn."""
        batch = attempt.case.batch
        if batch is None or batch.id in self._released:
            return False
        self._held[batch.id].append(attempt)
        return True

    def due(self) -> list[Attempt]:
        """The attempts whose turn has come."""
        if not self._held:
            return []
        held = {attempt for attempts in self._held.values() for attempt in attempts}
        taken = {
            node
            for attempt in self._run.live
            if attempt.case.batch and attempt not in held
            for node in attempt.hosts
        }
        due = []
        for batch, attempts in sorted(self._held.items()):
            nodes = {node for attempt in attempts for node in attempt.hosts}
            if taken.isdisjoint(nodes):
                taken |= nodes
                due += self._held.pop(batch)
                self._released.add(batch)
        return due
