"""What the console offers its screens: threads, notices, questions, the clipboard, themes."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from textual.app import App
from textual.filter import LineFilter, NoColor
from textual.notifications import SeverityLevel
from textual.screen import Screen

from hpcconsole.base.errors import Problem, describe
from hpcconsole.base.text import clean, one_line
from hpcconsole.tui import look

T = TypeVar("T")


class Services(App[str]):
    """Its result is a message to leave with, if something made it give up."""

    CSS = """
    ToastRack { dock: top; align: right top; margin-top: 2; overflow-y: hidden; }
    Toast { padding: 0 1; margin-top: 0; width: auto; max-width: 90%; background: $panel; }
    .-wide Pane > Container { layout: horizontal; }
    .-wide Detail {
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
        self.unicode = look.has_unicode()
        self._plainer: list[LineFilter] = [] if self.unicode else [look.Ascii()]
        if self.no_color:  # left alone, Textual draws in shades of grey
            self._plainer.append(NoColor())
            self.add_class("-no-colour")
        try:
            self._wear(look.load(look.remembered()))
        except Problem as error:
            self._wear(look.load(look.DEFAULT))
            self.call_later(self.warn, str(error))

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._plainer]

    def background(
        self,
        work: Callable[[], T],
        done: Callable[[T], object] = lambda result: None,
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """A daemon thread, unlike Textual's workers: a silent cluster must not hold up a quit."""

        def run() -> None:
            try:
                result = work()
            except Exception as error:
                expected = isinstance(error, Problem | OSError)
                why = describe(error) if expected else f"Unexpected {error!r}. Please report it."
                self.from_thread(failed or self.complain, why)
            else:
                self.from_thread(done, result)

        threading.Thread(target=run, daemon=True).start()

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

    def tell(self, message: str) -> None:
        self._notice(message, "information", 4)

    def warn(self, message: str) -> None:
        self._notice(message, "warning", 6)

    def complain(self, message: str) -> None:
        self._notice(message, "error", 15)

    def _notice(self, message: str, severity: SeverityLevel, seconds: int) -> None:
        self.notify(clean(message)[:1500], markup=False, severity=severity, timeout=seconds)

    def _answer(self, dialog: Callable[[], Screen[Any]]) -> Any:
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.from_thread(lambda: self.push_screen(dialog(), answers.put))
        while self.is_running:
            with contextlib.suppress(queue.Empty):
                return answers.get(timeout=0.5)
        return None

    def ask_from_thread(self, question: str, secret: bool) -> str | None:
        from hpcconsole.tui.login import Question

        typed = self._answer(lambda: Question(question, secret))
        return str(typed[0]) if typed else None

    def notify_from_thread(self, text: str) -> None:
        from hpcconsole.tui.login import show_notice

        self.from_thread(show_notice, self, text)

    def confirm_from_thread(self, question: str) -> bool:
        from hpcconsole.tui.dialogs import Confirm

        return bool(self._answer(lambda: Confirm("Please confirm", question)))

    def offer_copy(self, choices: Mapping[str, str]) -> None:
        from hpcconsole.tui.dialogs import Pick

        texts = {f"{name}: {text}": text for name, text in choices.items() if text}

        def copy(choice: str | None) -> None:
            if choice:
                self.copy_to_clipboard(one_line(texts[choice], 100_000))
                self.tell(f"Copied {one_line(choice, 300)}")

        if len(texts) > 1:
            self.push_screen(Pick("Copy", texts), copy)
        else:
            copy(next(iter(texts), None))

    def action_pick_theme(self) -> None:
        from hpcconsole.tui.dialogs import Pick

        def load(name: str) -> look.Look:
            chosen = look.load(name)
            try:
                look.remember(name)
            except OSError as error:
                self.from_thread(self.warn, f"The theme is not remembered: {describe(error)}.")
            return chosen

        def picked(name: str | None) -> None:
            if name:
                self.background(lambda: load(name), self._wear)

        self.push_screen(Pick("Theme", look.available(), self.look.name), picked)

    def _wear(self, chosen: look.Look) -> None:
        self.look = chosen = chosen.basic() if self.console.color_system == "standard" else chosen
        self.register_theme(theme := chosen.theme())
        self.theme = theme.name
