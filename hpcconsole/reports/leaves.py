"""A machine by its leaf switches."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hpcconsole.backends.topology import Topology
from hpcconsole.base import hostlist


class Leaves:
    def __init__(self, topology: Topology) -> None:
        self.of_node = topology.leaf_of
        self._above: dict[str, set[tuple[int, str]]] = defaultdict(set)
        self._heights: dict[frozenset[str], int] = {}
        for switch in topology.switches:
            for leaf in {self.of_node.get(node, "") for node in switch.nodes}:
                self._above[leaf].add((switch.level, switch.name))
        self._top = 1 + max((switch.level for switch in topology.switches), default=0)

    def height(self, nodes: Sequence[str]) -> int:
        """The level of the lowest switch that joins the nodes: 0 inside one leaf."""
        if len(nodes) < 2 or not self.of_node:
            return 0
        leaves = frozenset([self.of_node.get(node, "") for node in nodes])
        if len(leaves) == 1:
            return 0
        if leaves not in self._heights:
            shared = set.intersection(*(self._above[leaf] for leaf in leaves))
            self._heights[leaves] = min(shared)[0] if shared else self._top
        return self._heights[leaves]

    def grouped(self, nodes: Iterable[str]) -> dict[str, list[str]]:
        """The nodes, in their order, under each leaf. Those on no known leaf are last, under ""."""
        groups = defaultdict(list)
        for node in nodes:
            groups[self.of_node.get(node, "")].append(node)
        order = sorted(groups, key=lambda leaf: (not leaf, hostlist.natural(leaf)))
        return {leaf: groups[leaf] for leaf in order}
