"""The parts of a run: cases, their attempts, an attempt's steps, and the jobs that hold those."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from hpcconsole.config import Settings
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.experiments import Purpose, Ticket
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Exit, Verdict
from hpcconsole.readers.facts import Facts
from hpcconsole.readers.metrics import Series
from hpcconsole.store.values import Batch as Batch
from hpcconsole.store.values import Blob as Blob
from hpcconsole.store.values import BurnIn as BurnIn
from hpcconsole.store.values import Definition as Definition
from hpcconsole.store.values import LaterTest as LaterTest
from hpcconsole.store.values import LogCopy as LogCopy
from hpcconsole.store.values import NodeHardware as NodeHardware
from hpcconsole.store.values import Options as Options
from hpcconsole.store.values import Origin as Origin
from hpcconsole.store.values import Past as Past

# A large run has many of the following, and a Struct is made several times as fast as a dataclass.


class Job(Struct, eq=False):
    """One submission. Its tasks are an array's members, or just task 0."""

    token: str
    name: str
    at: float
    size: int
    script: Blob
    command: str
    after: str = ""
    """The id of the job that it waits for."""
    packed: bool = False
    where: str = "job"
    host: str = ""
    """Of the login node, for a job that is a process there."""
    allocation: str = ""
    """The token of the one in which it runs as a step. It then has that one's id."""
    hosts: tuple[str, ...] = ()
    """The nodes of a job that is a step."""
    id: str = ""
    """Empty until we know that the scheduler took it."""
    warning: str = ""
    tries: int = 1
    live: dict[int, dict[Step, None]] = {}
    """Each task's steps that have not ended."""
    began: set[int] = set()
    """The tasks in which a step has started."""

    def steps(self) -> Iterator[Step]:
        return (step for steps in self.live.values() for step in steps)


class Allocation(Struct, eq=False):
    """A submission that holds whole nodes, in which a sweep's jobs run as steps."""

    token: str
    name: str
    at: float
    nodes: tuple[str, ...]
    seconds: int
    gpus: int
    """On each node."""
    kind: tuple[str, ...]
    """The partition and the extra_args of the tests that it is for."""
    id: str = ""
    warning: str = ""
    held: set[str] = set()
    """Its nodes that have been neither given back nor lost."""
    lost: set[str] = set()
    closed: bool = False
    """It gets no more steps."""
    abandoned: str = ""
    """Why we gave it up, with whatever was running in it."""
    dismissed: bool = False
    """We cancelled it."""
    over: bool = False


class Step(Struct, eq=False):
    """One stage of an attempt. Most attempts have just one."""

    attempt: Attempt
    index: int
    name: str
    key: str
    """Names it in events, records and files."""
    job: Job | None = None
    task: int = 0
    returns: int = 0
    """How often it has come back unstarted from a job that ended."""
    started: float | None = None
    job_id: str = ""
    nodes: tuple[str, ...] = ()
    cpus: str = ""
    exit: Exit | None = None
    logs: dict[str, LogCopy] = {}

    @property
    def succeeded(self) -> bool:
        return bool(self.exit and self.exit.ok)

    def log_name(self, stream: str) -> str:
        return f"out/{self.key}.{stream.removeprefix('std')}"

    @property
    def shown_job(self) -> str:
        """Its job's id as the scheduler spells it: 7, or for an array's task 7_2 or 7[2]."""
        job = self.job
        if self.job_id or not job or not job.id:
            return self.job_id
        if "[]" in job.id:
            return job.id.replace("[]", f"[{self.task}]")
        if job.size == 1:
            return job.id
        without_cluster = job.id.partition(";")[0]
        return f"{without_cluster}_{self.task}"


