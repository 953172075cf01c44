"""The top of the Nodes screen: the headline, and the names of the views."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from textual import events

from hpcconsole.tui.widgets.base import Line, Piece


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
