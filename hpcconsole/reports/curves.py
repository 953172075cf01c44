"""Metrics as curves, for every kind of plot."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.base.text import exact, one_line
from hpcconsole.base.units import format_moment, format_size
from hpcconsole.diagnosis.medians import points_of
from hpcconsole.readers.metrics import Series

if TYPE_CHECKING:
    from hpcconsole.store.state import Run

MOST_CURVES = 8
_MOST_IDEALS = 4
_LARGEST = 1e300  # beyond it, an axis's arithmetic overflows
Measured = tuple[str, Sequence[Series]]
"""A label for the legend, and a case's metrics."""


class _Labelled(NamedTuple):
    case: str
    series: Series

    @property
    def label(self) -> str:
        """Made when it is asked for, since only a few of thousands of curves are drawn."""
        return one_line(f"{self.case} {self.series.series}".strip())


class Curve(NamedTuple):
    label: str
    points: dict[int, float]


class Axis(NamedTuple):
    """The parameter that a scaling chart has along x."""

    parameter: str
    positions: tuple[float, ...]
    """Of each of the chart's names. Empty if they are words, which stand at even steps."""
    log: bool


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    curves: list[Curve]
    names: tuple[str, ...] = ()
    """With these, x is a position among them. Without, it is a size in bytes."""
    left_out: int = 0
    """How many more curves there were than a plot can tell apart."""
    axis: Axis | None = None
    ideals: tuple[dict[int, float], ...] = ()
    """For each curve, what perfect scaling would give."""
    lower_is_better: bool = False
    by_run: bool = False

    @property
    def drawn_ideals(self) -> tuple[dict[int, float], ...]:
        """Of many curves only the first one's, since more would hide the curves."""
        return self.ideals if len(self.ideals) <= _MOST_IDEALS else self.ideals[:1]

    @property
    def joined(self) -> bool:
        """Whether a line between two points means something."""
        return not self.names or self.by_run or self.axis is not None

    @property
    def x_label(self) -> str:
        if self.axis:
            return self.axis.parameter + (" (log scale)" if self.axis.log else "")
        return "" if self.names else "size in bytes"

    @property
    def span(self) -> tuple[float, float]:
        """The ends of the x axis."""
        left, right = self.position(self.xs[0]), self.position(self.xs[-1])
        if left == right:
            return left - max(0.5, abs(left)), right + max(0.5, abs(left))
        if self.axis and self.axis.positions:
            return left - (right - left) / 30, right + (right - left) / 30
        return (left - 0.5, right + 0.5) if self.names else (left, right)

    def reading(self, curve: int, x: int, unit: str = "") -> str:
        """Such as `720 (90% of ideal)`. A time that is twice the ideal is at 50%."""
        if (value := self.curves[curve].points.get(x)) is None:
            return "-"
        text = f"{exact(value)} {unit}".rstrip()
        ideal = self.ideals[curve].get(x, 0) if self.ideals else 0
        if ideal <= 0 or value <= 0:
            return text
        return f"{text} ({ideal / value if self.lower_is_better else value / ideal:.0%} of ideal)"

    @cached_property
    def xs(self) -> list[int]:
        return sorted({x for curve in self.curves for x in curve.points})

    def position(self, x: int) -> float:
        """Size 0, which old latency tables have, sits one step left of size 1."""
        if self.names:
            return self.axis.positions[x] if self.axis and self.axis.positions else x
        return math.log2(x) if x else -1

    def name(self, x: int) -> str:
        return self.names[x] if self.names else format_size(x)

    def x_ticks(self, most: int) -> list[int]:
        """Names at even steps, or sizes that are powers of two."""
        xs = self.xs
        if self.axis and self.axis.positions and len(xs) > 1:
            return self._spaced_out(most)
        if self.names or len(xs) < 2:
            return xs[:: math.ceil(len(xs) / max(most, 1)) or 1]
        low, high = math.ceil(self.position(xs[0])), math.floor(self.position(xs[-1]))
        strides = (1, 2, 5, 10, 20, 1000)
        stride = next(each for each in strides if (high - low) // each < max(most, 2))
        sizes = [1 << power for power in range(max(low, 0), high + 1) if power % stride == 0]
        return sizes if len(sizes) > 1 else [xs[0], xs[-1]]

    def _spaced_out(self, most: int) -> list[int]:
        """The values that lie far enough from each other to be named."""
        room = (self.position(self.xs[-1]) - self.position(self.xs[0])) / max(most, 1)
        ticks = self.xs[:1]
        for x in self.xs[1:]:
            if self.position(x) - self.position(ticks[-1]) >= room:
                ticks.append(x)
        return [*ticks[:-1], self.xs[-1]] if len(ticks) > 1 else ticks

    def against_first(self) -> Chart:
        """Each curve as a percentage of the first, since 30% hardly shows on a log axis."""
        if self.names or not self.curves:
            return self
        first = {x: y for x, y in self.curves[0].points.items() if y}
        curves = [
            Curve(label, {x: round(100 * y / first[x], 1) for x, y in points.items() if x in first})
            for label, points in self.curves
        ]
        return Chart(
            f"{self.title}, against the {self.curves[0].label}", "%", curves, left_out=self.left_out
        )

    @property
    def prefers_log(self) -> bool:
        """If its values span decades, or if that makes its ideal line a straight one."""
        if self.axis and any(len(set(ideal.values())) > 1 for ideal in self.ideals):
            return self.axis.log
        values = [y for curve in self.curves for y in curve.points.values() if y > 0]
        return bool(values) and max(values) > 30 * min(values)


def measured_in(run: Run, ids: Iterable[str], suffix: str = "") -> list[Measured]:
    return [(key + suffix, run.by_id[key].last.metrics) for key in ids if key in run.by_id]


def overlaid(measured: Iterable[Measured], others: Sequence[Run]) -> list[Measured]:
    """Each case next to itself in the other runs, so that the few that are drawn are pairs."""
    together = []
    for case_id, metrics in measured:
        together.append((case_id, metrics))
        for other in others:
            together += measured_in(other, [case_id], f" in {other.id}")
    return together


def metric_names(measured: Iterable[Measured]) -> list[str]:
    """Curves before single numbers, and otherwise as they were printed."""
    found = [series for _, metrics in measured for series in metrics]
    found.sort(key=lambda series: not series.sizes)
    return list(dict.fromkeys(series.metric for series in found))


def chart_of(measured: Iterable[Measured], metric: str) -> Chart:
    """Cases overlaid. Single numbers are set side by side, a case to a position."""
    return _chart(_picked(measured, metric), metric)


def _picked(measured: Iterable[Measured], metric: str) -> list[_Labelled]:
    """The metric's series. Those with nothing to draw come last, to take no other's place."""
    picked = [
        _Labelled(case, series)
        for case, metrics in measured
        for series in metrics
        if series.metric == metric
    ]
    return sorted(picked, key=lambda each: not any(map(math.isfinite, each.series.values)))


def _chart(picked: list[_Labelled], metric: str) -> Chart:
    units = ", ".join(dict.fromkeys(series.unit for _, series in picked if series.unit))
    if sized := [each for each in picked if each.series.sizes]:
        curves = [Curve(each.label, finite(each.series)) for each in sized[:MOST_CURVES]]
        return Chart(metric, units, curves, left_out=len(sized) - len(curves))
    numbers = [(each.label, value) for each in picked for value in finite(each.series).values()]
    line = Curve(metric, {index: value for index, (_, value) in enumerate(numbers)})
    return Chart(metric, units, [line], tuple(label for label, _ in numbers))


def finite(series: Series) -> dict[int, float]:
    """The points that can be drawn, by size. A single number stands at 0."""
    points = sorted((size or 0, value) for size, value in points_of(series).items())
    return {size: value for size, value in points if abs(value) < _LARGEST}


def trend_of(
    runs: Sequence[tuple[float, Sequence[Measured]]], metric: str, size: int | None
) -> Chart:
    """Each case's value in each run, oldest first. Of a curve, its value at one size."""
    by_run = [_picked(measured, metric) for _, measured in runs]
    if size is not None:
        by_run = [[each for each in picked if _has_size(each.series, size)] for picked in by_run]
    newest_first = dict.fromkeys(each.label for picked in reversed(by_run) for each in picked)
    drawn = list(newest_first)[:MOST_CURVES]
    charts = [_chart([each for each in picked if each.label in drawn], metric) for picked in by_run]
    title = metric
    if sizes := {x for chart in charts if not chart.names for x in chart.xs}:
        size = max(sizes) if size is None else size
        title += f" at {format_size(size)}"
    points: dict[str, dict[int, float]] = {label: {} for label in drawn}
    for position, chart in enumerate(charts):
        for label, value in _values_at(chart, size).items():
            points[label][position] = value
    return Chart(
        title=f"{title}, by run",
        unit=next((chart.unit for chart in charts if chart.unit), ""),
        curves=[Curve(label, values) for label, values in points.items() if values],
        names=tuple(format_moment(created, "%m-%d %H:%M:%S") for created, _ in runs),
        left_out=len(newest_first) - len(drawn),
        by_run=True,
    )


def _has_size(series: Series, size: int) -> bool:
    """A single number stands for every size."""
    return not series.sizes or size in series.sizes


def _values_at(chart: Chart, size: int | None) -> dict[str, float]:
    """By label: each single number, or each curve's value at the size."""
    if chart.names:
        return {chart.names[x]: y for curve in chart.curves for x, y in curve.points.items()}
    return {label: points[size] for label, points in chart.curves if size in points}
