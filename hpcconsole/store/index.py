"""The files in which a run keeps what questions across many runs ask of it.

An index is only a cache. It lies in the run's own folder, so it comes and goes with the run, and no
file is shared or locked. It is stamped with the journals that it was made from, and one that is
stale, damaged or missing is made again. Unlike `cache`, it outlasts a move of the folder and a
change of other packages, since making thousands again takes a while.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from hpcconsole import __version__
from hpcconsole.base import paths
from hpcconsole.store import cache, folders

if TYPE_CHECKING:
    from hpcconsole.store.folders import Stored

_LAYOUT = 4
"""Raise it when what an index holds changes."""


class Index:
    """It stands for the run as it was on disk when this was made, so make it before reading."""

    def __init__(self, folder: str, name: str) -> None:
        """The folder is text: a Path each would show with thousands of runs."""
        self._folder, self._name = folder, f"{name}.index"
        self._record = _record_of(folder)
        self._stamp = repr((_LAYOUT, __version__, sorted(self._record.items())))

    @contextlib.contextmanager
    def reading(self) -> Iterator[cache.Parts]:
        """Raises Miss, also from within the block."""
        try:
            with open(f"{self._folder}/{self._name}", "rb") as file:
                yield cache.Parts(file, self._stamp)
        except (OSError, ValueError) as error:
            raise cache.Miss from error

    def write(self, stored: Stored, parts: Sequence[object]) -> None:
        """Does nothing if the run has moved on since, or the file cannot be written."""
        tenure, offset = stored.reader.position
        size, _ = self._record.get(f"journal-{tenure}.jsonl", (None, None))
        if size == offset and cache.is_writable(stored.folder):
            with contextlib.suppress(OSError):
                chunks = cache.packed(parts, self._stamp)
                paths.write_whole(stored.folder / self._name, *chunks, durable=False)


def of_run(run_id: str, name: str) -> Index:
    return Index(f"{folders.root()}/{run_id}", name)


def _record_of(folder: str) -> dict[str, tuple[int, int]]:
    """The size and time of `run.json` and each journal. Listing has NFS look afresh."""
    record = {}
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name == "run.json" or name.startswith("journal-"):
                status = os.stat(f"{folder}/{name}")
                record[name] = (status.st_size, status.st_mtime_ns)
    return record
