"""A machine as a grid, switch by switch: named cells while those fit, or else a character each."""

from bisect import bisect_right
from collections.abc import Callable, Container, Mapping, Sequence
from typing import NamedTuple

from textual import events
from textual.message import Message
from textual.strip import Strip

from hpcconsole.base.text import one_line
from hpcconsole.tui.widgets.base import Canvas, Piece, fit

_LONGEST_NAME = 24
_TEN = 10
_GAP = 2


class _Block(NamedTuple):
    """Nodes of one switch that stand side by side."""

    label: str
    first: int
    length: int


class _Layout(NamedTuple):
    blocks: list[_Block]
    across: int
    """Blocks to a row."""
    most: int
    """Nodes to a block."""
    label: int
    name: int
    """The width of a cell's name. 0 if it has none."""
    tens: bool = False
    """Small cells with no switch come in tens, which makes them easy to count."""

    @property
    def rows(self) -> int:
        return -(-len(self.blocks) // self.across)

    def offset(self, column: int) -> int:
        """Of a cell, from its block's first."""
        if self.name:
            return column * (self.name + 5)
        return column + column // _TEN if self.tens else column


class NodeMap(Canvas):
    DEFAULT_CSS = "NodeMap { height: 1fr; }"

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    def __init__(self, symbol: Callable[[str], Piece], marks: Container[object]) -> None:
        super().__init__()
        self.names: list[str] = []
        self.cursor = 0
        self.shows_cursor = True
        self.empty_text = ""
        self.switch_tones: Mapping[str, str] = {}
        self._symbol, self._marks = symbol, marks
        self._groups: Mapping[str, Sequence[str]] = {}
        self._longest = 0
        self._top = 0
        self._laid_out: tuple[object, _Layout] | None = None

    @property
    def current(self) -> str:
        return self.names[self.cursor] if self.names else ""

    def show(self, groups: Mapping[str, Sequence[str]], current: str) -> None:
        """The groups are by switch. Nodes on no known switch are under ""."""
        self._groups, self._laid_out = groups, None
        self.names = [name for names in groups.values() for name in names]
        self._longest = min(_LONGEST_NAME, max(map(len, self.names), default=0))
        self.go_to(current)

    def go_to(self, node: str) -> None:
        self.go(self.names.index(node) if node in self.names else 0)

    def go(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.names) - 1))
        self.refresh()
        self.post_message(self.Moved())

    def move(self, rows: int) -> None:
        if not self.names:
            return
        layout = self._layout
        index = self._block_of_cursor()
        column = self.cursor - layout.blocks[index].first
        index += rows * layout.across
        if 0 <= index < len(layout.blocks):
            self._go_into(layout.blocks[index], column)
        else:
            self.go(0 if index < 0 else len(self.names))

    def _go_into(self, block: _Block, column: int) -> None:
        self.go(block.first + min(column, block.length - 1))

    def _block_of_cursor(self) -> int:
        return bisect_right(self._layout.blocks, self.cursor, key=lambda block: block.first) - 1

    def rows_within(self, width: int, height: int) -> int:
        """How many lines it would fill of so much room."""
        return min(self._fitted(width, height).rows, height)

    @property
    def _layout(self) -> _Layout:
        if not self._laid_out or self._laid_out[0] != self.size:
            self._laid_out = (self.size, self._fitted(*self.size))
        return self._laid_out[1]

    def _fitted(self, width: int, height: int) -> _Layout:
        label = min(_LONGEST_NAME, max(map(len, self._groups), default=0))
        room = width - label - _GAP
        if len(self.names) * (self._longest + 5) <= (room + 1) * height:
            named = self._cut(_Layout([], 1, room // (self._longest + 5), label, self._longest))
            if named.rows <= height:
                return named
        if not label:
            most = (width - self._longest - _GAP) // (_TEN + 1) * _TEN
            return self._cut(_Layout([], 1, most, self._longest, 0, tens=True))
        most = min(room - 1, max(map(len, self._groups.values())))
        across = max(1, width // max(1, label + 1 + most + _GAP))
        return self._cut(_Layout([], across, most, label, 0))

    def _cut(self, layout: _Layout) -> _Layout:
        blocks, first, most = [], 0, max(1, layout.most)
        for switch, names in self._groups.items():
            for start in range(0, len(names), most):
                label = switch if start == 0 else ""
                if layout.tens:
                    label = names[start]
                blocks.append(_Block(label, first + start, min(most, len(names) - start)))
            first += len(names)
        return layout._replace(blocks=blocks, most=most)

    def on_click(self, event: events.Click) -> None:
        layout = self._layout
        side, x = divmod(max(event.x - 1, 0), layout.label + 1 + layout.offset(layout.most) + _GAP)
        index = (self._top + event.y) * layout.across + min(side, layout.across - 1)
        if index < len(layout.blocks):
            x -= layout.label + 1 if layout.label else 0
            column = bisect_right(range(layout.most), x, key=layout.offset) - 1
            self._go_into(layout.blocks[index], max(column, 0))
            if event.chain > 1:
                self.post_message(self.Opened())

    def on_mouse_scroll_down(self) -> None:
        self.move(1)

    def on_mouse_scroll_up(self) -> None:
        self.move(-1)

    def render_line(self, y: int) -> Strip:
        if not self.names:
            return self.notice(self.empty_text, y)
        layout, height = self._layout, self.size.height
        row = self._block_of_cursor() // layout.across
        self._top = max(min(self._top, row, layout.rows - height), row - height + 1, 0)
        first = (self._top + y) * layout.across
        pieces = [("", " ")]
        for block in layout.blocks[first : first + layout.across]:
            pieces += self._block(block, layout)
        return self.strip(pieces)

    def _block(self, block: _Block, layout: _Layout) -> list[Piece]:
        pieces = []
        if layout.label:
            label = fit(one_line(block.label), layout.label, keep_end=True)
            pieces.append((self.switch_tones.get(block.label, "muted"), f"{label} "))
        for column, name in enumerate(self.names[block.first : block.first + block.length]):
            tone, text = self._symbol(name)
            is_here = self.shows_cursor and block.first + column == self.cursor
            mark = "*" if name in self._marks else ""
            if layout.name:
                text = f" {text}{mark or ' '}{fit(one_line(name), layout.name, keep_end=True)} "
            elif mark:
                text = mark
            pieces.append(("cursor" if is_here else f"{tone} tile", text))
            if layout.name or (layout.tens and column % _TEN == _TEN - 1):
                pieces.append(("", " "))
        pieces.append(("", " " * (layout.offset(layout.most) - layout.offset(block.length) + _GAP)))
        return pieces
