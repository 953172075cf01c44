"""The pages of `d` on Nodes: all findings, or a node with its curve, cases and earlier runs."""

from collections.abc import Iterable

from textual.widget import Widget
from textual.widgets import Static

from hpcconsole.api.runs import StoredRuns
from hpcconsole.base.errors import BadInput
from hpcconsole.diagnosis.causes import BadOutput
from hpcconsole.diagnosis.marks import ShowsFinding, ShowsSuspicion
from hpcconsole.diagnosis.status import BAD
from hpcconsole.reports import curves, nodemap
from hpcconsole.reports.findings import layout, of_run
from hpcconsole.store import fleet
from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run
from hpcconsole.tui import keys
from hpcconsole.tui.dialogs import Reader
from hpcconsole.tui.host import Host
from hpcconsole.tui.widgets.base import Piece, app_of, styled
from hpcconsole.tui.widgets.plotview import PlotView

_MOST_FINDINGS = 200
_READING: Piece = ("muted", "Reading…")


def open_node(host: Host, run: Run | None, node: str) -> None:
    def work() -> tuple[list[Piece], curves.Chart | None]:
        if not run:
            return [("fact", "There is no run yet.")], None
        earlier = [("heading", "Its past"), _READING]
        return [*nodemap.story(run, node), *earlier], _chart(run, node)

    runs = host.session.client.all_runs
    host.read_run(work, lambda found: host.push_screen(NodeReader(runs, run, node, *found)))


def open_findings(host: Host, run: Run | None, width: int) -> None:
    if not (run and run.hardware):
        host.tell("Only a sweep has findings. C checks the machine.")
        return
    host.read_run(
        lambda: _findings_page(run, width),
        lambda pieces: host.push_screen(Reader(f"Findings of {run.id}", pieces, "")),
    )


def _findings_page(run: Run, width: int) -> list[Piece]:
    pieces: list[Piece] = [("key", f"{of_run.headline(run)}\n\n")]
    many = len(of_run.diagnosis(run).findings) > _MOST_FINDINGS
    for line in layout.lines(of_run.entries(run, brief=many), width):
        pieces += [(line.tone, line.head), ("", f"{line.text}\n")]
    return pieces


def _chart(run: Run, node: str) -> curves.Chart | None:
    """Its most telling test, against the median of its like."""
    cases = [c for c in nodemap.cases_on(run, node) if c.last.metrics and not c.retest]
    if not cases:
        return None
    first = min(cases, key=lambda case: (case.status not in BAD, not case.last.metrics[0].sizes))
    measured = [(c.id, c.last.metrics) for c in cases if fleet.unplaced(c) == fleet.unplaced(first)]
    shown = measured[:1] if first.last.metrics[0].sizes else measured[:3]
    median = ("median", fleet.fleet_median(run, first))
    return curves.chart_of([median, *shown], _metric_at_fault(first.last))


def _metric_at_fault(attempt: Attempt) -> str:
    """Or else its first."""
    cause, named = attempt.shown.cause, ""
    if isinstance(cause, ShowsFinding | ShowsSuspicion) and cause.finding.measure:
        named = cause.finding.measure.metric
    elif isinstance(cause, BadOutput):
        named = cause.metric
    metrics = [series.metric for series in attempt.metrics]
    return named if named in metrics else metrics[0]


def _past(runs: StoredRuns, node: str, run_id: str) -> list[Piece]:
    from hpcconsole.reports.node_past import text

    try:
        return list(text.lines(runs.node_past(node, run_id)))
    except BadInput:
        return [("muted", "No stored run had it.")]


class NodeReader(Reader):
    BINDINGS = keys.bindings("aside(-1)", "aside(1)", "view")
    DEFAULT_CSS = "NodeReader PlotView { height: 55%; }"

    def __init__(
        self,
        runs: StoredRuns,
        run: Run | None,
        node: str,
        lines: list[Piece],
        chart: curves.Chart | None,
    ) -> None:
        super().__init__(f"Node {node}" + (f": {chart.title}" if chart else ""), lines)
        self._runs, self._run, self._node = runs, run, node
        self.plot = PlotView()
        self.plot.can_focus = False
        self.plot.display = bool(chart and chart.xs)
        self._charts = [chart, chart.against_first()] if chart else []
        if chart:
            self.hints = (("v", "values or % of median"), ("Left/Right", "cursor"), *self.hints)
        self.action_view()

    def on_mount(self) -> None:
        host, run = app_of(self), self._run
        if run:
            host.background(
                lambda: _past(self._runs, self._node, run.id),
                self._extend,
                lambda why: self._extend([("bad", why)]),
            )

    def _extend(self, lines: list[Piece]) -> None:
        self.pieces[-1:] = lines
        for text in self.query(Static):
            text.update(styled(self, self.pieces, "\n"))

    def action_view(self) -> None:
        self._charts.reverse()
        for chart in self._charts[:1]:
            self.plot.show(chart, logarithmic=chart.prefers_log)

    def body(self) -> Iterable[Widget]:
        yield self.plot
        yield from super().body()

    def action_aside(self, steps: int) -> None:
        self.plot.move(steps)
