"""Calls that wait for the scheduler. They run beside the driver, which picks up their answers.

An errand is given values and returns values. It never reads or changes the run.
"""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol, TypeVar

from hpcconsole.base.clock import Clock
from hpcconsole.shell.protocol import Shell

T = TypeVar("T")


class Workers(Protocol):
    def start(self, work: Callable[[], T]) -> Future[T]: ...

    def wait(self, future: Future[Any]) -> None:
        """Until it is done, whether it worked or not."""


class Threads:
    """A thread for each errand. They are daemons, so that a hung squeue keeps no process alive."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        shell.has_a_driver = True

    def start(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        threading.Thread(target=self._run, args=(work, future), daemon=True).start()
        return future

    def wait(self, future: Future[Any]) -> None:
        with contextlib.suppress(Exception):
            future.result()

    def _run(self, work: Callable[[], T], future: Future[T]) -> None:
        try:
            with self._shell.aside():
                future.set_result(work())
        except Exception as error:  # raised again on the driver's thread
            future.set_exception(error)


class _Errand(NamedTuple):
    future: Future[Any]
    began: float
    acts: bool


class Errands:
    """Those whose answers the driver has not had yet."""

    def __init__(self, workers: Workers, clock: Clock) -> None:
        self._workers = workers
        self._clock = clock
        self._out: list[_Errand] = []

    def ask(self, work: Callable[[], T]) -> Future[T]:
        """Starts a question, which nobody need wait for when the run is left."""
        return self._start(work, acts=False)

    def act(self, work: Callable[[], T]) -> Future[T]:
        """Starts a submit or a cancel, which is seen through."""
        return self._start(work, acts=True)

    def _start(self, work: Callable[[], T], *, acts: bool) -> Future[T]:
        began = self._clock.monotonic()
        future = self._workers.start(work)
        self._out.append(_Errand(future, began, acts))
        return future

    @property
    def acting(self) -> bool:
        return any(errand.acts for errand in self._out)

    @property
    def answered(self) -> bool:
        return any(errand.future.done() for errand in self._out)

    def youngest(self) -> float | None:
        """For how many seconds the last one has been out. None if none is."""
        return self._clock.monotonic() - self._out[-1].began if self._out else None

    def forget_answered(self) -> None:
        self._out = [errand for errand in self._out if not errand.future.done()]

    def finish_acting(self) -> None:
        for errand in self._out:
            if errand.acts:
                self._workers.wait(errand.future)
