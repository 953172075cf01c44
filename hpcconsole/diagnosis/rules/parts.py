"""Ways to cut a group that went wrong into parts that can run side by side."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

Part = list[str]
_NAMED = 4


def small_parts(nodes: Sequence[str], named: Sequence[str], *, equal: bool) -> list[Part]:
    """About as many parts as each has nodes, so that the next round can take single nodes.

    Parts that are to be compared by speed have to be `equal` in size. A node that was `named` gets
    a pair of its own.
    """
    if len(nodes) == 3:
        return [[nodes[0], nodes[1]], [nodes[1], nodes[2]], [nodes[2], nodes[0]]]
    first = [node for node in nodes if node in named]
    rest = [node for node in nodes if node not in named]
    if not 0 < len(first) <= min(_NAMED, (len(nodes) - 2) // 2):
        first, rest = [], list(nodes)
    parts = [[node, rest.pop()] for node in first]
    size = max(2, math.isqrt(len(rest)))
    return parts + (_equal(rest, size) if equal else cut(rest, len(rest) // size))


def cut(nodes: Sequence[str], count: int) -> list[Part]:
    ends = [len(nodes) * place // count for place in range(count + 1)]
    return [list(nodes[a:b]) for a, b in pairwise(ends) if a < b]


def _equal(nodes: Sequence[str], size: int) -> list[Part]:
    """The last part overlaps the one before it, if the size leaves some nodes."""
    starts = [min(start, len(nodes) - size) for start in range(0, len(nodes), size)]
    return [list(nodes[start : start + size]) for start in starts]


def halves(nodes: Sequence[str]) -> list[Part]:
    return _equal(nodes, (len(nodes) + 1) // 2)


def all_but_a_quarter(nodes: Sequence[str]) -> list[Part]:
    left_out = map(set, _equal(nodes, (len(nodes) + 3) // 4))
    return [[node for node in nodes if node not in quarter] for quarter in left_out]


def across_leaves(nodes: Sequence[str], leaf: Mapping[str, str]) -> Iterator[Part]:
    """Pairs that take each leaf to its next two, on nodes of their own where there are enough."""
    by_leaf = defaultdict(list)
    for node in nodes:
        by_leaf[leaf.get(node)].append(node)
    leaves = list(by_leaf.values())
    for place, own in enumerate(leaves):
        for step in (1, 2):
            other = leaves[(place + step) % len(leaves)]
            if other is not own:
                yield [own[(step - 1) % len(own)], other[-step % len(other)]]
