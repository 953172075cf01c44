"""What a driver knows of the run's allocations, beyond what the journal has."""

from math import inf
from typing import NamedTuple

from msgspec import Struct

from hpcconsole.backends.model import Seen
from hpcconsole.base.clock import Clock
from hpcconsole.store.model import Allocation, Job
from hpcconsole.store.state import Run


class Report(NamedTuple):
    """How an allocation's script says that things stand."""

    number: int
    host: str
    age: int
    is_open: bool
    """Whether it has warmed its nodes up, and starts steps."""
    unready: frozenset[str]
    cold: frozenset[str]
    """No step can start on these."""
    is_ending: bool


class StepEnd(NamedTuple):
    fate: str
    """As `job/allocation.sh` names it."""
    noticed: float


class Hold(Struct, eq=False):
    """Moments are on the monotonic clock."""

    allocation: Allocation
    since: float
    """When this driver submitted it, or took it over."""
    submitting: bool = False
    report: Report | None = None
    began: float = inf
    opened: float = inf
    asked: float | None = None
    """When the oldest request went out that it has not answered."""
    last_request: float = -inf
    seen: Seen | None = None
    listed_nodes: set[str] = set()
    """Those that the last poll found in it."""
    polled: float = -inf
    in_state_since: float = inf
    """The first poll that found it as the last one did, listed or not."""
    used: dict[str, float] = {}
    """When each node last had a step, or one waiting for it."""
    last_step: float = -inf
    steps_spent: int = 0

    @property
    def takes_steps(self) -> bool:
        return not self.allocation.closed


class Holds:
    def __init__(self, run: Run, clock: Clock) -> None:
        self._run = run
        self._clock = clock
        self._holds: dict[str, Hold] = {}
        self._holds |= {
            token: Hold(each, clock.monotonic()) for token, each in run.allocations.items()
        }
        self.ends: dict[Job, StepEnd] = {}
        """Of the jobs whose steps are gone."""
        self.shunned: set[str] = set()
        """Nodes on which a step has failed to start. They get jobs of their own."""
        self.freed: dict[str, float] = {}
        """When we last let go of each node. The scheduler may still call it busy."""
        self.changed = False
        """Whether a waiting job may now have a place."""

    def __getitem__(self, token: str) -> Hold:
        if token not in self._holds:
            self._holds[token] = Hold(self._run.allocations[token], self._clock.monotonic())
        return self._holds[token]

    def out(self) -> list[Hold]:
        return [self[token] for token, each in self._run.allocations.items() if not each.over]

    def by_node(self) -> dict[str, Hold]:
        """The nodes that we hold, or wait for."""
        return {node: hold for hold in self.out() for node in hold.allocation.held}

    def jobs(self) -> dict[str, list[Job]]:
        """The jobs that are out as steps, by their allocation's token."""
        jobs: dict[str, list[Job]] = {}
        for job in self._run.jobs_out.values():
            if job.allocation:
                jobs.setdefault(job.allocation, []).append(job)
        return jobs

    def take_record(self, fields: dict[str, str]) -> None:
        """Raises LookupError or ValueError for a damaged one."""
        hold, now = self[fields["token"]], self._clock.monotonic()
        self.changed = True
        if "job" in fields:
            job = self._run.jobs[fields["job"]]
            self.ends.setdefault(job, StepEnd(fields["fate"], now))
            return
        report = Report(
            number=int(fields["number"]),
            host=fields["host"],
            age=int(fields["age"]),
            is_open=bool(fields["open"]),
            unready=frozenset(fields["unready"].split()),
            cold=frozenset(fields["cold"].split()),
            is_ending=bool(fields["ending"]),
        )
        hold.asked = None
        hold.began = min(hold.began, now - report.age)
        if report.is_open:
            hold.opened = min(hold.opened, now)
        if not hold.report or report.number > hold.report.number:
            hold.report = report


def hosts_of(job: Job) -> tuple[str, ...]:
    """Of a job that is out."""
    return job.hosts or next(job.steps()).attempt.hosts
