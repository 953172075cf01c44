"""The console's threads: what talks to clusters and reads runs, so that the UI never waits."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole import config
from hpcconsole.base.errors import LoginNeeded, Problem, describe

if TYPE_CHECKING:
    from hpcconsole.backends.cluster import Cluster, Clusters
    from hpcconsole.catalog.load import Catalog
    from hpcconsole.engine.follow import Follower
    from hpcconsole.shell.protocol import Shell
    from hpcconsole.store.folders import Stored
    from hpcconsole.store.state import Run


@dataclass
class Followed:
    thread: threading.Thread
    wake: threading.Event = field(default_factory=threading.Event)
    follower: Follower | None = None
    drove: bool = False
    trouble: tuple[float, str] | None = None


class Session:
    def __init__(self, cluster: str, flags: dict[str, str], tests: list[Path]) -> None:
        self.cluster_name, self.flags, self.test_paths = cluster, flags, tests
        self.settings = config.Settings()
        self.catalog: Catalog | None = None
        self.cluster: Cluster | None = None
        self.trouble: tuple[float, str] | None = None
        """Since when, and why, the console's own cluster has not answered."""
        self.followed: dict[Path, Followed] = {}
        self.on_run_ended: Callable[[Run], None] = lambda run: None
        self.ask: Callable[[str, bool], str | None] = lambda question, secret: None
        self.confirm: Callable[[str], bool] = lambda question: False
        self.notify: Callable[[str], None] = lambda text: None
        self.configured = threading.Event()
        self.closing = threading.Event()
        self._clusters: Clusters | None = None
        self._lock = threading.Lock()

    @property
    def clusters(self) -> Clusters:
        from hpcconsole.backends.cluster import Clusters
        from hpcconsole.shell.pipes import Prompter

        with self._lock:
            # Looked up when they are called: the console that answers may not exist yet.
            prompter = Prompter(
                lambda question, secret: self.ask(question, secret),
                lambda question: self.confirm(question),
                lambda text: self.notify(text),
            )
            self._clusters = self._clusters or Clusters(prompter)
            return self._clusters

    def configure(self) -> None:
        settings = config.load(self.cluster_name, self.flags)
        if settings != self.settings:
            self.settings, self.cluster, self.trouble = settings, None, None
        self.configured.set()

    def poll_early(self) -> None:
        """Lets the scheduler work while Textual loads. SSH waits, since a login may ask."""

        def poll() -> None:
            with contextlib.suppress(Problem, OSError):  # the console meets it again, and says so
                self.configure()
                if not self.settings.ssh:
                    self.connect().poll(0)

        threading.Thread(target=poll, daemon=True).start()

    def connect(self, *, again: bool = False) -> Cluster:
        """May ask the user to log in. Only `again` goes past an earlier refusal."""
        self.configured.wait()
        settings = self.settings
        try:
            shell = self.clusters.shell(settings)
            (shell.login if again else shell.connect)(self.clusters.prompter)
            cluster = self.clusters.get(settings)
        except Problem as error:
            if settings is self.settings:
                self.note_trouble(str(error))
            raise
        if settings is self.settings and (again or cluster is not self.cluster):
            self.cluster, self.trouble = cluster, None
        return cluster

    def keep_connecting(self) -> Cluster:
        """Until it works, or until only the user can make it work."""
        pause, settings = 1, self.settings
        while True:
            try:
                return self.connect()
            except Problem as error:
                hopeless = isinstance(error, LoginNeeded) or error.exit_status != 3
                if hopeless or self.closing.wait(pause) or settings is not self.settings:
                    raise
                pause = min(pause * 2, 30)

    def recheck(self) -> None:
        """Clears the trouble of a connected cluster once its scheduler answers again."""
        if (cluster := self.cluster) and self.trouble:
            with contextlib.suppress(Problem):
                cluster.poll(time.monotonic() - 1)
                self.trouble = None

    def note_trouble(self, why: str) -> None:
        self.trouble = (self.trouble[0] if self.trouble else time.time(), why)

    def shell_for(self, run: Run) -> Shell:
        shell = self.clusters.shell(run.settings)
        shell.connect(self.clusters.prompter)
        return shell

    def follow(self, folder: Path, copy: Stored | None = None) -> None:
        """Sees a run through in a thread of its own, whatever is on screen.

        A `copy` that the caller has no more use for saves reading the run again.
        """
        with self._lock:
            if folder in self.followed:
                self.followed[folder].wake.set()
                return
            thread = threading.Thread(target=self._follow, args=(folder, copy), daemon=True)
            self.followed[folder] = Followed(thread)
        thread.start()

    def _follow(self, folder: Path, copy: Stored | None) -> None:
        from hpcconsole.engine.follow import Follower
        from hpcconsole.store.folders import Stored

        own = self.followed[folder]
        while not self.closing.is_set():
            own.wake.clear()
            try:
                follower = own.follower or Follower(copy or Stored(folder), self.clusters)
                own.follower, copy = follower, None
                if not follower.driving and follower.wants_a_driver:
                    self.shell_for(follower.run)
                delay = follower.step()
                own.trouble, own.drove = None, own.drove or follower.driving
            except Exception as error:  # shown in the header; the next try starts from the disk
                own.trouble = (own.trouble[0] if own.trouble else time.time(), describe(error))
                self._release(own)
                own.wake.wait(None if isinstance(error, LoginNeeded) else 5)
                own.follower = own.follower if self.closing.is_set() else None
                continue
            with self._lock:
                ended = follower.done and not own.wake.is_set()
                if ended:
                    del self.followed[folder]
            if ended:
                self.on_run_ended(follower.run)
                return
            own.wake.wait(delay)
        self._release(own)

    @staticmethod
    def _release(own: Followed) -> None:
        with contextlib.suppress(OSError):
            if own.follower:
                own.follower.close()

    def log_in_again(self) -> None:
        shell = self.clusters.shell(self.settings)
        try:
            for other in {self.clusters.shell(run.settings) for run in self._runs()} - {shell}:
                other.login(self.clusters.prompter)
            self.connect(again=True)
        finally:
            for own in list(self.followed.values()):
                own.wake.set()

    def _runs(self) -> list[Run]:
        return [own.follower.run for own in list(self.followed.values()) if own.follower]

    def warning_on_quit(self) -> str:
        """Only where no background process could log in to submit what is held back."""
        for run in self._runs():
            if not self.clusters.shell(run.settings).dialer.unaided:
                from hpcconsole.engine.follow import has_held_back_work

                if has_held_back_work(run):
                    return (
                        f"Run {run.id} has jobs that are not submitted yet. Logging in needs you, "
                        "so they will wait until you are back. Quit anyway?"
                    )
        return ""

    def close(self) -> list[str]:
        """Hands the runs that it drives to a background process, and says what goes on."""
        self.closing.set()
        if not self.followed:
            return []
        from hpcconsole.diagnosis.status import tally
        from hpcconsole.engine.follow import carry_on_in_background

        lines = []
        for folder, own in list(self.followed.items()):
            own.wake.set()
            own.thread.join(2)  # if it is stuck on the cluster, its lease ends with this process
            run = own.follower.run if own.follower else None
            if run and run.finished:
                continue
            unaided = not run or self.clusters.shell(run.settings).dialer.unaided
            if unaided and (own.drove or not run or own.trouble):
                carry_on_in_background(folder.name)
            lines.append(f"Run {folder.name} goes on" + (f": {tally(run.counts)}." if run else "."))
            if not unaided:
                lines.append("Nothing more is submitted or collected until you log in again.")
            lines.append(f"Reopen the console, or: hpcconsole wait {folder.name}")
        return lines
