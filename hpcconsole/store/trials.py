"""A stored run's attempts as the trials that diagnosis takes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.checks import Metric
from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.evidence import Outcome, Trial
from hpcconsole.diagnosis.experiments import Purpose, Ticket
from hpcconsole.diagnosis.facts import expectations
from hpcconsole.diagnosis.results import Measure
from hpcconsole.diagnosis.status import LIVE, Status
from hpcconsole.diagnosis.verdict import CANCELLED, Verdict
from hpcconsole.readers.metrics import Series
from hpcconsole.store.definitions import Specs
from hpcconsole.store.later import still_owed
from hpcconsole.store.model import Attempt, CaseRun
from hpcconsole.store.state import Run

SAME_TIME = 120  # seconds between a control and its suspect, for jobs that had to go in turn
_BY_KIND = {
    Kind.FAILURE: Outcome.FAILED,
    Kind.NODE_FAILURE: Outcome.FAILED,
    Kind.HANG: Outcome.HUNG,
    Kind.SKIP: Outcome.SKIPPED,
}


class Trials:
    def __init__(self, run: Run, *, phases_to_come: bool = False) -> None:
        self._run = run
        self._phases_to_come = phases_to_come
        self._specs = Specs()
        self.thresholds: dict[tuple[str, str], float] = {}
        """The metrics' own, by test and metric. `of_sweep` fills them in."""
        self.bounded: set[tuple[str, str]] = set()
        """Likewise, those that have a bound of their own."""

    def of_sweep(self) -> list[Trial]:
        """Every attempt of every case that is tied to nodes which are to get a verdict."""
        swept = {*self._run.hardware, *self._run.partners}
        cases = [case for case in self._run.cases if case.nodes and swept.issuperset(case.nodes)]
        tests = {case: case_id(case.test, case.params) for case in cases}
        tickets = _made_up_tickets(cases, tests)
        trials = [
            self._trial(attempt, tests[case], case.ticket or tickets.get(case))
            for case in cases
            for attempt in case.attempts
        ]
        originals = {tests[case]: case for case in cases if not case.retest}
        for test, case in originals.items():
            for name, metric in self._metrics(case.last):
                if metric.threshold:
                    self.thresholds[test, name] = metric.threshold
                if metric.bounds_all(s.series for s in case.last.metrics if s.metric == name):
                    self.bounded.add((test, name))
        _void_stray_controls(trials, self._run)
        self._add_expectations(trials, originals)
        return [*trials, *self._left_out(), *self._not_reached(), *self._omitted()]

    def as_baseline(self) -> list[Trial]:
        """With the cases that merely happened to run on a node: they are its history too."""
        plain = [
            Trial(case.id, case.id, case.last.nodes, Outcome.PASSED, case.last.metrics)
            for case in self._run.cases
            if not case.nodes and case.status is Status.PASSED and case.last.nodes
        ]
        # What a finding was about is no standard to hold anything against.
        findings = self._run.diagnosis.findings if self._run.diagnosis else ()
        faulty = {case for finding in findings for case in finding.cases}
        return [trial for trial in self.of_sweep() if trial.case not in faulty] + plain

    def _trial(self, attempt: Attempt, test: str, ticket: Ticket | None) -> Trial:
        outcome = _outcome(attempt)
        trial = Trial(
            case=attempt.case.id,
            test=test,
            nodes=attempt.case.nodes,
            outcome=outcome,
            metrics=attempt.metrics,
            attempt=attempt.number,
            started=attempt.started,
            ended=attempt.ended,
            ticket=ticket,
            facts=attempt.facts,
        )
        for step in attempt.steps:
            if step.exit and step.exit.rises:
                trial.rises = (*trial.rises, *step.exit.rises)
            if step.job:
                trial.job = step.job.token
        if outcome is not Outcome.PASSED and attempt.verdict:
            trial.cause = _without_node(attempt.verdict)
            trial.named = _named(attempt)
        if attempt.status is Status.PASSED and isinstance(attempt.cause, causes.Remark):
            trial.remark = attempt.verdict
        if outcome is Outcome.FAILED:
            trial.breach = self._breach(attempt)
        return trial

    def _add_expectations(self, trials: Sequence[Trial], originals: dict[str, CaseRun]) -> None:
        pairs = [trial for trial in trials if len(trial.nodes) == 2 and trial.metrics]
        if not (pairs and self._run.sheets):
            return
        rates: dict[str, float | None] = {}
        for trial in trials:
            if trial.facts and (rate := expectations.port_rate(trial.facts)):
                rates[trial.nodes[0]] = rate
        benchmarks = {test: self._host_benchmark(case.last) for test, case in originals.items()}
        for trial in pairs:
            benchmark = benchmarks.get(trial.test, "")
            trial.expected = expectations.mpi_bandwidth(trial, benchmark, rates)

    def _host_benchmark(self, attempt: Attempt) -> str:
        """The name of its MPI benchmark, if it has one whose buffers are in the hosts' memory."""
        if attempt.case.test == expectations.OWN_PROBE:
            return attempt.case.test
        with suppress(BadInput):
            if attempt.definition.table and (osu := self._specs.of(attempt).osu):
                return "" if osu.on_gpu else osu.benchmark
        return ""

    def _metrics(self, attempt: Attempt) -> list[tuple[str, Metric]]:
        """As its test defines them. An import has no test, and an old one may no longer load."""
        if attempt.definition.table:
            with suppress(BadInput):
                spec = self._specs.of(attempt)
                return [item for holder in (spec, *spec.stages) for item in holder.metrics.items()]
        return []

    def _breach(self, attempt: Attempt) -> Measure | None:
        cause = attempt.cause
        if not isinstance(cause, causes.BadOutput):
            return None
        for name, metric in self._metrics(attempt):
            for series in attempt.metrics:
                if series.metric == name == cause.metric and (found := _beyond(series, metric)):
                    return found
        return None

    def _left_out(self) -> Iterator[Trial]:
        """A node that no pair or group holds has no case to say that it is untested."""
        for test, nodes in self._run.left_out.items():
            for node in nodes:
                state = self._run.unusable.get(node)
                cause = causes.NodeUnusable("", state) if state else causes.NoPartners()
                verdict = Verdict(Status.ERROR, cause)
                yield Trial("", test, (node,), Outcome.NOT_RUN, cause=verdict, named=(node,))

    def _not_reached(self) -> Iterator[Trial]:
        """Likewise a node that a later phase of a check has not come to."""
        outcome = Outcome.PENDING if self._phases_to_come else Outcome.NOT_RUN
        never = CANCELLED if self._run.cancelled else Verdict(Status.ERROR, causes.NoPartners())
        for test, nodes in still_owed(self._run).items():
            for node in nodes:
                cause = None if self._phases_to_come else never
                if state := self._run.unusable.get(node):
                    cause = Verdict(Status.ERROR, causes.NodeUnusable("", state))
                yield Trial("", test, (node,), outcome, cause=cause, named=(node,))

    def _omitted(self) -> Iterator[Trial]:
        for test, why in self._run.omitted.items():
            cause = Verdict(Status.SKIPPED, causes.ClusterLacks(why))
            for node in self._run.hardware:
                yield Trial("", test, (node,), Outcome.EXCLUDED, cause=cause)


