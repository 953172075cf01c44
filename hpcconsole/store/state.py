"""A run as the sum of its journal's events. Applying an event is the only way to change it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from hpcconsole.backends.topology import Topology
from hpcconsole.base import hostlist
from hpcconsole.config import Settings
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.marks import marks
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import LIVE, Status
from hpcconsole.diagnosis.verdict import Exit, Verdict, untested
from hpcconsole.readers.facts import Facts, Sheet
from hpcconsole.readers.metrics import Series
from hpcconsole.store import events, format1, past
from hpcconsole.store.model import (
    Allocation,
    Attempt,
    BurnIn,
    CaseRun,
    Definition,
    Job,
    LaterTest,
    LogCopy,
    NodeHardware,
    Options,
    Step,
)

# Going through the enum is slow enough to show in the replay of a large run.
_WAITING, _QUEUED, _RUNNING = Status.WAITING, Status.QUEUED, Status.RUNNING


class Run(Struct, eq=False, weakref=True):
    id: str
    created: float
    settings: Settings
    options: Options
    cases: list[CaseRun] = []
    by_id: dict[str, CaseRun] = {}
    steps: dict[str, Step] = {}
    definitions: dict[str, Definition] = {}
    jobs: dict[str, Job] = {}
    jobs_out: dict[str, Job] = {}
    """Those that still hold a step that has not ended."""
    allocations: dict[str, Allocation] = {}
    live: dict[Attempt, None] = {}
    """The attempts that have no verdict yet, as an ordered set."""
    counts: Counter[Status] = field(default_factory=Counter)
    """Retests are evidence, and are not counted."""
    concluded: list[Attempt] = []
    """In the order of their verdicts."""
    facts: dict[str, dict[str, set[str]]] = {}
    """What it ran on: a fact's name, each value, and the nodes that had it."""
    sheets: list[Sheet] = []
    """What the facts that its tests read are stored against."""
    hardware: dict[str, str] = {}
    """In a sweep, each node's kind."""
    nodes: dict[str, NodeHardware] = {}
    """The same, field by field. Empty in a run of format 1."""
    topology: Topology = field(default_factory=Topology)
    unusable: dict[str, str] = {}
    """The swept nodes that could take no job as the run began, and why."""
    left_out: dict[str, list[str]] = {}
    """For a test's id without nodes, those that it is meant for and that have no case of it."""
    later: list[LaterTest] = []
    """The tests of a check's later phases, whether or not they have cases yet."""
    omitted: dict[str, str] = {}
    """Why a test of a check cannot run on these nodes, by its id without nodes."""
    partners: tuple[str, ...] = ()
    """Nodes that only make up a check's pairs and groups. They are in `nodes`, not `hardware`."""
    diagnosis: Diagnosis | None = None
    """Read it through `fleet.diagnosis_of`, which also serves runs that stored none."""
    failed_builds: dict[str, int] = {}
    """The index of the case that has each one's error."""
    burn_in: BurnIn | None = None
    judged_anew: bool = False
    undiagnosed: bool = False
    """A sweep has verdicts that its diagnosis has not seen."""
    cancelled: bool = False
    stale: tuple[float, str] | None = None
    """Since when, and why, its driver has not heard from the cluster."""
    version: int = 0
    """How many events it has applied."""
    on_change: Callable[[Attempt], None] | None = None
    _last_sizes: list[int] = []

    @property
    def finished(self) -> bool:
        return self.round_is_over and not (self.burn_in and self.burn_in.is_open)

    @property
    def round_is_over(self) -> bool:
        return not self.live and not self.undiagnosed

    @property
    def round(self) -> int:
        """0 unless it is a burn-in."""
        return self.burn_in.round if self.burn_in else 0

    @property
    def unfinished(self) -> int:
        return sum(self.counts[status] for status in LIVE)

    @property
    def cluster(self) -> str:
        return self.settings.name or self.settings.ssh or self.options.host

    @property
    def backend(self) -> str:
        return self.settings.scheduler or "import"

    @property
    def has_cluster(self) -> bool:
        """False for an import, of output files or of a bundle."""
        return bool(self.settings.scheduler) and not self.settings.from_bundle

    @property
    def remote(self) -> str:
        return f"{self.settings.workdir}/{self.id}"

    def apply(self, event: events.Event) -> None:
        self.version += 1
        _HANDLERS[type(event)](self, event)

    def _changed(self, attempt: Attempt) -> None:
        """Brings its status and the counts up to date, and tells the listener."""
        if attempt in self.live:
            step = attempt.current
            if step.started or step.exit:
                attempt.status = _RUNNING
            else:
                attempt.status = _QUEUED if step.job else _WAITING
        if attempt.status is not attempt.case.status or attempt.finding:
            self._recount(attempt.case)
        if self.on_change:
            self.on_change(attempt)

    def _recount(self, case: CaseRun) -> None:
        last = case.attempts[-1]
        before, case.status = case.status, (last.finding or last).status
        if case.status is not before and not case.retest:
            self.counts[case.status] += 1
            self.counts[before] -= 1

    def _attach(self, step: Step, job: Job, task: int) -> None:
        self._release(step)
        step.job, step.task = job, task
        job.live.setdefault(task, {})[step] = None
        self.jobs_out[job.token] = job

    def _release(self, step: Step) -> None:
        """Takes the step out of what its job has yet to finish."""
        if (job := step.job) and step in job.live.get(step.task, ()):
            del job.live[step.task][step]
            if not job.live[step.task]:
                del job.live[step.task]
            if not job.live:
                del self.jobs_out[job.token]

    def _add_attempt(
        self,
        case: CaseRun,
        event: events.CasesAdded | events.AttemptsAdded,
        new: events.NewCase | events.NewAttempt,
        kept_steps: list[Step],
    ) -> None:
        number, definition = len(case.attempts) + 1, self.definitions[new.definition]
        attempt = Attempt(
            case=case,
            number=number,
            definition=definition,
            created=event.at,
            hosts=case.nodes if new.hosts is None else new.hosts,
            deadline=event.deadline,
            retries=new.retries,
            settings=self.settings,
            steps=kept_steps,
        )
        stages, stem = definition.stages or ("",), case.stem or case.index
        for index in range(len(kept_steps), len(stages)):
            step = Step(attempt, index, stages[index], f"{stem}.{number}.{index}")
            attempt.steps.append(step)
            self.steps[step.key] = step
        case.attempts.append(attempt)
        self.live[attempt] = None
        self._recount(case)
        if self.on_change:
            self.on_change(attempt)

    def _on_defined(self, event: events.Defined) -> None:
        self.definitions[event.digest] = Definition(**asdict(event))

    def _on_cases_added(self, event: events.CasesAdded) -> None:
        for new in event.cases:
            test = self.definitions[new.definition].name
            case = CaseRun(len(self.cases), new.id, test, new.params, new.nodes, new.retest)
            case.ticket, case.batch = new.ticket, new.batch
            if self.burn_in:
                case.stem = f"r{self.burn_in.round}-{case.index}"
            self.cases.append(case)
            self.by_id[case.id] = case
            if not case.retest:
                self.counts[case.status] += 1
            self._add_attempt(case, event, new, [])

    def _on_round_began(self, event: events.RoundBegan) -> None:
        fresh = Run(self.id, self.created, self.settings, self.options)
        for name in _OF_ONE_ROUND:
            setattr(self, name, getattr(fresh, name))
        self.facts = {name: self.facts[name] for name in self.facts if name == "scheduler"}
        self.burn_in = BurnIn(event.number, event.ledger, event.ledger, past_cases=len(event.past))
        self.diagnosis = event.diagnosis
        self._on_cases_added(event)
        for kept in event.past:
            definition = self.definitions[kept.case.definition]
            case = past.as_case(kept, len(self.cases), definition, self.settings)
            self.cases.append(case)
            self.by_id[case.id] = case

    def _on_rounds_ended(self, event: events.RoundsEnded) -> None:
        assert self.burn_in
        ledger, ending = event.ledger, event.ending
        self.burn_in = replace(self.burn_in, ledger=ledger, ending=ending, is_open=False)
        self.diagnosis = event.diagnosis
        for case, mark in past.final_marks(self.cases, ledger, event.diagnosis):
            case.last.finding = mark
            self._recount(case)

    def _on_attempts_added(self, event: events.AttemptsAdded) -> None:
        if self.burn_in:
            self.burn_in = replace(self.burn_in, is_open=True)
        if event.asked:
            self.cancelled = False
        for new in event.attempts:
            case = self.cases[new.case]
            self._add_attempt(case, event, new, case.last.steps[: new.resume])

    def _on_settings_changed(self, event: events.SettingsChanged) -> None:
        self.settings = event.settings
        flags = tuple(dict.fromkeys([*self.options.flags, *event.flags]))
        self.options = replace(self.options, flags=flags)

    def _on_intended(self, event: events.Intended) -> None:
        fields = asdict(event)
        del fields["tasks"]
        job = self.jobs[event.token] = Job(**fields)
        if allocation := self.allocations.get(job.allocation):
            job.id, job.warning = allocation.id, allocation.warning
        for task, keys in enumerate(event.tasks):
            for key in keys:
                step = self.steps[key]
                self._attach(step, job, task)
                step.attempt.wait_reason = ""
                self._changed(step.attempt)

    def _on_allocating(self, event: events.Allocating) -> None:
        self.allocations[event.token] = Allocation(**asdict(event), held=set(event.nodes))

    def _on_allocation_changed(self, event: events.AllocationChanged) -> None:
        allocation = self.allocations[event.token]
        allocation.held.difference_update(event.given_back, event.lost)
        allocation.held.update(event.kept)
        allocation.lost.update(event.lost)
        for name in ("id", "warning", "closed", "abandoned", "dismissed", "over"):
            if value := getattr(event, name):
                setattr(allocation, name, value)

    def _on_resent(self, event: events.Resent) -> None:
        self.jobs[event.token].tries += 1

    def _on_accepted(self, event: events.Accepted) -> None:
        job = self.jobs[event.token]
        job.id, job.warning = event.id, event.warning
        for step in job.steps():
            if step.attempt.definition.stages and self.on_change:
                self.on_change(step.attempt)  # its next stage can go in now

    def _on_returned(self, event: events.Returned) -> None:
        for key in event.keys:
            step = self.steps[key]
            self._release(step)
            step.job = None
            if event.counted:
                step.returns += 1
            self._changed(step.attempt)

    def _on_noted(self, event: events.Noted) -> None:
        for key in event.keys:
            if (attempt := self.steps[key].attempt) in self.live:
                attempt.wait_reason = event.reason

    def _on_started(self, event: events.Started) -> None:
        step, job, task = self.steps[event.key], self.jobs[event.token], event.task
        job.began.add(task)
        if step.attempt in self.live:
            step.attempt.wait_reason = ""
            if not step.exit and (step.job is not job or step.task != task):
                self._attach(step, job, task)
        step.started, step.job_id = event.at, event.job
        step.nodes, step.cpus = event.nodes, event.cpus
        self._changed(step.attempt)

    def _on_exited(self, event: events.Exited) -> None:
        step = self.steps[event.key]
        step.exit = Exit._make(_exit_fields(event))
        self._release(step)
        self._changed(step.attempt)

    def _on_concluded(self, event: events.Concluded) -> None:
        attempt = self.cases[event.case].attempts[event.attempt - 1]
        self._conclude(attempt, event.verdict, event.at, event)

    def _on_concluded_in_words(self, event: events.ConcludedInWords) -> None:
        attempt = self.cases[event.case].attempts[event.attempt - 1]
        self._conclude(attempt, format1.verdict_of(event, attempt), event.at, event)

    def _conclude(self, attempt: Attempt, verdict: Verdict, at: float, event: events.Ended) -> None:
        if attempt not in self.live:
            return
        del self.live[attempt]
        attempt.verdict, attempt.status, attempt.concluded = verdict, verdict.status, at
        attempt.wait_reason = ""
        attempt.evidence, attempt.metrics = event.evidence, event.metrics
        self.share_sizes(event.metrics)
        attempt.named = event.named
        if isinstance(verdict.cause, causes.BuildFailed):
            self.failed_builds[verdict.cause.build] = attempt.case.index
        if event.facts:
            attempt.facts = Facts(self.sheets[event.facts.sheet], event.facts.own)
        for step in attempt.steps:
            self._release(step)
        for log in event.logs:
            attempt.steps[log.stage].logs[log.stream] = LogCopy(log.size, log.head, log.blob)
        if event.nodes and not attempt.current.nodes:
            attempt.current.nodes = hostlist.expand(event.nodes)
        self._changed(attempt)
        self.concluded.append(attempt)
        if attempt.case.nodes or self.later:
            self.undiagnosed = True

    def share_sizes(self, metrics: list[Series]) -> None:
        """Lets curves with equal sizes use the same numbers, which saves a fifth of the memory."""
        for series in metrics:
            if series.sizes == self._last_sizes:
                series.sizes[:] = self._last_sizes
            elif series.sizes:
                self._last_sizes = series.sizes

    def _on_cancelling(self, event: events.Cancelling) -> None:
        if event.all:
            self.cancelled = True
        for case, number in event.attempts:
            attempt = self.cases[case].attempts[number - 1]
            if attempt in self.live:
                attempt.cancelling, attempt.wait_reason = True, "cancelling"
                self._changed(attempt)

    def _on_stopping(self, event: events.Stopping) -> None:
        self.cases[event.case].attempts[event.attempt - 1].stopping = event.verdict

    def _on_facts_seen(self, event: events.FactsSeen) -> None:
        for name, value in event.facts.items():
            self.facts.setdefault(name, {}).setdefault(value, set()).update(event.nodes)

    def _on_sheet_added(self, event: events.SheetAdded) -> None:
        self.sheets.append(event.sheet)

    def _on_hardware_seen(self, event: events.HardwareSeen) -> None:
        self.hardware |= {node: kind for kind, nodes in event.kinds.items() for node in nodes}
        self.nodes |= {node: hardware for hardware, nodes in event.described for node in nodes}
        self.topology, self.unusable = event.topology, event.unusable
        self.left_out = event.left_out

    def _on_check_planned(self, event: events.CheckPlanned) -> None:
        self.later, self.omitted, self.partners = event.later, event.omitted, tuple(event.partners)
        self.nodes |= event.partners

    def _on_judged(self, event: events.Judged) -> None:
        self.judged_anew = self.undiagnosed = False
        if self.burn_in:
            self.burn_in = replace(self.burn_in, own_diagnosis=event.diagnosis)
        if self.round <= 1:  # one round's must not take the place of that of all before it
            self.diagnosis = event.diagnosis
        marked = marks(event.diagnosis)
        # The retests that confirmed a fault still show it after a rerun has cleared the node.
        earlier = marks(Diagnosis(findings=event.diagnosis.cleared))
        for case in self.cases:
            mark = marked.get(case.id) or (earlier.get(case.id) if case.retest else None)
            last = case.last
            if mark or last.finding:
                last.finding = mark if last.status is Status.PASSED else None
                self._recount(case)

    def _on_diagnosed_in_words(self, event: events.DiagnosedInWords) -> None:
        allowed = self.options.allow_untested
        found = {
            key: untested(causes.Doubt(why), allowed=allowed) for key, why in event.doubts.items()
        }
        found |= {
            key: Verdict(Status.FAILED, causes.Outlier(why)) for key, why in event.outliers.items()
        }
        for case in self.cases:
            if case.last.finding or case.id in found:
                case.last.finding = found.get(case.id)
                self._recount(case)
        self.undiagnosed = False

    def _on_link_changed(self, event: events.LinkChanged) -> None:
        self.stale = (event.since, event.why) if event.why else None

    def _on_lease_taken(self, event: events.LeaseTaken) -> None:
        self.stale = None

    def _on_lease_released(self, event: events.LeaseReleased) -> None:
        pass


