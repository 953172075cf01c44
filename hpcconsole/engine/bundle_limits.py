"""What a bundle's events may say. A short event can stand for millions of steps or nodes."""

import re
from collections.abc import Iterable

from hpcconsole.base import hostlist
from hpcconsole.base.text import one_line
from hpcconsole.store import events
from hpcconsole.store.bundle import Damaged
from hpcconsole.store.state import Run

MOST_STEPS = 2_000_000
MOST_EXPANDED_NODES = 2_000_000
_LATEST_MOMENT = 1e11
_LARGEST_SIZE = 10**300
_NODE = re.compile(r"\w[\w.:\[\]-]{0,254}")


class Budget:
    def __init__(self) -> None:
        self._steps = self._expanded_nodes = 0
        self._nodes: set[str] = set()

    def charge(self, event: events.Event, run: Run) -> None:
        """Raises Damaged, before the run applies the event."""
        if not 0 <= getattr(event, "at", 0) < _LATEST_MOMENT:
            raise Damaged("it has a time that is no date")
        if isinstance(event, events.RoundBegan):
            self._add_steps(run, (kept.case.definition for kept in event.past))
            for kept in event.past:
                self._check_nodes(node for step in kept.steps for node in step.nodes)
                self._check_nodes(kept.case.hosts or ())
        match event:
            case events.CasesAdded():
                self._add_steps(run, (new.definition for new in event.cases))
                for new in event.cases:
                    self._check_nodes((*new.nodes, *(new.hosts or ())))
            case events.AttemptsAdded():
                self._add_steps(run, (each.definition for each in event.attempts))
                self._check_nodes(node for each in event.attempts for node in each.hosts or ())
            case events.HardwareSeen():
                self._check_nodes(node for nodes in event.kinds.values() for node in nodes)
            case events.Started() | events.FactsSeen():
                self._check_nodes(event.nodes)
            case events.Ended():
                self._check_ending(event)

    def _add_steps(self, run: Run, digests: Iterable[str]) -> None:
        self._steps += sum(len(run.definitions[digest].stages) or 1 for digest in digests)
        if self._steps > MOST_STEPS:
            raise Damaged(f"its run has more than {MOST_STEPS:,} steps")

    def _check_ending(self, event: events.Ended) -> None:
        if event.nodes:
            self._expanded_nodes += len(hostlist.expand(event.nodes))
            if self._expanded_nodes > MOST_EXPANDED_NODES:
                raise Damaged(f"its hostlists name more than {MOST_EXPANDED_NODES:,} nodes")
        for series in event.metrics:
            if series.sizes and (
                len(series.sizes) != len(series.values) or not _are_sizes(series.sizes)
            ):
                raise Damaged("a curve in it has sizes that do not fit its values")

    def _check_nodes(self, nodes: Iterable[str]) -> None:
        """Their names get into the commands that reports suggest."""
        for node in set(nodes) - self._nodes:
            if not _NODE.fullmatch(node):
                raise Damaged(f"{one_line(node, 80)!r} in it is no node's name")
            self._nodes.add(node)


def _are_sizes(sizes: list[int]) -> bool:
    return min(sizes) >= 0 and max(sizes) < _LARGEST_SIZE
