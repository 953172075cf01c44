"""Nodes by tests, with the worst first."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from textual.widget import Widget

from hpcconsole.base import hostlist
from hpcconsole.base.text import count
from hpcconsole.reports.nodemap import ABSENT, Mark
from hpcconsole.reports.nodetable import NO_CASE, NodeLine, severity
from hpcconsole.tui.nodes.view import NO_MATCH, WORKING, Given, Picked, Subject, View, next_where
from hpcconsole.tui.widgets.base import Line, Piece, fit
from hpcconsole.tui.widgets.spreadview import SpreadView
from hpcconsole.tui.widgets.table import Column, Order, Table

_NODE, _WORST = -2, -1
"""The columns before the tests, which count from 0."""
_NARROWEST, _WIDEST = 6, 12
_GAP = 2


class _Arranged(NamedTuple):
    tests: list[str]
    lines: list[NodeLine]
    marks: Mapping[str, Mark]
    empty_text: str
    widest_name: int = 0


class TableView(View[_Arranged]):
    NAME = "Table"
    HINTS = ("open", "view", ("aside(1)", "test"), ("sort", "sort"), "mark", "retest", "filter")

    def __init__(self, picked: Picked) -> None:
        super().__init__(picked)
        self.table = Table[NodeLine]([Column("")], self._cells, lambda line: line.node)
        self.table.marks, self.table.empty_text = picked.marks, WORKING
        self.only: Subject | None = None
        self._shown = _Arranged([], [], {}, "")
        self._titles: list[str] = []
        self._column = _WORST
        self._visible = range(0)
        self._order = Order(_WORST)
        self._is_reordered = False
        self._title, self._spread = Line(), SpreadView()

    def compose(self) -> Iterable[Widget]:
        yield from (self._title, self.table, self._spread)

    def narrow_to(self, subject: Subject, tests: Sequence[str]) -> None:
        """To its nodes, the worst in its test first."""
        self.only, self._is_reordered = subject, True
        self._column = tests.index(subject.test) if subject.test in tests else _WORST
        self._order = Order(self._column)

    def options(self) -> object:
        return self._order, self.only

    def prepare(self, given: Given) -> _Arranged:
        marks, (column, backwards) = given.verdicts.marks, self._order
        if not given.figures:
            return _Arranged([], [], marks, WORKING)
        tests, lines = given.figures.table
        empty_text = NO_MATCH if lines else "No case of this run has been on a node."
        if self.only:
            wanted = set(self.only.nodes)
            lines = [line for line in lines if line.node in wanted]
        if (matches := given.matches) and given.run:
            leaf_of = given.run.topology.leaf_of

            def words(node: str) -> str:
                return f"{node} {leaf_of.get(node, '')} {marks.get(node, ABSENT).meaning}"

            lines = [line for line in lines if matches(words(line.node))]
        if column == _NODE:
            lines = sorted(lines, key=lambda line: hostlist.natural(line.node))
        elif 0 <= column < len(tests):
            lines = sorted(lines, key=lambda line: severity(line.cells[column]), reverse=True)
        if backwards:
            lines = lines[::-1]
        widest = max((len(line.node) for line in lines), default=0)
        return _Arranged(tests, lines, marks, empty_text, widest)

    def show(self, shown: _Arranged, *, afresh: bool) -> None:
        self._shown, self._titles = shown, short_titles(shown.tests)
        self._column = min(self._column, len(shown.tests) - 1)
        nodes = [] if self._is_reordered else [line.node for line in shown.lines]
        self._is_reordered = False
        self.table.empty_text, self.table.rows = shown.empty_text, ()
        self._fit_columns()
        node = self.picked.node
        self.table.show(shown.lines, nodes.index(node) if node in nodes else 0)
        self.on_table_moved()

    def on_resize(self) -> None:
        self._fit_columns()
        self.on_table_moved()

    def _fit_columns(self) -> None:
        """As many tests as there is room for, around the one that is picked."""
        room = self.size.width - 3 - max(self._shown.widest_name, 5) - len("  suspect   WORSTv")
        widths = [max(len(title), _NARROWEST) + _GAP for title in self._titles]
        first = min(self._visible.start, max(self._column, 0))
        while first < self._column and sum(widths[first : self._column + 1]) > room:
            first += 1
        last = first
        while last < len(widths) and sum(widths[first : last + 1]) <= room:
            last += 1
        self._visible = range(first, last)
        places = [_NODE, None, _WORST, *self._visible]
        tests = [Column(self._titles[n].rjust(_NARROWEST), right=True) for n in self._visible]
        fixed = [Column("NODE", 0.3), Column("VERDICT", 0.12), Column(" WORST", right=True)]
        table = self.table
        table.columns = [*fixed, *tests, Column("")]
        table.picked_column = places.index(self._column) if self._column in places else None
        table.sorted_by = None
        if self._order.column in places:
            table.sorted_by = self._order._replace(column=places.index(self._order.column))
        table.forget_widths()
        table.redraw()

    def _cells(self, line: NodeLine) -> list[Piece]:
        mark = self._shown.marks.get(line.node, ABSENT)
        cells = [line.cells[index] for index in (line.worst, *self._visible)]
        figures = [(cell.tone, cell.text) for cell in cells]
        return [("", line.node), (mark.tone, mark.meaning), *figures, ("", "")]

    def _test_at_cursor(self, line: NodeLine) -> int:
        return self._column if self._column >= 0 else line.worst

    def on_table_moved(self) -> None:
        tests, lines, marks = self._shown[:3]
        tally = count(len(lines), "node")
        if len(self._visible) < len(tests):
            tally += f", tests {self._visible.start + 1}-{self._visible.stop} of {len(tests)}"
        self._title.say([("", "How far each is from like nodes")], [("muted", tally)])
        if not (line := self.table.current):
            self._spread.show(None, None, "")
            return
        self.picked.node, index = line.node, self._test_at_cursor(line)
        cell = line.cells[index]
        said = "no case" if cell is NO_CASE else cell.text
        instead = f"{tests[index]} on {line.node}: {said}. {marks.get(line.node, ABSENT).note}"
        self._spread.show(cell.spread, cell.reading, cell.tone, instead)

    def on_table_heading_clicked(self, event: Table.HeadingClicked) -> None:
        places = [_NODE, _WORST, _WORST, *self._visible]
        self._column = places[min(event.column, len(places) - 1)]
        self.sort(reverse=self._column == self._order.column)
        self.post_message(self.Outdated())

    def redraw(self) -> None:
        self.table.redraw()

    def nodes_here(self) -> Sequence[str]:
        return [self.table.current.node] if self.table.current else []

    def nodes_shown(self) -> Sequence[str]:
        return [line.node for line in self._shown.lines]

    def subject(self) -> Subject | None:
        if not (line := self.table.current):
            return None
        return Subject(line.node, [line.node], self._shown.tests[self._test_at_cursor(line)])

    def move(self, rows: int) -> None:
        self.table.go(self.table.cursor + rows)
        self.on_table_moved()

    def aside(self, steps: int) -> None:
        self._column = max(_NODE, min(self._column + steps, len(self._titles) - 1))
        self.on_resize()

    def next_metric(self) -> bool:
        self.aside(1 if self._column < len(self._titles) - 1 else -len(self._titles))
        return True

    def next_trouble(self, direction: int) -> None:
        lines, cursor = self._shown.lines, self.table.cursor

        def is_troubled(index: int) -> bool:
            return self._shown.marks.get(lines[index].node, ABSENT).tone in ("bad", "warning")

        self.move(next_where(is_troubled, cursor, direction, len(lines)) - cursor)

    def sort(self, *, reverse: bool) -> None:
        column, backwards = self._order
        order = Order(column, not backwards) if reverse else Order(self._column)
        self._order, self._is_reordered = order, order != self._order


def short_titles(tests: Sequence[str]) -> list[str]:
    """`memory` for `node.memory:size=1G`, unless that would be two tests' title."""
    names = [test.partition(":")[0] for test in tests]
    ends = [name.rpartition(".")[2] for name in names]
    same_name, same_end = Counter(names), Counter(ends)
    titles = []
    for test, name, end in zip(tests, names, ends, strict=True):
        title = end if same_end[end] == 1 else name
        if same_name[name] > 1:
            title = test
        titles.append(title)
    return [fit(title, _WIDEST, keep_end=True).rstrip() for title in titles]
