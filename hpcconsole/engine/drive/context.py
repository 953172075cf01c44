"""What the parts of a driver share: the run, the world outside, and what they tell each other."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.clock import Clock
from hpcconsole.base.text import one_line
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.errands import Errands, Threads, Workers
from hpcconsole.engine.drive.holds import Holds
from hpcconsole.engine.drive.partitions import Partitions
from hpcconsole.engine.drive.workdir import Workdir
from hpcconsole.engine.plan import Planner
from hpcconsole.readers.metrics import Series
from hpcconsole.store import events
from hpcconsole.store.journal import Writer
from hpcconsole.store.model import Attempt, Job, Step
from hpcconsole.store.state import Run

_log = logging.getLogger(__name__)


class Outside(NamedTuple):
    """With the cluster and the journal, all that a driver touches. A simulation brings its own."""

    clock: Clock
    workdir: Workdir
    workers: Workers

    @classmethod
    def real(cls, cluster: Cluster, run: Run) -> Self:
        return cls(cluster.clock, Workdir(cluster.shell, run.remote), Threads(cluster.shell))


class Ending(NamedTuple):
    verdict: Verdict
    nodes: str = ""
    """A hostlist from the scheduler."""


class Context:
    def __init__(
        self, run: Run, folder: Path, journal: Writer, cluster: Cluster, outside: Outside
    ) -> None:
        self.run = run
        self.folder = folder
        self.journal = journal
        self.cluster = cluster
        self.clock = outside.clock
        self.workdir = outside.workdir
        self.errands = Errands(outside.workers, self.clock)
        self.partitions = Partitions(cluster, self.errands, self.clock)
        self.planner = Planner(run, cluster, read_partition=self.partitions.get)
        self.holds = Holds(run, self.clock)

        self.endings: dict[Attempt, Ending] = {}
        """Attempts that end without an exit record, until their logs are in."""
        self.stopping = {a: a.stopping for a in run.live if a.stopping}
        """Attempts whose jobs must be taken out of the queue, and their verdicts after that."""
        self.submitting: set[Job] = set()
        """Jobs whose submit is under way, so that the queue says nothing of them yet."""
        self.seen_pending: dict[Job, float] = {}
        """The jobs that the last poll found waiting in the queue, with that poll's moment."""
        self.spent: set[str] = set()
        """The logs of ended jobs, to delete if empty: inodes are under quota."""
        self.troubles: dict[str, str] = {}
        """Why a part of the driver is not getting answers."""

        # These moments are on the monotonic clock. The wall clock is read once, to place what
        # earlier drivers have stamped.
        self.began = self.now()
        self.noticed: dict[Step, float] = {}
        """When each live step's last record was read."""
        self.sent: dict[Job, float] = {}
        """When this driver's last submit of each job ended."""
        self._began_on_wall = self.clock.wall()
        self._last_verdict = self.began
        if run.concluded:
            self._last_verdict -= self._seconds_before_start(run.concluded[-1].concluded or 0)
        self._deadlines: dict[float, float] = {}
        self._cluster_ahead_of_boot = cluster.now() - self.clock.since_boot()

    def now(self) -> float:
        return self.clock.monotonic()

    def age(self, job: Job) -> float:
        """Seconds since it was submitted."""
        if job in self.submitting:
            return 0
        if job in self.sent:
            return self.now() - self.sent[job]
        return self._seconds_before_start(job.at) + self.now() - self.began

    def quiet_for(self) -> float:
        """Seconds since the last verdict."""
        return self.now() - self._last_verdict

    def has_passed(self, deadline: float) -> bool:
        """The first call fixes how far off a deadline is, so that no later jump moves it."""
        if deadline not in self._deadlines:
            self._deadlines[deadline] = self.clock.since_boot() + deadline - self.clock.wall()
        return self.clock.since_boot() > self._deadlines[deadline]

    def seconds_since(self, moment: float) -> float:
        """At least how long ago a moment on the cluster's clock was, whichever clock has jumped."""
        steady = self.clock.since_boot() + self._cluster_ahead_of_boot
        return max(0, min(steady, self.cluster.now()) - moment)

    def _seconds_before_start(self, stamp: float) -> float:
        return max(0, self._began_on_wall - stamp)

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
        named: tuple[str, ...] = (),
        facts: events.KeptFacts | None = None,
    ) -> None:
        cause = type(verdict.cause).__name__ if verdict.cause else "no cause"
        _log.debug("%s is %s: %s", attempt.current.key, verdict.status, cause)
        self.emit(
            events.Concluded(
                case=attempt.case.index,
                attempt=attempt.number,
                at=self.clock.wall(),
                verdict=verdict,
                evidence=list(evidence),
                metrics=list(metrics),
                logs=list(logs),
                nodes=nodes,
                named=named,
                facts=facts,
            )
        )
        self._last_verdict = self.now()
        for step in attempt.steps:
            self.noticed.pop(step, None)
        last = attempt.steps[-1]
        if last.job and last.exit and not last.exit.stopped and last.task not in last.job.live:
            self.spent.add(job_log_name(last.job, last.task))

    def end(self, attempt: Attempt, verdict: Verdict, nodes: str = "") -> None:
        """Gives it this verdict once its logs are in, unless it has one coming already."""
        if attempt in self.run.live:
            self.endings.setdefault(attempt, Ending(verdict, nodes))

    def is_being_stopped(self, step: Step) -> bool:
        return step.attempt.cancelling or step.attempt in self.stopping

    def spare(self, attempt: Attempt) -> None:
        """It is not stopped after all, so a stage that was passed over meanwhile has to go in."""
        del self.stopping[attempt]
        if self.run.on_change:
            self.run.on_change(attempt)

    def hand_back(self, steps: Iterable[Step], *, counted: bool = False) -> None:
        """Takes unstarted steps from their job, so that they go into another."""
        keys = []
        for step in steps:
            if not step.started:
                # A chain's later stages go too, since their jobs wait for the one that it leaves.
                keys += [each.key for each in step.attempt.steps[step.index :] if each.job]
        if keys:
            self.emit(events.Returned(keys=keys, counted=counted))

    def note(self, steps: Iterable[Step], reason: str) -> None:
        """Says why these are still waiting or queued."""
        reason = one_line(reason)
        keys = [s.key for s in steps if s.attempt.wait_reason != reason and s is s.attempt.current]
        if keys:
            self.emit(events.Noted(keys=keys, reason=reason))


def job_log_name(job: Job, task: int) -> str:
    """The file with what a job prints outside its cases."""
    return f"jobs/{job.token}.{task}.log"
