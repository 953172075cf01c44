"""The numbers that a case measured."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple, Self


class Series(NamedTuple):
    """One metric's values. With sizes it is a curve."""

    series: str
    """Tells apart several devices, tables or stages in one output."""
    metric: str
    unit: str
    better: str
    """`higher`, `lower`, or empty for a metric that no node is to be judged by."""
    sizes: list[int]
    values: list[float]
    step: float = 0.0
    """The last printed digit: 0.01 for "1.00". 0 where that is not known."""

    @classmethod
    def of(
        cls,
        metric: str,
        values: Iterable[float],
        *,
        unit: str = "",
        better: str = "",
        series: str = "",
        sizes: Iterable[int] = (),
    ) -> Self:
        return cls(series, metric, unit, better, list(sizes), list(values))

    @property
    def label(self) -> str:
        return f"{self.metric} ({self.series})" if self.series else self.metric

    def points(self) -> Iterator[tuple[int | None, float]]:
        return zip(self.sizes or repeat(None), self.values, strict=False)
