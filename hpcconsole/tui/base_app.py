"""What every widget can count on: the theme, notices, and work on other threads."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from typing import TypeVar

from rich.text import Text
from textual.app import App
from textual.filter import LineFilter, NoColor
from textual.notifications import SeverityLevel

from hpcconsole.base import log
from hpcconsole.base.errors import Problem, describe
from hpcconsole.base.text import clean
from hpcconsole.tui import look

T = TypeVar("T")
Failed = Callable[[str], object]
"""Takes the message of an error."""
_log = logging.getLogger(__name__)
_COMPLAINT_SECONDS = 15


def explained(error: Exception) -> str:
    """What to tell the user. A bug's traceback goes into the log."""
    if isinstance(error, Problem | OSError):
        return describe(error)
    _log.error("unexpected error in the console", exc_info=error)
    path = log.last_path()
    return f"Unexpected {error!r}. Please report it" + (f", with {path}." if path else ".")


class BaseApp(App[str]):
    """Its result is a message to leave with, if something made it give up."""

    CSS = """
    /* Notices take lines of their own above the keys, so that they cover nothing. */
    ToastRack { layer: default; max-height: 65%; overflow-y: hidden; }
    ToastHolder { align-horizontal: left; }
    Toast { padding: 0 1; margin-top: 0; width: 1fr; max-width: 100%; background: $panel; }
    .-wide ListPane > Container { layout: horizontal; }
    .-wide ListPane Detail {
        width: 40%; height: 100%; max-height: 100%; border-top: none; border-left: solid $panel;
    }
    .-no-colour .input--cursor { text-style: reverse; }
    .-no-colour .option-list--option-highlighted { text-style: reverse !important; }
    CommandPalette SearchIcon { display: none; }
    /* Wrapping text to no width at all is a crash in Textual, so a tiny terminal crops these. */
    Static { min-width: 2; }
    OptionList, Toast, CommandPalette > Vertical { min-width: 16; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.animation_level = "none"
        self._last_complaint = ("", 0.0)
        self.unicode = look.has_unicode()
        self._plainer: list[LineFilter] = [] if self.unicode else [look.Ascii()]
        if self.no_color:  # left alone, Textual draws in shades of grey
            self._plainer.append(NoColor())
            self.add_class("-no-colour")
        try:
            self.wear(look.load(look.remembered()))
        except Problem as error:
            self.wear(look.load(look.DEFAULT))
            self.call_later(self.warn, str(error))

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._plainer]

    def wear(self, chosen: look.Look) -> None:
        self.look = chosen.basic() if self.console.color_system == "standard" else chosen
        theme = self.look.theme()
        self.register_theme(theme)
        self.theme = theme.name

    def _fatal_error(self) -> None:
        """Replaces Textual's crash report, which prints variables: a password may be in one."""
        error = self._exception
        assert error
        self.panic(Text("".join(traceback.format_exception(error)) + explained(error)))

    def background(
        self,
        work: Callable[[], T],
        done: Callable[[T], object] = lambda result: None,
        failed: Failed | None = None,
    ) -> None:
        """Does the work on a thread, and then calls either `done` or `failed` on the UI's.

        A caller that notes that it is waiting must pass `failed`, to note the end of that.
        """
        report = failed or self.complain

        def run() -> None:
            try:
                result = work()
            except Exception as error:
                self.from_thread(report, explained(error))
            else:
                self.from_thread(done, result)

        try:
            # A daemon, unlike Textual's workers: a silent cluster must not hold up a quit.
            threading.Thread(target=run, daemon=True).start()
        except RuntimeError as error:  # login nodes often cap a user's threads
            self.call_later(report, f"The console {error}. See `ulimit -u`.")

    def from_thread(self, function: Callable[..., object], *arguments: object) -> None:
        """Calls on the UI's thread, and waits until that is done, or the console has closed."""
        called = threading.Event()

        def call() -> None:
            try:
                function(*arguments)
            finally:
                called.set()

        with contextlib.suppress(RuntimeError):
            if self.is_running and self.call_later(call):
                while not called.wait(0.5) and self.is_running:
                    pass

    def tell(self, message: str, seconds: int = 4) -> None:
        self._notice(message, "information", seconds)

    def warn(self, message: str) -> None:
        self._notice(message, "warning", 6)

    def complain(self, message: str) -> None:
        """Work that is redone at each redraw may fail each time, and is told of once."""
        last, when = self._last_complaint
        if message != last or time.monotonic() - when > _COMPLAINT_SECONDS:
            self._last_complaint = (message, time.monotonic())
            self._notice(message, "error", _COMPLAINT_SECONDS)

    def clear_notifications(self) -> None:
        self._last_complaint = ("", 0.0)
        super().clear_notifications()

    def _notice(self, message: str, severity: SeverityLevel, seconds: int) -> None:
        self.notify(clean(message)[:1500], markup=False, severity=severity, timeout=seconds)
