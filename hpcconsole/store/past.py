"""Earlier rounds of a burn-in, as they show among the cases of the present one."""

from collections.abc import Iterator, Sequence

from hpcconsole.config import Settings
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.burn_in.ledger import CaseRecord, Ledger
from hpcconsole.diagnosis.marks import marks
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.store.events import PastAttempt
from hpcconsole.store.model import Attempt, CaseRun, Definition, LogCopy, Step


def as_case(kept: PastAttempt, index: int, definition: Definition, settings: Settings) -> CaseRun:
    """Like a retest, it is evidence and is not counted. With no `nodes`, it is not judged again."""
    new, status = kept.case, kept.verdict.status
    case = CaseRun(index, new.id, definition.name, new.params, nodes=(), retest=True)
    case.status, case.past, case.stem = status, kept.past, kept.stem
    attempt = Attempt(
        case=case,
        number=1,
        definition=definition,
        created=kept.created,
        hosts=new.hosts or (),
        deadline=None,
        retries=0,
        settings=settings,
        status=status,
        verdict=kept.verdict,
        concluded=kept.concluded,
        evidence=kept.evidence,
        metrics=kept.metrics,
    )
    for number, (name, old) in enumerate(zip(definition.stages or ("",), kept.steps, strict=True)):
        step = Step(attempt, number, name, old.key, started=old.started, exit=old.exit)
        step.job_id, step.nodes = old.job_id, old.nodes
        attempt.steps.append(step)
    for log in kept.logs:
        attempt.steps[log.stage].logs[log.stream] = LogCopy(log.size, log.head, log.blob)
    case.attempts.append(attempt)
    return case


def final_marks(
    cases: Sequence[CaseRun], ledger: Ledger, diagnosis: Diagnosis | None
) -> Iterator[tuple[CaseRun, Verdict | None]]:
    """For each case of the last round, what it is called after all of them, if not as it ended."""
    of_findings = marks(diagnosis) if diagnosis else {}
    first_failures = {c.past.case: c.id for c in reversed(cases) if c.past and c.past.went_wrong}
    for case in cases:
        if case.retest:
            continue
        status, record = case.last.status, ledger.cases.get(case.id)
        mark = _mark(record, ledger.counted, first_failures.get(case.id, "")) if record else None
        if status is Status.PASSED:
            yield case, mark or of_findings.get(case.id)
        elif mark and status not in (Status.FAILED, mark.status):
            yield case, mark


def _mark(record: CaseRecord, rounds: int, see: str) -> Verdict | None:
    """What a case is called that went wrong in some round. `see` is the id of that attempt."""
    if record.cause is None:
        return None
    if record.failed.count:
        status, cause = Status.FAILED, causes.FailedInRounds(record.failed, rounds, see)
        return Verdict(status, cause, record.cause.cause, last_line=record.cause.last_line)
    return Verdict(
        Status.ERROR, causes.ErredInRounds(record.erred, rounds, see), record.cause.cause
    )
