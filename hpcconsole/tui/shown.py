"""Keeps the run on screen in step with its journal, whoever writes that."""

from __future__ import annotations

import threading
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

from hpcconsole.base.errors import Problem

if TYPE_CHECKING:
    from hpcconsole.store.events import Event
    from hpcconsole.store.folders import Stored

_BATCH = 500  # events applied between two looks at the keyboard


def tail(
    stored: Stored,
    deliver: Callable[[list[Event]], None],
    stop: threading.Event,
    busy: Callable[[], bool],
) -> None:
    """Reads here, on a thread of its own. `deliver` applies the events on the UI's."""
    while not stop.wait(0.1 if busy() else 0.5):
        try:
            events = stored.reader.events()
            while not stop.is_set() and (batch := list(islice(events, _BATCH))):
                deliver(batch)
        except (OSError, Problem):
            stop.wait(2)  # pruned, or the home directory is away for a moment
