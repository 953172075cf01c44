"""The top of the Nodes screen: the headline, and the names of the views."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from textwrap import wrap

from textual import events
from textual.strip import Strip

from hpcconsole.base.text import one_line
from hpcconsole.tui.widgets.base import Canvas, Line, Piece


class Headline(Canvas):
    DEFAULT_CSS = "Headline { height: 0; }"
    _said: Piece = ("", "")
    _lines: Sequence[str] = ()

    def say(self, headline: Piece) -> None:
        if headline != self._said:
            self._said = headline
            self.on_resize()

    def on_resize(self) -> None:
        self._lines = wrap(one_line(self._said[1]), max(self.app.size.width - 2, 10), max_lines=3)
        self.styles.height = len(self._lines)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        text = self._lines[y] if y < len(self._lines) else ""
        return self.strip([(f"strong {self._said[0]}", f" {text}")])


class ViewNames(Line):
    DEFAULT_CSS = "ViewNames { background: $panel; }"

    def __init__(self, picked: Callable[[int], None]) -> None:
        super().__init__()
        self._picked = picked
        self._names: Sequence[str] = ()

    def offer(self, names: Sequence[str], current: str, right: Sequence[Piece]) -> None:
        self._names = [f"{name}  " for name in names]
        pieces = []
        for name in names:
            pieces += [("chosen" if name == current else "muted", name), ("", "  ")]
        self.say(pieces, right)

    def trace(self, steps: Sequence[str], right: Sequence[Piece]) -> None:
        """The way that Enter has led, in place of the names."""
        self._names = ()
        before = [("muted", f"{step} > ") for step in steps[:-1]]
        self.say([*before, ("chosen", steps[-1])], right)

    def on_click(self, event: events.Click) -> None:
        for index, right_edge in enumerate(accumulate(map(len, self._names))):
            if event.x < right_edge:
                self._picked(index)
                return
