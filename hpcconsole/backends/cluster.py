"""A connected cluster, with the one scheduler poll that all its users share."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hpcconsole.backends import detect
from hpcconsole.backends.base import Backend, Poll
from hpcconsole.backends.local import Local
from hpcconsole.backends.model import Partition
from hpcconsole.base import log
from hpcconsole.base.clock import Clock
from hpcconsole.base.errors import BadInput
from hpcconsole.config import Settings
from hpcconsole.shell.pipes import Prompter, ThisMachine
from hpcconsole.shell.protocol import Shell

_log = logging.getLogger(__name__)


class Cluster:
    clock = Clock()

    def __init__(self, shell: Shell, settings: Settings, *, writes: bool = True) -> None:
        log.hide_secrets_of(settings)
        if settings.scheduler:
            detect.backend_class(settings.scheduler)  # a broken one is refused before any work
        found = detect.probe(shell, settings, writes=writes)
        self.shell = shell
        self.host, self.user = found.host, found.user
        self.workdir = found.workdir
        self.clock_offset = found.clock_offset
        self.backend = detect.backend_class(found.scheduler)(shell, found.workdir, found.prelude)
        self.backend.aim(settings.site, settings.extra_args)
        self.backend.greet()
        _log.info(
            "%s on %s as %s, work directory %s, its clock %+.0f s from ours",
            f"{self.backend.name} {self.backend.version}".strip(),
            self.host,
            self.user,
            self.workdir,
            self.clock_offset,
        )
        self.login = Local(shell, found.workdir, self.backend.prelude, shares_cpus=False)
        self._lock = threading.Lock()
        self._polls: dict[str, tuple[float, Poll]] = {}
        self._partitions: dict[tuple[str, str], tuple[float, Partition]] = {}

    def settle(self, settings: Settings) -> Settings:
        """The settings with what was detected written in, as a run stores them."""
        found: dict[str, Any] = {"scheduler": self.backend.name, "site": self.backend.site}
        return replace(settings, workdir=self.workdir, **found)

    def backend_for(self, where: str) -> Backend:
        return self.login if where == "login" else self.backend

    def now(self) -> float:
        return self.clock.wall() + self.clock_offset

    def poll(self, newer_than: float, job_ids: Sequence[str] = (), where: str = "job") -> Poll:
        """A poll begun after a moment on the monotonic clock: the last one, if it was."""
        with self._lock:
            elsewhere = any(map(self.backend_for(where).is_elsewhere, job_ids))
            if elsewhere or self.polled_at(where) <= newer_than:
                began = self.clock.monotonic()
                self._polls[where] = (began, self.backend_for(where).poll(job_ids))
            return self._polls[where][1]

    def polled_at(self, where: str = "job") -> float:
        return self._polls[where][0] if where in self._polls else float("-inf")

    def partition(self, name: str, reservation: str, max_age: float = 20) -> Partition:
        known = self.known_partition(name, reservation)
        if known and self.clock.monotonic() - known[0] < max_age:
            return known[1]
        partition = self.backend.partition(name, reservation)
        self._partitions[name, reservation] = (self.clock.monotonic(), partition)
        return partition

    def known_partition(self, name: str, reservation: str) -> tuple[float, Partition] | None:
        """When it was last read, on the monotonic clock, and what it was. This asks nobody."""
        return self._partitions.get((name, reservation))


class Clusters:
    """Logs in to each host once, however many runs and screens use it."""

    def __init__(self, prompter: Prompter | None = None) -> None:
        self.prompter = prompter
        self._lock = threading.RLock()
        self._shells: dict[tuple[str, ...], Shell] = {}
        self._clusters: dict[tuple[str, ...], Cluster] = {}

    def get(self, settings: Settings, *, ask: bool = False, writes: bool = True) -> Cluster:
        """`ask` says that the user wants this now, so a login may put questions."""
        _refuse_bundled(settings)
        if not ask and (known := self._clusters.get(_key(settings))):
            return known
        with self._lock:
            shell = self.shell(settings)
            if ask:
                shell.login(self.prompter)
            if _key(settings) not in self._clusters:
                cluster = Cluster(shell, settings, writes=writes)
                # A stored run comes back with what was detected, and gets the same object.
                cluster = self._clusters.setdefault(_key(cluster.settle(settings)), cluster)
                self._clusters[_key(settings)] = cluster
            return self._clusters[_key(settings)]

    def shell(self, settings: Settings) -> Shell:
        _refuse_bundled(settings)
        key = _host_key(settings)
        if key not in self._shells:
            if settings.ssh:
                from hpcconsole.shell.ssh import Ssh

                dialer = Ssh(settings.ssh, settings.ssh_config, settings.ssh_pipe)
                shell = Shell(dialer, settings.ssh)
            else:
                shell = Shell(ThisMachine())
            self._shells.setdefault(key, shell)
        return self._shells[key]

    def close(self) -> None:
        for shell in self._shells.values():
            shell.close()


def _refuse_bundled(settings: Settings) -> None:
    if settings.from_bundle:
        raise BadInput("This run came in a bundle, so hpcconsole does not go to its cluster.")


def _host_key(settings: Settings) -> tuple[str, str, str]:
    return settings.ssh, settings.ssh_config, settings.ssh_pipe


def _key(settings: Settings) -> tuple[str, ...]:
    """Equal for settings that lead to the same scheduler, with the same environment."""
    place = (settings.scheduler, settings.workdir, settings.setup, settings.site)
    return (*_host_key(settings), *place, *settings.extra_args)
