"""Shows a log of any size, end first, and reads only what is near the screen."""

from __future__ import annotations

import re
from enum import StrEnum
from itertools import cycle, islice
from typing import TYPE_CHECKING

from rich.cells import chop_cells
from textual.message import Message
from textual.strip import Strip

from hpcconsole.base.text import clean, decode
from hpcconsole.store.logs import MOST_MATCHES, count_matches, search
from hpcconsole.tui.widgets.base import Canvas, app_of
from hpcconsole.tui.widgets.logwindow import READ, Window

if TYPE_CHECKING:
    from hpcconsole.store.logs import Chunk, Log

_MARGIN = READ // 2


class Activity(StrEnum):
    NONE = ""
    LOADING = "loading"
    SEARCHING = "searching"
    NO_MATCH = "no match"


class LogView(Canvas, can_focus=True):
    DEFAULT_CSS = "LogView { height: 1fr; }"

    class Changed(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.source: Log | None = None
        self.window = Window()
        self.following = True
        self.top = 0
        self.needle = ""
        self.activity = Activity.NONE
        self.failure = ""
        """Why its last read failed."""
        self._place = self._matches = 0
        """Which match it is at, and of how many. 0 until they are counted."""
        self._counting = object()
        self.empty_text = ""
        self._match: int | None = None
        self._reading: Log | None = None
        self._was_growing = False
        self._search = object()
        self._lines: list[str] | None = None

    def open(self, source: Log | None) -> None:
        self.source, self.window, self.following, self.top = source, Window(), True, 0
        self._match, self._search, self._was_growing = None, object(), True
        self.activity, self.failure = Activity.LOADING if source else Activity.NONE, ""
        self._forget_count()
        self.fetch()
        self._changed()

    def poll(self) -> None:
        """One more read after the log stops growing picks up its last lines."""
        if self.source and (self._was_growing or self.source.growing):
            self.fetch()

    def fetch(self) -> None:
        source = self.source
        if not source or self._reading is source:
            return
        self._reading, growing = source, source.growing
        # With nothing lacking, a read at the end still brings the log's size.
        offset, length = self._wanted() or (self.window.end, READ if self.following else 0)

        def got(chunk: Chunk) -> None:
            if source is self.source:
                self._reading, self._was_growing = None, growing
                self._take(chunk)

        def failed(why: str) -> None:
            if source is self.source:
                self._reading, self.activity, self.failure = None, Activity.NONE, why
                self._changed()

        app_of(self).background(lambda: source.read(offset, length), got, failed)

    def _take(self, chunk: Chunk) -> None:
        window, before = self.window, (self.activity, self.failure)
        self.window = window.joined(chunk)
        self.failure = ""
        if self.activity is Activity.LOADING:
            self.activity = Activity.NONE
        self.top = min(self.top, chunk.size)
        if self._wanted() and self.window != window:
            self.fetch()
        if self.window != window or (self.activity, self.failure) != before:
            self._changed()

    def _wanted(self) -> tuple[int, int] | None:
        """The offset and length of what the screen lacks."""
        window = self.window
        if self.following:
            far = window.size - window.end > READ
            if (
                far
                or self.activity is Activity.LOADING
                or self.failure
                or (window.size and not window.data)
            ):
                return -READ, READ
            return (window.end, READ) if window.end < window.size else None
        if not window.start <= self.top <= window.end:
            return max(0, self.top - _MARGIN), READ
        if window.start and self.top - window.start < _MARGIN:
            return max(0, window.start - READ), min(READ, window.start)
        if window.end < window.size and window.end - self.top < _MARGIN:
            return window.end, READ
        return None

    def scroll_rows(self, rows: int) -> None:
        window = self.window
        self._laid_out()  # when following, that sets `top`
        if rows < 0:
            self.top = min(
                (o for o, _ in islice(window.rows_before(self.top), -rows)), default=self.top
            )
            self.following = False
        elif not self.following:
            self.top = max(
                (o for o, _ in islice(window.rows_from(self.top), rows + 1)), default=self.top
            )
            self.following = window.end == window.size and self.top >= self._last_page()[0]
        self._moved()

    def jump(self, offset: int | None) -> None:
        """None is the end, and following it."""
        self._laid_out()
        self.following, self.top = offset is None, offset or 0
        self._moved()

    def find(self, direction: int, needle: str | None = None) -> None:
        """A new search starts at the top of the log. Either kind wraps round."""
        if needle is not None:
            self.needle, start, self._match = needle, 0, None
            self._forget_count()
        elif self._match is None:
            start = self.top
        else:
            start = self._match + (
                len(self.needle.encode(errors="replace")) if direction > 0 else 0
            )
        source, text, token = self.source, self.needle, object()
        self.failure = ""  # or the last search's would hide this one's answer
        self._search, self.activity = (
            token,
            Activity.SEARCHING if source and text else Activity.NONE,
        )
        self._changed()
        if not (source and text):
            return
        backwards = direction < 0

        def is_wanted() -> bool:
            return token is self._search

        def found(offset: int | None) -> None:
            if is_wanted():
                self._found(source, offset, direction)

        def failed(why: str) -> None:
            if is_wanted():
                self.activity, self.failure = Activity.NONE, why
                self._changed()

        app_of(self).background(
            lambda: search(source, text, start, backwards=backwards, still_wanted=is_wanted),
            found,
            failed,
        )

    def _found(self, source: Log, offset: int | None, direction: int) -> None:
        before, self._match = self._match, offset
        if offset is None:
            self.activity = Activity.NO_MATCH
            self._changed()
            return
        self.activity = Activity.NONE
        went_round = before is None or (offset - before) * direction <= 0
        if self._matches and not went_round and 0 < self._place + direction <= self._matches:
            self._place += direction
        else:
            self._count(source, offset)
        self.jump(offset)

    def _forget_count(self) -> None:
        self._place, self._matches, self._counting = 0, 0, object()

    def _count(self, source: Log, match: int) -> None:
        """After the jump, since that must not wait for the rest of a large log."""
        self._forget_count()
        text, token = self.needle, self._counting

        def is_wanted() -> bool:
            return token is self._counting

        def work() -> tuple[int, int]:
            before = count_matches(source, text, range(match), is_wanted)
            after = count_matches(source, text, range(match, source.read(0, 0).size), is_wanted)
            return before + 1, before + after

        def counted(result: tuple[int, int]) -> None:
            if is_wanted():
                self._place, self._matches = result
                self._changed()

        app_of(self).background(work, counted, lambda why: None)

    @property
    def tally(self) -> str:
        """As in "3 of 17"."""
        if self._matches >= MOST_MATCHES:
            return f"{MOST_MATCHES:,} or more"
        return f"{self._place:,} of {self._matches:,}" if self._matches else ""

    def _moved(self) -> None:
        if self._wanted():
            self.fetch()
        self._changed()

    def _changed(self) -> None:
        self._lines = None
        self.refresh()
        self.post_message(self.Changed())

    def on_resize(self) -> None:
        self._changed()

    def on_mouse_scroll_down(self) -> None:
        self.scroll_rows(3)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_rows(-3)

    def _wrapped(self, row: bytes) -> list[str]:
        # After a carriage return, as in a progress bar, a terminal shows only what came last.
        text = clean(decode(row.rstrip(b"\r\n").rpartition(b"\r")[2])).expandtabs()
        return chop_cells(text, max(self.size.width - 1, 10)) or [""]

    def _last_page(self) -> tuple[int, list[str]]:
        top, lines = self.window.end, list[str]()
        for top, row in self.window.rows_before(self.window.end):  # noqa: B007
            lines[:0] = self._wrapped(row)
            if len(lines) >= self.size.height:
                break
        return top, lines[-self.size.height :]

    def _laid_out(self) -> list[str]:
        if self._lines is None:
            window = self.window
            if self.following:
                self.top, self._lines = self._last_page()
                return self._lines
            if self.top == self._match and window.start <= self.top < window.end:
                context = islice(window.rows_before(self.top + 1), 3)  # from its line's start
                self.top = min(offset for offset, _ in context)
            rows = islice(window.rows_from(self.top), self.size.height)
            self._lines = [line for _, row in rows for line in self._wrapped(row)]
        return self._lines

    def render_line(self, y: int) -> Strip:
        if not self.window.size:
            return self.notice(
                "Loading…" if self.activity is Activity.LOADING else self.empty_text, y
            )
        lines = self._laid_out()
        line = lines[y] if y < len(lines) else ""
        parts = re.split(f"({re.escape(self.needle)})", line, flags=re.I) if self.needle else [line]
        # A split on a group gives plain text and matches in turn.
        return self.strip([("", " "), *zip(cycle(("", "match")), parts)])
