"""A run to show while it goes on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from hpcconsole.store import requests
from hpcconsole.store.events import Event
from hpcconsole.store.folders import Stored
from hpcconsole.store.state import Run

_BATCH = 500  # events: few enough to apply between two keys


class Snapshot:
    """A copy of a run that no driver touches. It is read once, and then fed from the journal.

    `run` changes only inside `advance`. So the thread that calls `advance` may read it at any
    time, and other threads inside `held`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stored = Stored(folder)
        self.run = self._stored.run
        self._fetched: list[Event] = []
        self._holders = 0
        self._lock = threading.Lock()

    def needs_following(self) -> bool:
        with self.held() as run:
            return not run.finished or bool(requests.pending(self.folder))

    def fetch(self) -> bool:
        """Reads the next events from the disk, and returns whether `advance` has any to apply.

        The disk may be slow, so this can be another thread's job, but only one's.
        """
        if not self._fetched:
            # One at a time, so that those before a damaged line are kept.
            for event in islice(self._stored.reader.events(), _BATCH):
                self._fetched.append(event)
        return bool(self._fetched)

    def advance(self) -> bool:
        """Applies what was fetched. It never waits: while the run is held, it returns False."""
        with self._lock:
            if self._holders:
                return False
            events, self._fetched = self._fetched, []
            for event in events:
                self.run.apply(event)
        return True

    @contextmanager
    def held(self) -> Iterator[Run]:
        """Keeps the run as it is. Never wait for a cluster in here: the news would wait too."""
        with self._lock:
            self._holders += 1
        try:
            yield self.run
        finally:
            with self._lock:
                self._holders -= 1
