"""Runs that are followed on threads of their own, for a front that has other things to do."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from hpcconsole.api.handle import RunHandle
from hpcconsole.api.logins import Logins
from hpcconsole.base.errors import LoginNeeded, Problem, describe
from hpcconsole.config import Settings
from hpcconsole.diagnosis.status import tally
from hpcconsole.engine.follow import carry_on_in_background
from hpcconsole.store.state import Run

_log = logging.getLogger(__name__)
_RETRY = 5


class Progress(NamedTuple):
    """What other threads may know of a run that one thread follows."""

    version: int
    settings: Settings
    tally: str
    finished: bool
    needs_the_user: bool
    """It has jobs still to submit, and no background process could log in to do that."""


class Parting(NamedTuple):
    """A run that goes on after the front has closed."""

    id: str
    tally: str
    unaided: bool


@dataclass
class _Followed:
    handle: RunHandle
    thread: threading.Thread
    progress: Progress | None = None
    trouble: tuple[float, str] | None = None
    asked_again: bool = False


class BackgroundRuns:
    """Safe to share between threads. Only `close` waits."""

    def __init__(self, logins: Logins, on_end: Callable[[Run], None]) -> None:
        self._logins = logins
        self._on_end = on_end
        self._followed: dict[str, _Followed] = {}
        self._closed = False
        self._lock = threading.Lock()

    def __contains__(self, run_id: str) -> bool:
        return run_id in self._followed

    def follow(self, handle: RunHandle) -> None:
        """Sees the run to its end. The caller must not use the handle again."""
        with self._lock:
            if known := self._followed.get(handle.id):
                known.asked_again = True
                known.handle.wake()
            elif not self._closed:
                thread = threading.Thread(target=self._see_through, args=[handle.id], daemon=True)
                thread.start()  # it waits for the lock
                self._followed[handle.id] = _Followed(handle, thread)

    def _see_through(self, run_id: str) -> None:
        with self._lock:
            own = self._followed[run_id]
        while self._follow_once(own):
            with self._lock:
                # A rerun may have been asked for just as the run ended.
                again, own.asked_again = own.asked_again, False
                if not again:
                    del self._followed[run_id]
            if not again:
                self._on_end(own.handle.run)
                return

    def _follow_once(self, own: _Followed) -> bool:
        """Returns whether the run has ended."""

        def start_over(error: Exception) -> float:
            if not isinstance(error, Problem | OSError):
                _log.exception("following run %s", own.handle.id)
            since = own.trouble[0] if own.trouble else time.time()
            own.trouble = (since, describe(error))
            own.handle.forget()
            return math.inf if isinstance(error, LoginNeeded) else _RETRY

        try:
            return own.handle.follow(each_step=lambda: self._publish(own), on_error=start_over)
        except OSError as error:  # on being stopped, the lease could not be given up in writing
            start_over(error)
            return False

    def _publish(self, own: _Followed) -> None:
        run = own.handle.run
        own.trouble = None
        own.handle.keep_a_standby()
        if own.progress and own.progress.version == run.version:
            return
        stranded = not self._logins.is_unaided(run.settings) and own.handle.has_held_back_work()
        own.progress = Progress(
            run.version, run.settings, tally(run.counts), run.finished, needs_the_user=stranded
        )

    def _all(self) -> list[_Followed]:
        with self._lock:
            return list(self._followed.values())

    def trouble(self, run_id: str) -> tuple[float, str] | None:
        """Since when, and why, the run cannot be followed."""
        own = self._followed.get(run_id)
        return own.trouble if own else None

    def needing_the_user(self) -> list[str]:
        """The ids of the runs that would stall if the front closed now."""
        return [
            own.handle.id for own in self._all() if own.progress and own.progress.needs_the_user
        ]

    def settings(self) -> list[Settings]:
        return [own.progress.settings for own in self._all() if own.progress]

    def wake(self) -> None:
        for own in self._all():
            own.handle.wake()

    def close(self) -> list[Parting]:
        """Stops the threads, and hands the runs that they drove to background processes."""
        self._closed = True
        followed = self._all()
        for own in followed:
            own.handle.stop()
        partings = []
        for own in followed:
            own.thread.join(2)  # if it is stuck on the cluster, its lease ends with this process
            progress = own.progress
            if progress and progress.finished and not own.asked_again:
                continue
            unaided = not progress or self._logins.is_unaided(progress.settings)
            needs_one = unaided and not own.handle.has_standby
            if needs_one and (own.handle.drove or own.trouble or own.asked_again or not progress):
                carry_on_in_background(own.handle.id)
            partings.append(Parting(own.handle.id, progress.tally if progress else "", unaided))
        return partings
