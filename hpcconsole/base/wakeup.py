"""A pause that another thread or a signal handler can cut short."""

import contextlib
import math
import threading


class Wakeup:
    """Built on a bare lock, since the standard library's usual means do not serve.

    An Event can deadlock in a signal handler. SimpleQueue.get waits for ever if its timeout runs
    out before it has begun to wait, as a short one does on a busy machine.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lock.acquire()

    def pause(self, seconds: float) -> None:
        self._lock.acquire(timeout=-1 if seconds == math.inf else max(seconds, 0))

    def wake(self) -> None:
        """Ends the pause under way, or else the next one."""
        with contextlib.suppress(RuntimeError):  # it has been woken already
            self._lock.release()
