"""A cluster that answers: its queue, its nodes, and what an admin test left on it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.backends.base import Details
from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import NAME_PREFIX, Partition, Target
from hpcconsole.config import Settings

if TYPE_CHECKING:
    from hpcconsole.engine.admin import Holder
    from hpcconsole.store.logs import FileLog

__all__ = ["Connection", "Details", "Listing", "QueueJob", "is_ours"]


def is_ours(job: QueueJob) -> bool:
    """Whether it belongs to some run of hpcconsole."""
    return job.name.startswith(NAME_PREFIX)


class Connection(NamedTuple):
    cluster: Cluster
    """For the rest of the API. A front has the methods."""
    settings: Settings

    @property
    def cluster_name(self) -> str:
        return self.settings.cluster_name(self.host)

    @property
    def host(self) -> str:
        return self.cluster.host

    @property
    def user(self) -> str:
        return self.cluster.user

    @property
    def workdir(self) -> str:
        return self.cluster.workdir

    @property
    def scheduler(self) -> str:
        return self.cluster.backend.name

    @property
    def own_name(self) -> str:
        """What the cluster calls itself."""
        return self.cluster.backend.config.get("ClusterName") or self.host.split(".")[0]

    @property
    def notes(self) -> Sequence[str]:
        """What the user should know about the environment there."""
        return self.cluster.backend.notes

    def now(self) -> float:
        """By the cluster's clock."""
        return self.cluster.now()

    def partition(self, max_age: float = 20) -> Partition:
        settings = self.settings
        with self._out_of_the_way():
            return self.cluster.partition(settings.partition, settings.reservation, max_age)

    def my_jobs(self, max_age: float = 1) -> Listing:
        with self._out_of_the_way():
            return self.cluster.poll(time.monotonic() - max_age).listing

    def all_jobs(self) -> Listing:
        with self._out_of_the_way():
            return self.cluster.backend.everyone()

    def _out_of_the_way(self) -> AbstractContextManager[None]:
        """A slow scheduler must not hold up the verdicts of a run that shares the pipe."""
        shell = self.cluster.shell
        return shell.aside() if shell.has_a_driver else nullcontext()

    def explain(self, reason: str) -> str:
        """The scheduler's word for why a job waits, in plain words."""
        return self.cluster.backend.explain(reason)

    def details(self, job: QueueJob) -> Details:
        with self._out_of_the_way():
            return self.cluster.backend.details(job)

    def cancel_jobs(self, jobs: Sequence[QueueJob]) -> None:
        with self._out_of_the_way():
            self.cluster.backend.cancel([Target(job.name, job.id) for job in jobs])

    def job_log(self, details: Details, stream: str) -> FileLog:
        """The output file of a job that belongs to no run."""
        from hpcconsole.store.logs import FileLog

        path = details.stderr if stream == "stderr" and details.stderr else details.stdout
        return FileLog(lambda: self.cluster.shell, path)

    def admin_test(self) -> Holder | None:
        """The admin test that is running there, or that ended without undoing its changes."""
        from hpcconsole.engine import admin

        return admin.holder(self.cluster)

    def abandoned_admin_test(self) -> Holder | None:
        found = self.admin_test()
        return found if found and found.dead else None

    def undo_admin_test(self) -> str:
        """Returns what its cleanup printed."""
        from hpcconsole.engine import admin

        return admin.undo(self.cluster)