def _outcome(attempt: Attempt) -> Outcome:
    # A wrong or unread fact needs no retest, and the rules for facts judge it.
    only_facts = isinstance(attempt.cause, causes.WrongFact | causes.UnreadFact)
    if attempt.status is Status.PASSED or only_facts:
        return Outcome.PASSED
    if attempt.status in LIVE:
        return Outcome.PENDING
    if isinstance(attempt.cause, causes.NodeLacks | causes.ClusterLacks):
        return Outcome.EXCLUDED
    if isinstance(attempt.cause, causes.NeedsUnmet) and attempt.cause.status is Status.SKIPPED:
        return Outcome.SKIPPED
    return _BY_KIND.get(attempt.kind, Outcome.NOT_RUN)


def _named(attempt: Attempt) -> tuple[str, ...]:
    cause = attempt.cause
    if isinstance(cause, causes.NodeUnusable | causes.RuledOut | causes.NodeLacks):
        return (cause.node,)
    if isinstance(cause, causes.QueuedAtDeadline):
        return cause.busy
    return attempt.named


def _without_node(verdict: Verdict) -> Verdict:
    """So that nodes which did not run for one reason have equal reasons."""
    cause = verdict.cause
    if isinstance(cause, causes.NodeUnusable | causes.RuledOut | causes.NodeLacks):
        return Verdict(verdict.status, replace(cause, node=""))
    if isinstance(cause, causes.GaveUpWaiting) and cause.busy:
        return Verdict(verdict.status, causes.StillBusy())
    if isinstance(cause, causes.QueuedAtDeadline) and cause.busy:
        return Verdict(verdict.status, causes.BusyAtDeadline())
    return verdict


def _beyond(series: Series, metric: Metric) -> Measure | None:
    if series.void:
        return None
    for size, value in series.points():
        low, high = metric.bounds_at(series.series, size, series.better)
        if low is not None and value < low:
            bound, better = low, "higher"
        elif high is not None and value > high:
            bound, better = high, "lower"
        else:
            continue
        return Measure(
            metric=series.metric,
            series=series.series,
            unit=series.unit,
            better=better,
            size=size,
            value=value,
            expected=bound,
            limit=bound,
        )
    return None


def _void_stray_controls(trials: Sequence[Trial], run: Run) -> None:
    """A control that the scheduler started long before or after the others shows nothing."""
    spans: dict[int, list[tuple[float, float]]] = defaultdict(list)
    controls = []
    for trial in trials:
        batch = run.by_id[trial.case].batch if trial.ticket else None
        if not (batch and trial.ticket and trial.started and trial.ended):
            continue
        if trial.ticket.purpose is Purpose.CONTROL:
            controls.append((trial, batch.id, trial.started, trial.ended))
        else:
            spans[batch.id].append((trial.started, trial.ended))
    for trial, batch_id, started, ended in controls:
        gaps = [max(start - ended, started - end) for start, end in spans[batch_id]]
        if min(gaps, default=0) > SAME_TIME:
            trial.outcome = Outcome.NOT_RUN


def _made_up_tickets(cases: Sequence[CaseRun], tests: dict[CaseRun, str]) -> dict[CaseRun, Ticket]:
    """Format 1 stored none. Each of its retests repeated a case, or was about its first node."""
    retests = [case for case in cases if case.retest and not case.ticket]
    if not retests:
        return {}
    originals: dict[tuple[str, tuple[str, ...]], CaseRun] = {}
    for case in cases:
        if not case.retest:
            originals[tests[case], case.nodes] = case
            for node in case.nodes:
                if (tests[case], (node,)) not in originals or case.status is not Status.PASSED:
                    originals[tests[case], (node,)] = case
    tickets = {}
    for case in retests:
        repeated = originals.get((tests[case], case.nodes)) if len(case.nodes) > 1 else None
        original = repeated or originals[tests[case], case.nodes[:1]]
        tickets[case] = Ticket(
            case=original.id,
            attempt=max(1, sum(each.created <= case.last.created for each in original.attempts)),
            purpose=Purpose.REPEAT if repeated else Purpose.SUSPECT,
            batch=case.index,
            round=1,
            about=case.nodes if repeated else case.nodes[:1],
        )
    return tickets