_OF_ONE_ROUND = (
    *("cases", "by_id", "steps", "jobs", "jobs_out", "live", "counts", "concluded"),
    *("sheets", "failed_builds", "undiagnosed", "allocations"),
)
_exit_fields = attrgetter(*Exit._fields)
_HANDLERS: dict[type, Callable[[Run, Any], None]] = {
    events.Defined: Run._on_defined,
    events.CasesAdded: Run._on_cases_added,
    events.AttemptsAdded: Run._on_attempts_added,
    events.SettingsChanged: Run._on_settings_changed,
    events.Intended: Run._on_intended,
    events.Allocating: Run._on_allocating,
    events.AllocationChanged: Run._on_allocation_changed,
    events.Resent: Run._on_resent,
    events.Accepted: Run._on_accepted,
    events.Returned: Run._on_returned,
    events.Noted: Run._on_noted,
    events.Started: Run._on_started,
    events.Exited: Run._on_exited,
    events.Concluded: Run._on_concluded,
    events.ConcludedInWords: Run._on_concluded_in_words,
    events.Cancelling: Run._on_cancelling,
    events.Stopping: Run._on_stopping,
    events.FactsSeen: Run._on_facts_seen,
    events.SheetAdded: Run._on_sheet_added,
    events.HardwareSeen: Run._on_hardware_seen,
    events.CheckPlanned: Run._on_check_planned,
    events.Judged: Run._on_judged,
    events.DiagnosedInWords: Run._on_diagnosed_in_words,
    events.RoundBegan: Run._on_round_began,
    events.RoundsEnded: Run._on_rounds_ended,
    events.LinkChanged: Run._on_link_changed,
    events.LeaseTaken: Run._on_lease_taken,
    events.LeaseReleased: Run._on_lease_released,
}
