"""Chooses the groups of nodes that a sweep of collectives runs on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hpcconsole.backends.model import Node
from hpcconsole.backends.topology import Topology

Group = tuple[str, ...]


def like_pools(nodes: Sequence[Node], smallest: int) -> list[list[str]]:
    """The nodes by their CPUs and GPUs. Kinds with too few are put together, or join the largest.

    Features and memory split no pool: they may only name a rack, or show a lost DIMM.
    """
    kinds = defaultdict(list)
    for node in nodes:
        kinds[node.cpus, node.gres.get("gpu", 0)].append(node.name)
    pools = [pool for pool in kinds.values() if len(pool) >= smallest]
    rest = [name for pool in kinds.values() if len(pool) < smallest for name in pool]
    if pools and len(rest) < smallest:
        max(pools, key=len).extend(rest)
    elif rest:
        pools.append(rest)
    return pools


def groups(nodes: Sequence[Node], topology: Topology, size: int) -> list[Group]:
    """Groups of neighbours that cover the usable nodes. A few overlap if the size leaves some."""
    by_name = {node.name: node for node in nodes}
    usable = {node.name for node in nodes if not node.unusable}
    leaves = {switch.name: place for place, switch in enumerate(topology.switches)}
    found: list[Group] = []
    for span in topology.spans(by_name, size):
        span.sort(key=lambda name: leaves.get(topology.leaf_of.get(name, ""), -1))
        spares = [name for name in span if name in usable]
        if len(spares) >= size:
            for pool in like_pools([by_name[name] for name in span], size):
                found += _cut(pool, size, usable, spares)
    return list(dict.fromkeys(found))


def _cut(pool: list[str], size: int, usable: set[str], spares: list[str]) -> Iterator[Group]:
    """A node that drops out changes its own group, and no whole one."""
    left: list[str] = []
    for start in range(0, len(pool), size):
        members = [name for name in pool[start : start + size] if name in usable]
        if len(members) == size:
            yield tuple(members)
        else:
            left += members
    while len(left) >= size:
        yield tuple(left[:size])
        del left[:size]
    if left:
        offered = [*left, *(name for name in reversed(pool) if name in usable), *spares]
        chosen = set(list(dict.fromkeys(offered))[:size])
        yield tuple(name for name in spares if name in chosen)


def whole(nodes: Sequence[Node], topology: Topology) -> list[Group]:
    """All usable nodes in one group, or in one for each part that no job can leave."""
    usable = [node.name for node in nodes if not node.unusable]
    return [tuple(span) for span in topology.spans(usable, len(usable))]
