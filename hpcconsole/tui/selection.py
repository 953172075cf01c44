"""What is picked on one screen and shown on another."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hpcconsole.api import RunHandle
    from hpcconsole.api.connection import Connection, Details, QueueJob
    from hpcconsole.api.snapshot import Snapshot
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run


class OtherJob(NamedTuple):
    """One from the queue, which belongs to no run."""

    cluster: Connection
    job: QueueJob
    details: Details


@dataclass
class Selection:
    handle: RunHandle | None = None
    """The open run's, for its logs. Whatever changes the run takes a handle of its own."""
    snapshot: Snapshot | None = None
    why_no_run: str = "Reading the latest run…"
    case: CaseRun | None = None
    """The one that Logs and Plots are about."""
    marked_cases: set[Hashable] = field(default_factory=set)
    """Their indexes."""
    marked_runs: set[str] = field(default_factory=set)
    other_job: OtherJob | None = None
    """Logs shows its output in place of the case's."""

    @property
    def run(self) -> Run | None:
        return self.snapshot.run if self.snapshot else None

    def open(self, handle: RunHandle, snapshot: Snapshot) -> None:
        self.handle, self.snapshot = handle, snapshot
        self.case, self.marked_cases = snapshot.run.cases[0], set()

    def keep_up(self) -> None:
        """Each round of a burn-in has new cases in place of the old."""
        if self.run and self.case and self.run.by_id.get(self.case.id) is not self.case:
            self.case = self.run.by_id.get(self.case.id, self.run.cases[0])
            own = range(self.run.counts.total())  # the others' indexes are not what they were
            self.marked_cases -= {index for index in self.marked_cases if index not in own}

    def step_case(self, steps: int) -> None:
        if self.run and self.case:
            self.case = self.run.cases[(self.case.index + steps) % len(self.run.cases)]
            self.other_job = None
