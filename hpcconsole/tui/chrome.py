"""The lines around every screen: cluster and run, tabs, trouble, keys."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import TYPE_CHECKING

from textual import events

from hpcconsole.base.units import format_moment
from hpcconsole.tui import SCREENS, keys
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.session import Session, Trouble
from hpcconsole.tui.widgets.base import Line, Paragraph, Piece, hint_pieces

if TYPE_CHECKING:
    from hpcconsole.store.state import Run

_TABS = [f" {number} {name.title()} " for number, name in enumerate(SCREENS, 1)]


class Header(Line):
    DEFAULT_CSS = "Header { background: $panel; }"

    def update(self, session: Session, run: Run | None, trouble: Trouble | None) -> None:
        cluster = session.cluster
        name = session.settings.cluster_name(cluster.host if cluster else "") or "this machine"
        left: list[Piece] = []
        if not run or self.size.width >= 100 or len(name) < 8:  # or else the run needs the room
            left.append(("key", "hpcconsole  "))
        if cluster:
            left.append(("", f"{name[:18]} ({cluster.scheduler})  "))
            left.append(("bad", "stale") if trouble else ("good", "connected"))
        else:
            left.append(("", f"{name[:18]}  "))
            left.append(("bad", "not connected") if trouble else ("warning", "connecting…"))
        if not run:
            self.say(left, [("muted", "no run")])
            return
        right = [("muted", "run "), ("", run.id)]
        if cluster and run.cluster != name:
            right.append(("", f" on {(run.cluster or run.backend)[:10]}"))
        if run.live:
            total = run.counts.total()
            ended = f"{total - run.unfinished:,}/{total:,}" if run.unfinished else "retests"
            right.append(("running", f" {ended}"))
        self.say(left, right)


class Tabs(Line):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show

    def update(self, current: str) -> None:
        self.say(
            ("cursor" if name == current else "muted", tab)
            for name, tab in zip(SCREENS, _TABS, strict=True)
        )

    def on_click(self, event: events.Click) -> None:
        for name, right_edge in zip(SCREENS, accumulate(map(len, _TABS)), strict=True):
            if event.x <= right_edge:
                self._show(name)
                return


class TroubleLine(Paragraph):
    def update(self, trouble: Trouble | None) -> None:
        if not trouble:
            self.say(("", ""))
            return
        since = format_moment(trouble.since, "%H:%M:%S")
        self.say(("bad", f"Stale since {since} (L tries now): {trouble.why}"))


class Hints(Line):
    DEFAULT_CSS = "Hints { dock: bottom; background: $panel; }"

    def update(self, pane: Pane) -> None:
        if pane.typing:
            typed = [("key", "/"), ("", pane.filter_text), ("cursor", " ")]
            self.say(typed, hint_pieces([("Enter", "keep"), ("Esc", "clear")]))
            return
        always = [("key", "?"), ("", " help  "), ("key", "q"), ("", " quit")]
        hints, room = [], self.size.width - 16
        for hint in pane.hints():
            action, word = (hint, keys.KEYS[hint].word) if isinstance(hint, str) else hint
            key = "←→" if action.startswith("aside") else keys.spelled(action)[0]
            room -= len(key) + len(word) + 3
            if room >= 0:
                hints.append((key, word))
        self.say(hint_pieces(hints), always)
