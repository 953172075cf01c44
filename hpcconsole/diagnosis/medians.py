"""One figure for each size of a series, for curves and maps."""

from collections import defaultdict
from collections.abc import Iterable

from hpcconsole.readers.metrics import Series

Points = dict[int | None, float]


def points_of(series: Series) -> Points:
    """A value for each size. Repeats are taken by their median."""
    if len(series.values) == 1 or len(set(series.sizes)) == len(series.values):
        return dict(series.points())
    repeats = defaultdict(list)
    for size, value in series.points():
        repeats[size].append(value)
    return {size: middle_of(values) for size, values in repeats.items()}


def middle_of(values: Iterable[float]) -> float:
    """A median to show: halfway between 0.1 and 0.2 is 0.15, not 0.15000000000000002."""
    from statistics import median  # slow to load, and most curves have no repeats

    return float(f"{median(values):.15g}")
