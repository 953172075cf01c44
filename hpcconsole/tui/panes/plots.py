"""Plots: the run's curves as they grow, other runs over them, trends and scaling."""

import os
from collections.abc import Callable
from pathlib import Path

from hpcconsole.api import Client
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.metrics import Series
from hpcconsole.reports import curves
from hpcconsole.reports.curves import MOST_CURVES, Measured
from hpcconsole.store import fleet
from hpcconsole.store.model import Attempt, CaseRun
from hpcconsole.store.state import Run
from hpcconsole.tui import keys
from hpcconsole.tui.dialogs import Form
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.panes.plot_scaling import Choose, ScalingView
from hpcconsole.tui.widgets.plotview import PlotView

_MOST_CASES = 500


class PlotsPane(Pane):
    BINDINGS = keys.bindings(
        *("aside(-1)", "aside(1)", "move(1)", "move(-1)", "top", "bottom"),
        *("metric", "scale", "view", "filter", "case(1)", "case(-1)"),
        *("against", "ideal", "picture"),
    )
    HINTS = (
        ("aside(-1)", "cursor"),
        "metric",
        "scale",
        ("view", "trend"),
        "against",
        "picture",
        "filter",
        "case(1)",
    )

    def __init__(self) -> None:
        super().__init__()
        self.main = self.view = PlotView()
        self.metric = ""
        self._logarithmic: bool | None = None
        self._trend = False
        self._trend_size: int | None = None
        self._names: list[str] = []
        self._live: dict[Attempt, list[Series]] = {}
        self._readers: dict[Attempt, Callable[[], list[Series]]] = {}
        self._reading = False
        self._focus: CaseRun | None = None
        self._others: list[Run] = []
        self._others_for: object = None
        self._others_due = False
        self._medians: dict[object, tuple[int, list[Series]]] = {}
        """Of a test on a kind of hardware, and the run's version that it was taken from."""
        self._taking_median = False
        self._scaling = ScalingView(lambda: self.host, self.sync)

    def entered(self) -> None:
        self.sync()
        self.tick()

    def _cases(self, run: Run) -> list[CaseRun]:
        """The marked ones. Or else the one under the cursor first, and then its neighbours."""
        selection = self.host.selection
        if self.filter_text.strip():
            matches = self.matcher()
            return [case for case in run.cases if matches(case.id)][:_MOST_CASES]
        if selection.marked_cases:
            return [case for case in run.cases if case.index in selection.marked_cases][
                :_MOST_CASES
            ]
        case = selection.case or run.cases[0]
        if case.nodes:
            return [case]
        start = case.index if len(run.cases) > _MOST_CASES else 0
        others = run.cases[start : start + _MOST_CASES]
        return [case, *(other for other in others if other is not case and not other.retest)]

    def _metrics(self, case: CaseRun) -> list[Series]:
        return case.last.metrics or self._live.get(case.last, [])

    def sync(self) -> None:
        run = self.shown_run
        if not run:
            self.view.empty_text = self.host.selection.why_no_run
            self.view.redraw()
            return
        cases = self._cases(run)
        self._want_other_runs(run, cases)
        others = self._others
        if self._scaling.parameter:
            self._show_scaling(run)
            return
        if others and not self._trend and not any(c.id in o.by_id for c in cases for o in others):
            # The runs marked in History share nothing with the open one, so they stand alone.
            run, *others = others[::-1]
            cases = run.cases[:_MOST_CASES]
        measured: list[Measured] = [(case.id, self._metrics(case)) for case in cases]
        if len(cases) == 1 and cases[0].nodes and not self._trend:
            measured.append(("median of like nodes", self._median_for(run, cases[0])))
        self._choose_metric(measured, self._metrics(cases[0]) if cases else [])
        if self._trend:
            chart = self._trend_chart(run, measured)
        else:
            chart = curves.chart_of(curves.overlaid(measured, others), self.metric)
        if not cases:
            self.view.empty_text = "No case matches the filter. Esc clears it."
        elif run.live:
            self.view.empty_text = "No numbers yet. Curves grow here while the jobs run."
        else:
            self.view.empty_text = (
                "These cases have no numbers. 2 says how each ended; smoke.io always has a curve."
            )
        self._show(chart, capped=_MOST_CASES == len(cases) < len(run.cases))

    def _show(self, chart: curves.Chart, *, capped: bool = False) -> None:
        logarithmic = chart.prefers_log if self._logarithmic is None else self._logarithmic
        self.view.show(chart, logarithmic=logarithmic)
        self._describe(chart, capped=capped)

    def _scaled_cases(self, run: Run) -> tuple[Choose, object]:
        """Those that match the filter, or are marked, or else are of the cursor's test."""
        selection, matches = self.host.selection, self.matcher()
        words, marked = self.filter_text.strip(), frozenset(selection.marked_cases)
        test = (selection.case or run.cases[0]).test

        def choose() -> list[CaseRun]:
            cases = (case for case in run.cases if not case.retest)
            if words:
                return [case for case in cases if matches(case.id)]
            if marked:
                return [case for case in cases if case.index in marked]
            return [case for case in cases if case.test == test]

        return choose, (words, marked, test)

    def _show_scaling(self, run: Run) -> None:
        choose, choice = self._scaled_cases(run)
        if scaled := self._scaling.latest(run, choose, choice, self._others, self.metric):
            self._names = scaled.metrics
            if self.metric not in self._names:
                self.metric = scaled.metric
            parameter = self._scaling.parameter
            self.view.empty_text = f"These cases have no numbers by {parameter}. X goes on."
            self._show(scaled.chart)

    def _choose_metric(self, measured: list[Measured], of_first_case: list[Series]) -> None:
        """It stays as it is, unless the cursor has gone to a case that lacks it."""
        self._names = curves.metric_names(measured)
        case = self.host.selection.case
        if case is not self._focus and of_first_case:
            self._focus = case
            if all(series.metric != self.metric for series in of_first_case):
                self.metric = of_first_case[0].metric
        if self.metric not in self._names and self._names:
            self.metric = self._names[0]

    def _trend_chart(self, run: Run, measured: list[Measured]) -> curves.Chart:
        ids = [case for case, own in measured if any(s.metric == self.metric for s in own)]
        past = [(other.created, curves.measured_in(other, ids)) for other in reversed(self._others)]
        return curves.trend_of([*past, (run.created, measured)], self.metric, self._trend_size)

    def _describe(self, chart: curves.Chart, *, capped: bool) -> None:
        """`capped` says that the run has more cases than were looked at."""
        narrowing = f"/{self.filter_text}" if self.filter_text else ""
        if not chart.xs:
            self.status.say([("key", narrowing)])
            self.view.redraw()
            return
        words = ["log" if self.view.logarithmic else "linear"]
        words.append(f"metric {self._names.index(self.metric) + 1} of {len(self._names)}")
        if chart.left_out:
            known = f"{len(chart.curves) + chart.left_out}{'+' if capped else ''}"
            words.append(f"{len(chart.curves)} of {known} curves; mark some in 2")
        elif capped:
            words.append(f"from {_MOST_CASES} of the cases; mark some in 2")
        if chart.ideals:
            words.append("dots: ideal")
        if self._others_due:
            words.append("reading other runs…")
        if narrowing:
            words.append(narrowing)
        title = f"{chart.title} ({chart.unit})" if chart.unit else chart.title
        self.status.say([("key", title), ("muted", "  " + "  ".join(words))])

    def _median_for(self, run: Run, case: CaseRun) -> list[Series]:
        """The last that is known. A pass over a whole sweep is too long for the UI's thread."""
        key = (run.id, fleet.unplaced(case), fleet.hardware_of(run, case.nodes))
        version = run.version
        taken, median = self._medians.get(key, (-1, []))

        def done(found: list[Series]) -> None:
            self._medians[key], self._taking_median = (version, found), False
            self.host.changed()

        def failed(why: str) -> None:
            self.host.complain(why)
            done([])

        if taken != version and not self._taking_median:
            self._taking_median = True
            self.host.read_run(lambda: fleet.fleet_median(run, case), done, failed)
        return median

    def _want_other_runs(self, run: Run, cases: list[CaseRun]) -> None:
        tests = frozenset(case.test for case in cases)
        overlaid = sorted(self.host.selection.marked_runs - {run.id})[-MOST_CURVES + 1 :]
        wanted = (run, tests) if self._trend else overlaid
        if wanted == self._others_for:
            return
        self._others, self._others_for, trend = [], wanted, self._trend
        self._others_due = bool(wanted)
        runs = self.host.session.client.all_runs

        def work() -> list[Run]:
            if trend:
                return list(runs.earlier(run, tests))
            return [runs.open(run_id).run for run_id in overlaid]

        def done(others: list[Run]) -> None:
            if wanted == self._others_for:
                self._others, self._others_due = others, False
                self.sync()

        def failed(why: str) -> None:
            self.host.complain(why)
            done([])

        if wanted:
            self.host.background(work, done, failed)

    def tick(self) -> None:
        run, handle = self.shown_run, self.host.selection.handle
        if not (run and handle) or self._reading or not run.counts[Status.RUNNING]:
            return
        running = [c.last for c in self._cases(run) if c.status is Status.RUNNING][:MOST_CURVES]
        self._reading = True

        def work() -> dict[Attempt, list[Series]]:
            known = self._readers
            self._readers = {a: known.get(a) or handle.live_metrics(run, a) for a in running}
            return {attempt: read() for attempt, read in self._readers.items()}

        def done(live: dict[Attempt, list[Series]] | str) -> None:
            self._reading = False
            if not isinstance(live, str) and live != self._live:  # the header tells of failures
                self._live = live
                self.sync()

        self.host.background(work, done, done)

    def action_aside(self, steps: int) -> None:
        self.view.move(steps)

    def action_move(self, steps: int) -> None:
        self.view.move(steps)

    def action_top(self) -> None:
        self.view.move(-(10**9))

    def action_bottom(self) -> None:
        self.view.move(10**9)

    def action_metric(self) -> None:
        if self._names:
            self.metric = self._names[(self._names.index(self.metric) + 1) % len(self._names)]
            self.sync()

    def action_scale(self) -> None:
        self._logarithmic = not self.view.logarithmic
        self.sync()

    def action_view(self) -> None:
        """A curve's trend is taken at the size under the cursor."""
        self._trend, self._trend_size = not self._trend, self._size_at_cursor()
        self._scaling.parameter, self.view.cursor = "", None
        self.sync()

    def _size_at_cursor(self) -> int | None:
        by_size = self.view.chart.xs and not self.view.chart.names
        return self.view.reading_at if by_size else None

    def action_against(self) -> None:
        if run := self.shown_run:
            if not self._scaling.parameter:
                self._scaling.size = None if self.view.cursor is None else self._size_at_cursor()
            self._trend, self.view.cursor = False, None
            self._scaling.next_parameter(self._scaled_cases(run)[0])

    def action_ideal(self) -> None:
        if not self._scaling.parameter:
            self.host.tell("The ideal line is for scaling. X plots against a parameter.")
            return
        self._scaling.next_ideal()
        self.host.tell(f"Ideal line: {self._scaling.ideal}.")
        self.sync()

    def action_picture(self) -> None:
        run, chart, log = self.shown_run, self.view.chart, self.view.logarithmic
        if not (run and chart.xs):
            self.host.tell("There is no plot to save.")
            return
        client, run_ids = self.host.session.client, [run.id, *(each.id for each in self._others)]

        def named(values: list[str] | None) -> None:
            if values and (typed := values[0].strip()):
                self.host.background(
                    lambda: _save(client, run_ids, chart, typed, log=log), self.host.tell
                )

        field = (f"{run.id}-plot.png", "ending in .png or .svg")
        self.host.push_screen(Form("Save the plot as", {"File": field}), named)

    def action_case(self, step: int) -> None:
        self.host.selection.step_case(step)
        self.sync()


def _save(client: Client, run_ids: list[str], chart: curves.Chart, typed: str, *, log: bool) -> str:
    """Returns what to tell the user."""
    from hpcconsole.reports import pictures
    from hpcconsole.reports.shareable import Shareable

    path = Path(os.path.expanduser(typed)).absolute()
    pictures.format_for(path)
    if path.is_file() and not client.user.confirm(f"Replace {path}?"):
        return "Not saved."
    runs = [Shareable(client.all_runs.with_id(run_id).stored) for run_id in run_ids]
    pictures.save([chart], path, runs, log=log)
    return f"Saved {path}"
