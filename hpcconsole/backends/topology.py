"""Switches, and which nodes one job may span, in terms that fit every scheduler."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property


@dataclass(frozen=True)
class Switch:
    """A switch, a block of nodes, or a value of a PBS resource that names one."""

    name: str
    nodes: tuple[str, ...]
    """All those below it."""
    level: int = 0
    """0 for a leaf."""
    block_size: int = 0
    """For a block: a job of up to so many nodes has to lie within one such block."""


@dataclass(frozen=True)
class Topology:
    switches: tuple[Switch, ...] = ()
    confining: bool = False
    """The scheduler rejects a job whose nodes have no switch in common."""
    partitions: tuple[tuple[str, ...], ...] = ()
    """The nodes of each, if the run may use several. One job stays within one of them."""

    @cached_property
    def leaf_of(self) -> dict[str, str]:
        """A node that hangs on several leaves counts under the first."""
        leaves = [switch for switch in self.switches if switch.level == 0]
        return {node: leaf.name for leaf in reversed(leaves) for node in leaf.nodes}

    @cached_property
    def _partition_of(self) -> dict[str, str]:
        """Equal for nodes whose partitions overlap, if only by way of others."""
        joined: list[set[str]] = []
        for nodes in self.partitions:
            overlapping = [each for each in joined if not each.isdisjoint(nodes)]
            joined = [each for each in joined if each not in overlapping]
            joined.append(set(nodes).union(*overlapping))
        return {node: f"/{number}" for number, nodes in enumerate(joined) for node in nodes}

    def fabrics(self, nodes: Iterable[str], job_size: int) -> dict[str, list[str]]:
        """Splits the nodes into the parts that a job of that size cannot leave, by name."""
        bounds = sorted(self._bounds(job_size), key=lambda switch: len(switch.nodes))
        fabric_of = {node: switch.name for switch in bounds for node in switch.nodes}
        found = defaultdict(list)
        for node in nodes:
            found[fabric_of.get(node, "") + self._partition_of.get(node, "")].append(node)
        return dict(found)

    def spans(self, nodes: Iterable[str], job_size: int) -> list[list[str]]:
        """The largest sets of these nodes from which a job may take any. They can overlap."""
        partitions = list(map(set, self.partitions))
        found: list[list[str]] = []
        for fabric in self.fabrics(nodes, job_size).values():
            parts = [[node for node in fabric if node in each] for each in partitions]
            found += _without_subsets(parts) or [fabric]
        return found

    def within(self, nodes: Iterable[str]) -> "Topology":
        """Only these nodes, and the switches that have some of them."""
        wanted = set(nodes)
        switches = []
        for switch in self.switches:
            if own := tuple(node for node in switch.nodes if node in wanted):
                switches.append(replace(switch, nodes=own))
        partitions = (tuple(filter(wanted.__contains__, nodes)) for nodes in self.partitions)
        return Topology(tuple(switches), self.confining, tuple(partitions))

    def joined(self, other: "Topology") -> "Topology":
        """With the switches of another partition, which may be the same ones."""
        switches = {switch.name: switch for switch in other.switches}
        for switch in self.switches:
            more = switches[switch.name].nodes if switch.name in switches else ()
            switches[switch.name] = replace(switch, nodes=tuple(dict.fromkeys(switch.nodes + more)))
        confining = all(each.confining for each in (self, other) if each.switches)
        partitions = tuple(dict.fromkeys(self.partitions + other.partitions))
        return Topology(tuple(switches.values()), confining and bool(switches), partitions)

    def _bounds(self, job_size: int) -> list[Switch]:
        if self.confining:
            return list(self.switches)
        sizes = [switch.block_size for switch in self.switches if switch.block_size >= job_size]
        smallest = min(sizes, default=None)
        return [switch for switch in self.switches if switch.block_size == smallest]


def _without_subsets(parts: list[list[str]]) -> list[list[str]]:
    kept: list[list[str]] = []
    for part in sorted(filter(None, parts), key=len, reverse=True):
        if not any(set(other).issuperset(part) for other in kept):
            kept.append(part)
    return kept
