"""The console: wires the screens, the lines around them and the keys together."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import ComposeResult, SystemCommand
from textual.await_complete import AwaitComplete
from textual.binding import Binding
from textual.containers import Container
from textual.screen import Screen

from hpcconsole.tui import SCREENS, chrome, keys, questions, switching
from hpcconsole.tui.host import Host
from hpcconsole.tui.keyboard import Keyboard
from hpcconsole.tui.panes.base import Pane, pane_class
from hpcconsole.tui.session import Session

if TYPE_CHECKING:
    from hpcconsole.store.state import Run

_TRAIL = 10  # screens that Esc can go back through


class Console(Host):
    TITLE = "hpcconsole"
    AUTO_FOCUS = "Input, OptionList, VerticalScroll"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (150, "-wide")]
    BINDINGS = [
        *keys.bindings("help", "command_palette", "back", "check", "commands"),
        *keys.bindings("cluster", "login", "pick_theme", "quit"),
        *(Binding(str(n), f"show('{name}')") for n, name in enumerate(SCREENS, 1)),
    ]

    def __init__(self, session: Session, screen: str | None = None) -> None:
        super().__init__(session)
        questions.answer_in(self, session.client.user)
        session.on_run_ended = lambda run: self.from_thread(self._announce, run)
        self.current = screen or SCREENS[0]
        self._panes = {self.current: pane_class(self.current)()}
        self._trail: list[str] = []
        self._header, self._tabs = chrome.Header(), chrome.Tabs(self.show)
        self._trouble, self._hints = chrome.TroubleLine(), chrome.Hints()
        self._body = Container(self.pane)
        self._redraw_due = False
        self._keyboard = Keyboard(self, lambda: self.pane)
        self._mounting: Awaitable[None] = AwaitComplete()

    @property
    def pane(self) -> Pane:
        return self._panes[self.current]

    def compose(self) -> ComposeResult:
        yield from (self._header, self._tabs, self._trouble, self._body, self._hints)

    def on_mount(self) -> None:
        self.set_focus(self.pane.main)
        if self.session.is_polling_early():
            self._draw_chrome()
            self.background(self.session.await_early_poll, self._open, self._open)
        else:
            self._open()

    def _open(self, _: object = None) -> None:
        """An early answer is drawn before any other work begins, which would slow it down."""
        self.pane.take_early_answer()
        self._draw_chrome()
        self.call_after_refresh(self._begin)

    def _begin(self) -> None:
        """Whatever can wait until the first frame is out."""
        self._draw_chrome()
        self.pane.entered()
        self.set_interval(0.5, self._tick)
        self.set_interval(10, lambda: self.background(self.session.recheck))
        switching.connect(self, lambda why: self.exit(why))
        self.open_latest_run(self._mention_a_live_run)

    def _mention_a_live_run(self) -> None:
        run = self.selection.run
        if run and run.live and self.current == "tests":
            self.tell("The latest run is still going. 2 shows it.")

    def _announce(self, run: Run) -> None:
        from hpcconsole.reports import standing, summary
        from hpcconsole.reports.findings import of_run

        text = summary.headline(run)
        shown = self.selection.run
        if not (self.current == "nodes" and shown and shown.id == run.id):  # which says it itself
            text = f"{text}\n{of_run.headline(run)}".strip()
        if standing.passed(run):
            self.tell(text)
        else:
            self.warn(text)
        self.bell()

    def _tick(self) -> None:
        self._draw_chrome()
        self.pane.tick()

    def changed(self) -> None:
        """Redraws at most ten times a second, however fast the news comes."""

        def redraw() -> None:
            self._redraw_due = False
            self._draw_chrome()
            self.pane.sync()

        if not self._redraw_due:
            self._redraw_due = True
            run = self.selection.run
            self.set_timer(0.1 if run and run.live else 0.001, redraw)

    def _draw_chrome(self) -> None:
        run = self.selection.run
        trouble = self.session.trouble_with(run)
        self._header.update(self.session, run, trouble)
        self._tabs.update(self.current)
        self._trouble.update(trouble)
        self.show_hints()

    def show_hints(self) -> None:
        self._hints.update(self.pane)

    def show(self, name: str) -> None:
        if name != self.current:
            self._trail = [*self._trail, self.current][-_TRAIL:]
            self._switch_to(name)

    def _switch_to(self, name: str) -> None:
        if name != "logs":
            self.selection.other_job = None
        self.pane.leaving()
        self.pane.display = self.pane.typing = False
        self.current = name
        if name not in self._panes:
            self._panes[name] = pane_class(name)()
            self._mounting = self._body.mount(self.pane)
        self.pane.display = self.pane.entering = True
        self.call_next(self._enter, self.pane)

    async def _enter(self, pane: Pane) -> None:
        await self._mounting
        if pane is self.pane:
            pane.screen.set_focus(pane.main)
            pane.entering = False
            pane.entered()
            self._draw_chrome()
            self.pane_is_ready()

    def tests_changed(self) -> None:
        if tests := self._panes.get("tests"):
            self.call_next(self.run_action, "reload", tests)

    async def on_event(self, event: events.Event) -> None:
        if not await self._keyboard.take(event):
            await super().on_event(event)

    def pane_is_ready(self) -> None:
        self.call_next(self._keyboard.catch_up)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        from hpcconsole.tui.help import palette

        return palette(self, self.current, self._perform)

    def _perform(self, screen: str, action: str) -> None:
        """An action of that screen, or with no screen, of the console."""
        if screen:
            self.show(screen)
        self.call_later(self.run_action, action, self.pane if screen else self)

    def action_show(self, name: str) -> None:
        self.show(name)

    async def action_back(self) -> None:
        if not self.pane.go_back() and self._trail:
            self._switch_to(self._trail.pop())
        self.clear_notifications()

    def action_help(self) -> None:
        from hpcconsole.tui.help import key_reference

        self.push_screen(key_reference(self, self.current))

    def action_check(self) -> None:
        from hpcconsole.tui import checking

        checking.ask(self, self.pane.marked_nodes())

    def action_commands(self) -> None:
        from hpcconsole.tui.help import command_log

        self.push_screen(command_log(self))

    def action_login(self) -> None:
        self.background(self.session.log_in_again, lambda _: self.changed())

    def action_cluster(self) -> None:
        switching.pick_cluster(self)

    def action_pick_theme(self) -> None:
        switching.pick_theme(self)

    async def action_quit(self) -> None:
        if not (warning := self.session.warning_on_quit()):
            self.exit()
            return
        from hpcconsole.tui.dialogs import Confirm

        self.push_screen(Confirm("Quit", warning), lambda yes: self.exit() if yes else None)