class Attempt(Struct, eq=False):
    case: CaseRun
    number: int
    definition: Definition
    created: float
    hosts: tuple[str, ...]
    """Where it has to run, if anywhere."""
    deadline: float | None
    retries: int
    settings: Settings
    steps: list[Step] = []
    """A rerun that resumes shares the earlier stages with the attempt before it."""
    status: Status = Status.WAITING
    verdict: Verdict | None = None
    """None until it has ended."""
    wait_reason: str = ""
    """Why it is still waiting or queued, mostly in the scheduler's words."""
    cancelling: bool = False
    stopping: Verdict | None = None
    """What a driver that set out to cancel its job meant to call it."""
    concluded: float | None = None
    finding: Verdict | None = None
    """What diagnosis makes of a pass that is an outlier. The stored verdict stays as it is."""
    evidence: Sequence[str] = ()
    named: tuple[str, ...] = ()
    """Those of its nodes that the launcher, MPI or the program blamed for its failure."""
    metrics: list[Series] = []
    facts: Facts | None = None

    @property
    def current(self) -> Step:
        """The first step that has not succeeded, or else the last."""
        for step in self.steps:
            if not (step.exit and step.exit.ok):
                return step
        return step

    @property
    def shown(self) -> Verdict:
        """Diagnosis's verdict, or else its own, or else how it stands so far."""
        if verdict := self.finding or self.verdict:
            return verdict
        return Verdict(self.status, causes.Remark(self.wait_reason) if self.wait_reason else None)

    @property
    def cause(self) -> causes.Cause | None:
        return self.verdict.cause if self.verdict else None

    @property
    def kind(self) -> Kind:
        """Of its own cause, whatever diagnosis makes of it."""
        return self.verdict.kind if self.verdict else Kind.NONE

    @property
    def kept_as(self) -> str:
        """For a burn-in's case that went wrong only in earlier rounds, the id of the first such."""
        cause = self.shown.cause
        return cause.see if isinstance(cause, causes.FailedInRounds | causes.ErredInRounds) else ""

    @property
    def folder(self) -> str:
        """Its directory's name. A rerun that resumes keeps that of the attempt that began it."""
        return f"{self.case.stem or self.case.index}.{self.steps[0].attempt.number}"

    @property
    def nodes(self) -> tuple[str, ...]:
        """Where it ran, or else where it has to."""
        if len(self.steps) == 1:
            return self.steps[0].nodes or self.hosts
        nodes = dict.fromkeys(node for step in self.steps for node in step.nodes)
        return tuple(nodes) or self.hosts

    @property
    def job_id(self) -> str:
        return ",".join([job for step in self.steps if (job := step.shown_job)])

    @property
    def submitted(self) -> float | None:
        for step in self.steps:
            if step.job and step.attempt is self:
                return step.job.at
        return None

    @property
    def started(self) -> float | None:
        for step in self.steps:
            if step.attempt is self:
                return step.started
        return None

    @property
    def ended(self) -> float | None:
        exit = self.current.exit
        return exit.at if exit else None

    @property
    def duration(self) -> float | None:
        """Time spent running, without its build and the waits between stages."""
        spans = [
            step.exit.at - step.started - step.exit.building
            for step in self.steps
            if step.exit and step.started
        ]
        return max(0.0, sum(spans)) if spans else None

    @property
    def exit_code(self) -> int | None:
        exit = self.current.exit
        return exit.code if exit else None

    @property
    def went_wrong(self) -> bool:
        """Whether it ran and did not pass, and the site had no hand in that."""
        status = self.shown.status
        if status is Status.ERROR:
            unbuilt = self.current.exit is not None and self.current.exit.unbuilt
            return bool(self.started) and self.kind is not Kind.SITE and not unbuilt
        return status is Status.FAILED

    @property
    def mark(self) -> str:
        """For a pass after a failure: `flaky`, or `changed` if the test or the settings were."""
        if self.number == 1 or self.shown.status is not Status.PASSED:
            return ""
        failures = self.case.failures(before=self.number)
        if not failures:
            return ""
        for failure in failures:
            if failure.definition == self.definition and failure.settings == self.settings:
                return "flaky"
        return "changed"


class CaseRun(Struct, eq=False):
    index: int
    id: str
    test: str
    params: dict[str, str]
    nodes: tuple[str, ...]
    """In a sweep, the nodes that it is about."""
    retest: bool
    attempts: list[Attempt] = []
    status: Status = Status.WAITING
    """Its last attempt's, as shown."""
    ticket: Ticket | None = None
    """What a retest is about."""
    batch: Batch | None = None
    past: Past | None = None
    stem: str = ""
    """In a burn-in, what its files' names begin with in place of its index."""

    @property
    def control(self) -> bool:
        """Whether it is a retest of known-good nodes only."""
        return self.ticket is not None and self.ticket.purpose is Purpose.CONTROL

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]

    def failures(self, before: int) -> list[Attempt]:
        """The earlier attempts that ran and did not pass."""
        return [attempt for attempt in self.attempts[: before - 1] if attempt.went_wrong]
