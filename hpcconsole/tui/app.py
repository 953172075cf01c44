"""The console: wires the screens to the session."""

from __future__ import annotations

import importlib
import threading
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import ComposeResult, SystemCommand
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen

from hpcconsole.tui import SCREENS, chrome, keys
from hpcconsole.tui.keyboard import Keyboard
from hpcconsole.tui.panes.base import Pane
from hpcconsole.tui.services import Services
from hpcconsole.tui.session import Session

if TYPE_CHECKING:
    from hpcconsole.backends.base import Details
    from hpcconsole.backends.listing import QueueJob
    from hpcconsole.store.events import Event
    from hpcconsole.store.folders import Stored
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run


class Console(Services):
    TITLE = "hpcconsole"
    AUTO_FOCUS = "Input, OptionList, VerticalScroll"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]
    BINDINGS = [
        *keys.bindings(
            "help", "command_palette", "back", "commands", "cluster", "login", "pick_theme", "quit"
        ),
        *(Binding(str(n), f"show('{name}')") for n, name in enumerate(SCREENS, 1)),
    ]

    def __init__(self, session: Session, screen: str | None = None) -> None:
        super().__init__()
        self.session = session
        session.ask, session.confirm = self.ask_from_thread, self.confirm_from_thread
        session.notify = self.notify_from_thread
        session.on_run_ended = lambda run: self.from_thread(self._announce, run)
        self.current = screen or SCREENS[0]
        self.stored: Stored | None = None
        self.no_run = "Reading the latest run…"
        self.case: CaseRun | None = None
        """The one that Logs and Plots are about."""
        self.marked: set[Hashable] = set()
        self.overlaid: set[str] = set()
        self.job_log: tuple[QueueJob, Details] | None = None
        self._panes = {self.current: self.pane_class(self.current)()}
        self._trail: list[str] = []
        self._header, self._tabs = chrome.Header(), chrome.Tabs()
        self._trouble, self._hints = chrome.Trouble(), chrome.Hints()
        self._body = Container(self.pane)
        self._stop_tail = threading.Event()
        self._opening: Path | None = None
        self._change_due = False
        self._keyboard = Keyboard(self)
        self._mounting: Awaitable[None] = AwaitComplete()

    @staticmethod
    def pane_class(name: str) -> type[Pane]:
        """Each screen is imported when it is first wanted, which keeps the first frame quick."""
        module = importlib.import_module(f"hpcconsole.tui.panes.{name}")
        found: type[Pane] = getattr(module, f"{name.title()}Pane")
        return found

    @property
    def pane(self) -> Pane:
        return self._panes[self.current]

    def now(self) -> float:
        return self.session.cluster.now() if self.session.cluster else time.time()

    def compose(self) -> ComposeResult:
        yield from (self._header, self._tabs, self._trouble, self._body, self._hints)

    def on_mount(self) -> None:
        self.set_focus(self.pane.main)
        self._draw_chrome()
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        self._draw_chrome()
        self.pane.entered()
        self.set_interval(0.5, self._tick)
        self.set_interval(10, lambda: self.background(self.session.recheck))
        self._connect(lambda why: self.exit(why))
        self.background(
            self._latest_run, lambda folder: self.open_run(folder) if not self._opening else None
        )

    def _latest_run(self) -> Path | None:
        from hpcconsole.store import folders
        from hpcconsole.store.lookup import Scope

        scope = Scope.of(self.session.cluster_name, self.session.flags.get("ssh"))
        return next((folders.root() / run_id for run_id in scope.ids()), None)

    def _connect(self, misconfigured: Callable[[str], None]) -> None:
        def connect() -> None:
            cluster = self.session.keep_connecting()
            self.from_thread(self.changed)
            from hpcconsole.engine import admin

            if (left := admin.leftover(cluster)) and self.session.confirm(f"{left} Undo them now?"):
                admin.undo(cluster)
                self.from_thread(self.tell, "Undone.")
            for note in cluster.backend.notes:
                self.from_thread(self.tell, note)

        def configured(_: None) -> None:
            self.changed()
            self.background(connect)

        self.background(self.session.configure, configured, misconfigured)

    def _tick(self) -> None:
        self._draw_chrome()
        self.pane.tick()

    def changed(self) -> None:
        """Redraws at most ten times a second, however fast the news comes."""

        def redraw() -> None:
            self._change_due = False
            self._draw_chrome()
            self.pane.sync()

        if not self._change_due:
            self._change_due = True
            self.set_timer(0.1 if self.stored and self.stored.run.live else 0.001, redraw)

    def _draw_chrome(self) -> None:
        followed = self.session.followed.get(self.stored.folder) if self.stored else None
        trouble = self.session.trouble
        if followed and self.stored:
            trouble = followed.trouble or self.stored.run.stale or trouble
        self._header.update(trouble)
        self._tabs.update(self.current)
        self._trouble.update(trouble)
        self.show_hints()

    def show_hints(self) -> None:
        self._hints.update(self.pane)

    def show(self, name: str, *, remember: bool = True) -> None:
        if name == self.current:
            return
        self._trail = [*self._trail[-9:], self.current] if remember else self._trail
        self.job_log = self.job_log if name == "logs" else None
        self.pane.display = self.pane.typing = False
        self.current = name
        if name not in self._panes:
            self._panes[name] = self.pane_class(name)()
            self._mounting = self._body.mount(self.pane)
        self.pane.display = True
        self.call_next(self._enter, self.pane)

    async def _enter(self, pane: Pane) -> None:
        await self._mounting
        if pane is self.pane:
            pane.screen.set_focus(pane.main)
            pane.entered()
            self._draw_chrome()

    def open_run(self, folder: Path | None, screen: str = "") -> None:
        if not folder:
            self.no_run = "There is no run yet. Press 1, pick tests, and press Enter."
            return self.changed()
        self._opening = folder

        def work() -> Stored:
            from hpcconsole.store import requests
            from hpcconsole.store.folders import Stored

            stored = Stored(folder)
            if not stored.run.finished or requests.pending(folder):
                self.session.follow(folder)
            return stored

        def failed(why: str) -> None:
            self.no_run = why
            self.complain(why)

        return self.background(work, lambda stored: self._opened(stored, screen), failed)

    def _opened(self, stored: Stored, screen: str) -> None:
        from hpcconsole.tui.shown import tail

        if stored.folder != self._opening:
            return
        self.stored, self.case, self.marked = stored, stored.run.cases[0], set()
        self._stop_tail.set()
        stop = self._stop_tail = threading.Event()

        def apply(batch: list[Event]) -> None:
            for event in batch:
                stored.run.apply(event)
            self.changed()

        def busy() -> bool:
            return bool(stored.run.live) or stored.folder in self.session.followed

        self.background(lambda: tail(stored, lambda b: self.from_thread(apply, b), stop, busy))
        if screen:
            self.show(screen)
        elif stored.run.live and self.current == "tests":
            self.tell("The latest run is still going. 2 shows it.")
        self.changed()

    def _announce(self, run: Run) -> None:
        from hpcconsole.diagnosis.status import succeeded
        from hpcconsole.reports import summary

        (self.tell if succeeded(run.counts) else self.warn)(summary.headline(run))
        self.bell()

    def step_case(self, step: int) -> None:
        if self.stored and self.case:
            cases, self.job_log = self.stored.run.cases, None
            self.case = cases[(self.case.index + step) % len(cases)]
            self.pane.sync()

    def tests_changed(self) -> None:
        if tests := self._panes.get("tests"):
            self.call_next(self.run_action, "reload", tests)

    async def perform(self, screen: str, action: str) -> None:
        self.show(screen or self.current)
        self.call_later(self.run_action, action, self.pane if screen else self)

    async def on_event(self, event: events.Event) -> None:
        if not await self._keyboard.take(event):
            await super().on_event(event)

    def pane_is_ready(self) -> None:
        self.call_next(self._keyboard.catch_up)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        from hpcconsole.tui.help import palette

        return palette(self)

    def action_show(self, name: str) -> None:
        self.show(name)

    async def action_back(self) -> None:
        if not self.pane.go_back() and self._trail:
            self.show(self._trail.pop(), remember=False)
        self.clear_notifications()

    def action_help(self) -> None:
        from hpcconsole.tui.help import key_reference

        self.push_screen(key_reference(self))

    def action_commands(self) -> None:
        from hpcconsole.tui.help import command_log

        self.push_screen(command_log(self))

    def action_login(self) -> None:
        self.background(self.session.log_in_again, lambda _: self.changed())

    def action_cluster(self) -> None:
        from hpcconsole import config
        from hpcconsole.tui.dialogs import Pick

        def switch(name: str | None) -> None:
            if name:
                self.session.cluster_name, self.session.flags = name, {}
                self._connect(self.complain)

        def offer(names: list[str]) -> None:
            if names:
                self.push_screen(Pick("Cluster", names, self.session.settings.name), switch)
            else:
                self.tell("No cluster is configured. `hpcconsole init --ssh HOST` adds one.")

        self.background(lambda: list(config.read_clusters()[1]), offer)

    async def action_quit(self) -> None:
        if not (warning := self.session.warning_on_quit()):
            self.exit()
            return
        from hpcconsole.tui.dialogs import Confirm

        self.push_screen(Confirm("Quit", warning), lambda yes: self.exit() if yes else None)

    def on_unmount(self) -> None:
        self._stop_tail.set()
