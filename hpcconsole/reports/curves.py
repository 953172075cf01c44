"""Curves and their axes, for every kind of plot."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hpcconsole.base.text import one_line
from hpcconsole.base.units import format_moment, format_size
from hpcconsole.diagnosis.outliers import points_of
from hpcconsole.readers.metrics import Series
from hpcconsole.store.state import Run

MOST_CURVES = 8
Measured = tuple[str, Sequence[Series]]
"""A label for the legend, and a case's metrics."""


class Curve(NamedTuple):
    label: str
    points: dict[int, float]


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    curves: list[Curve]
    names: tuple[str, ...] = ()
    """With these, x is a position among them. Without, it is a size in bytes."""
    left_out: int = 0
    """How many more curves there were than a plot can tell apart."""

    @cached_property
    def xs(self) -> list[int]:
        return sorted({x for curve in self.curves for x in curve.points})

    def position(self, x: int) -> float:
        """Size 0, which old latency tables have, sits one step left of size 1."""
        return x if self.names else math.log2(x) if x else -1

    def name(self, x: int) -> str:
        return self.names[x] if self.names else format_size(x)

    def x_ticks(self, most: int) -> list[int]:
        xs = self.xs
        if not self.names and len(xs) > 1:
            low, high = math.ceil(self.position(xs[0])), math.floor(self.position(xs[-1]))
            step = next(s for s in (1, 2, 5, 10, 20, 1000) if (high - low) // s < max(most, 2))
            powers = [1 << power for power in range(max(low, 0), high + 1) if power % step == 0]
            if len(powers) > 1:
                return powers
            return [xs[0], xs[-1]]
        return xs[:: -(-len(xs) // max(most, 1)) or 1]

    def against_first(self) -> "Chart":
        """On a log axis 30% is a hair's breadth. As a share of the first curve it is plain."""
        if self.names or not self.curves:
            return self
        first = {x: y for x, y in self.curves[0].points.items() if y}
        curves = [
            Curve(label, {x: round(100 * y / first[x], 1) for x, y in points.items() if x in first})
            for label, points in self.curves
        ]
        return Chart(f"{self.title}, against the {self.curves[0].label}", "%", curves)

    @property
    def spans_decades(self) -> bool:
        values = [y for curve in self.curves for y in curve.points.values() if y > 0]
        return bool(values) and max(values) > 30 * min(values)


class Scale:
    """The value axis. On a log scale, what is not positive has no place."""

    def __init__(self, chart: Chart, log: bool, most: int) -> None:
        values = [y for curve in chart.curves for y in curve.points.values()]
        self.log = log and any(y > 0 for y in values)
        values = [y for y in values if self.shows(y)] or [1]
        low, high = min(values), max(values)
        self.ticks = _log_ticks(low, high, most) if self.log else _ticks(min(low, 0), high, most)
        self.low, self.high = self.position(self.ticks[0]), self.position(self.ticks[-1])

    def shows(self, value: float) -> bool:
        return value > 0 or not self.log

    def position(self, value: float) -> float:
        return math.log10(value) if self.log else value

    @staticmethod
    def label(value: float) -> str:
        for limit, suffix in ((1e15, ""), (1e9, "G"), (1e6, "M"), (1e3, "k")):
            if abs(value) >= limit:
                return f"{value / limit:g}{suffix}" if suffix else f"{value:g}"
        return f"{value:g}"


def _ticks(low: float, high: float, most: int) -> list[float]:
    high = max(high, 0) if high != low else high + 1
    rough = max((high / 2 - low / 2) / max(most - 1, 1) * 2, 1e-300)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
    first, last = math.floor(low / step), math.ceil(high / step)
    return [float(f"{turn * step:.10g}") for turn in range(first, max(last, first + 1) + 1)]


def _log_ticks(low: float, high: float, most: int) -> list[float]:
    first, last = math.floor(math.log10(low)), math.floor(math.log10(high)) + 1
    fine = [factor * 10.0**power for power in range(first, last + 1) for factor in (1, 2, 5)]
    start = max(index for index, tick in enumerate(fine) if tick <= low * 1.0001 or not index)
    end = next(index for index, tick in enumerate(fine) if tick >= high and index > start)
    if end - start < most:
        return fine[start : end + 1]
    step = -(-(last - first) // max(most - 1, 1))
    return [10.0**power for power in range(first, last + step, step)]


def measured_in(run: Run, ids: Iterable[str], suffix: str = "") -> list[Measured]:
    return [(key + suffix, run.by_id[key].last.metrics) for key in ids if key in run.by_id]


def overlaid(measured: Iterable[Measured], others: Sequence[Run]) -> list[Measured]:
    """Each case next to itself in the other runs, so that the few that are drawn are pairs."""
    return [
        each
        for own in measured
        for each in (own, *(m for o in others for m in measured_in(o, [own[0]], f" in {o.id}")))
    ]


def metric_names(measured: Iterable[Measured]) -> list[str]:
    """Curves before single numbers, and otherwise as they were printed."""
    found = [series for _, metrics in measured for series in metrics]
    return list(dict.fromkeys(s.metric for s in sorted(found, key=lambda series: not series.sizes)))


def chart_of(measured: Iterable[Measured], metric: str) -> Chart:
    """Cases overlaid. Single numbers are set side by side, a case to a position."""
    return _chart(_picked(measured, metric), metric)


def _picked(measured: Iterable[Measured], metric: str) -> list[tuple[str, Series]]:
    """Those with nothing to draw come last, so that they take no other's place."""
    picked = [
        (one_line(f"{label} {series.series}".strip()), series)
        for label, metrics in measured
        for series in metrics
        if series.metric == metric
    ]
    return sorted(picked, key=lambda each: not any(map(math.isfinite, each[1].values)))


def _chart(picked: list[tuple[str, Series]], metric: str) -> Chart:
    units = ", ".join(dict.fromkeys(series.unit for _, series in picked if series.unit))
    if sized := [(label, series) for label, series in picked if series.sizes]:
        curves = [Curve(label, finite(series)) for label, series in sized[:MOST_CURVES]]
        return Chart(metric, units, curves, left_out=len(sized) - len(curves))
    numbers = [(label, value) for label, s in picked for value in finite(s).values()]
    line = Curve(metric, {index: value for index, (_, value) in enumerate(numbers)})
    return Chart(metric, units, [line], tuple(label for label, _ in numbers))


def finite(series: Series) -> dict[int, float]:
    points = sorted((size or 0, value) for size, value in points_of(series).items())
    return {size: value for size, value in points if abs(value) < 1e300}


def trend_of(
    runs: Sequence[tuple[float, Sequence[Measured]]], metric: str, size: int | None
) -> Chart:
    """Each case's value in each run, oldest first. Of a curve, its value at one size."""
    picks = [
        [p for p in _picked(measured, metric) if size is None or size in (p[1].sizes or [size])]
        for _, measured in runs
    ]
    every = dict.fromkeys(label for picked in picks[::-1] for label, _ in picked)
    drawn = list(every)[:MOST_CURVES]
    charts = [_chart([p for p in picked if p[0] in drawn], metric) for picked in picks]
    sizes = sorted({x for chart in charts if not chart.names for x in chart.xs})
    size = size if size is not None or not sizes else sizes[-1]
    points: dict[str, dict[int, float]] = {label: {} for label in drawn}
    for index, chart in enumerate(charts):
        for curve in chart.curves:
            for x, value in curve.points.items():
                if chart.names or x == size:
                    points[chart.names[x] if chart.names else curve.label][index] = value
    title = f"{metric} at {format_size(size)}" if sizes and size is not None else metric
    names = tuple(format_moment(created, "%m-%d %H:%M:%S") for created, _ in runs)
    unit = next((chart.unit for chart in charts if chart.unit), "")
    curves = [Curve(*item) for item in points.items() if item[1]]
    return Chart(f"{title}, by run", unit, curves, names, len(every) - len(drawn))
