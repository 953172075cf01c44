"""Keeps the run on screen in step with its journal, whoever writes that."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from hpcconsole.base.errors import Problem
from hpcconsole.tui.base_app import BaseApp, explained

if TYPE_CHECKING:
    from hpcconsole.api.snapshot import Snapshot


class Feed:
    """Reads on a thread of its own, and advances the snapshot on the UI's."""

    def __init__(
        self,
        app: BaseApp,
        snapshot: Snapshot,
        *,
        is_busy: Callable[[], bool],
        changed: Callable[[], None],
    ) -> None:
        self._app, self._snapshot = app, snapshot
        self._is_busy, self._changed = is_busy, changed
        self._stopped = threading.Event()
        self._held_up = False
        app.background(self._read)

    def stop(self) -> None:
        self._stopped.set()

    def _read(self) -> None:
        while not self._stopped.wait(0.1 if self._is_busy() else 0.5):
            try:
                while not self._stopped.is_set() and self._snapshot.fetch():
                    self._app.from_thread(self._advance)
                    if self._held_up:
                        self._stopped.wait(0.02)
            except (OSError, Problem):
                self._stopped.wait(2)  # pruned, or the home directory is away for a moment

    def _advance(self) -> None:
        try:
            self._held_up = not self._snapshot.advance()
        except Exception as error:
            self.stop()
            self._app.complain(f"This run is no longer kept up to date. {explained(error)}")
        if not self._held_up:
            self._changed()
