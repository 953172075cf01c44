"""What screens share: a status line and a filter."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, cast

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.widget import Widget

from hpcconsole.tui.host import Host
from hpcconsole.tui.widgets.base import Line
from hpcconsole.tui.widgets.detail import Detail

if TYPE_CHECKING:
    from hpcconsole.store.state import Run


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
        self.entering = False
        """It has been switched to, and `entered` is still to come."""

    @property
    def host(self) -> Host:
        return cast(Host, self.app)

    @property
    def shown_run(self) -> Run | None:
        """Other threads may read it only through `host.read_run`."""
        return self.host.selection.run

    def compose(self) -> ComposeResult:
        yield self.status
        yield Container(self.main, *filter(None, [self.detail]))

    @property
    def ready(self) -> bool:
        """Whether keys would act on what the user expects to see."""
        return not self.entering

    def hints(self) -> Sequence[str | tuple[str, str]]:
        return self.HINTS

    def marked_nodes(self) -> list[str]:
        """Those that a check is to be limited to."""
        return []

    def take_early_answer(self) -> None:
        """Shows what was fetched while the console started. It must start no work."""

    def entered(self) -> None:
        """It has come on screen."""
        self.sync()

    def leaving(self) -> None:
        """Another screen is about to take its place."""

    def sync(self) -> None:
        """Something that it shows may have changed."""

    def tick(self) -> None:
        """Twice a second, while it is on screen."""

    def filtered(self, *, final: bool) -> None:
        """`filter_text` has changed."""
        self.sync()

    def go_back(self) -> bool:
        """Whether Esc had something to clear."""
        if not self.filter_text:
            return False
        self.filter_text = ""
        self.filtered(final=True)
        return True

    def action_filter(self) -> None:
        self.typing, self.filter_text = True, ""
        self.filtered(final=False)
        self.host.show_hints()

    def type_key(self, event: events.Key) -> bool:
        """Edits the filter, on the bottom line. False leaves the key to the bindings."""
        if event.key == "enter":
            self.typing = False
        elif event.key == "escape":
            self.typing, self.filter_text = False, ""
        elif event.key == "ctrl+u":
            self.filter_text = ""
        elif event.key in ("backspace", "ctrl+h"):
            self.filter_text = self.filter_text[:-1]
        elif event.is_printable and event.character:
            self.filter_text += event.character
        else:
            return False
        self.filtered(final=not self.typing)
        self.host.show_hints()
        return True

    def paste(self, text: str) -> None:
        if self.typing:
            self.filter_text += " ".join(text.split())
            self.filtered(final=False)
            self.host.show_hints()

    def matcher(self) -> Callable[[str], bool]:
        """Every word must be there, in any letter case."""
        words = self.filter_text.lower().split()
        if len(words) == 1:
            return lambda text: words[0] in text.lower()
        return lambda text: all(word in text.lower() for word in words)


def pane_class(name: str) -> type[Pane]:
    """Each screen is imported when it is first wanted, which keeps the first frame quick."""
    module = importlib.import_module(f"hpcconsole.tui.panes.{name}")
    found: type[Pane] = getattr(module, f"{name.title()}Pane")
    return found
