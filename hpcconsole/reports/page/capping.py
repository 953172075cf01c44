"""Keeps the page's lists to a size that a browser and a printer can take."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Capped(NamedTuple, Generic[T]):
    rows: list[T]
    more: int
    """How many are left out."""


def first(rows: Sequence[T], most: int) -> Capped[T]:
    return Capped(list(rows[:most]), max(0, len(rows) - most))


def of_each_kind(rows: Sequence[T], most: int, kind: Callable[[T], Hashable]) -> list[int]:
    """The indexes of some rows, in order. A thousand of one kind push out no rare one."""
    seen: Counter[Hashable] = Counter()
    turns = []
    for index, row in enumerate(rows):
        own = kind(row)
        turns.append((seen[own], index))
        seen[own] += 1
    return sorted(index for _, index in sorted(turns)[:most])
