"""Work on another thread that is asked for far more often than it can be done."""

import time
from collections.abc import Callable

from hpcconsole.tui.base_app import T
from hpcconsole.tui.panes.base import Pane

_REST = 4  # times as long as the work took


class Latest:
    """One piece of work at a time. It calls the pane's `sync` when it can be asked again."""

    def __init__(self, pane: Pane) -> None:
        self._pane = pane
        self.busy = False
        self.done_for: object = None
        """The subject of the last work that has ended."""
        self._version: object = None
        self._rested_at = 0.0
        self._is_resting = False

    def _rested(self) -> None:
        self._is_resting = False
        self._pane.sync()

    def ask(
        self, subject: object, version: object, work: Callable[[], T], done: Callable[[T], object]
    ) -> None:
        """A new subject is taken up at once. A new version waits until the last work has had a
        rest, because the run stands still while it is read.
        """
        if self.busy or (subject, version) == (self.done_for, self._version):
            return
        rest = self._rested_at - time.monotonic()
        if subject == self.done_for and rest > 0:
            if not self._is_resting:
                self._is_resting = True
                self._pane.host.set_timer(rest, self._rested)
            return
        self.busy, self._version, began = True, version, time.monotonic()

        def end() -> None:
            now = time.monotonic()
            self.busy, self.done_for, self._rested_at = False, subject, now + _REST * (now - began)
            self._pane.sync()

        def succeeded(result: T) -> None:
            done(result)
            end()

        def failed(why: str) -> None:
            self._pane.host.complain(why)
            end()

        self._pane.host.read_run(work, succeeded, failed)
