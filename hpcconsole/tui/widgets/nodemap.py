"""A machine as a grid: named cells while those fit, and else one character a node."""

from collections.abc import Callable, Sequence

from textual import events
from textual.message import Message
from textual.strip import Strip

from hpcconsole.base.text import one_line
from hpcconsole.tui.widgets.base import Canvas, Piece, fit


class NodeMap(Canvas, can_focus=True):
    DEFAULT_CSS = "NodeMap { height: 1fr; }"

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    def __init__(self, symbol: Callable[[str], Piece]) -> None:
        super().__init__()
        self.names: Sequence[str] = ()
        self.cursor = 0
        self.empty_text = ""
        self._symbol = symbol
        self._label = 0
        self._top = 0

    @property
    def current(self) -> str:
        return self.names[self.cursor] if self.names else ""

    @property
    def named(self) -> bool:
        return len(self.names) <= (self.size.width - 1) // (self._label + 4) * self.size.height

    @property
    def across(self) -> int:
        """Nodes to a row. Small cells come in tens, which makes them easy to count."""
        if self.named:
            return max(1, (self.size.width - 1) // (self._label + 4))
        return max(1, (self.size.width - self._label - 2) // 11) * 10

    def show(self, names: Sequence[str]) -> None:
        current, self.names = self.current, names
        self._label = min(24, max(map(len, names), default=0))
        self.go(names.index(current) if current in names else 0)

    def go(self, index: int) -> None:
        self.cursor = max(0, min(index, len(self.names) - 1))
        self.refresh()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        column = (event.x - 1) // (self._label + 4)
        if not self.named:
            tens, units = divmod(max(event.x - self._label - 2, 0), 11)
            column = tens * 10 + min(units, 9)
        self.go((self._top + event.y) * self.across + max(0, min(column, self.across - 1)))
        if event.chain > 1:
            self.post_message(self.Opened())

    def on_mouse_scroll_down(self) -> None:
        self.go(self.cursor + self.across)

    def on_mouse_scroll_up(self) -> None:
        self.go(self.cursor - self.across)

    def render_line(self, y: int) -> Strip:
        if not self.names:
            return self.notice(self.empty_text, y)
        across, named = self.across, self.named
        row = self.cursor // across
        self._top = 0 if named else max(min(self._top, row), row - self.size.height + 1)
        first = (self._top + y) * across
        names = self.names[first : first + across]
        pieces = [("", " ")]
        if names and not named:
            pieces.append(("muted", fit(one_line(names[0]), self._label, keep_end=True)))
        for index, name in enumerate(names, first):
            style, text = self._symbol(name)
            if named:
                text += f" {fit(one_line(name), self._label, keep_end=True)}"
            elif index % 10 == 0:
                pieces.append((style, " "))
            pieces += [("cursor" if index == self.cursor else style, text)]
            if named:
                pieces.append((style, "  "))
        return self.strip(pieces)
