"""Puts the API's questions and warnings, which come from worker threads, to the user."""

import contextlib
import queue
from collections.abc import Callable
from typing import Any

from textual.screen import Screen

from hpcconsole.api import User
from hpcconsole.tui.base_app import BaseApp


def answer_in(app: BaseApp, user: User) -> None:
    def ask(question: str, *, secret: bool) -> str | None:
        from hpcconsole.tui.login import Question

        typed = _answer(app, lambda: Question(question, secret=secret))
        return str(typed[0]) if typed else None

    def confirm(question: str) -> bool:
        from hpcconsole.tui.dialogs import Confirm

        return bool(_answer(app, lambda: Confirm("Please confirm", question)))

    def notify(text: str) -> None:
        from hpcconsole.tui.login import show_notice

        app.from_thread(show_notice, app, text)

    user.ask, user.confirm, user.notify = ask, confirm, notify
    user.warn = lambda text: app.from_thread(app.warn, text)


def _answer(app: BaseApp, dialog: Callable[[], Screen[Any]]) -> Any:
    """Waits for the dialog's result. None if the console closes first."""
    answers: queue.Queue[Any] = queue.Queue()
    app.from_thread(lambda: app.push_screen(dialog(), answers.put))
    while app.is_running:
        with contextlib.suppress(queue.Empty):
            return answers.get(timeout=0.5)
    return None
