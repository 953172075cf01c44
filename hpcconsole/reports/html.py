"""One offline page that a vendor can read: no scripts, and nothing fetched."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import jinja2

from hpcconsole import __version__
from hpcconsole.base import hostlist
from hpcconsole.base.text import clean
from hpcconsole.base.units import format_duration
from hpcconsole.diagnosis.status import BAD, Status
from hpcconsole.readers.reading import STREAMS
from hpcconsole.reports import reasons, summary
from hpcconsole.reports.curves import MOST_CURVES, Chart, Scale, chart_of, metric_names
from hpcconsole.reports.recipe import recipe
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing
from hpcconsole.reports.tables import iso
from hpcconsole.store import fleet
from hpcconsole.store.definitions import Specs
from hpcconsole.store.model import CaseRun

_MOST_FAILURES = 200
_MOST_ROWS = 5000
_MOST_CHARTS = 60
_WIDTH, _HEIGHT = 440, 200


@dataclass(frozen=True)
class Drawing:
    """A chart in the coordinates of its SVG."""

    title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[str, list[tuple[float, float, str]]]]
    joined: bool


class _Row(NamedTuple):
    case: CaseRun
    status: Status
    remark: str


def write_html(shared: Shareable, out: TextIO) -> None:
    run, standing, specs = shared.run, Standing(shared.run), Specs()
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        # Every text on the page passes here, so a new field cannot leak by being forgotten.
        finalize=lambda value: clean(shared.text(value)) if type(value) is str else value,
    )
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    cases = sorted((c for c in run.cases if not c.retest), key=lambda c: c.status not in BAD)
    failing = [case for case in cases if case.status in BAD or case.last.mark]
    counts = Counter(standing.of(case.last).status for case in cases)
    page = template.generate(
        run=run,
        shared=shared,
        version=__version__,
        started=iso(run.created),
        summary=summary,
        fold=hostlist.fold,
        duration=format_duration,
        counts=[(status, counts[status]) for status in Status if counts[status]],
        rows=[_row(standing, case) for case in cases[:_MOST_ROWS]],
        more_cases=len(cases[_MOST_ROWS:]),
        failures=[_failure(shared, specs, case) for case in failing[:_MOST_FAILURES]],
        more_failures=len(failing[_MOST_FAILURES:]),
        drawings=list(_drawings(shared)),
        width=_WIDTH,
        height=_HEIGHT,
    )
    out.writelines(page)


def _row(standing: Standing, case: CaseRun) -> _Row:
    verdict = standing.of(case.last)
    if verdict.status is case.status:
        return _Row(case, case.status, summary.remark(case))
    return _Row(case, verdict.status, reasons.reason(verdict))


def _failure(shared: Shareable, specs: Specs, case: CaseRun) -> dict[str, Any]:
    attempt = case.failures(case.last.number)[-1] if case.last.mark else case.last
    texts = []
    for step in attempt.steps:
        stage = f" of {step.name}" if step.name else ""
        texts += [(stream + stage, shared.log(step, stream)) for stream in STREAMS]
        texts.append((f"job{stage}", recipe(shared, specs, step)))
    return {
        "case": case,
        "attempt": attempt,
        "lines": list(summary.explanation(shared.run, attempt)),
        "command": summary.reproduction(shared.run, case, shared),
        "texts": [(title, text) for title, text in texts if text],
    }


def _drawings(shared: Shareable) -> Iterator[Drawing]:
    """A chart for each test and metric. Of a sweep, the median and the failing cases."""
    run, groups = shared.run, defaultdict(list)
    for case in run.cases:
        if case.last.metrics and not case.retest:
            groups[
                fleet.unplaced(case) if case.nodes or case.test == "import" else case.test
            ].append(case)
    drawn = 0
    for name, cases in groups.items():
        if name != cases[0].test:
            name = shared.case_id(cases[0]).partition("@")[0]
        cases.sort(key=lambda case: case.status not in BAD)
        measured = [(shared.case_id(case), case.last.metrics) for case in cases]
        if cases[0].nodes and len(cases) > 2:
            bad = [each for each, case in zip(measured, cases, strict=True) if case.status in BAD]
            measured = [("median", fleet.fleet_median(run, cases[0])), *bad]
        directed = {series.metric for series in cases[0].last.metrics if series.better}
        for metric in metric_names(measured[:MOST_CURVES]):
            chart = chart_of(measured[:MOST_CURVES], metric)
            if len(chart.xs) > 1 and (metric in directed or not directed) and drawn < _MOST_CHARTS:
                drawn += 1
                yield _drawing(name, chart)
                if measured[0][0] == "median" and len(chart.curves) > 1:
                    yield _drawing(name, chart.against_first())


def _drawing(name: str, chart: Chart) -> Drawing:
    scale = Scale(chart, chart.spans_decades, 7)
    margin = 0.5 * bool(chart.names)
    first, last = chart.position(chart.xs[0]) - margin, chart.position(chart.xs[-1]) + margin

    def across(x: int) -> float:
        return round((chart.position(x) - first) / (last - first) * _WIDTH, 1)

    def down(y: float) -> float:
        return round((scale.high - scale.position(y)) / (scale.high - scale.low) * _HEIGHT, 1)

    return Drawing(
        f"{name}: {chart.title}" + (f" ({chart.unit})" if chart.unit else ""),
        [(across(x), chart.name(x).removeprefix(name)[-14:]) for x in chart.x_ticks(12)],
        [(down(y), scale.label(y)) for y in scale.ticks],
        [
            (
                curve.label,
                [
                    (across(x), down(y), f"{chart.name(x)}: {y:g} {chart.unit}")
                    for x, y in list(curve.points.items())[:: len(curve.points) // 500 + 1]
                    if scale.shows(y)
                ],
            )
            for curve in chart.curves
        ],
        joined=not chart.names,
    )
