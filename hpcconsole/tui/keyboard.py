"""Applies keys one by one, in order, so that typing ahead lands where it was meant to.

Left to itself, Textual sends letters straight to a widget and other keys round by the bindings,
and a burst from a slow link comes out shuffled.
"""

from __future__ import annotations

import asyncio
from collections import deque
from typing import TYPE_CHECKING

from textual import events
from textual.binding import Binding

if TYPE_CHECKING:
    from hpcconsole.tui.app import Console


class Keyboard:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._held: deque[events.Key] = deque()

    async def take(self, event: events.Event) -> bool:
        """False leaves the event to Textual."""
        console = self._console
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            return False
        if len(console.screen_stack) > 1:
            return isinstance(event, events.Key) and await self._in_dialog(event)
        if isinstance(event, events.Paste):
            if console.pane.typing:
                console.pane.filter_text += " ".join(event.text.split())
                console.pane.filtered(final=False)
        elif event.key == "ctrl+c":
            await self._on_screen(event)
        else:
            self._held.append(event)
            await self.catch_up()
        return True

    async def catch_up(self) -> None:
        """Keys wait while the list that they are meant for is still being read or filtered."""
        console = self._console
        while self._held and (console.pane.ready or console.pane.typing):
            event = self._held.popleft()
            await (self._in_dialog if len(console.screen_stack) > 1 else self._on_screen)(event)

    async def _on_screen(self, event: events.Key) -> None:
        console = self._console
        if console.pane.typing and console.pane.type_key(event):
            return
        for owner in (console.pane, console):
            for binding in owner.BINDINGS:
                if isinstance(binding, Binding) and event.key in binding.key.split(","):
                    await console.run_action(binding.action, owner)
                    await self._until_focused()
                    return

    async def _in_dialog(self, event: events.Key) -> bool:
        from textual.widgets import Input, OptionList

        console = self._console
        await self._until_focused()
        screen = console.screen
        unseen = any(not each.scrollable_content_region for each in screen.query(OptionList))
        if unseen and event.key in ("pagedown", "pageup"):
            return True  # Textual crashes on paging a list that has no room on the screen
        if isinstance(screen.focused, Input) and event.is_printable and event.character:
            screen.focused.replace(event.character, *screen.focused.selection)
        elif active := screen.active_bindings.get(event.key):
            await console.run_action(active.binding.action, active.node)
            if event.key == "enter":
                await asyncio.sleep(0.05)  # for the dialog's own task to act on it
        else:
            return False
        return True

    async def _until_focused(self) -> None:
        """A dialog that has just been opened needs a moment before it can take keys."""
        console = self._console
        for _ in range(100):
            focused = console.screen.focused
            # An input selects its text when it hears of the focus, and a key before that is lost.
            if len(console.screen_stack) == 1 or (focused and focused.has_focus):
                return
            await asyncio.sleep(0.005)
