"""What a login asks for, and what it is waiting on."""

from collections.abc import Iterable

from textual.app import App
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from hpcconsole.tui.dialogs import Dialog, Form
from hpcconsole.tui.widgets.base import styled


class Question(Form):
    """A site's banner may come before the question, and must not push it off the screen."""

    BINDINGS = [
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, text: str, *, secret: bool) -> None:
        super().__init__("Log in", {"": ("", "")}, secret=secret)
        self._text = text

    def body(self) -> Iterable[Widget]:
        yield VerticalScroll(Static(styled(self, [("", self._text)])), can_focus=False)
        yield from super().body()

    def on_mount(self) -> None:
        self.query_one(VerticalScroll).scroll_end(animate=False)

    def action_page(self, pages: int) -> None:
        text = self.query_one(VerticalScroll)
        text.scroll_relative(y=pages * text.size.height, animate=False)


class Notice(Dialog[None]):
    """It leaves by itself once the login moves on."""

    hints = (("Esc", "hide"),)

    def __init__(self, text: str) -> None:
        super().__init__("Logging in")
        self._text = text
        self.over = False

    def body(self) -> Iterable[Widget]:
        yield VerticalScroll(Static(styled(self, [("", self._text)])))

    def on_mount(self) -> None:
        self.query_one(VerticalScroll).scroll_end(animate=False)

    def on_screen_resume(self) -> None:
        if self.over and self.is_active:  # another dialog lay over it
            self.dismiss(None)


def show_notice(app: App[str], text: str) -> None:
    """Replaces the one that is up. An empty text only takes it away."""
    for screen in app.screen_stack:
        if isinstance(screen, Notice):
            screen.over = True
    if isinstance(app.screen, Notice):
        app.screen.dismiss(None)
    if text:
        app.push_screen(Notice(text))
