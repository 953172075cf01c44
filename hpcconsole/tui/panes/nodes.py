"""Nodes: the machine as a map, by verdict, scheduler state or metric."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from textual.widget import Widget

from hpcconsole.base import hostlist
from hpcconsole.base.text import count
from hpcconsole.reports import nodemap
from hpcconsole.reports.findings import layout, of_run, overview
from hpcconsole.reports.nodemap import ABSENT, Mark
from hpcconsole.store import fleet
from hpcconsole.store.state import Run
from hpcconsole.tui import keys
from hpcconsole.tui.dialogs import Reader
from hpcconsole.tui.nodereader import open_node
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.widgets.base import Line, Piece
from hpcconsole.tui.widgets.detail import Detail
from hpcconsole.tui.widgets.nodemap import NodeMap

_VIEWS = ("verdict", "metric", "state")
_STATE_EVERY = 30
_TONES = ("good", "bad", "warning", "primary", "muted")
_MOST_FINDINGS = 200
_READER_MARGINS = 8


class Survey(NamedTuple):
    title: str
    marks: dict[str, Mark]
    names: list[str]
    empty_text: str = "No results by node. In 1, w sweeps tests over the nodes."


class NodesPane(Pane):
    DEFAULT_CSS = "NodesPane Detail { height: 5; }"
    BINDINGS = keys.bindings(
        *keys.MOVES,
        *("aside(-1)", "aside(1)", "open", "view", "metric", "next(1)", "next(-1)"),
        *("details", "facts", "filter", "copy", "reload"),
    )
    HINTS = (
        "open",
        ("details", "findings"),
        "facts",
        "view",
        "metric",
        ("next(1)", "next bad"),
        "filter",
    )

    def __init__(self) -> None:
        super().__init__()
        self.main = self.map = NodeMap(self._symbol)
        self.marks: dict[str, Mark] = {}
        self.view = "state"
        self._run: Run | None = None
        self._metric = 0
        self._legend, self._about = Line(), Detail()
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
        version: object = run.version if run else None
        if view == "state":
            version = (session.cluster, time.monotonic() // _STATE_EVERY)
        wanted = (run, view, self._metric, version, self._fresh_after, session.trouble)
        if self._busy or wanted == self._surveyed:
            return
        self._busy, self._surveyed = True, wanted
        if view == "state":
            self.host.background(self._survey_scheduler, self._show, self._show_trouble)
        else:
            metric = self._metric
            self.host.read_run(lambda: _survey(run, view, metric), self._show, self._show_trouble)

    def _survey_scheduler(self) -> Survey:
        session = self.host.session
        empty_text = session.trouble[1] if session.trouble else "Asking the scheduler…"
        if not (cluster := session.cluster):
            return Survey("Scheduler state", {}, [], empty_text)
        found = cluster.partition(min(_STATE_EVERY / 2, time.monotonic() - self._fresh_after))
        marks = nodemap.by_state(found.nodes)
        names = sorted(marks, key=hostlist.natural)
        return Survey(f"Scheduler state of {found.name}", marks, names, empty_text)

    def _show(self, survey: Survey) -> None:
        self._busy = False
        self._names, self.marks, self.map.empty_text = survey.names, survey.marks, survey.empty_text
        self.status.say([("key", survey.title)], [("muted", count(len(self._names), "node"))])
        self.filtered(final=True)

    def _show_trouble(self, why: str) -> None:
        self._show(Survey(f"By {self.view}", {}, [], why))

    def tick(self) -> None:
        self.sync()

    def filtered(self, *, final: bool) -> None:
        matches = self.matcher()
        names = [n for n in self._names if matches(f"{n} {self.marks.get(n, ABSENT).meaning}")]
        if self._names and not names:
            self.map.empty_text = "No node matches the filter. Esc clears it."
        self._legend.say(_legend(self.marks.get(name, ABSENT) for name in names))
        self.map.show(names)

    def on_node_map_moved(self) -> None:
        name = self.map.current
        mark = self.marks.get(name, ABSENT)
        about = mark.note or mark.meaning
        if mark.note and self.view == "verdict":
            about = f"{mark.meaning}: {mark.note}"
        self._about.say([(mark.tone, f"{name}  {about}")] if name else [])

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
        if self.view == "metric":
            self._metric += 1
        self.view = "metric"
        self.sync()

    def action_reload(self) -> None:
        self._fresh_after = max(self._fresh_after, time.monotonic() - 2)
        self.sync()

    def action_copy(self) -> None:
        run = self.shown_run
        choices = {"node": self.map.current, "all shown": hostlist.fold(self.map.names)}
        if run:
            choices["bad nodes"] = hostlist.fold(of_run.bad_nodes(run))
            choices["drain command"] = of_run.drain_command(run)
        self.host.offer_copy(choices)

    def action_open(self) -> None:
        run, node = self.shown_run, self.map.current
        note = self.marks.get(node, ABSENT).note
        if node:
            first = [("fact", note)] if note and self.view != "verdict" else []
            open_node(self.host, run, node, first)

    def action_facts(self) -> None:
        from hpcconsole.tui.factreader import open_facts

        open_facts(self.host, self.shown_run, self.size.width - _READER_MARGINS)

    def action_details(self) -> None:
        run, width = self.shown_run, self.size.width - _READER_MARGINS
        if not (run and run.hardware):
            self.host.tell("Only a sweep has findings. In 1, w sweeps tests over the nodes.")
            return
        self.host.read_run(
            lambda: _findings_page(run, width),
            lambda pieces: self.host.push_screen(Reader(f"Findings of {run.id}", pieces, "")),
        )


def _survey(run: Run | None, view: str, metric: int) -> Survey:
    if not run:
        return Survey(f"By {view}", {}, [])
    if view == "verdict":
        title, marks = _verdicts_title(run), nodemap.by_verdict(run)
    elif metrics := nodemap.metrics_of(run):
        test, label = metrics[metric % len(metrics)]
        title, marks = f"{label} of {test}, against the median", nodemap.by_metric(run, test, label)
    else:
        title, marks = "No metric to compare", {}
    return Survey(title, marks, sorted(marks.keys() | run.hardware.keys(), key=hostlist.natural))


def _verdicts_title(run: Run) -> str:
    """The legend counts the nodes, so this has what the map cannot show."""
    title = "Verdicts" if run.finished else "Verdicts so far"
    if fleet.judged_anew(run):
        title += ", judged anew"
    parts = overview.shared_parts(of_run.diagnosis(run))
    return f"{title}: {', '.join(parts)}" if parts else title


def _legend(marks: Iterable[Mark]) -> list[Piece]:
    """What matters most first, since a narrow screen cuts the end."""
    counts = Counter(
        (mark.tone, "1-9" if mark.symbol.isdigit() else mark.symbol, mark.meaning) for mark in marks
    )
    pieces: list[Piece] = []
    for tone, symbol, meaning in sorted(counts, key=lambda kind: _TONES.index(kind[0])):
        pieces += [(tone, symbol), ("muted", f" {meaning}: {counts[tone, symbol, meaning]:,}  ")]
    return pieces


def _findings_page(run: Run, width: int) -> list[Piece]:
    pieces: list[Piece] = [("key", f"{of_run.headline(run)}\n\n")]
    many = len(of_run.diagnosis(run).findings) > _MOST_FINDINGS
    for line in layout.lines(of_run.entries(run, brief=many), width):
        pieces += [(line.tone, line.head), ("", f"{line.text}\n")]
    return pieces
