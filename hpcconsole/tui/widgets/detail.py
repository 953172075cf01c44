"""The panel beside or under a list."""

from collections.abc import Iterable
from textwrap import wrap

from textual.strip import Strip

from hpcconsole.base.text import clean
from hpcconsole.tui.widgets.base import Canvas, Piece, fit

_MOST_LINES = 100


class Detail(Canvas):
    """The start of what there is to say about the row under the cursor."""

    DEFAULT_CSS = "Detail { height: 40%; max-height: 14; border-top: solid $panel; }"
    lines: list[Piece] = []
    _wrapped: list[Piece] | None = None

    def say(self, lines: Iterable[Piece]) -> None:
        if (lines := list(lines)) != self.lines:
            self.lines = lines
            self.on_resize()

    def on_resize(self) -> None:
        self._wrapped = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if self._wrapped is None:
            self._wrapped = self._wrap(*self.size)
        return self.strip([("", " "), *self._wrapped[y : y + 1]])

    def lines_needed(self, width: int) -> int:
        return len(self._wrap(width, _MOST_LINES))

    def _wrap(self, width: int, height: int) -> list[Piece]:
        """Prose is wrapped, and a log's lines are cut."""
        width = max(width - 2, 10)
        wrapped = []
        for style, text in self.lines[: height + 1]:
            for line in clean(text).expandtabs(4).split("\n")[: height + 1]:
                parts = [fit(line, width)] if style == "log" else wrap(line, width)
                wrapped += [(style, part) for part in parts or [""]]
        if len(wrapped) > height > 1:
            wrapped[height - 1 :] = [("muted", "… d shows all of it")]
        return wrapped
