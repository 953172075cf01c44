"""A screen that is a table: moving, marking, filtering and sorting."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, Generic

from hpcconsole.base.hostlist import natural
from hpcconsole.base.text import count
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.widgets.base import Piece
from hpcconsole.tui.widgets.table import Column, Row, Table

_INLINE_UP_TO = 2000  # rows; longer lists are filtered and sorted off the UI thread


class ListPane(Pane, Generic[Row]):
    COLUMNS: ClassVar[Sequence[Column]]
    NOUN: ClassVar[str]

    def __init__(self) -> None:
        super().__init__()
        self.main = self.table = Table[Row](self.COLUMNS, self.cells, self.key)
        self.everything: Sequence[Row] = ()
        self._arranging = self._stale = self._to_top = self._reordering = False

    @property
    def ready(self) -> bool:
        return not (self._to_top or self._reordering)

    def cells(self, row: Row) -> Sequence[Piece]:
        raise NotImplementedError

    def key(self, row: Row) -> Hashable:
        raise NotImplementedError

    def searchable(self, row: Row) -> str:
        return " ".join(text for _, text in self.cells(row))

    def sort_key(self, column: int) -> Callable[[Row], Any]:
        return lambda row: natural(self.cells(row)[column][1])

    def narrowed(self, rows: Sequence[Row]) -> Sequence[Row]:
        """A screen's own filter."""
        return rows

    def moved(self) -> None:
        """The cursor, the rows or the marks have changed."""

    def action_open(self) -> None:
        pass

    def chosen(self) -> list[Row]:
        """The marked rows, shown or not, or else the one under the cursor."""
        table = self.table
        marked = (
            [row for row in self.everything if self.key(row) in table.marks] if table.marks else []
        )
        return marked or ([] if table.current is None else [table.current])

    def tally(self) -> list[Piece]:
        shown, total = len(self.table.rows), len(self.everything)
        words = [f"/{self.filter_text}" * bool(self.filter_text)]
        words.append(f"{len(self.table.marks):,} marked" * bool(self.table.marks))
        counted = f"{shown:,} of " * (shown != total) + count(total, self.NOUN)
        return [("key", "".join(f"{word}  " for word in words if word)), ("muted", counted)]

    def rearrange(self, *, to_top: bool = False) -> None:
        """Filters and sorts, and keeps the cursor on its row."""
        self._to_top |= to_top
        if self._arranging:
            self._stale = True
            return
        table, rows, order = self.table, self.everything, self.table.sorted_by
        matches = self.matcher() if self.filter_text.strip() else None
        was = table.cursor
        key = None if table.current is None or self._to_top else self.key(table.current)
        self._reordering, self._to_top = self._to_top, False

        def work() -> tuple[Sequence[Row], int]:
            shown = self.narrowed(rows)
            if matches:
                shown = [row for row in shown if matches(self.searchable(row))]
            if order:
                shown = sorted(shown, key=self.sort_key(order[0]), reverse=order[1])
            if key is None:
                return shown, 0
            if was < len(shown) and self.key(shown[was]) == key:
                return shown, was
            return shown, next((i for i, row in enumerate(shown) if self.key(row) == key), was)

        def done(result: tuple[Sequence[Row], int]) -> None:
            table.show(result[0], result[1] + table.cursor - was)
            self.moved()
            again, self._arranging, self._stale = self._stale, False, False
            self._reordering = False
            if again:
                self.rearrange()
            self.host.pane_is_ready()

        if len(rows) <= _INLINE_UP_TO:
            done(work())
        else:
            self._arranging = True
            self.host.background(work, done)

    def filtered(self, *, final: bool) -> None:
        self.rearrange(to_top=bool(self.filter_text))

    def go_back(self) -> bool:
        if super().go_back():
            return True
        had = bool(self.table.marks)
        self.table.marks.clear()
        self.table.go(self.table.cursor)
        return had

    def on_table_moved(self) -> None:
        self.moved()

    def on_table_opened(self) -> None:
        self.action_open()

    def on_table_heading_clicked(self, event: Table.HeadingClicked) -> None:
        self._sort_by((event.column, self.table.sorted_by == (event.column, False)))

    def _sort_by(self, order: tuple[int, bool] | None) -> None:
        self.table.sorted_by = order
        self.rearrange(to_top=True)

    def action_move(self, steps: int) -> None:
        self.table.go(self.table.cursor + steps)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.table.page)

    def action_top(self) -> None:
        self.table.go(0)

    def action_bottom(self) -> None:
        self.table.go(len(self.table.rows))

    def action_mark(self) -> None:
        if self.table.current is not None:
            self.table.marks ^= {self.key(self.table.current)}
            self.action_move(1)

    def action_mark_all(self) -> None:
        shown = set(map(self.key, self.table.rows))
        marks = self.table.marks
        self.table.marks = marks - shown if shown <= marks else marks | shown
        self.action_move(0)

    def action_sort(self) -> None:
        column = self.table.sorted_by[0] + 1 if self.table.sorted_by else 0
        self._sort_by((column, False) if column < len(self.COLUMNS) else None)

    def action_reverse(self) -> None:
        column, backwards = self.table.sorted_by or (0, False)
        self._sort_by((column, not backwards))

    def action_details(self) -> None:
        from hpcconsole.tui.dialogs import Reader

        if self.detail and self.detail.lines:
            (_, heading), *lines = self.detail.lines
            self.host.push_screen(Reader(heading, lines))
