"""plot."""

from __future__ import annotations

import shutil
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count, exact
from hpcconsole.cli import terminal
from hpcconsole.cli.cases import load_cases
from hpcconsole.cli.terminal import say, warn
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import curves, run_charts
from hpcconsole.reports.curves import MOST_CURVES, Chart, Measured
from hpcconsole.reports.plot import MARKERS, draw

if TYPE_CHECKING:
    from hpcconsole.api import Client, RunHandle
    from hpcconsole.store.model import CaseRun

_COLOURS = ("cyan", "orange", "green", "magenta", "blue", "red")


def plot(client: Client, args: Namespace) -> int:
    handle = client.runs.open(args.run)
    if handle.finished and not (args.case or args.trend or args.others):
        charts = handle.recall(run_charts.of_run, args.metric)
    else:
        charts = _charts(client, handle, args)
    charts = [chart for chart in charts if chart.xs]
    if not charts:
        raise BadInput("There is no finite value to plot. With --trend, check --size.")
    for chart in charts:
        _show(chart, log=args.scale == "log" if args.scale else chart.spans_decades)
    return 0


def _charts(client: Client, handle: RunHandle, args: Namespace) -> list[Chart]:
    runs = client.runs
    run, cases = load_cases(handle, args.case)
    cases = run_charts.failed_first(cases)
    measured = _measured(handle, cases)
    metrics = run_charts.chosen_metrics(run, measured, args.metric)
    ids = [case.id for case in cases]
    if args.trend:
        earlier = runs.earlier(run, {case.test for case in cases})
        past = [(each.created, curves.measured_in(each, ids)) for each in earlier]
        timeline = [*reversed(past), (run.created, measured)]
        return [curves.trend_of(timeline, metric, args.size) for metric in metrics]
    others = [runs.beside(run, word) for word in args.others]
    for other in others:
        if other.by_id.keys().isdisjoint(ids):
            warn(f"Run {other.id} has none of these cases. Cases match by their whole ids.")
    measured = curves.overlaid(measured, others)
    return [curves.chart_of(measured, metric) for metric in metrics]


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
    if chart.names and len(chart.curves) == 1:
        for x, value in list(chart.curves[0].points.items())[:20]:
            say(f"  {chart.name(x)}  {exact(value)}")
    for marker, curve in zip(MARKERS, chart.curves, strict=False):
        say(f"  {marker} {curve.label}")
    if chart.left_out:
        say(f"  {count(chart.left_out, 'more curve')} not drawn; pick some with --case")
    say()
