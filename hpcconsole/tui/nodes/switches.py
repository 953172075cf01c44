"""A test of pairs, switch by switch."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from textual import events
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from hpcconsole.base.text import count, one_line, rounded
from hpcconsole.reports.findings.actions import action
from hpcconsole.reports.findings.figures import amount, difference
from hpcconsole.reports.findings.standings import title
from hpcconsole.reports.spreads import signed
from hpcconsole.reports.switchgrid import NOTABLE, Crossing, SwitchGrid
from hpcconsole.tui.nodes.view import NO_MATCH, WORKING, Given, Picked, Subject, View, next_where
from hpcconsole.tui.widgets.base import Canvas, Line, Piece, fit
from hpcconsole.tui.widgets.detail import Detail

_INSIDE, _OUTWARD = -2, -1
"""The columns before the leaves, which count from 0."""
_WIDE, _NARROW = 9, 4
_LONGEST_NAME = 16
_FEW = 16  # leaves; of more, those with trouble come first


class _Arranged(NamedTuple):
    grid: SwitchGrid | None
    rows: list[str]
    columns: list[str]
    groups: Mapping[str, Sequence[str]]
    title: str
    """With no row, why there is none."""


def _is_trouble(crossing: Crossing | None) -> bool:
    return crossing is not None and (crossing.failed > 0 or crossing.worse >= NOTABLE)


class GridWidget(Canvas):
    DEFAULT_CSS = "GridWidget { height: 1fr; }"

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.shown = _Arranged(None, [], [], {}, WORKING)
        self.row, self.column = 0, _OUTWARD
        self._top = self._left = 0
        self._label = 0

    def show(self, shown: _Arranged) -> None:
        self.shown = shown
        self._label = min(_LONGEST_NAME, max(map(len, ["SWITCH", *shown.columns])))
        self.go(self.row, self.column)

    def go(self, row: int, column: int) -> None:
        self.row = max(0, min(row, len(self.shown.rows) - 1))
        self.column = max(_INSIDE, min(column, len(self.shown.columns) - 1))
        self.refresh()
        self.post_message(self.Moved())

    def crossing(self, leaf: str, column: int) -> Crossing | None:
        if not (grid := self.shown.grid):
            return None
        if column == _OUTWARD:
            return grid.outward.get(leaf)
        return grid.between(leaf, leaf if column == _INSIDE else self.shown.columns[column])

    @property
    def _first_x(self) -> int:
        """Where the leaves' columns begin."""
        return self._label + 2 + 2 * _WIDE + 2

    @property
    def _cell(self) -> int:
        each = (self.size.width - self._first_x) // max(len(self.shown.columns), 1)
        return max(_NARROW, min(each, _WIDE))

    def on_click(self, event: events.Click) -> None:
        if event.x < self._first_x:
            column = _INSIDE if event.x < self._label + 2 + _WIDE else _OUTWARD
        else:
            column = self._left + (event.x - self._first_x) // self._cell
        self.go(self._top + event.y - 1, column)
        if event.chain > 1:
            self.post_message(self.Opened())

    def on_mouse_scroll_down(self) -> None:
        self.go(self.row + 3, self.column)

    def on_mouse_scroll_up(self) -> None:
        self.go(self.row - 3, self.column)

    def render_line(self, y: int) -> Strip:
        grid, rows, columns = self.shown[:3]
        if not (grid and rows):
            return self.notice(self.shown.title, y)
        across = max(1, (self.size.width - self._first_x) // self._cell)
        self._top = max(min(self._top, self.row), self.row - self.size.height + 2, 0)
        self._left = max(min(self._left, self.column), self.column - across + 1, 0)
        visible = range(self._left, min(self._left + across, len(columns)))
        if y == 0:
            return self.strip(self._headings(visible))
        if (row := self._top + y - 1) >= len(rows):
            return self.strip([])
        name = fit(one_line(rows[row]), self._label, keep_end=True)
        pieces = [("bad" if rows[row] in grid.findings else "", f" {name} ")]
        for column in (_INSIDE, _OUTWARD, *visible):
            tone, text = self._tile(grid, rows[row], column)
            is_here = (row, column) == (self.row, self.column)
            gap = "   " if column == _OUTWARD else " "
            pieces += [("cursor" if is_here else tone, text), ("", gap)]
        return self.strip(pieces)

    def _headings(self, visible: range) -> list[Piece]:
        text = f" {'SWITCH':<{self._label}} {'INSIDE ':>{_WIDE - 1}} {'OUTWARD ':>{_WIDE - 1}}   "
        width, names = self._cell - 1, self.shown.columns[visible.start : visible.stop]
        if max(map(len, names), default=0) > width:
            names = [re.sub(r".*\D(?=\d+$)", "", name) for name in names]  # its number
        text += " ".join(one_line(name)[-width:].center(width) for name in names)
        return [("heading", text)]

    def _tile(self, grid: SwitchGrid, leaf: str, column: int) -> Piece:
        width = (_WIDE if column < 0 else self._cell) - 1
        if not (crossing := self.crossing(leaf, column)):
            return "muted", " " * width
        tone, short = "good tile", "."
        if _is_trouble(crossing):
            ends = {leaf, self.shown.columns[column] if column >= 0 else leaf}
            is_found = any(grid.findings[end].confirmed for end in ends & grid.findings.keys())
            tone = "bad tile" if is_found else "warning tile"
            short = "X" if crossing.failed else signed(crossing.off or 0)
            if len(short) > width:
                short = short.removesuffix("%")
        if width < _WIDE - 1:
            return tone, (short if len(short) <= width else "!").center(width)
        text = "ok" if crossing.value is None else rounded(crossing.value)
        if crossing.failed:
            text = "failed"
        elif len(text) >= width or (column < 0 and crossing.off is not None):
            text = signed(crossing.off or 0)
        return tone, f"{text} ".rjust(width)


class SwitchesView(View[_Arranged]):
    DEFAULT_CSS = "SwitchesView Detail { height: 5; }"
    NAME = "Switches"
    HINTS = (("open", "pairs"), "view", "metric", ("next(1)", "next bad"), "mark", "retest")

    def __init__(self, picked: Picked) -> None:
        super().__init__(picked)
        self.grid = GridWidget()
        self._title, self._about = Line(), Detail()
        self._metric = 0

    def compose(self) -> Iterable[Widget]:
        yield from (self._title, self.grid, self._about)

    def options(self) -> int:
        return self._metric

    def prepare(self, given: Given) -> _Arranged:
        if not (given.figures and given.figures.grids):
            return _Arranged(None, [], [], {}, "No pair has run yet." if given.figures else WORKING)
        grids = sorted(given.figures.grids, key=lambda grid: not grid.findings)
        grid = grids[self._metric % len(grids)]
        leaves = grid.leaves
        if len(leaves) > _FEW:
            leaves = sorted(leaves, key=lambda leaf: not _has_trouble(grid, leaf))
        rows = list(filter(given.matches, leaves)) if given.matches else leaves
        about = f"{grid.label} of {grid.test}" if grid.label else grid.test
        about += f", in {grid.unit}" if grid.unit else ""
        return _Arranged(grid, rows, leaves, given.verdicts.groups, about if rows else NO_MATCH)

    def show(self, shown: _Arranged, *, afresh: bool) -> None:
        self.grid.show(shown)
        leaves = [("muted", f"leaves: {len(shown.columns):,}")]
        self._title.say([("", shown.title)] if shown.rows else [], leaves)
        self.on_grid_widget_moved()

    def _here(self) -> tuple[str, Crossing | None]:
        """The cell under the cursor, and its name."""
        shown, column = self.grid.shown, self.grid.column
        leaf = shown.rows[self.grid.row]
        other = shown.columns[column] if column >= 0 else leaf
        name = f"Inside {leaf}" if other == leaf else f"{leaf} with {other}"
        if column == _OUTWARD:
            name = f"{leaf} with other leaves"
        return name, self.grid.crossing(leaf, column)

    def on_grid_widget_moved(self) -> None:
        grid, rows = self.grid.shown[:2]
        if not (grid and rows):
            self._about.say([])
            return
        name, crossing = self._here()
        lines = [("", f"{name}: {_described(grid, crossing)}")]
        if finding := grid.findings.get(rows[self.grid.row]):
            lines.append(("bad" if finding.confirmed else "warning", f"{title(finding)}."))
            lines.append(("primary", action(finding)))
        self._about.say(lines)

    def nodes_here(self) -> Sequence[str]:
        shown = self.grid.shown
        return shown.groups.get(shown.rows[self.grid.row], ()) if shown.rows else ()

    def nodes_shown(self) -> Sequence[str]:
        shown = self.grid.shown
        return [node for leaf in shown.rows for node in shown.groups.get(leaf, ())]

    def subject(self) -> Subject | None:
        if not self.grid.shown.rows:
            return None
        name, crossing = self._here()
        return Subject(name, cases=crossing.cases) if crossing else None

    def move(self, rows: int) -> None:
        self.grid.go(self.grid.row + rows, self.grid.column)

    def aside(self, steps: int) -> None:
        self.grid.go(self.grid.row, self.grid.column + steps)

    def next_trouble(self, direction: int) -> None:
        grid, rows = self.grid.shown[:2]
        if grid:
            row = next_where(
                lambda n: _has_trouble(grid, rows[n]), self.grid.row, direction, len(rows)
            )
            self.grid.go(row, self.grid.column)

    def next_metric(self) -> bool:
        self._metric += 1
        return True


def _has_trouble(grid: SwitchGrid, leaf: str) -> bool:
    crossings = (grid.outward.get(leaf), grid.between(leaf, leaf))
    return leaf in grid.findings or any(map(_is_trouble, crossings))


def _described(grid: SwitchGrid, crossing: Crossing | None) -> str:
    if not crossing:
        return "no pair of sound nodes ran there."
    text = count(len(crossing.cases), "pair")
    if crossing.failed:
        text += f", of which {crossing.failed:,} failed"
    if crossing.value is not None:
        text += f", with a median of {amount(crossing.value, grid.unit)}"
    if crossing.off:
        text += f", {difference(1 + crossing.off, 1)} the usual"
    return f"{text}."
