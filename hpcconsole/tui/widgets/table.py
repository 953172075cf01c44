"""The one table for every long list. Its cost depends on the screen, not on the rows."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

from rich.cells import cell_len
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from hpcconsole.base.text import one_line
from hpcconsole.tui.widgets.base import Canvas, Piece, fit
from hpcconsole.tui.widgets.eliding import elided

Row = TypeVar("Row")
_GAP = 2


@dataclass(frozen=True)
class Column:
    title: str
    most: float = 1
    """Its widest, as a share of the table. The last column takes what is left."""
    right: bool = False


class Order(NamedTuple):
    column: int
    backwards: bool = False


class Table(Canvas, Generic[Row], can_focus=True):
    DEFAULT_CSS = "Table { height: 1fr; }"

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    @dataclass
    class HeadingClicked(Message):
        column: int

    def __init__(
        self,
        columns: Sequence[Column],
        cells: Callable[[Row], Sequence[Piece]],
        key: Callable[[Row], Hashable],
    ) -> None:
        super().__init__()
        self.columns, self.cells, self.key = columns, cells, key
        self.rows: Sequence[Row] = ()
        self.marks: set[Hashable] = set()
        self.cursor = 0
        self.sorted_by: Order | None = None
        self.picked_column: int | None = None
        self.empty_text = ""
        self._top = 0
        self._widest = [len(column.title) for column in columns]
        self._lines: list[list[Piece]] = []
        self._lines_fit = Size()

    @property
    def current(self) -> Row | None:
        return self.rows[self.cursor] if self.cursor < len(self.rows) else None

    @property
    def page(self) -> int:
        return max(1, self.size.height - 1)

    def show(self, rows: Sequence[Row], cursor: int | None = None) -> None:
        self.rows = rows
        self.go(self.cursor if cursor is None else cursor)

    def go(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.rows) - 1))
        self.redraw()
        self.post_message(self.Moved())

    def redraw(self) -> None:
        """Sends the terminal only the lines that differ, which counts over a slow link."""
        before = self._lines
        self._lay_out()
        if len(before) != len(self._lines) or not before:
            self.refresh()
        elif changed := [y for y, line in enumerate(self._lines) if line != before[y]]:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def forget_widths(self) -> None:
        self._widest = [len(column.title) for column in self.columns]

    def on_click(self, event: events.Click) -> None:
        if event.y == 0:
            edges = accumulate((width + _GAP for width in self._widths()), initial=2)
            column = sum(event.x >= edge for edge in edges) - 1
            self.post_message(self.HeadingClicked(max(0, min(column, len(self.columns) - 1))))
        elif self._top + event.y <= len(self.rows):
            self.go(self._top + event.y - 1)
            if event.chain > 1:
                self.post_message(self.Opened())

    def on_mouse_scroll_down(self) -> None:
        self.go(self.cursor + 3)

    def on_mouse_scroll_up(self) -> None:
        self.go(self.cursor - 3)

    def render_line(self, y: int) -> Strip:
        if not self.rows:
            return self.notice(self.empty_text, y)
        return self.strip(self._lines[y] if y < len(self._lines) else ())

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._lines_fit != self.size:
            self._lay_out()
        return super().render_lines(crop)

    def _lay_out(self) -> None:
        self._lines, self._lines_fit, page = [], self.size, self.page
        if not (self.rows and self.size):
            return
        top = max(min(self._top, self.cursor), self.cursor - page + 1)
        self._top = max(0, min(top, len(self.rows) - page))
        rows = self.rows[self._top : self._top + page]
        table = [[(s, one_line(text, 400)) for s, text in self.cells(row)] for row in rows]
        # Columns only ever widen, so that scrolling does not make them jump about.
        for cells in table:
            self._widest = list(map(max, self._widest, (cell_len(text) for _, text in cells)))
        widths, thumb = self._widths(), self._thumb()
        for index, width in enumerate(widths[:-1]):
            texts = elided(tuple(cells[index][1] for cells in table), width)
            for cells, text in zip(table, texts, strict=True):
                cells[index] = (cells[index][0], text)
        self._lines.append([("", "  "), *self._fitted(self._titles(), widths)])
        for line, (row, cells) in enumerate(zip(rows, table, strict=True)):
            here = self._top + line == self.cursor
            gutter = (">" if here else " ") + ("*" if self.key(row) in self.marks else " ")
            pieces = [("key", gutter), *self._fitted(cells, widths)]
            if here:
                pieces = [("cursor", "".join(text for _, text in pieces))]
            self._lines.append([*pieces, ("muted", "▐" if line in thumb else " ")])

    def _titles(self) -> list[Piece]:
        titles = [column.title for column in self.columns]
        if self.sorted_by:
            titles[self.sorted_by.column] += "v" if self.sorted_by.backwards else "^"
        return [
            ("chosen" if index == self.picked_column else "heading", title)
            for index, title in enumerate(titles)
        ]

    def _widths(self) -> list[int]:
        room = self.size.width - 3
        widths = [
            max(min(widest, int(column.most * room)), len(title))
            for column, widest, (_, title) in zip(
                self.columns, self._widest, self._titles(), strict=True
            )
        ][:-1]
        return [*widths, max(room - sum(widths) - _GAP * len(widths), 0)]

    def _fitted(self, cells: Sequence[Piece], widths: list[int]) -> list[Piece]:
        pieces = []
        for column, width, (style, text) in zip(self.columns, widths, cells, strict=True):
            last = column is self.columns[-1]
            text = fit(text.rjust(width) if column.right else text, width, keep_end=not last)
            pieces += [(style, text), ("", "" if last else " " * _GAP)]
        return pieces

    def _thumb(self) -> range:
        """The lines that the scrollbar fills."""
        if len(self.rows) <= self.page:
            return range(0)
        length = max(1, self.page * self.page // len(self.rows))
        start = round(self._top * (self.page - length) / (len(self.rows) - self.page))
        return range(start, start + length)
