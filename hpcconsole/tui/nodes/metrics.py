"""Every metric's least, median and most, with its spread."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from textual.widget import Widget

from hpcconsole.base.text import one_line, rounded
from hpcconsole.diagnosis.results import NodeVerdict
from hpcconsole.reports.nodetable import NodeLine
from hpcconsole.reports.spreads import Spread, signed
from hpcconsole.tui.nodes.view import NO_MATCH, WORKING, Given, Picked, Subject, View
from hpcconsole.tui.widgets.base import Piece, app_of
from hpcconsole.tui.widgets.spreadview import SpreadView, bars
from hpcconsole.tui.widgets.table import Column, Table

_BINS = 20


class _Row(NamedTuple):
    spread: Spread
    tones: dict[str, str]
    """Of the nodes that have a finding in it, the worst first."""
    counts: list[int]


class _Listed(NamedTuple):
    rows: list[_Row]
    empty_text: str


class MetricsView(View[_Listed]):
    DEFAULT_CSS = "MetricsView SpreadView { height: 45%; max-height: 20; }"
    NAME = "Metrics"
    HINTS = (("open", "nodes"), "view", ("aside(1)", "node"), "filter")

    def __init__(self, picked: Picked) -> None:
        super().__init__(picked)
        self.table = Table[_Row](_columns(""), self._cells, lambda row: row.spread)
        self.table.empty_text = WORKING
        self._spread = SpreadView()

    def compose(self) -> Iterable[Widget]:
        yield from (self.table, self._spread)

    def prepare(self, given: Given) -> _Listed:
        if not (figures := given.figures):
            return _Listed([], WORKING)
        tones: dict[Spread | None, dict[str, str]] = defaultdict(dict)
        for line in takewhile(_may_have_trouble, figures.table.lines):
            for cell in line.cells:
                if cell.tone in ("bad", "warning"):
                    tones[cell.spread][line.node] = cell.tone
        rows = [
            _Row(spread, tones[spread], spread.histogram(_BINS).counts)
            for spread in figures.spreads
            if not given.matches or given.matches(_name(spread))
        ]
        return _Listed(rows, NO_MATCH if figures.spreads else "Nothing was measured on a node.")

    def show(self, shown: _Listed, *, afresh: bool) -> None:
        self.table.empty_text, self.table.rows = shown.empty_text, shown.rows
        self.move(0)

    def _cells(self, row: _Row) -> list[Piece]:
        spread = row.spread
        own = spread.by_node.get(self.picked.node)
        (outline,) = bars(row.counts, 1, unicode=app_of(self).unicode)
        return [
            (next(iter(row.tones.values()), ""), _name(spread)),
            ("muted", rounded(spread.least)),
            ("", rounded(spread.median)),
            ("muted", rounded(spread.most)),
            ("muted", spread.unit),
            (
                row.tones.get(self.picked.node, ""),
                signed(own.off) if own and own.off is not None else "",
            ),
            ("muted", "".join(outline).replace("█", "▆") if self.size.width >= 130 else ""),
        ]

    def on_table_moved(self) -> None:
        row, node = self.table.current, self.picked.node
        if row:
            self._spread.show(row.spread, row.spread.by_node.get(node), row.tones.get(node, ""))
        else:
            self._spread.show(None, None, "")

    def subject(self) -> Subject | None:
        if not (row := self.table.current):
            return None
        return Subject(row.spread.test, list(row.spread.by_node), row.spread.test)

    def move(self, rows: int) -> None:
        self.table.columns = _columns(self.picked.node)
        self.table.go(self.table.cursor + rows)
        self.on_table_moved()

    def aside(self, steps: int) -> None:
        """To the node with the next value."""
        if not (row := self.table.current):
            return
        self.picked.node = row.spread.beside(self.picked.node, steps)
        self.move(0)

    def next_metric(self) -> bool:
        self.move(1 if self.table.cursor < len(self.table.rows) - 1 else -self.table.cursor)
        return True


def _may_have_trouble(line: NodeLine) -> bool:
    return line.verdict is not NodeVerdict.GOOD


def _columns(node: str) -> list[Column]:
    figures = [Column(title, right=True) for title in ("LEAST", "MEDIAN", "MOST")]
    own = Column(one_line(node)[-12:], right=True)
    return [Column("METRIC", 0.5), *figures, Column("UNIT", 0.1), own, Column("")]


def _name(spread: Spread) -> str:
    name = f"{spread.test} {spread.label}"
    return f"{name} ({spread.hardware})" if spread.hardware else name
