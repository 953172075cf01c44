"""The HTML report's charts: which ones it has, and their coordinates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

from hpcconsole.catalog.ids import case_id, split_id
from hpcconsole.diagnosis.status import BAD
from hpcconsole.readers.metrics import Series
from hpcconsole.reports import parameters
from hpcconsole.reports.curves import MOST_CURVES, Chart, Measured, chart_of, metric_names
from hpcconsole.reports.scale import Scale
from hpcconsole.reports.scaling import scaling_of
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_MOST_CHARTS = 60
_MOST_POINTS = 64
_LONGEST_TICK = 14
_TICK_CHARACTERS = 72


class Point(NamedTuple):
    x: float
    y: float
    tooltip: str


class Line(NamedTuple):
    label: str
    points: list[Point]
    ideal: list[Point]


@dataclass(frozen=True)
class Drawing:
    """A chart in the coordinates of its SVG."""

    title: str
    x_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]
    left_out: int
    width: int = 440
    height: int = 190


def drawings_of(shared: Shareable) -> Iterator[Drawing]:
    """Scaling, and then the curves. Of a sweep's curves, the median and the failing cases."""
    curves = (each for cases in _comparable_cases(shared.run) for each in _curves(shared, cases))
    charts = chain(islice(_scalings(shared), _MOST_CHARTS // 2), curves)
    return (_drawing(name, chart) for name, chart in islice(charts, _MOST_CHARTS))


def _scalings(shared: Shareable) -> Iterator[tuple[str, Chart]]:
    """For each test and each parameter of it that is a number, or else its only one."""
    by_test = defaultdict(list)
    for case in shared.run.cases:
        if case.params and case.last.metrics and not case.retest and case.test != "import":
            by_test[case.test].append(case)
    for test, cases in by_test.items():
        varying = parameters.varying(cases)
        numeric = [
            name for name, own in varying.items() if len(parameters.numbers(own)) == len(own)
        ]
        for name in numeric or list(varying)[:1]:
            for metric in _metrics(cases[0].last.metrics):
                chart = scaling_of({"": cases}, metric, name)
                if any(len(curve.points) > 1 for curve in chart.curves):
                    names = tuple(shared.parameter(name, value) for value in chart.names)
                    yield test, replace(chart, names=names)


def _metrics(measured: Sequence[Series]) -> list[str]:
    """Those with a direction, if any has one: the others are asides."""
    directed = [series for series in measured if series.better]
    return metric_names([("", directed or measured)])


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


def _curves(shared: Shareable, cases: list[CaseRun]) -> Iterator[tuple[str, Chart]]:
    cases = [case for case in cases if any(len(series.sizes) > 1 for series in case.last.metrics)]
    if not cases:
        return
    name = _group_name(cases[0])
    if name != cases[0].test:  # then it has parameters, which may be secret
        test, params, _ = split_id(shared.case_id(cases[0]))
        name = case_id(test, params)
    cases.sort(key=lambda case: case.status not in BAD)
    first = cases[0]
    has_median = bool(first.nodes) and len(cases) > 2
    measured: list[Measured] = []
    if has_median:
        measured.append(("median", fleet.fleet_median(shared.run, first)))
        kind = fleet.hardware_of(shared.run, first.nodes)
        failing = (case for case in cases if case.status in BAD)
        cases = [case for case in failing if fleet.hardware_of(shared.run, case.nodes) == kind]
    drawn = cases[: MOST_CURVES - len(measured)]
    measured += [(shared.case_id(case), case.last.metrics) for case in drawn]
    for metric in _metrics([series for _, own in measured for series in own]):
        chart = chart_of(measured, metric)
        if len(chart.xs) > 1 and not chart.names:
            chart = replace(chart, left_out=chart.left_out + len(cases) - len(drawn))
            yield name, chart
            if (
                has_median
                and len(chart.curves) > 1
                and len((shares := chart.against_first()).xs) > 1
            ):
                yield name, shares


def _drawing(name: str, chart: Chart) -> Drawing:
    scale = Scale(chart, most_ticks=7, log=chart.prefers_log)
    left, right = chart.span

    def across(x: int) -> float:
        return round((chart.position(x) - left) / (right - left) * Drawing.width, 1)

    def down(y: float) -> float:
        return round(
            (scale.high - scale.position(y)) / (scale.high - scale.low) * Drawing.height, 1
        )

    def placed(index: int, points: dict[int, float]) -> list[Point]:
        stride = len(points) // _MOST_POINTS + 1
        return [
            Point(across(x), down(y), f"{chart.name(x)}: {chart.reading(index, x, chart.unit)}")
            for x, y in islice(points.items(), 0, None, stride)
            if scale.shows(y)
        ]

    ideals = dict(enumerate(chart.drawn_ideals))
    longest = min(_LONGEST_TICK, max(len(chart.name(x)) for x in chart.xs))
    units = ", ".join(filter(None, [chart.unit, "log scale" if scale.log else ""]))
    title = f"{name}: {chart.title}"
    return Drawing(
        title=f"{title} ({units})" if units else title,
        x_label=chart.x_label,
        x_ticks=[
            (across(x), chart.name(x)[-_LONGEST_TICK:])
            for x in chart.x_ticks(_TICK_CHARACTERS // (longest + 2))
        ],
        y_ticks=[(down(y), scale.label(y)) for y in scale.ticks],
        lines=[
            Line(curve.label, placed(index, curve.points), placed(index, ideals.get(index, {})))
            for index, curve in enumerate(chart.curves)
        ],
        left_out=chart.left_out,
    )
