"""A screen that is a table: moving, marking, filtering and sorting."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, Generic

from hpcconsole.base.hostlist import natural
from hpcconsole.base.text import count
from hpcconsole.tui.base_app import explained
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.widgets.base import Piece
from hpcconsole.tui.widgets.table import Column, Order, Row, Table

_INLINE_UP_TO = 2000  # rows; longer lists are filtered and sorted off the UI thread


class ListPane(Pane, Generic[Row]):
    COLUMNS: ClassVar[Sequence[Column]]
    NOUN: ClassVar[str]

    def __init__(self) -> None:
        super().__init__()
        self.main = self.table = Table[Row](self.COLUMNS, self.cells, self.key)
        self.everything: Sequence[Row] = ()
        self._arranging = False
        self._arrange_again = False
        """Something changed while a worker was filtering and sorting."""
        self._to_top_next = self._to_top_now = False
        """Whether the next arrangement, or the one under way, puts the cursor at the top."""

    @property
    def ready(self) -> bool:
        return super().ready and not (self._to_top_next or self._to_top_now)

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

    def is_narrowed(self) -> bool:
        return False

    def moved(self) -> None:
        """The cursor, the rows or the marks have changed."""

    def leaving(self) -> None:
        self.moved()  # after a burst of keys, the table's own word of it is still on its way

    def action_open(self) -> None:
        pass

    def chosen(self) -> list[Row]:
        """The marked rows, shown or not, or else the one under the cursor."""
        marks, current = self.table.marks, self.table.current
        if marks and (marked := [row for row in self.everything if self.key(row) in marks]):
            return marked
        return [] if current is None else [current]

    def narrowing(self) -> Piece:
        """For the status line: the filter, and how many rows are marked."""
        text = f"/{self.filter_text}  " if self.filter_text else ""
        if self.table.marks:
            text += f"{len(self.table.marks):,} marked  "
        return "key", text

    def tally(self) -> Piece:
        shown, total = len(self.table.rows), count(len(self.everything), self.NOUN)
        return "muted", total if shown == len(self.everything) else f"{shown:,} of {total}"

    def rearrange(self, *, to_top: bool = False) -> None:
        """Filters and sorts. Without `to_top`, the cursor stays on its row."""
        self._to_top_next |= to_top
        if self._arranging:
            self._arrange_again = True
            return
        self._arranging = True
        self._to_top_now, self._to_top_next = self._to_top_next, False
        table, rows, order = self.table, self.everything, self.table.sorted_by
        matches = self.matcher() if self.filter_text.strip() else None
        cursor = table.cursor
        key = None if table.current is None or self._to_top_now else self.key(table.current)

        def work() -> tuple[Sequence[Row], int]:
            shown = self._arranged(rows, matches, order)
            return shown, 0 if key is None else self._index_of(key, shown, cursor)

        def done(result: tuple[Sequence[Row], int]) -> None:
            shown, index = result
            table.show(shown, index + table.cursor - cursor)  # it may have been moved meanwhile
            self.moved()
            self._end_arranging()

        is_as_it_comes = not (matches or order or key is not None or self.is_narrowed())
        if len(rows) > _INLINE_UP_TO and not is_as_it_comes:
            self.host.read_run(work, done, self._cannot_arrange)
            return
        try:
            result = work()
        except Exception as error:
            self._cannot_arrange(explained(error))
        else:
            done(result)

    def _arranged(
        self, rows: Sequence[Row], matches: Callable[[str], bool] | None, order: Order | None
    ) -> Sequence[Row]:
        rows = self.narrowed(rows)
        if matches:
            rows = [row for row in rows if matches(self.searchable(row))]
        if order:
            rows = sorted(rows, key=self.sort_key(order.column), reverse=order.backwards)
        return rows

    def _index_of(self, key: Hashable, rows: Sequence[Row], before: int) -> int:
        """Where the row is now, or if it has gone, where it was before."""
        if before < len(rows) and self.key(rows[before]) == key:
            return before
        return next((index for index, row in enumerate(rows) if self.key(row) == key), before)

    def _cannot_arrange(self, why: str) -> None:
        """Shows no row: keys typed ahead must not act on rows that the filter would have hidden."""
        self.table.show((), 0)
        self.host.complain(why)
        self._end_arranging()

    def _end_arranging(self) -> None:
        self._arranging = self._to_top_now = False
        if self._arrange_again:
            self._arrange_again = False
            self.rearrange()
        self.host.pane_is_ready()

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
        again = self.table.sorted_by == Order(event.column)
        self._sort_by(Order(event.column, backwards=again))

    def _sort_by(self, order: Order | None) -> None:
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
        column = self.table.sorted_by.column + 1 if self.table.sorted_by else 0
        self._sort_by(Order(column) if column < len(self.COLUMNS) else None)

    def action_reverse(self) -> None:
        order = self.table.sorted_by or Order(0)
        self._sort_by(Order(order.column, backwards=not order.backwards))

    def action_details(self) -> None:
        from hpcconsole.tui.dialogs import Reader

        if self.detail and self.detail.lines:
            (_, heading), *lines = self.detail.lines
            self.host.push_screen(Reader(heading, lines))
