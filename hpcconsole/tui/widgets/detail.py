"""The panel beside or under a list."""

from collections.abc import Iterable
from textwrap import wrap

from textual.strip import Strip

from hpcconsole.base.text import clean
from hpcconsole.tui.widgets.base import Canvas, Piece, fit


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
        width, height = max(self.size.width - 2, 10), self.size.height
        if self._wrapped is None:
            self._wrapped = [
                (style, part)
                for style, text in self.lines[: height + 1]
                for line in clean(text).expandtabs(4).split("\n")[: height + 1]
                for part in ([fit(line, width)] if style == "log" else wrap(line, width)) or [""]
            ]
            if len(self._wrapped) > height > 1:
                self._wrapped[height - 1 :] = [("muted", "… d shows all of it")]
        return self.strip([("", " "), *self._wrapped[y : y + 1]])
