"""A burn-in's stored round in the terms of diagnosis, and what is kept of it for the next."""

from collections.abc import Callable, Container, Iterator
from pathlib import Path

from msgspec.structs import replace

from hpcconsole.catalog.ids import case_id, split_id
from hpcconsole.diagnosis.burn_in import drift, folding
from hpcconsole.diagnosis.burn_in.drift import Drift
from hpcconsole.diagnosis.burn_in.folding import Result, Round
from hpcconsole.diagnosis.burn_in.ledger import Ledger
from hpcconsole.diagnosis.causes import ACCUSING
from hpcconsole.diagnosis.hardware import like_hardware
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import Status
from hpcconsole.store import fleet
from hpcconsole.store.events import KeptLog, NewCase, PastAttempt, PastStep
from hpcconsole.store.journal import read_blob
from hpcconsole.store.model import Attempt, Blob, CaseRun, Past
from hpcconsole.store.state import Run

# Of earlier rounds, whole attempts are kept within these limits.
_MOST_FAILURES, _FAILURES_BYTES = 300, 8 << 20
_LATEST_FAILURES = 3  # of one case, beside its first
_MOST_OTHERS, _OTHERS_BYTES = 200, 1 << 20
_VALUE_BYTES = 20


def folded(run: Run, seconds: float) -> Ledger:
    """The ledger with the present round, which has ended and took so long."""
    assert run.burn_in
    results = [_result(case) for case in run.cases if not case.retest]
    cut_short = run.cancelled and any(r.verdict.status is Status.CANCELLED for r in results)
    diagnosis = run.burn_in.own_diagnosis or Diagnosis()
    return folding.fold(
        run.burn_in.before, Round(run.round, results, diagnosis, seconds, cut_short)
    )


def _result(case: CaseRun) -> Result:
    attempt = _telling(case)
    assert attempt.verdict
    return Result(
        case=case.id,
        test=fleet.unplaced(case),
        nodes=case.nodes,
        ran_on=attempt.nodes,
        verdict=attempt.verdict,
        began=any(each.started for each in case.attempts),
        metrics=attempt.metrics,
    )


def _telling(case: CaseRun) -> Attempt:
    """Its last attempt, unless that is a retry or a rerun which would hide a failure."""
    return next((attempt for attempt in case.attempts if attempt.kind in ACCUSING), case.last)


def like_drifts(run: Run, ledger: Ledger) -> list[list[Drift]]:
    return drift.like_drifts(ledger, like_hardware(fleet.machine_of(run)))


def diagnose(
    run: Run, ledger: Ledger, kept: Container[str], *, goes_on: bool = False
) -> Diagnosis | None:
    """Of all the rounds in the ledger, or None if it is no sweep. `kept` has the ids at hand."""
    if not (run.burn_in and run.hardware):
        return None
    # These load numpy, which a report of any other run can spare.
    from hpcconsole.diagnosis.burn_in import verdicts
    from hpcconsole.store import outcome_making

    groups = like_drifts(run, ledger)
    drifting = drift.findings(groups, run.options.threshold, outcome_making.thresholds(run))
    found = verdicts.diagnose(ledger, run.burn_in.own_diagnosis or Diagnosis(), drifting)
    findings = []
    for finding in found.findings:
        # The ids of an earlier round's retests now stand for other cases, or for none.
        own = [name for name in finding.cases if name in ledger.cases]
        cases = finding.cases if finding.round == run.round and not goes_on else tuple(own)
        past_ids = (past_id(name, finding.round) for name in finding.cases)
        kept_as = next((name for name in past_ids if name in kept), "")
        findings.append(replace(finding, cases=cases, kept_as=kept_as))
    return replace(found, findings=tuple(findings))


def past_id(name: str, number: int) -> str:
    """The id under which a case's attempt of that round is kept."""
    test, params, nodes = split_id(name)
    key = "round"
    while key in params:
        key += "_"
    return case_id(test, {**params, key: str(number)}) + (f"@{nodes}" if nodes else "")


