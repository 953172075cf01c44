"""The lines around every screen: cluster and run, tabs, trouble, keys."""

from __future__ import annotations

import re
from itertools import accumulate
from typing import TYPE_CHECKING

from textual import events

from hpcconsole.base.units import format_moment
from hpcconsole.tui import SCREENS, keys
from hpcconsole.tui.widgets.base import Line, Piece, console_of, hint_pieces

if TYPE_CHECKING:
    from hpcconsole.tui.panes.base import Pane

_TABS = [f" {number} {name.title()} " for number, name in enumerate(SCREENS, 1)]


class Header(Line):
    DEFAULT_CSS = "Header { background: $panel; }"

    def update(self, trouble: tuple[float, str] | None) -> None:
        console = console_of(self)
        settings, cluster = console.session.settings, console.session.cluster
        name = settings.name or settings.ssh or (cluster.host if cluster else "this machine")
        backend = f" ({cluster.backend.name})" if cluster else ""
        link: Piece = ("good", "connected") if cluster else ("warning", "connecting…")
        if trouble:
            link = ("bad", "stale" if cluster else "not connected")
        run = console.stored.run if console.stored else None
        right = [("muted", "no run")]
        if run:
            elsewhere = cluster and run.cluster not in (name, name.partition(".")[0])
            ended = f" {run.counts.total() - run.unfinished:,}/{run.counts.total():,}"
            where = f" on {run.cluster or run.backend}"[:14] * bool(elsewhere)
            right = [("muted", "run "), ("", run.id + where), ("running", ended * bool(run.live))]
        title = [("key", "hpcconsole  ")] * (not run or self.size.width >= 100 or len(name) < 8)
        self.say([*title, ("", f"{name[:18]}{backend}  "), link], right)


class Tabs(Line):
    def update(self, current: str) -> None:
        self.say(
            ("cursor" if n == current else "muted", tab)
            for n, tab in zip(SCREENS, _TABS, strict=True)
        )

    def on_click(self, event: events.Click) -> None:
        index = sum(event.x > edge for edge in accumulate(map(len, _TABS)))
        if index < len(SCREENS):
            console_of(self).show(SCREENS[index])


class Trouble(Line):
    DEFAULT_CSS = "Trouble { display: none; }"

    def update(self, trouble: tuple[float, str] | None) -> None:
        if self.display != bool(trouble):
            self.display = bool(trouble)
        if trouble:
            since = f"Stale since {format_moment(trouble[0], '%H:%M:%S')} ("
            # A program's own words come last, after each caller has put its name in front.
            why = re.sub(r"^\w+ failed: (\w+ error: )?", "", trouble[1])
            self.say([("bad", since), ("key", "L"), ("bad", f" tries now): {why}")])


class Hints(Line):
    DEFAULT_CSS = "Hints { background: $panel; }"

    def update(self, pane: Pane) -> None:
        if pane.typing:
            typed = [("key", "/"), ("", pane.filter_text), ("cursor", " ")]
            self.say(typed, hint_pieces([("Enter", "keep"), ("Esc", "clear")]))
            return
        always = [("key", "?"), ("", " help  "), ("key", "q"), ("", " quit")]
        hints, room = [], self.size.width - 16
        for hint in pane.HINTS:
            action, word = (hint, keys.KEYS[hint][1]) if isinstance(hint, str) else hint
            key = "Left/Right" if action.startswith("aside") else keys.spelled(action)[0]
            if (room := room - len(key) - len(word) - 3) >= 0:
                hints.append((key, word))
        self.say(hint_pieces(hints), always)
