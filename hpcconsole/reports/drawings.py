"""The HTML report's charts: which ones it has, and their coordinates."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from hpcconsole.catalog.ids import case_id, split_id
from hpcconsole.diagnosis.status import BAD
from hpcconsole.reports.curves import MOST_CURVES, Chart, Curve, Measured, chart_of, metric_names
from hpcconsole.reports.scale import Scale
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

WIDTH, HEIGHT = 440, 200
_MOST_CHARTS = 60
_MOST_POINTS = 500
_LONGEST_TICK = 14


class Point(NamedTuple):
    x: float
    y: float
    tooltip: str


@dataclass(frozen=True)
class Drawing:
    """A chart in the coordinates of its SVG."""

    title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[str, list[Point]]]
    joined: bool


class _Plot(NamedTuple):
    name: str
    chart: Chart
    has_median: bool


def drawings_of(shared: Shareable) -> Iterator[Drawing]:
    """A chart for each test and metric. Of a sweep, the median and the failing cases."""
    plots = (plot for cases in _comparable_cases(shared.run) for plot in _plots(shared, cases))
    for plot in islice(plots, _MOST_CHARTS):
        yield _drawing(plot.name, plot.chart)
        if plot.has_median and len(plot.chart.curves) > 1:
            yield _drawing(plot.name, plot.chart.against_first())


def _comparable_cases(run: Run) -> list[list[CaseRun]]:
    """The cases that have metrics, grouped by the charts that they share."""
    groups = defaultdict(list)
    for case in run.cases:
        if case.last.metrics and not case.retest:
            groups[_group_name(case)].append(case)
    return list(groups.values())


def _group_name(case: CaseRun) -> str:
    """A test's cases share a chart, but in a sweep or an import, parameters set them apart."""
    return fleet.unplaced(case) if case.nodes or case.test == "import" else case.test


def _plots(shared: Shareable, cases: list[CaseRun]) -> Iterator[_Plot]:
    name = _group_name(cases[0])
    if name != cases[0].test:  # then it has parameters, which may be secret
        test, params, _ = split_id(shared.case_id(cases[0]))
        name = case_id(test, params)
    cases = sorted(cases, key=lambda case: case.status not in BAD)
    first = cases[0]
    has_median = bool(first.nodes) and len(cases) > 2
    measured: list[Measured] = []
    if has_median:
        measured.append(("median", fleet.fleet_median(shared.run, first)))
        cases = [case for case in cases if case.status in BAD]
    measured += [(shared.case_id(case), case.last.metrics) for case in cases]
    measured = measured[:MOST_CURVES]
    directed = {series.metric for series in first.last.metrics if series.better}
    for metric in metric_names(measured):
        if directed and metric not in directed:
            continue
        chart = chart_of(measured, metric)
        if len(chart.xs) > 1:
            yield _Plot(name, chart, has_median)


def _drawing(name: str, chart: Chart) -> Drawing:
    scale = Scale(chart, most_ticks=7, log=chart.prefers_log)
    margin = 0.5 if chart.names else 0
    left, right = chart.position(chart.xs[0]) - margin, chart.position(chart.xs[-1]) + margin

    def across(x: int) -> float:
        return round((chart.position(x) - left) / (right - left) * WIDTH, 1)

    def down(y: float) -> float:
        return round((scale.high - scale.position(y)) / (scale.high - scale.low) * HEIGHT, 1)

    def points(curve: Curve) -> list[Point]:
        stride = len(curve.points) // _MOST_POINTS + 1
        return [
            Point(across(x), down(y), f"{chart.name(x)}: {y:g} {chart.unit}")
            for x, y in islice(curve.points.items(), 0, None, stride)
            if scale.shows(y)
        ]

    def tick_label(x: int) -> str:
        """Of a case's id, the end, which tells it from the others."""
        return chart.name(x).removeprefix(name)[-_LONGEST_TICK:]

    title = f"{name}: {chart.title}"
    return Drawing(
        title=f"{title} ({chart.unit})" if chart.unit else title,
        x_ticks=[(across(x), tick_label(x)) for x in chart.x_ticks(12)],
        y_ticks=[(down(y), scale.label(y)) for y in scale.ticks],
        lines=[(curve.label, points(curve)) for curve in chart.curves],
        joined=not chart.names,
    )
