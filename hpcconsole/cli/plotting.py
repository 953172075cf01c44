"""plot."""

import shutil
import sys
from argparse import Namespace

from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.text import count, exact
from hpcconsole.cli import common, terminal
from hpcconsole.cli.terminal import say, warn
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import curves
from hpcconsole.reports.curves import MOST_CURVES, Chart, Measured
from hpcconsole.reports.plot import MARKERS, draw
from hpcconsole.store import history, lookup
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_COLOURS = ("cyan", "orange", "green", "magenta", "blue", "red")


def plot(args: Namespace) -> int:
    run = common.open_run(args, args.run).run
    cases = (
        common.find_cases(run, args.case) if args.case else [c for c in run.cases if not c.retest]
    )
    cases.sort(key=lambda case: case.status is not Status.FAILED)
    measured = _measured(run, cases)
    names = curves.metric_names(measured)
    if not names:
        raise BadInput(f"Run {run.id} has no metrics to plot{'' if run.finished else ' yet'}.")
    if args.metric and args.metric.lower() not in map(str.lower, names):
        mend = did_you_mean(args.metric, names) or f" There are: {', '.join(names)}."
        raise BadInput(f"No case has the metric '{args.metric}'.{mend}")
    firsts = {metrics[0].metric for _, metrics in measured if metrics}
    wanted = [
        n for n in names if (n.lower() == args.metric.lower() if args.metric else n in firsts)
    ]
    ids = [case.id for case in cases]
    if args.trend:
        earlier = history.earlier_runs(run, {case.test for case in cases})
        past = [(each.created, curves.measured_in(each, ids)) for each in earlier][::-1]
        charts = [curves.trend_of([*past, (run.created, measured)], n, args.size) for n in wanted]
    else:
        others = [common.caught_up(lookup.beside(run, name)).run for name in args.others]
        for other in others:
            if other.by_id.keys().isdisjoint(ids):
                warn(f"Run {other.id} has none of these cases. Cases match by their whole ids.")
        measured = curves.overlaid(measured, others)
        charts = [curves.chart_of(measured, name) for name in wanted]
    charts = [chart for chart in charts if chart.xs]
    if not charts:
        raise BadInput("There is no finite value to plot. With --trend, check --size.")
    for chart in charts:
        _show(chart, args.scale == "log" if args.scale else chart.spans_decades)
    return 0


def _measured(run: Run, cases: list[CaseRun]) -> list[Measured]:
    measured = {case.id: case.last.metrics for case in cases}
    running = [case for case in cases if case.status is Status.RUNNING][:MOST_CURVES]
    if running:
        from hpcconsole.engine.live import LiveMetrics

        with common.connections() as clusters:
            shell = clusters.get(run.settings, ask=True, writes=False).shell
            measured |= {case.id: LiveMetrics(run, case.last).update(shell) for case in running}
    return list(measured.items())


def _show(chart: Chart, log: bool) -> None:
    columns, lines = shutil.get_terminal_size()
    say(f"{chart.title}{f' ({chart.unit})' * bool(chart.unit)}{', log scale' * log}")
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
