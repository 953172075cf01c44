import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from textual import events

from hpcconsole.tui.app import Console
from hpcconsole.tui.session import Session


class Hands:
    """Presses keys, and reads the screen."""

    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def burst(self, *keys):
        """As if typed ahead, with no pause between them."""
        for key in keys:
            await self.app.on_event(events.Key(key, key if len(key) == 1 else None))
        await self.until(lambda: not self.app._keyboard._held)

    async def until(self, condition):
        give_up = time.monotonic() + 40
        while not condition():
            assert time.monotonic() < give_up, f"\n{self.text}"
            await asyncio.sleep(0.03)

    async def see(self, text):
        await self.until(lambda: text in self.text)

    async def notice(self, text):
        await self.until(lambda: any(text in note.message for note in self.app._notifications))

    def rows(self):
        table = self.app.pane.table
        return [[text for _, text in table.cells(row)] for row in table.rows]


@pytest.fixture
def console(user, monkeypatch):
    @asynccontextmanager
    async def start(screen=None, size=(80, 24), cluster="", flags=None, *, notices=False):
        for name, value in ({"LANG": "C.UTF-8", "COLORTERM": "truecolor"} | user.env).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(user.home)
        session = Session(cluster, flags or {}, [])
        app = Console(session, screen)
        try:
            async with app.run_test(size=size, notifications=notices) as pilot:
                yield Hands(app, pilot)
        finally:
            session.close()

    return start
