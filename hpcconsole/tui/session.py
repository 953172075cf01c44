"""The console's cluster and the runs that it follows. What may wait here is for worker threads."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.api import Client, User
from hpcconsole.base.errors import LoginNeeded, Problem, Unreachable
from hpcconsole.config import Settings

if TYPE_CHECKING:
    from hpcconsole.api import RunHandle
    from hpcconsole.api.background import BackgroundRuns
    from hpcconsole.api.connection import Connection, Listing
    from hpcconsole.reports.queue import Row
    from hpcconsole.store.state import Run

_HEAD_START = 0.5  # seconds; a slow scheduler must not keep the rest waiting


class Trouble(NamedTuple):
    """A cluster does not answer."""

    since: float
    why: str


class Session:
    def __init__(self, cluster: str, flags: dict[str, str], tests: list[Path]) -> None:
        self.client = Client(cluster, flags, tests, User(present=True))
        self.settings = Settings()
        self.cluster: Connection | None = None
        self.trouble: Trouble | None = None
        self.on_run_ended: Callable[[Run], None] = lambda run: None
        self.early_queue: tuple[Listing, list[Row]] | None = None
        """What `poll_early` found, once it has."""
        self._followed: BackgroundRuns | None = None
        self._early_poll: threading.Thread | None = None
        self._polled_early_at: float | None = None
        self._configured = threading.Event()
        self._closing = threading.Event()
        self._lock = threading.Lock()

    def configure(self) -> None:
        settings = self.client.settings()
        if settings != self.settings:
            self.settings, self.cluster, self.trouble = settings, None, None
        self._configured.set()

    def poll_early(self) -> None:
        """Lets the scheduler work while Textual loads. SSH waits, since a login may ask."""

        def poll() -> None:
            with contextlib.suppress(Problem, OSError):  # the console meets it again, and says so
                self.configure()
                if not self.settings.ssh:
                    from hpcconsole.reports.queue import folded

                    listing = self.connect().my_jobs()
                    self.early_queue = (listing, folded(listing))

        self._polled_early_at = time.monotonic()
        self._early_poll = threading.Thread(target=poll, daemon=True)
        self._early_poll.start()

    def is_polling_early(self) -> bool:
        return self._early_poll is not None and self._early_poll.is_alive()

    def await_early_poll(self) -> None:
        if self._early_poll:
            self._early_poll.join(_HEAD_START)

    def my_jobs(self, cluster: Connection) -> Listing:
        """The first call takes the early poll's answer, however slow the start has been."""
        began, self._polled_early_at = self._polled_early_at, None
        if began is None:
            return cluster.my_jobs()
        return cluster.my_jobs(max_age=time.monotonic() - began + 1)

    def connect(self, *, again: bool = False) -> Connection:
        """May ask the user to log in. Only `again` goes past an earlier refusal."""
        self._configured.wait()
        settings = self.settings
        try:
            cluster = self.client.connect(settings, insist=again)
        except Problem as error:
            if settings is self.settings:  # or else the user has switched meanwhile
                self.note_trouble(str(error))
            raise
        if settings is self.settings and (again or cluster != self.cluster):
            self.cluster, self.trouble = cluster, None
        return cluster

    def keep_connecting(self) -> Connection:
        """Until it works, or until only the user can make it work."""
        pause, settings = 1, self.settings
        while True:
            try:
                return self.connect()
            except LoginNeeded:
                raise
            except Unreachable:
                if self._closing.wait(pause) or settings is not self.settings:
                    raise
                pause = min(pause * 2, 30)

    def recheck(self) -> None:
        """Clears the trouble of a connected cluster once its scheduler answers again."""
        if (cluster := self.cluster) and self.trouble:
            with contextlib.suppress(Problem):
                cluster.my_jobs()
                self.trouble = None

    def note_trouble(self, why: str) -> None:
        since = self.trouble.since if self.trouble else time.time()
        self.trouble = Trouble(since, why)

    def log_in_again(self) -> None:
        """To the console's cluster, and to those of the runs that it follows."""
        followed = self._followed
        try:
            if followed:
                others = (each for each in followed.settings() if each.ssh != self.settings.ssh)
                self.client.logins.log_in_again(others)
            self.connect(again=True)
        finally:
            if followed:
                followed.wake()

    def handle(self, run_id: str) -> RunHandle:
        """A new one each time, since a handle belongs to one thread."""
        return self.client.all_runs.with_id(run_id)

    def follow(self, handle: RunHandle) -> None:
        """Sees a run through, whatever is on screen. The caller gives the handle up."""
        from hpcconsole.api.background import BackgroundRuns

        with self._lock:
            if self._followed is None:
                logins = self.client.logins
                self._followed = BackgroundRuns(logins, lambda run: self.on_run_ended(run))
        self._followed.follow(handle)

    def is_here(self, settings: Settings) -> bool:
        """Whether those are the settings of the console's own cluster."""
        return (settings.name, settings.ssh) == (self.settings.name, self.settings.ssh)

    def cluster_names(self) -> set[str]:
        """What stored runs may call the console's cluster."""
        settings, cluster = self.settings, self.cluster
        if settings.name or settings.ssh:
            return {settings.name, settings.ssh} - {""}
        return {cluster.host, cluster.host.partition(".")[0]} if cluster else set()

    def follows(self, run_id: str) -> bool:
        return self._followed is not None and run_id in self._followed

    def trouble_with(self, run: Run | None) -> Trouble | None:
        """What keeps the run's news from coming, or else the console's own cluster's."""
        followed = self._followed
        if run and followed and run.id in followed:
            found = followed.trouble(run.id) or run.stale
            return Trouble(*found) if found else self.trouble
        return self.trouble

    def warning_on_quit(self) -> str:
        stalling = self._followed.needing_the_user() if self._followed else []
        if not stalling:
            return ""
        return (
            f"Run {stalling[0]} has jobs that are not submitted yet. Logging in needs you, "
            "so they will wait until you are back. Quit anyway?"
        )

    def close(self) -> list[str]:
        """Hands the runs that it drives to a background process, and says what goes on."""
        self._closing.set()
        partings = self._followed.close() if self._followed else []
        lines = []
        for run in partings:
            lines.append(
                f"Run {run.id} goes on: {run.tally}." if run.tally else f"Run {run.id} goes on."
            )
            if not run.unaided:
                lines.append("Nothing more is submitted or collected until you log in again.")
            lines.append(f"Reopen the console, or: hpcconsole wait {run.id}")
        return lines
