"""plot."""

from __future__ import annotations

import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count, exact
from hpcconsole.cli import terminal
from hpcconsole.cli.cases import load_cases
from hpcconsole.cli.terminal import say, say_table, warn
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import curves, run_charts
from hpcconsole.reports.curves import MOST_CURVES, Chart, Measured
from hpcconsole.reports.plot import ASCII_IDEAL_MARKER, IDEAL_MARKER, MARKERS, draw

if TYPE_CHECKING:
    from hpcconsole.api import Client, RunHandle
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run

_COLOURS = ("cyan", "orange", "green", "magenta", "blue", "red")
_MOST_FIGURES = 20


def plot(client: Client, args: Namespace) -> int:
    _check(args)
    handle, others = client.runs.open(args.run), []
    if handle.finished and not (args.case or args.trend or args.others or args.x):
        charts = handle.recall(run_charts.of_run, args.metric)
    else:
        run, cases = load_cases(handle, args.case)
        if args.trend:
            others = list(client.runs.earlier(run, {case.test for case in cases}))
            charts_of = _trends
        else:
            others = [client.runs.beside(run, word) for word in args.others]
            charts_of = _scalings if args.x else _overlays
        charts = charts_of(handle, run, run_charts.failed_first(cases), others, args)
    charts = [chart for chart in charts if chart.xs]
    if not charts:
        mend = " Check --size." if args.size is not None else ""
        raise BadInput(f"There is no finite value to plot.{mend}")
    log = args.scale == "log" if args.scale else None
    if args.output:
        runs = [handle, *(client.runs.with_id(other.id) for other in others)]
        _save(charts, runs, args.output, log=log)
        return 0
    for chart in charts:
        _show(chart, log=chart.prefers_log if log is None else log)
    return 0


def _check(args: Namespace) -> None:
    if args.x and args.trend:
        raise BadInput("Pass --x or --trend, not both: each takes the x axis.")
    if args.ideal and not args.x:
        raise BadInput("--ideal is for scaling plots. Add --x PARAM.")
    if args.output:
        from hpcconsole.reports import pictures

        pictures.format_for(args.output)


def _trends(
    handle: RunHandle, run: Run, cases: list[CaseRun], others: list[Run], args: Namespace
) -> list[Chart]:
    measured, ids = _measured(handle, cases), [case.id for case in cases]
    past = [(each.created, curves.measured_in(each, ids)) for each in others]
    timeline = [*reversed(past), (run.created, measured)]
    metrics = run_charts.chosen_metrics(run, measured, args.metric)
    return [curves.trend_of(timeline, metric, args.size) for metric in metrics]


def _overlays(
    handle: RunHandle, run: Run, cases: list[CaseRun], others: list[Run], args: Namespace
) -> list[Chart]:
    measured = _measured(handle, cases)
    metrics = run_charts.chosen_metrics(run, measured, args.metric)
    for other in others:
        if other.by_id.keys().isdisjoint(case.id for case in cases):
            warn(f"Run {other.id} has none of these cases. Cases match by their whole ids.")
    measured = curves.overlaid(measured, others)
    return [curves.chart_of(measured, metric) for metric in metrics]


def _scalings(
    handle: RunHandle, run: Run, cases: list[CaseRun], others: list[Run], args: Namespace
) -> list[Chart]:
    from hpcconsole.reports import parameters, scaling

    name = parameters.named(cases, args.x)
    cases = parameters.cases_with(cases, name)
    measured: list[Measured] = [(case.id, case.last.metrics) for case in cases]
    compared = scaling.beside(cases, others, name)
    for other in others:
        if not compared[f" in {other.id}"]:
            warn(f"Run {other.id} has none of these tests with the same other parameters.")
    ideal = scaling.Ideal(args.ideal or "auto")
    return [
        scaling.scaling_of(compared, metric, name, size=args.size, ideal=ideal)
        for metric in run_charts.chosen_metrics(run, measured, args.metric)
    ]


def _save(charts: list[Chart], runs: list[RunHandle], path: Path, *, log: bool | None) -> None:
    from hpcconsole.reports import pictures
    from hpcconsole.reports.shareable import Shareable

    if len(charts) > pictures.MOST_CHARTS:
        warn(f"Drawing {pictures.MOST_CHARTS} of {len(charts)} metrics. Pick one with --metric.")
    shared = [Shareable(handle.stored) for handle in runs]
    pictures.save(charts[: pictures.MOST_CHARTS], path, shared, log=log)


def _measured(handle: RunHandle, cases: list[CaseRun]) -> list[Measured]:
    """A running case has what its log holds so far."""
    measured = {case.id: case.last.metrics for case in cases}
    running = [case for case in cases if case.status is Status.RUNNING]
    for case in running[:MOST_CURVES]:
        measured[case.id] = handle.live_metrics(handle.run, case.last)()
    return list(measured.items())


def _show(chart: Chart, *, log: bool) -> None:
    columns, lines = shutil.get_terminal_size()
    title = f"{chart.title} ({chart.unit})" if chart.unit else chart.title
    say(f"{title}, log scale" if log else title)
    colours = _COLOURS if terminal.colourful() else ()
    unicode = "utf" in sys.stdout.encoding.lower()
    height = max(10, min(lines - 6, 24))
    print(
        draw(chart, max(30, min(columns, 140)), height, log=log, colours=colours, unicode=unicode)
    )
    if chart.axis:
        _show_figures(chart, chart.axis.parameter)
    elif chart.names and len(chart.curves) == 1:
        for x, value in list(chart.curves[0].points.items())[:_MOST_FIGURES]:
            say(f"  {chart.name(x)}  {exact(value)}")
    for marker, curve in zip(MARKERS, chart.curves, strict=False):
        say(f"  {marker} {curve.label}")
    if any(chart.drawn_ideals):
        say(f"  {IDEAL_MARKER if unicode else ASCII_IDEAL_MARKER} ideal")
    if chart.left_out:
        say(f"  {count(chart.left_out, 'more curve')} not drawn; pick some with --case")
    say()


def _show_figures(chart: Chart, parameter: str) -> None:
    """A row for each value of the parameter, and a column a curve."""
    rows = [["", parameter, *MARKERS[: len(chart.curves)]]]
    for x in chart.xs[:_MOST_FIGURES]:
        rows.append(["", chart.name(x), *(chart.reading(n, x) for n in range(len(chart.curves)))])
    say_table(rows)
