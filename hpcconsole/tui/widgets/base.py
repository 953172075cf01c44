"""What the console's widgets have in common."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from textwrap import wrap
from typing import cast

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.cache import LRUCache
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from hpcconsole.base.text import clean, one_line
from hpcconsole.tui.base_app import BaseApp

Piece = tuple[str, str]
"""The name of a style, and some text."""
_BAR = 12


def app_of(widget: Widget) -> BaseApp:
    return cast(BaseApp, widget.app)


def styled(widget: Widget, pieces: Iterable[Piece], separator: str = "") -> Text:
    """The one way from outside text to a widget's content: no markup, and no escapes."""
    styles = app_of(widget).look.styles
    parts = (Text(clean(text), styles.get(style, styles[""])) for style, text in pieces)
    return Text(separator).join(parts)


def hint_pieces(hints: Iterable[tuple[str, str]]) -> list[Piece]:
    return [piece for key, word in hints for piece in (("key", key), ("", f" {word}  "))]


def progress_bar(ended: int, total: int) -> list[Piece]:
    filled = _BAR * ended // total
    return [("primary", "█" * filled), ("muted", "░" * (_BAR - filled) + " ")]


def fit(text: str, width: int, *, keep_end: bool = False) -> str:
    """Exactly so wide. Ids differ at both ends, so `keep_end` takes the cut from the middle."""
    if cell_len(text) <= width or width < 2:
        return set_cell_size(text, max(width, 0))
    end = text[-(width // 2) :] if keep_end and text.isascii() else ""
    return set_cell_size(text, width - 1 - len(end)) + "…" + end


class Canvas(Widget):
    """Draws only the lines that are on screen."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._paint: object = None
        self._ground = Style()
        self._painted: LRUCache[tuple[Piece, ...], Strip] = LRUCache(256)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works rich_style out afresh at each use, which was half the cost of a key.
        self._ground = self.rich_style
        if (paint := (self._ground, app_of(self).look, self.size.width)) != self._paint:
            self._paint = paint
            self._painted.clear()
        return super().render_lines(crop)

    def strip(self, pieces: Iterable[Piece]) -> Strip:
        """A line that has only moved comes from the cache, with what Textual has made of it."""
        line = tuple(pieces)
        if line not in self._painted:
            styles, ground = app_of(self).look.styles, self._ground
            segments = [
                Segment("".join(text for _, text in run), ground + styles.get(name, styles[""]))
                for name, run in groupby(line, key=itemgetter(0))
            ]
            self._painted[line] = Strip(segments).adjust_cell_length(self.size.width, ground)
        return self._painted[line]

    def notice(self, text: str, y: int) -> Strip:
        """A line of what an empty widget says instead."""
        lines = Text(clean(text)).wrap(self.app.console, max(self.size.width - 4, 10))
        line = lines[y - 1].plain if 1 <= y <= len(lines) else ""
        return self.strip([("muted", f"  {line}")])


def _on_one_line(pieces: Iterable[Piece]) -> list[Piece]:
    return [(style, clean(text).replace("\n", " ").expandtabs(1)) for style, text in pieces]


class Line(Canvas):
    """One line, with a left and a right part. The right one gives way."""

    DEFAULT_CSS = "Line { height: 1; }"
    _left: list[Piece] = []
    _right: list[Piece] = []

    def say(self, left: Iterable[Piece], right: Iterable[Piece] = ()) -> None:
        parts = (_on_one_line(left), _on_one_line(right))
        if parts != (self._left, self._right):
            self._left, self._right = parts
            self.refresh()

    @property
    def text(self) -> str:
        return "".join(text for _, text in (*self._left, *self._right))

    def render_line(self, y: int) -> Strip:
        gap = self.size.width - cell_len(self.text) - 2
        if gap >= (1 if self._right else 0):
            return self.strip([("", " "), *self._left, ("", " " * gap), *self._right])
        pieces, room = [("", " ")], self.size.width - 1
        for style, text in self._left:
            pieces.append((style, fit(text, room) if cell_len(text) > room else text))
            room -= cell_len(text)
        return self.strip(pieces)


class Paragraph(Canvas):
    """A few lines that take only the room that they need."""

    DEFAULT_CSS = "Paragraph { height: 0; }"
    _said: Piece = ("", "")
    _lines: Sequence[str] = ()

    def say(self, said: Piece) -> None:
        if said != self._said:
            self._said = said
            self.on_resize()

    def on_resize(self) -> None:
        width = max(self.app.size.width - 2, 10)
        self._lines = wrap(one_line(self._said[1]), width, max_lines=3, placeholder="…")
        self.styles.height = len(self._lines)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        return self.strip([(self._said[0], f" {line}") for line in self._lines[y : y + 1]])
