"""Follows a run to its end: as its driver when the lease is free, and else by watching."""

from __future__ import annotations

import contextlib
import logging
import sys
from typing import TYPE_CHECKING, Self

from hpcconsole.base.errors import Unreachable
from hpcconsole.store import requests
from hpcconsole.store.folders import Stored
from hpcconsole.store.journal import LeaseLost, Writer, lease_is_held
from hpcconsole.store.state import Run

if TYPE_CHECKING:
    from hpcconsole.backends.cluster import Clusters
    from hpcconsole.engine.drive.driver import Driver

_log = logging.getLogger(__name__)


class Follower:
    def __init__(self, stored: Stored, clusters: Clusters, *, submits: bool = True) -> None:
        self.stored = stored
        self._clusters = clusters
        self._submits = submits
        self._driver: Driver | None = None
        self._journal: Writer | None = None
        self._log_file: contextlib.ExitStack | None = None
        self.done = False

    @property
    def run(self) -> Run:
        return self.stored.run

    @property
    def driving(self) -> bool:
        return self._driver is not None

    @property
    def settled(self) -> bool:
        """Whether all that can be submitted or collected now has been."""
        if self._driver:
            return self._driver.settled
        return self.done or not requests.pending(self.stored.folder)

    @property
    def wants_a_driver(self) -> bool:
        return wants_a_driver(self.stored)

    def step(self) -> float:
        """Returns how long to wait before the next. Raises Unreachable if it cannot log in."""
        try:
            delay = self._step()
        except LeaseLost:
            self._start_over()
            return 0
        if self.done:
            self.close()
        return delay

    def _step(self) -> float:
        folder = self.stored.folder
        if not self._driver:
            asked = requests.pending(folder)  # first: a request is stored before it is removed
            self.stored.refresh()
            self.done = self.run.finished and not asked
            if self.done or not self.wants_a_driver or not self._take_over():
                return 0.2
        assert self._driver
        delay = self._driver.tick()
        self.done = self._driver.finished and not requests.pending(folder)
        return delay

    def _take_over(self) -> bool:
        from hpcconsole.engine import runlog
        from hpcconsole.engine.drive.driver import Driver

        if not self._log_file:
            self._log_file = contextlib.ExitStack()
            self._log_file.enter_context(runlog.of(self.stored))
        cluster = self._clusters.get(self.run.settings)
        self._journal = Writer.take_over(self.stored.folder, self.stored.reader.tenure)
        if self._journal:
            self.stored.refresh()
            _log.info("driving run %s: %d cases are left", self.run.id, self.run.unfinished)
            self._driver = Driver(self.stored, self._journal, cluster, submits=self._submits)
        return self.driving

    def close(self) -> None:
        """Gives up the lease. The jobs go on."""
        try:
            if self._driver and self._journal:
                with contextlib.suppress(Unreachable):
                    self._driver.close()
                self._journal.commit()
                self.stored.save_summary()
                self._journal.close()
                self.stored.reader.skip_own(self._journal)
        except LeaseLost:
            self._start_over()
        finally:
            self._let_go()

    def _start_over(self) -> None:
        _log.warning("another process has taken over run %s", self.run.id)
        self._let_go()
        self.stored = Stored(self.stored.folder)  # what we had not committed never happened

    def _let_go(self) -> None:
        if self._journal:
            self._journal.abandon()
        self._driver = self._journal = None
        if self._log_file:
            _log.info("leaving run %s: %d cases are left", self.run.id, self.run.unfinished)
            self._log_file.close()
            self._log_file = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def wants_a_driver(stored: Stored) -> bool:
    """Whether there is work to do in the run, and nobody to do it."""
    work = bool(requests.pending(stored.folder)) or not stored.run.finished
    return work and not lease_is_held(stored.folder, stored.reader.tenure)


def has_held_back_work(run: Run) -> bool:
    """Whether something more would be submitted, if only the run had a driver."""
    if run.burn_in and not run.burn_in.ending:
        return True
    for attempt in run.live:
        may_be_followed_up = attempt.retries or attempt.case.nodes  # by a retry or a retest
        if may_be_followed_up or any(not (step.job or step.exit) for step in attempt.steps):
            return True
    return False


def carry_on_in_background(run_id: str) -> None:
    import subprocess

    subprocess.Popen(
        [sys.executable, "-P", "-m", "hpcconsole", "wait", run_id, "--background"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
