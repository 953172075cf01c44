"""The console as its screens see it. `app.py` puts the screens in."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from hpcconsole.base.text import one_line
from hpcconsole.tui.base_app import BaseApp, Failed, T
from hpcconsole.tui.feed import Feed
from hpcconsole.tui.selection import Selection
from hpcconsole.tui.session import Session

if TYPE_CHECKING:
    from hpcconsole.api import RunHandle
    from hpcconsole.api.snapshot import Snapshot


class Host(BaseApp):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.selection = Selection()
        self.is_starting = False
        """A run is being planned, so a key that is pressed twice starts no second one."""
        self._feed: Feed | None = None
        self._opening = ""

    def show(self, name: str) -> None:
        """Goes to a screen."""
        raise NotImplementedError

    def changed(self) -> None:
        """Something on screen may be out of date."""
        raise NotImplementedError

    def show_hints(self) -> None:
        """The bottom line is out of date."""
        raise NotImplementedError

    def pane_is_ready(self) -> None:
        """The keys that were held back for the screen can go to it."""
        raise NotImplementedError

    def tests_changed(self) -> None:
        """A test's file may have been edited."""
        raise NotImplementedError

    def now(self) -> float:
        """By the cluster's clock."""
        return self.session.cluster.now() if self.session.cluster else time.time()

    def read_run(
        self, work: Callable[[], T], done: Callable[[T], object], failed: Failed | None = None
    ) -> None:
        """`background`, for work that reads the open run. The run stands still meanwhile."""
        snapshot = self.selection.snapshot

        def held() -> T:
            if not snapshot:
                return work()
            with snapshot.held():
                return work()

        self.background(held, done, failed)

    def open_latest_run(self, then: Callable[[], object]) -> None:
        def found(handle: RunHandle | None) -> None:
            if self._opening:
                return  # the user was quicker
            if handle:
                self.open_run(handle.id, then)
            else:
                self.selection.why_no_run = (
                    "There is no run yet. Press 1, pick tests, and press Enter."
                )
                self.changed()

        self.background(lambda: self.session.client.runs.latest(), found, self._cannot_open)

    def open_run(self, run_id: str, then: Callable[[], object]) -> None:
        """Puts it on the screens, and follows it if it has not ended."""
        session, self._opening = self.session, run_id

        def work() -> tuple[RunHandle, Snapshot]:
            from hpcconsole.store import fleet

            handle = session.handle(run_id)
            snapshot = handle.snapshot()
            fleet.diagnosis_of(snapshot.run)  # an old sweep is judged here, off the UI thread
            if snapshot.needs_following():
                session.follow(session.handle(run_id))
            return handle, snapshot

        def opened(result: tuple[RunHandle, Snapshot]) -> None:
            if run_id != self._opening:
                return
            handle, snapshot = result
            self.selection.open(handle, snapshot)
            self._stop_feed()
            self._feed = Feed(
                self, snapshot, is_busy=lambda: session.follows(run_id), changed=advanced
            )
            then()
            self.changed()

        def advanced() -> None:
            self.selection.keep_up()
            self.changed()

        self.background(work, opened, self._cannot_open)

    def _cannot_open(self, why: str) -> None:
        self.selection.why_no_run = why
        self.complain(why)
        self.changed()

    def _stop_feed(self) -> None:
        if self._feed:
            self._feed.stop()

    def on_unmount(self) -> None:
        self._stop_feed()

    def offer_copy(self, choices: Mapping[str, str]) -> None:
        """Each choice is a name and a text. Empty texts are left out."""
        from hpcconsole.tui.dialogs import Pick

        texts = {f"{name}: {text}": text for name, text in choices.items() if text}

        def copy(choice: str | None) -> None:
            if choice:
                self.copy_to_clipboard(one_line(texts[choice], 100_000))
                self.tell(f"Copied {one_line(choice, 300)}")

        if len(texts) > 1:
            self.push_screen(Pick("Copy", texts), copy)
        else:
            copy(next(iter(texts), None))
