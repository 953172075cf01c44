"""Which nodes a retest may have together, where a sweep covers several partitions."""

from collections import defaultdict
from collections.abc import Collection, Sequence

_OF_NO_LIST = frozenset({-1})


class Partitions:
    def __init__(self, partitions: Sequence[Collection[str]]) -> None:
        numbers = defaultdict(set)
        for number, nodes in enumerate(sorted(partitions, key=len, reverse=True)):
            for node in nodes:
                numbers[node].add(number)
        self._of = {node: frozenset(own) for node, own in numbers.items()}

    def holding(self, *nodes: str) -> frozenset[int]:
        """The numbers of those that have all of these nodes. The largest has the lowest."""
        return frozenset.intersection(*(self._of.get(node, _OF_NO_LIST) for node in nodes))
