"""A run as the sum of its journal's events. Applying an event is the only way to change it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from hpcconsole.base import hostlist
from hpcconsole.config import Settings
from hpcconsole.diagnosis.findings import Findings
from hpcconsole.diagnosis.status import LIVE, Status
from hpcconsole.diagnosis.verdict import Exit, Verdict, untested
from hpcconsole.readers.metrics import Series
from hpcconsole.store.model import Attempt, Blob, CaseRun, Definition, Job, LogCopy, Options, Step

Event = dict[str, Any]
T = TypeVar("T")
# Going through the enum is slow enough to show in the replay of a large run.
_STATUSES = {status.value: status for status in Status}
_WAITING, _QUEUED, _RUNNING = Status.WAITING, Status.QUEUED, Status.RUNNING


def restored(kind: type[T], stored: dict[str, Any]) -> T:
    """A record from JSON, with its lists as tuples again."""
    names = kind.__annotations__
    return kind(**{k: tuple(v) if type(v) is list else v for k, v in stored.items() if k in names})


@dataclass(eq=False)
class Run:
    id: str
    created: float
    settings: Settings
    options: Options
    cases: list[CaseRun] = field(default_factory=list)
    by_id: dict[str, CaseRun] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    definitions: dict[str, Definition] = field(default_factory=dict)
    jobs: dict[str, Job] = field(default_factory=dict)
    jobs_out: dict[str, Job] = field(default_factory=dict)
    """Those that still hold a step that has not ended."""
    live: dict[Attempt, None] = field(default_factory=dict)
    counts: Counter[Status] = field(default_factory=Counter)
    """Retests are evidence, and are not counted."""
    concluded: list[Attempt] = field(default_factory=list)
    """In the order of their verdicts."""
    facts: dict[str, dict[str, set[str]]] = field(default_factory=dict)
    """What it ran on: a fact's name, each value, and the nodes that had it."""
    hardware: dict[str, str] = field(default_factory=dict)
    """In a sweep, each node's kind."""
    findings: Findings = field(default_factory=Findings)
    undiagnosed: bool = False
    cancelled: bool = False
    stale: tuple[float, str] | None = None
    """Since when, and why, its driver has not heard from the cluster."""
    version: int = 0
    on_change: Callable[[Attempt], None] | None = None

    @property
    def finished(self) -> bool:
        return not self.live and not self.undiagnosed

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
    def remote(self) -> str:
        return f"{self.settings.workdir}/{self.id}"

    def apply(self, event: Event) -> None:
        self.version += 1
        _HANDLERS[event["e"]](self, event)

    def _changed(self, attempt: Attempt) -> None:
        if attempt in self.live:
            step = attempt.current
            begun = step.started or step.exit
            attempt.status = _RUNNING if begun else _QUEUED if step.job else _WAITING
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
        if (job := step.job) and step in job.live.get(step.task, ()):
            del job.live[step.task][step]
            if not job.live[step.task]:
                del job.live[step.task]
            if not job.live:
                del self.jobs_out[job.token]

    def _add_attempt(self, case: CaseRun, event: Event, row: dict[str, Any]) -> None:
        number, definition = len(case.attempts) + 1, self.definitions[row["definition"]]
        kept = row.get("resume", 0)
        attempt = Attempt(
            case,
            number,
            definition,
            event["at"],
            tuple(row.get("hosts", case.nodes)),
            event.get("deadline"),
            row.get("retries", 0),
            self.settings,
            case.attempts[-1].steps[:kept] if kept else [],
        )
        for index, name in enumerate((definition.stages or ("",))[kept:], kept):
            step = Step(attempt, index, name, f"{case.index}.{number}.{index}")
            attempt.steps.append(step)
            self.steps[step.key] = step
        case.attempts.append(attempt)
        self.live[attempt] = None
        self._recount(case)
        if self.on_change:
            self.on_change(attempt)

    def _on_definition(self, event: Event) -> None:
        self.definitions[event["digest"]] = restored(Definition, event)

    def _on_cases(self, event: Event) -> None:
        for row in event["cases"]:
            nodes, retest = tuple(row.get("nodes", ())), row.get("retest", False)
            test = self.definitions[row["definition"]].name
            case = CaseRun(len(self.cases), row["id"], test, row["params"], nodes, retest)
            self.cases.append(case)
            self.by_id[case.id] = case
            self.counts[case.status] += not retest
            self._add_attempt(case, event, row)

    def _on_attempts(self, event: Event) -> None:
        self.cancelled &= not event.get("asked")
        for row in event["attempts"]:
            self._add_attempt(self.cases[row["case"]], event, row)

    def _on_settings(self, event: Event) -> None:
        self.settings = restored(Settings, event["settings"])
        self.options = replace(self.options, flags=(*self.options.flags, *event["flags"]))

    def _on_intent(self, event: Event) -> None:
        job = self.jobs[event["token"]] = restored(Job, event)
        for task, keys in enumerate(event["tasks"]):
            for key in keys:
                step = self.steps[key]
                self._attach(step, job, task)
                step.attempt.reason = ""
                self._changed(step.attempt)

    def _on_resent(self, event: Event) -> None:
        self.jobs[event["token"]].tries += 1

    def _on_accepted(self, event: Event) -> None:
        job = self.jobs[event["token"]]
        job.id, job.warning = event["id"], event.get("warning", "")
        for step in job.steps():
            if step.attempt.definition.stages and self.on_change:
                self.on_change(step.attempt)  # its next stage can go in now

    def _on_returned(self, event: Event) -> None:
        for key in event["keys"]:
            step = self.steps[key]
            self._release(step)
            step.job = None
            step.returns += event.get("counted", False)
            self._changed(step.attempt)

    def _on_note(self, event: Event) -> None:
        for key in event["keys"]:
            if (attempt := self.steps[key].attempt) in self.live:
                attempt.reason = event["reason"]

    def _on_started(self, event: Event) -> None:
        step, job, task = self.steps[event["key"]], self.jobs[event["token"]], event["task"]
        job.began.add(task)
        if step.attempt in self.live:
            step.attempt.reason = ""
            if not step.exit and (step.job is not job or step.task != task):
                self._attach(step, job, task)
        step.started, step.job_id = event["at"], event["job"]
        step.nodes, step.cpus = tuple(event["nodes"]), event.get("cpus", "")
        self._changed(step.attempt)

    def _on_exited(self, event: Event) -> None:
        step = self.steps[event["key"]]
        step.exit = restored(Exit, event)
        self._release(step)
        self._changed(step.attempt)

    def _on_verdict(self, event: Event) -> None:
        attempt = self.cases[event["case"]].attempts[event["attempt"] - 1]
        if attempt not in self.live:
            return
        del self.live[attempt]
        attempt.status, attempt.reason = _STATUSES[event["status"]], event.get("reason", "")
        attempt.cause, attempt.concluded = event.get("cause", ""), event["at"]
        attempt.evidence = event.get("evidence", ())
        attempt.metrics = list(map(Series._make, event.get("metrics", ())))
        for step in attempt.steps:
            self._release(step)
        for stage, stream, size, head, blob in event.get("logs", ()):
            attempt.steps[stage].logs[stream] = LogCopy(size, head, Blob(*blob))
        if "nodes" in event:
            attempt.current.nodes = attempt.current.nodes or hostlist.expand(event["nodes"])
        self._changed(attempt)
        self.concluded.append(attempt)
        self.undiagnosed |= bool(attempt.case.nodes)

    def _on_cancelling(self, event: Event) -> None:
        self.cancelled |= event.get("all", False)
        for case, number in event["attempts"]:
            attempt = self.cases[case].attempts[number - 1]
            if attempt in self.live:
                attempt.cancelling, attempt.reason = True, "cancelling"
                self._changed(attempt)

    def _on_facts(self, event: Event) -> None:
        for name, value in event["facts"].items():
            self.facts.setdefault(name, {}).setdefault(value, set()).update(event.get("nodes", ()))

    def _on_hardware(self, event: Event) -> None:
        self.hardware |= {node: kind for kind, nodes in event["kinds"].items() for node in nodes}

    def _on_findings(self, event: Event) -> None:
        stale = self.findings
        self.findings = Findings(**{key: event[key] for key in event.keys() - {"e"}})
        allowed = self.options.allow_untested
        found = {key: untested(why, allowed) for key, why in self.findings.doubts.items()}
        found |= {key: Verdict(Status.FAILED, why) for key, why in self.findings.outliers.items()}
        for case in (self.by_id[key] for key in {*stale.outliers, *stale.doubts, *found}):
            case.last.finding = found.get(case.id)
            self._recount(case)
        self.undiagnosed = False

    def _on_link(self, event: Event) -> None:
        self.stale = (event["since"], event["why"]) if event["why"] else None

    def _on_driver(self, event: Event) -> None:
        self.stale = None

    def _on_released(self, event: Event) -> None:
        pass


_HANDLERS = {name[4:]: method for name, method in vars(Run).items() if name.startswith("_on_")}
