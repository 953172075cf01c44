"""The numbers that a case measured."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple


class Series(NamedTuple):
    """One metric's values. With sizes it is a curve."""

    series: str
    """Tells apart several tables, or stages, in one output."""
    metric: str
    unit: str
    better: str
    sizes: list[int]
    values: list[float]

    @property
    def label(self) -> str:
        return f"{self.metric} ({self.series})" if self.series else self.metric

    def points(self) -> Iterator[tuple[int | None, float]]:
        return zip(self.sizes or repeat(None), self.values, strict=False)
