"""What is known of the nodes. Reading that anew is an errand, since sinfo can be slow too."""

from concurrent.futures import Future
from typing import NamedTuple

from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import Partition
from hpcconsole.base.clock import Clock
from hpcconsole.base.errors import Problem
from hpcconsole.engine.drive.errands import Errands

_FAILURE_STANDS = 1  # seconds
_Key = tuple[str, str]


class NotYet(Exception):
    """The nodes are being read. The same call will work in a later tick."""


class _Failure(NamedTuple):
    at: float
    error: Problem


class Partitions:
    def __init__(self, cluster: Cluster, errands: Errands, clock: Clock) -> None:
        self._cluster = cluster
        self._errands = errands
        self._clock = clock
        self._reading: dict[_Key, Future[Partition]] = {}
        self._failures: dict[_Key, _Failure] = {}
        self._waiting_since: float | None = None

    @property
    def reading(self) -> bool:
        return bool(self._reading)

    def get(self, name: str, reservation: str, max_age: float) -> Partition:
        """Raises NotYet, or the Problem that the last read met."""
        # Ages count from when the wait began, or a slow second read would outdate the first.
        asked = self._clock.monotonic() if self._waiting_since is None else self._waiting_since
        known = self._cluster.known_partition(name, reservation)
        if known and asked - known[0] < max_age:
            return known[1]
        failure = self._failures.get((name, reservation))
        if failure and asked - failure.at < _FAILURE_STANDS:
            raise failure.error.with_traceback(None)
        self._read(name, reservation)
        self._waiting_since = asked
        raise NotYet

    def latest(self, name: str, reservation: str, max_age: float) -> Partition | None:
        """The last that was read. If that is too old, a newer one is sent for."""
        known, now = self._cluster.known_partition(name, reservation), self._clock.monotonic()
        failure = self._failures.get((name, reservation))
        too_old = not known or now - known[0] >= max_age
        if too_old and not (failure and now - failure.at < min(max_age, 30)):
            self._read(name, reservation)
        return known[1] if known else None

    def take_answers(self) -> None:
        if not self._reading:  # those who waited have had a whole tick with their answers
            self._waiting_since = None
        for key, future in list(self._reading.items()):
            if not future.done():
                continue
            del self._reading[key]
            try:
                future.result()  # the cluster keeps it
            except Problem as error:
                self._failures[key] = _Failure(self._clock.monotonic(), error)

    def _read(self, name: str, reservation: str) -> None:
        if (name, reservation) not in self._reading:
            self._reading[name, reservation] = self._errands.ask(
                lambda: self._cluster.partition(name, reservation, max_age=0)
            )
