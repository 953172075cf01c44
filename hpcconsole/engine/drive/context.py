"""What the parts of a driver share."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.text import one_line
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.plan import Planner
from hpcconsole.readers.metrics import Series
from hpcconsole.store import events
from hpcconsole.store.journal import Writer
from hpcconsole.store.model import Attempt, Step
from hpcconsole.store.state import Run


@dataclass
class Context:
    run: Run
    folder: Path
    journal: Writer
    cluster: Cluster
    planner: Planner
    endings: dict[Attempt, tuple[Verdict, str]] = field(default_factory=dict)
    """Attempts that end without an exit record: the verdict and nodes, until the logs are in."""
    stopping: dict[Attempt, Verdict] = field(default_factory=dict)
    """Attempts whose jobs must be taken out of the queue, and their verdicts after that."""
    noticed: dict[Step, float] = field(default_factory=dict)
    """When each live step's last record was read, on the monotonic clock."""
    spent: list[str] = field(default_factory=list)
    """Files and folders of ended attempts, to delete if they are empty: inodes are under quota."""
    troubles: dict[str, str] = field(default_factory=dict)
    """Why a part of the driver is not getting answers."""

    def emit(self, event: events.Event) -> None:
        self.journal.add(event)
        self.run.apply(event)

    def conclude(
        self,
        attempt: Attempt,
        verdict: Verdict,
        *,
        metrics: Iterable[Series] = (),
        logs: Iterable[events.KeptLog] = (),
        evidence: Iterable[str] = (),
        nodes: str = "",
    ) -> None:
        self.emit(
            events.Concluded(
                case=attempt.case.index,
                attempt=attempt.number,
                at=time.time(),
                verdict=verdict,
                evidence=list(evidence),
                metrics=list(metrics),
                logs=list(logs),
                nodes=nodes,
            )
        )
        for step in attempt.steps:
            self.noticed.pop(step, None)
        last = attempt.steps[-1]
        if last.job and last.exit and not last.exit.stopped:
            self.spent += [f"work/{attempt.folder}", last.log_name("stderr")]
            self.spent += [f"jobs/{last.job.token}.{last.task}.log"] * (
                last.task not in last.job.live
            )

    def end(self, attempt: Attempt, verdict: Verdict, nodes: str = "") -> None:
        if attempt in self.run.live:
            self.endings.setdefault(attempt, (verdict, nodes))

    def note(self, steps: Iterable[Step], reason: str) -> None:
        """Says why these are still waiting or queued."""
        reason = one_line(reason)
        keys = [s.key for s in steps if s.attempt.wait_reason != reason and s is s.attempt.current]
        if keys:
            self.emit(events.Noted(keys=keys, reason=reason))