def worth_keeping(run: Run) -> list[Attempt]:
    """The first and the latest failures of each case, and as many whole rounds as are small."""
    attempts = [case.last for case in run.cases if case.past]
    attempts += [_telling(case) for case in run.cases if not case.retest]
    attempts += _only_witnesses(run)
    failures: dict[str, list[Attempt]] = {}
    for attempt in filter(_went_wrong, attempts):
        failures.setdefault(_original_id(attempt.case), []).append(attempt)
    firsts = [own[0] for own in failures.values()]
    latest = [each for own in failures.values() for each in own[1:][-_LATEST_FAILURES:]]
    latest.sort(key=lambda attempt: -_round_of(attempt, run))
    kept = set(_within([*firsts, *latest], _MOST_FAILURES, _FAILURES_BYTES))
    others = [attempt for attempt in reversed(attempts) if attempt not in kept]
    fitting = list(_within(others, _MOST_OTHERS, _OTHERS_BYTES))
    cut_round = _round_of(others[len(fitting)], run) if len(fitting) < len(others) else 0
    kept.update(attempt for attempt in fitting if _round_of(attempt, run) > cut_round)
    return [attempt for attempt in attempts if attempt in kept]


def _only_witnesses(run: Run) -> list[Attempt]:
    """The retests that alone show a finding, such as a control that failed."""
    found = run.burn_in.own_diagnosis if run.burn_in else None
    witnesses = {}
    for finding in found.findings if found else ():
        cases = [run.by_id[name] for name in finding.cases if name in run.by_id]
        if cases and all(case.retest for case in cases):
            witnesses[cases[0]] = cases[0].last
    return list(witnesses.values())


def _went_wrong(attempt: Attempt) -> bool:
    if attempt.case.past:
        return attempt.case.past.went_wrong
    assert attempt.verdict
    is_error = folding.is_own_error(attempt.verdict, began=bool(attempt.started))
    return attempt.kind in ACCUSING or is_error or attempt.finding is not None


def _original_id(case: CaseRun) -> str:
    return case.past.case if case.past else case.id


def _round_of(attempt: Attempt, run: Run) -> int:
    return attempt.case.past.round if attempt.case.past else run.round


def _within(attempts: list[Attempt], most: int, most_bytes: int) -> Iterator[Attempt]:
    for attempt in attempts[:most]:
        most_bytes -= sum(log.blob.length for step in attempt.steps for log in step.logs.values())
        most_bytes -= _VALUE_BYTES * sum(len(series.values) for series in attempt.metrics)
        if most_bytes < 0:
            return
        yield attempt


def as_past(run: Run, folder: Path, attempt: Attempt, keep: Callable[[bytes], Blob]) -> PastAttempt:
    """`keep` stores a copy of each log, since the data files of old rounds are deleted."""
    case = attempt.case
    past = case.past or Past(case.id, run.round, _went_wrong(attempt))
    logs = []
    for step in attempt.steps:
        for stream, log in step.logs.items():
            try:
                blob = keep(read_blob(folder, log.blob))
            except OSError:
                continue  # a damaged data file must not end the burn-in
            logs.append(KeptLog(step.index, stream, log.size, log.head, blob))
    assert attempt.verdict
    return PastAttempt(
        case=NewCase(
            id=past_id(past.case, past.round),
            params=case.params,
            definition=attempt.definition.digest,
            hosts=attempt.hosts,
            retest=True,
        ),
        past=past,
        stem=case.stem,
        created=attempt.created,
        concluded=attempt.concluded or 0,
        verdict=attempt.verdict,
        steps=[PastStep(s.key, s.started, s.shown_job, s.nodes, s.exit) for s in attempt.steps],
        evidence=list(attempt.evidence),
        metrics=attempt.metrics,
        logs=logs,
    )
