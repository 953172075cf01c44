"""Decides which node of each pair is first: the one that runs the command and rank 0.

A node can be slow only when it sends, or only when it receives, so each has to do both.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence

Pair = tuple[str, str]


def directed(pairs: Sequence[Pair], rank: Callable[[str, str], int]) -> list[Pair]:
    """The same pairs, turned so that a node with several is first in one and second in one."""
    turned = [(a, b) if rank(a, b) < rank(b, a) else (b, a) for a, b in pairs]
    places: dict[str, list[int]] = defaultdict(list)
    for index, pair in enumerate(turned):
        for name in pair:
            places[name].append(index)
    for role in (0, 1):
        for name in sorted(places):
            if len(places[name]) > 1 and all(turned[i][role] != name for i in places[name]):
                _pass_role(name, role, turned, places)
    return turned


def _pass_role(name: str, role: int, pairs: list[Pair], places: dict[str, list[int]]) -> None:
    """Turns the shortest chain of pairs that leads here from a node with the role to spare."""
    chains: dict[str, tuple[int, ...]] = {name: ()}
    queue = deque([name])
    while queue:
        node = queue.popleft()
        if sum(pairs[index][role] == node for index in places[node]) > 1:
            for index in chains[node]:
                pairs[index] = pairs[index][::-1]
            return
        for index in places[node]:
            if (holder := pairs[index][role]) not in chains:
                chains[holder] = (*chains[node], index)
                queue.append(holder)


def with_both_roles(pairs: Sequence[Pair], usable: Collection[str]) -> list[Pair]:
    """Adds a pair the other way round wherever a node would still lack a role in those that run."""
    running = [(first, second) for first, second in pairs if first in usable and second in usable]
    firsts, seconds = {pair[0] for pair in running}, {pair[1] for pair in running}
    added = []
    for first, second in running:
        if second not in firsts or first not in seconds:
            added.append((second, first))
            firsts.add(second)
            seconds.add(first)
    return [*pairs, *added]
