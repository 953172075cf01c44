"""The cases of one node, or of two switches. Enter goes on to a case's log."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from textual.widget import Widget

from hpcconsole.api.runs import StoredRuns
from hpcconsole.base.errors import BadInput
from hpcconsole.diagnosis.status import BAD
from hpcconsole.reports import nodemap, standing
from hpcconsole.reports.spreads import Reading, Spread, signed
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run
from hpcconsole.tui.nodes.view import NO_MATCH, Given, Picked, Subject, View, next_where
from hpcconsole.tui.widgets.base import Piece
from hpcconsole.tui.widgets.detail import Detail
from hpcconsole.tui.widgets.spreadview import SpreadView
from hpcconsole.tui.widgets.table import Column, Table

_COLUMNS = (Column("STATUS"), Column("CASE", 0.4), Column("OFF", right=True), Column("RESULT"))


class _Row(NamedTuple):
    case: CaseRun
    status: str
    remark: str
    figures: list[tuple[Spread, Reading]]
    """The worst first."""


class _Listed(NamedTuple):
    about: list[Piece]
    rows: list[_Row]
    empty_text: str


class CasesView(View[_Listed]):
    DEFAULT_CSS = "CasesView Detail { border: none; }"
    HINTS = (("open", "log"), ("back", "back"), "metric", ("details", "curve, past"), "retest")
    NEEDS_FIGURES = False

    def __init__(self, picked: Picked) -> None:
        super().__init__(picked)
        self.of = Subject("")
        self.table = Table[_Row](_COLUMNS, self._cells, lambda row: row.case.index)
        self._about, self._spread = Detail(), SpreadView()
        self._metric = 0
        self._verdict: list[Piece] = []
        self._past: list[Piece] = []

    def compose(self) -> Iterable[Widget]:
        yield from (self._about, self.table, self._spread)

    def open(self, subject: Subject) -> None:
        self.of, self._metric, self._past = subject, 0, []
        self.show(_Listed([], [], "Looking…"), afresh=True)
        runs, run = self.host.session.client.all_runs, self.host.selection.run

        def found(lines: list[Piece]) -> None:
            if subject is self.of:
                self._past = lines
                self._say_about()

        if run and subject.nodes:
            self.host.background(lambda: _past(runs, subject.nodes[0], run.id), found)

    def _say_about(self) -> None:
        """What to do comes before the past, and remarks last, since a small screen cuts the end."""
        remarks = [line for line in self._verdict if line[0] == "fact"]
        main = [line for line in self._verdict if line[0] != "fact"]
        self._about.say([*main, *self._past, *remarks])
        self.on_resize()

    @property
    def case(self) -> CaseRun | None:
        return self.table.current.case if self.table.current else None

    def options(self) -> Subject:
        return self.of

    def prepare(self, given: Given) -> _Listed:
        run, subject = given.run, self.of
        if not run:
            return _Listed([], [], "There is no run yet. C checks the machine.")
        about, cases = [], list(subject.cases)
        if subject.nodes:
            lines = nodemap.verdict_lines(run, subject.nodes[0])
            about = [("primary" if tone == "advice" else tone, text) for tone, text in lines]
            cases = nodemap.cases_on(run, subject.nodes[0])
        empty_text = NO_MATCH if cases else "No case of this run was on it."
        rows = _rows(run, cases, given.figures.spreads if given.figures else ())
        if matches := given.matches:
            rows = [row for row in rows if matches(f"{row.status} {row.case.id} {row.remark}")]
        return _Listed(about, rows, empty_text)

    def show(self, shown: _Listed, *, afresh: bool) -> None:
        cases = [row.case for row in shown.rows]
        if self.case in cases and not afresh:
            cursor = cases.index(self.case)
        else:
            tests = list(map(fleet.unplaced, cases))
            cursor = tests.index(self.of.test) if self.of.test in tests else 0
            self.table.forget_widths()
        self._verdict = shown.about
        self._say_about()
        self.table.empty_text = shown.empty_text
        self.table.show(shown.rows, cursor)
        self.on_table_moved()

    def on_resize(self) -> None:
        needed = self._about.lines_needed(self.app.size.width)
        self._about.styles.height = min(needed, max(self.size.height // 3, 8))

    def _cells(self, row: _Row) -> list[Piece]:
        off = row.figures[0][1].off if row.figures else None
        return [
            (row.status, row.status),
            ("muted" if row.case.retest else "", row.case.id),
            ("", "" if off is None else signed(off)),
            ("" if row.status in BAD else "muted", row.remark),
        ]

    def on_table_moved(self) -> None:
        row = self.table.current
        if row and row.figures:
            spread, reading = row.figures[self._metric % len(row.figures)]
            self._spread.show(spread, reading, "bad" if row.status in BAD else "")
        else:
            self._spread.show(None, None, "", f"{row.case.id}: {row.remark}" if row else "")

    def nodes_here(self) -> Sequence[str]:
        return self.of.nodes or (self.case.nodes if self.case else ())

    def move(self, rows: int) -> None:
        self._metric = 0
        self.table.go(self.table.cursor + rows)

    def after_marking(self) -> None:
        """The mark is the node's, and not the case's."""

    def next_trouble(self, direction: int) -> None:
        rows, cursor = self.table.rows, self.table.cursor
        self.move(
            next_where(lambda n: rows[n].status in BAD, cursor, direction, len(rows)) - cursor
        )

    def next_metric(self) -> bool:
        self._metric += 1
        self.on_table_moved()
        return True


def _past(runs: StoredRuns, node: str, run_id: str) -> list[Piece]:
    """Whether this is the third time. Nothing for a node that only one run has had."""
    from hpcconsole.reports.node_past import verdicts

    try:
        past = runs.node_past(node, run_id)
    except BadInput:
        return []
    return [("muted", verdicts.headline(past)[1])] if len(past.visits) > 1 else []


def _rows(run: Run, cases: Sequence[CaseRun], spreads: Sequence[Spread]) -> list[_Row]:
    """What went wrong first, each case before its retests."""
    figures: dict[CaseRun, list[tuple[Spread, Reading]]] = {case: [] for case in cases}
    for spread in spreads:
        for case in cases:
            if reading := spread.by_case.get(case.index):
                figures[case].append((spread, reading))
    rows = []
    for case, own in figures.items():
        own.sort(key=lambda each: -each[1].worse)
        status = standing.shown(run, case.last).status
        rows.append(_Row(case, status, nodemap.case_remark(case), own))
    return sorted(rows, key=lambda row: (row.status not in BAD, row.case.retest))
