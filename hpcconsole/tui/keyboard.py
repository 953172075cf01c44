"""Applies keys one by one, in order, so that typing ahead lands where it was meant to.

Left to itself, Textual sends letters straight to a widget and other keys round by the bindings,
and a burst from a slow link comes out shuffled.
"""

import asyncio
from collections import deque
from collections.abc import Callable

from textual import events
from textual.binding import Binding

from hpcconsole.tui.base_app import BaseApp
from hpcconsole.tui.panes.base import Pane


class Keyboard:
    def __init__(self, app: BaseApp, current_pane: Callable[[], Pane]) -> None:
        self._app = app
        self._pane = current_pane
        self._held: deque[events.Key] = deque()

    @property
    def _dialog_is_up(self) -> bool:
        return len(self._app.screen_stack) > 1

    async def take(self, event: events.Event) -> bool:
        """False leaves the event to Textual."""
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            return False
        if self._dialog_is_up:
            return isinstance(event, events.Key) and await self._in_dialog(event)
        if isinstance(event, events.Paste):
            self._pane().paste(event.text)
        elif event.key == "ctrl+c":
            await self._on_screen(event)
        else:
            self._held.append(event)
            await self.catch_up()
        return True

    async def catch_up(self) -> None:
        """Keys wait while the list that they are meant for is still being read or filtered."""
        while self._held and (self._pane().ready or self._pane().typing):
            event = self._held.popleft()
            if not self._pane().is_attached:  # the console is closing
                self._held.clear()
            elif self._dialog_is_up:
                await self._in_dialog(event)
            else:
                await self._on_screen(event)

    async def _on_screen(self, event: events.Key) -> None:
        pane = self._pane()
        if pane.typing and pane.type_key(event):
            return
        for owner in (pane, self._app):
            for binding in owner.BINDINGS:
                if isinstance(binding, Binding) and event.key in binding.key.split(","):
                    await self._app.run_action(binding.action, owner)
                    await self._until_focused()
                    return

    async def _in_dialog(self, event: events.Key) -> bool:
        from textual.widgets import Input, OptionList

        from hpcconsole.tui.dialogs import Form

        await self._until_focused()
        screen = self._app.screen
        unseen = any(not each.scrollable_content_region for each in screen.query(OptionList))
        if unseen and event.key in ("pagedown", "pageup"):
            return True  # Textual crashes on paging a list that has no room on the screen
        if isinstance(screen.focused, Input) and event.is_printable and event.character:
            screen.focused.replace(event.character, *screen.focused.selection)
        elif isinstance(screen, Form) and event.key == "enter":
            screen.submit()
        elif active := screen.active_bindings.get(event.key):
            await self._app.run_action(active.binding.action, active.node)
            if event.key == "enter":
                await asyncio.sleep(0.05)  # for the dialog's own task to act on it
                if isinstance(active.node, OptionList):
                    await self._until_closed(screen)
        else:
            return False
        return True

    async def _until_closed(self, dialog: object) -> None:
        """A choice closes its list. On a busy machine, the next key would still land in it."""
        for _ in range(100):
            if self._app.screen is not dialog:
                return
            await asyncio.sleep(0.005)

    async def _until_focused(self) -> None:
        """A dialog that has just been opened needs a moment before it can take keys."""
        for _ in range(100):
            focused = self._app.screen.focused
            # An input selects its text when it hears of the focus, and a key before that is lost.
            if not self._dialog_is_up or (focused and focused.has_focus):
                return
            await asyncio.sleep(0.005)
