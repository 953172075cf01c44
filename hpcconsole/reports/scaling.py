"""A metric against a parameter, with the line that perfect scaling would give."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from hpcconsole.base.text import one_line
from hpcconsole.base.units import at_size
from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.medians import middle_of
from hpcconsole.readers.metrics import Series
from hpcconsole.reports import parameters
from hpcconsole.reports.curves import MOST_CURVES, Axis, Chart, Curve, finite
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_TIME_UNITS = re.compile(r"[mu]?s|m?secs?|seconds?|min(utes?)?|h(ours?)?", re.IGNORECASE)
_TIME_NAMES = re.compile(r"time|elapsed|duration|seconds|wall", re.IGNORECASE)
_RATES = re.compile(r"/(s|sec|day|h)\b|flop|ops|teps|gups|rate|throughput|speedup", re.IGNORECASE)
# Figures of one link or one worker. At best, they stay as they are while workers are added.
_PER_WORKER = re.compile(r"busbw|efficiency|(per[_ ]|/)(node|rank|task|gpu|core|thread)", re.I)
_NO_IDEAL = re.compile(r"latency|algbw|%", re.IGNORECASE)


class Ideal(StrEnum):
    AUTO = "auto"
    LINEAR = "linear"
    """Twice the workers give twice the rate, or half the time."""
    FLAT = "flat"
    NONE = "none"


class _Point(NamedTuple):
    case: CaseRun
    suffix: str
    """Tells the same test in another run apart."""
    value: str
    """Of the parameter."""
    series: Series


def scaling_of(
    cases: Mapping[str, Iterable[CaseRun]],
    metric: str,
    parameter: str,
    *,
    size: int | None = None,
    ideal: Ideal = Ideal.AUTO,
) -> Chart:
    """`cases` are by what to add to their labels. Cases that differ in nothing else make a curve.

    Of a sweep's nodes the median counts, and of a curve the value at one size.
    """
    points = [
        _Point(case, suffix, value, series)
        for suffix, own in cases.items()
        for case in own
        if (value := parameters.value_of(case, parameter)) is not None
        for series in case.last.metrics
        if series.metric == metric
    ]
    if not points:
        return Chart(metric, "", [])
    if size is None:
        size = _common_size([point.series for point in points])
    measured = _by_curve(points, parameter, size)
    drawn = {label: measured[label] for label in _first_labels(measured, list(cases))}
    names, numbers, index_of = _x_values({value for own in drawn.values() for value in own})
    curves = [Curve(label, _medians(own, index_of)) for label, own in drawn.items()]
    first = points[0]
    if ideal is Ideal.AUTO:
        ideal = _usual_ideal(points, parameter)
    ideals = [_ideal_of(curve, numbers, first.series, ideal) for curve in curves]
    has_sizes = any(point.series.sizes for point in points)
    return Chart(
        title=f"{metric}{at_size(size if has_sizes else None)}, by {parameter}",
        unit=", ".join(dict.fromkeys(point.series.unit for point in points if point.series.unit)),
        curves=curves,
        names=names,
        left_out=len(measured) - len(drawn),
        axis=_axis(parameter, numbers),
        ideals=tuple(ideals) if any(ideals) else (),
        lower_is_better=_falls(first.series),
    )


def beside(
    cases: Sequence[CaseRun], others: Sequence[Run], parameter: str
) -> dict[str, Sequence[CaseRun]]:
    """For `scaling_of`: the cases, and in other runs those that differ only in the parameter."""

    def rest(case: CaseRun) -> str:
        return case_id(case.test, {k: v for k, v in case.params.items() if k != parameter})

    wanted = set(map(rest, cases)) if others else set()
    compared = {"": cases}
    for run in others:
        compared[f" in {run.id}"] = [c for c in run.cases if not c.retest and rest(c) in wanted]
    return compared


def _common_size(measured: Sequence[Series]) -> int | None:
    """A time tells most at the smallest size, and a rate at the largest."""
    sizes = [set(series.sizes) for series in measured if series.sizes]
    common = set.intersection(*sizes) if sizes else set()
    return (min if measured[0].better == "lower" else max)(common, default=None)


def _by_curve(
    points: Sequence[_Point], parameter: str, size: int | None
) -> dict[str, dict[str, list[float]]]:
    """By label, and then by the parameter's value."""
    free = _free_parameters(points, parameter)
    curves: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, suffix, value, series in points:
        if (figure := _figure(series, size)) is not None:
            others = {name: own for name, own in case.params.items() if (case.test, name) in free}
            label = f"{case_id(case.test, others)} {series.series}".strip() + suffix
            curves[one_line(label)][value].append(figure)
    return curves


