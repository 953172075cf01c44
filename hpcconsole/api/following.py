"""The one loop that follows a run, whoever is waiting for it."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole.api.logins import Logins
from hpcconsole.api.prepared import prepare
from hpcconsole.base.errors import Unreachable
from hpcconsole.base.wakeup import Wakeup
from hpcconsole.store.folders import Stored

if TYPE_CHECKING:
    from hpcconsole.engine.follow import Follower
    from hpcconsole.store.state import Run


def _give_up(error: Exception) -> float:
    raise error


class Following:
    """The part of `RunHandle` that follows. It belongs to one thread, but for `wake` and `stop`."""

    def __init__(
        self,
        folder: Path,
        logins: Logins,
        follower: Follower | None = None,
        stored: Stored | None = None,
    ) -> None:
        self.folder = folder
        self.drove = False
        """Whether it has been the run's driver, and so has to hand an unfinished run over."""
        self._logins = logins
        self._opened = follower
        self._stored = stored
        self._stopping = False
        self._last_in_touch = time.monotonic()
        self._wakeup = Wakeup()

    @property
    def stored(self) -> Stored:
        if self._opened:
            return self._opened.stored  # it reads the run afresh if it loses the lease
        if self._stored is None:
            self._stored = Stored(self.folder)
        return self._stored

    @property
    def run(self) -> Run:
        """Read from the disk at its first use. It changes while it is followed."""
        return self.stored.run

    @property
    def _follower(self) -> Follower:
        if self._opened is None:
            from hpcconsole.engine.follow import Follower

            self._opened = Follower(self.stored, self._logins.clusters)
        return self._opened

    def follow(
        self,
        *,
        each_step: Callable[[], object] = lambda: None,
        until: Callable[[], bool] = lambda: False,
        on_error: Callable[[Exception], float] = _give_up,
        patience: float = math.inf,
        longest_pause: float = math.inf,
    ) -> bool:
        """Returns True at the run's end, and False on `until` or `stop`. The jobs go on then.

        It drives the run whenever nobody else does, and otherwise watches. `on_error` raises, or
        returns how long to wait before the next try. A cluster that has been silent for `patience`
        seconds is such an error.
        """
        try:
            while not self._stopping:
                try:
                    pause = self._step(patience)
                except Exception as error:
                    self._wakeup.pause(on_error(error))
                    continue
                each_step()
                if self._follower.done:
                    if self.drove:
                        prepare(self.stored)
                    return True
                if until():
                    break
                self._wakeup.pause(min(pause, longest_pause))
        finally:
            if self._opened:
                self._opened.close()
        return False

    def _step(self, patience: float) -> float:
        follower = self._follower
        if not follower.driving and follower.wants_a_driver:
            self._logins.shell(follower.run.settings)
        pause = follower.step()
        self.drove = self.drove or follower.driving
        stale = follower.run.stale
        if not (stale and follower.driving):
            self._last_in_touch = time.monotonic()
        elif time.monotonic() - self._last_in_touch > patience:
            from hpcconsole.reports.summary import staleness

            raise Unreachable(staleness(*stale))
        return pause

    def wake(self) -> None:
        """Cuts the pause before the next step short."""
        self._wakeup.wake()

    def stop(self) -> None:
        """Ends the following for good, between two steps, so that no work is left half done."""
        self._stopping = True
        self.wake()

    def forget(self) -> None:
        """Gives up the lease, and whatever is only in memory. The next use reads the disk."""
        follower = self._opened
        self._opened = self._stored = None
        if follower:
            with contextlib.suppress(OSError):
                follower.close()
