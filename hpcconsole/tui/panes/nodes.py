"""Nodes: the machine as a map, by verdict, scheduler state or metric."""

import time
from collections import Counter
from collections.abc import Iterable

from textual.widget import Widget

from hpcconsole.base import hostlist
from hpcconsole.base.text import count
from hpcconsole.reports import nodemap, summary
from hpcconsole.reports.nodemap import ABSENT, Mark
from hpcconsole.store.state import Run
from hpcconsole.tui import keys
from hpcconsole.tui.nodereader import open_node
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.widgets.base import Line, Piece
from hpcconsole.tui.widgets.nodemap import NodeMap

_VIEWS = ("verdict", "metric", "state")
_STATE_EVERY = 30
Survey = tuple[list[str], dict[str, Mark], str]


class NodesPane(Pane):
    BINDINGS = keys.bindings(
        *keys.MOVES,
        *("aside(-1)", "aside(1)", "open", "view", "metric", "next(1)", "next(-1)"),
        *("filter", "copy", "reload"),
    )
    HINTS = ("open", "view", "metric", ("next(1)", "next bad"), "filter", ("copy", "copy"))

    def __init__(self) -> None:
        super().__init__()
        self.main = self.map = NodeMap(self._symbol)
        self.marks: dict[str, Mark] = {}
        self.view = "state"
        self._run: Run | None = None
        self._metric = 0
        self._legend, self._about = Line(), Line()
        self._names: list[str] = []
        self._surveyed: object = None
        self._busy = False
        self._fresh_after = 0.0
        self.map.empty_text = "Looking…"

    def compose(self) -> Iterable[Widget]:
        yield from super().compose()
        yield self._legend
        yield self._about

    def _symbol(self, name: str) -> Piece:
        return self.marks.get(name, ABSENT)[:2]

    def sync(self) -> None:
        run, session = self.shown_run, self.host.session
        if run is not self._run:
            self._run, self.view = run, "verdict" if run and run.hardware else "state"
        view = self.view
        cluster = session.cluster
        version = (
            (cluster, time.monotonic() // _STATE_EVERY) if view == "state" else run and run.version
        )
        wanted = (run, view, self._metric, version, self._fresh_after, session.trouble)
        if self._busy or wanted == self._surveyed:
            return
        self._busy, self._surveyed = True, wanted

        def work() -> Survey:
            if view == "state" and cluster:
                age = min(_STATE_EVERY / 2, time.monotonic() - self._fresh_after)
                found = cluster.partition(age)
                marks, title = nodemap.by_state(found.nodes), f"Scheduler state of {found.name}"
            elif view == "state" or not run:
                marks, title = {}, "Scheduler state" if view == "state" else f"By {view}"
            else:
                marks, title = self._from_run(run, view)
            names = marks.keys() | (run.hardware.keys() if run and view != "state" else set())
            return sorted(names, key=hostlist.natural), marks, title

        def done(survey: Survey | str) -> None:
            self._busy = False
            if isinstance(survey, str):
                self.map.empty_text, survey = survey, ([], {}, "Scheduler state")
            elif view == "state":
                self.map.empty_text = (
                    session.trouble[1] if session.trouble else "Asking the scheduler…"
                )
            else:
                self.map.empty_text = "No results by node. In 1, w sweeps tests over the nodes."
            self._names, self.marks, title = survey
            self.status.say([("key", title)], [("muted", count(len(self._names), "node"))])
            self.filtered(final=True)

        if view == "state":
            self.host.background(work, done, done)
        else:
            self.host.read_run(work, done, done)

    def _from_run(self, run: Run, view: str) -> tuple[dict[str, Mark], str]:
        if view == "verdict":
            title = "Verdicts" if run.finished else "Verdicts so far"
            if covered := summary.coverage(run):
                title += f": {covered}"
            return nodemap.by_verdict(run), title
        if not (metrics := nodemap.metrics_of(run)):
            return {}, "No metric to compare"
        test, label = metrics[self._metric % len(metrics)]
        return nodemap.by_metric(run, test, label), f"{label} of {test}, against the median"

    def tick(self) -> None:
        self.sync()

    def filtered(self, *, final: bool) -> None:
        matches = self.matcher()
        names = [n for n in self._names if matches(f"{n} {self.marks.get(n, ABSENT).meaning}")]
        if self._names and not names:
            self.map.empty_text = "No node matches the filter. Esc clears it."
        kinds = Counter(self.marks.get(name, ABSENT)[:3] for name in names)
        legend: dict[tuple[str, str, str], int] = Counter()
        for (tone, symbol, meaning), number in kinds.items():
            legend[tone, "1-9" if symbol.isdigit() else symbol, meaning] += number
        pieces = [[(t, s), ("muted", f" {m}: {n:,}   ")] for (t, s, m), n in legend.items()]
        self._legend.say(piece for pair in pieces for piece in pair)
        self.map.show(names)

    def on_node_map_moved(self) -> None:
        name = self.map.current
        mark = self.marks.get(name, ABSENT)
        self._about.say([("key", name), (mark.tone, f"  {mark.note or mark.meaning}")] * bool(name))

    def on_node_map_opened(self) -> None:
        self.action_open()

    def action_aside(self, steps: int) -> None:
        self.map.go(self.map.cursor + steps)

    def action_move(self, rows: int) -> None:
        self.action_aside(rows * self.map.across)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.map.size.height)

    def action_top(self) -> None:
        self.map.go(0)

    def action_bottom(self) -> None:
        self.map.go(len(self.map.names))

    def action_next(self, direction: int) -> None:
        names = self.map.names
        order = (
            (self.map.cursor + direction * step) % len(names) for step in range(1, len(names) + 1)
        )
        troubled = (i for i in order if self.marks.get(names[i], ABSENT).tone in ("bad", "warning"))
        self.map.go(next(troubled, self.map.cursor))

    def action_view(self) -> None:
        self.view = _VIEWS[(_VIEWS.index(self.view) + 1) % len(_VIEWS)]
        self.sync()

    def action_metric(self) -> None:
        self._metric += self.view == "metric"
        self.view = "metric"
        self.sync()

    def action_reload(self) -> None:
        self._fresh_after = max(self._fresh_after, time.monotonic() - 2)
        self.sync()

    def action_copy(self) -> None:
        run = self.shown_run
        choices = {"node": self.map.current, "all shown": hostlist.fold(self.map.names)}
        if run:
            choices["bad nodes"] = hostlist.fold(run.findings.bad_nodes)
            choices["drain command"] = summary.drain_command(run)
        self.host.offer_copy(choices)

    def action_open(self) -> None:
        run, node = self.shown_run, self.map.current
        note = self.marks.get(node, ABSENT).note
        if node:
            first = [("fact", note)] * (self.view != "verdict" and bool(note))
            open_node(self.host, run, node, first)