def _first_labels(labels: Collection[str], suffixes: Sequence[str]) -> list[str]:
    """Each curve next to itself in the other runs, so that the few that are drawn are pairs."""
    together = (label + suffix for label in labels for suffix in suffixes)
    return list(dict.fromkeys(label for label in together if label in labels))[:MOST_CURVES]


def _free_parameters(points: Sequence[_Point], parameter: str) -> set[tuple[str, str]]:
    """By test. Not those that follow the plotted one, as a problem's size does in weak scaling."""
    seen: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
    for case, _, value, _ in points:
        for name, own in case.params.items():
            seen[case.test, name].add((value, own))
    free = set()
    for (test, name), pairs in seen.items():
        values, own_values = (set(column) for column in zip(*pairs, strict=True))
        is_one_to_one = len(pairs) == len(values) == len(own_values)
        if name != parameter and len(own_values) > 1 and not is_one_to_one:
            free.add((test, name))
    return free


def _figure(series: Series, size: int | None) -> float | None:
    points = finite(series)
    if series.sizes and size is not None:
        return points.get(size)
    return points[(min if series.better == "lower" else max)(points)] if points else None


def _x_values(values: set[str]) -> tuple[tuple[str, ...], list[float], dict[str, int]]:
    """The names in order, their numbers if all have one, and each value's index. 1k is 1024."""
    known, names = parameters.numbers(values), list[str]()
    index_of: dict[str, int] = {}
    for value in parameters.in_order(values):
        if not (names and value in known and known[value] == known.get(names[-1])):
            names.append(value)
        index_of[value] = len(names) - 1
    numbers = [known[name] for name in names] if len(known) == len(values) else []
    return tuple(one_line(name) for name in names), numbers, index_of


def _medians(figures: Mapping[str, list[float]], index_of: Mapping[str, int]) -> dict[int, float]:
    by_index: dict[int, list[float]] = defaultdict(list)
    for value, own in figures.items():
        by_index[index_of[value]] += own
    return {index: middle_of(by_index[index]) for index in sorted(by_index)}


def _axis(parameter: str, numbers: Sequence[float]) -> Axis:
    """Logarithmic if that spaces the values more evenly, as it does 1, 2, 4 and 8."""
    if len(numbers) > 2 and numbers[0] > 0:
        logs = [math.log2(number) for number in numbers]
        if _widest_gap(logs) < _widest_gap(numbers):
            return Axis(parameter, tuple(logs), log=True)
    return Axis(parameter, tuple(numbers), log=False)


def _widest_gap(positions: Sequence[float]) -> float:
    span = positions[-1] - positions[0]
    return max(high - low for low, high in pairwise(positions)) / span if span else 1


def _usual_ideal(points: Sequence[_Point], parameter: str) -> Ideal:
    """None unless all the tests agree."""
    by_test = {point.case.test: point for point in points}
    ideals = {_ideal_for(point, parameter) for point in by_test.values()}
    return ideals.pop() if len(ideals) == 1 else Ideal.NONE


def _ideal_for(point: _Point, parameter: str) -> Ideal:
    series = point.series
    words = f"{series.metric} {series.unit}"
    if not parameters.counts_workers(point.case, parameter):
        return Ideal.NONE
    if _PER_WORKER.search(words):
        return Ideal.FLAT
    if series.sizes or _NO_IDEAL.search(words):  # figures by message size are of communication
        return Ideal.NONE
    is_rate = series.better == "higher" or (not series.better and _RATES.search(words))
    return Ideal.LINEAR if is_rate or _is_time(series) else Ideal.NONE


def _is_time(series: Series) -> bool:
    if series.better == "higher" or _RATES.search(series.unit):
        return False
    return bool(_TIME_UNITS.fullmatch(series.unit) or _TIME_NAMES.search(series.metric))


def _falls(series: Series) -> bool:
    return series.better == "lower" or _is_time(series)


def _ideal_of(
    curve: Curve, numbers: Sequence[float], series: Series, ideal: Ideal
) -> dict[int, float]:
    """It starts from the curve's first point."""
    if ideal is Ideal.NONE or not numbers or len(curve.points) < 2:
        return {}
    start, value = next(iter(curve.points.items()))
    if ideal is Ideal.FLAT:
        return dict.fromkeys(curve.points, value)
    if numbers[start] <= 0 or value <= 0:
        return {}
    falls = _falls(series)
    factors = {x: numbers[x] / numbers[start] for x in curve.points}
    line = {x: value / factor if falls else value * factor for x, factor in factors.items()}
    return {x: float(f"{y:.12g}") for x, y in line.items() if 0 < y < 1e300}
