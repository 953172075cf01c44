"""From what sound cases measured to a reference that they all meet."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from statistics import median
from typing import NamedTuple

from hpcconsole.readers.metrics import Series

_HEADROOM = 1.5
"""Tomorrow's worst value may be this much further off than today's."""


class Sample(NamedTuple):
    """One metric of one case."""

    series: Sequence[Series]
    nodes: tuple[str, ...]
    hardware: Hashable


class Point(NamedTuple):
    series: str | None
    """None: every series that has no point of its own."""
    size: int | None
    value: float
    needs: float
    """The least tolerance that leaves room for the values that were seen."""


def points(samples: Sequence[Sample]) -> list[Point]:
    """For cases of one test with the same parameters. A point that some lack is left out."""
    lasting = _lasting_series(samples)
    every = [series for sample in samples for series in sample.series]
    better = every[0].better
    values: dict[tuple[str | None, int | None], dict[Hashable, list[float]]] = {}
    cases_with: dict[tuple[str | None, int | None], set[int]] = defaultdict(set)
    for number, sample in enumerate(samples):
        for series in sample.series:
            name = series.series if series.series in lasting else None
            for size, value in series.points():
                values.setdefault((name, size), defaultdict(list))[sample.hardware].append(value)
                cases_with[name, size].add(number)
    # A rate that is printed as 0.02 may be 0.03 tomorrow and have hardly changed.
    step = max(series.step for series in every) if better else 0
    found = []
    for (name, size), by_hardware in values.items():
        # A point without a series is met by any, so any case with that size has it.
        holders = cases_with[name, size]
        if name is None:
            holders = holders.union(*(cases_with[each, size] for each in lasting))
        if len(holders) == len(samples):
            value, needs = _reference(by_hardware.values(), better, step if step < 1 else 0)
            found.append(Point(name, size, value, needs))
    return found


def _lasting_series(samples: Sequence[Sample]) -> set[str]:
    """The names that another run will have too: all cases have them, and they name no node."""
    names = [{series.series for series in sample.series} for sample in samples]
    if set.union(*names) == {""}:
        return set()
    nodes = set(samples[0].nodes)
    return {
        name
        for name in set.intersection(*names)
        if not any(re.search(rf"(?<!\w){re.escape(node)}(?!\w)", name) for node in nodes)
    }


def _reference(
    by_hardware: Iterable[Sequence[float]], better: str, step: float
) -> tuple[float, float]:
    """The median of the slowest kind of hardware, so that no kind is held to another's."""
    kinds = list(by_hardware)
    values = [value for kind in kinds for value in kind]
    if better == "higher":
        reference = _rounded(min(map(median, kinds)) or max(values))
        gap = reference - min(values)
    elif better == "lower":
        reference = _rounded(max(map(median, kinds)) or max(values))
        gap = max(values) - reference
    else:
        reference = _rounded(median(values) or max(values, key=abs))
        gap = max(abs(value - reference) for value in values)
    if not reference:
        return 0, 0
    share = gap / abs(reference)
    needs = share * _HEADROOM
    if better == "higher" and share < 1:
        needs = min(needs, (share + 1) / 2)  # at 100%, any rate would do
    return reference, math.ceil(round(100 * max(needs, step / abs(reference)), 6)) / 100


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
