"""What screens share: a status line and a filter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.widget import Widget

from hpcconsole.tui.widgets.base import Line, console_of
from hpcconsole.tui.widgets.detail import Detail

if TYPE_CHECKING:
    from hpcconsole.store.state import Run
    from hpcconsole.tui.app import Console


class Pane(Container):
    DEFAULT_CSS = """
    Pane > Container { height: 1fr; }
    Pane > Container > * { width: 1fr; }
    """
    HINTS: ClassVar[Sequence[str | tuple[str, str]]] = ()
    """The actions on the bottom line, most useful first, with a word of their own if need be."""
    main: Widget

    def __init__(self) -> None:
        super().__init__()
        self.status = Line()
        self.detail: Detail | None = None
        self.filter_text = ""
        self.typing = False

    @property
    def host(self) -> Console:
        return console_of(self)

    @property
    def shown_run(self) -> Run | None:
        return self.host.stored.run if self.host.stored else None

    def compose(self) -> ComposeResult:
        yield self.status
        yield Container(self.main, *filter(None, [self.detail]))

    @property
    def ready(self) -> bool:
        """Whether keys would act on what the user expects to see."""
        return True

    def entered(self) -> None:
        """It has come on screen."""
        self.sync()

    def sync(self) -> None:
        """Something that it shows may have changed."""

    def tick(self) -> None:
        """Twice a second, while it is on screen."""

    def filtered(self, *, final: bool) -> None:
        """`filter_text` has changed."""
        self.sync()

    def go_back(self) -> bool:
        """Whether Esc had something to clear."""
        had, self.filter_text = bool(self.filter_text), ""
        if had:
            self.filtered(final=True)
        return had

    def action_filter(self) -> None:
        self.typing, self.filter_text = True, ""
        self.filtered(final=False)
        self.host.show_hints()

    def type_key(self, event: events.Key) -> bool:
        """Edits the filter, on the bottom line. False leaves the key to the bindings."""
        if event.key in ("enter", "escape"):
            self.typing = False
            self.filter_text *= event.key == "enter"
        elif event.key in ("backspace", "ctrl+h", "ctrl+u"):
            self.filter_text = "" if event.key == "ctrl+u" else self.filter_text[:-1]
        elif event.is_printable and event.character:
            self.filter_text += event.character
        else:
            return False
        self.filtered(final=not self.typing)
        self.host.show_hints()
        return True

    def matcher(self) -> Callable[[str], bool]:
        """Every word must be there, in any letter case."""
        words = self.filter_text.lower().split()
        if len(words) == 1:
            return lambda text: words[0] in text.lower()
        return lambda text: all(word in text.lower() for word in words)
