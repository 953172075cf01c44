"""What verdicts lead to: retries, and a sweep's diagnosis with its retests."""

from collections.abc import Iterable

from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.causes import ACCUSING, Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.rerun import retry_row
from hpcconsole.store import events
from hpcconsole.store.model import Attempt

_LULL = 30


def retry(context: Context, attempts: Iterable[Attempt]) -> None:
    for attempt in attempts:
        # In a sweep, a retry would hide the node that failed. Retests do that work.
        accuses = attempt.kind in ACCUSING
        if (
            attempt.retries
            and attempt is attempt.case.last
            and attempt.status in (Status.FAILED, Status.ERROR)
            and attempt.kind is not Kind.UNTESTED
            and not (attempt.case.nodes and accuses)
            and not (attempt.cancelling or context.run.cancelled)
        ):
            row = retry_row(attempt, attempt.definition, attempt.retries - 1)
            context.emit(
                events.AttemptsAdded(
                    at=context.clock.wall(), deadline=attempt.deadline, attempts=[row]
                )
            )


def diagnose(context: Context) -> None:
    """At the end, or in a lull: waiting on for a busy node would use up the retests' time."""
    run = context.run
    if not run.undiagnosed:
        return
    if run.live:
        quiet = context.quiet_for() > _LULL
        if not quiet or any(attempt.status is Status.RUNNING for attempt in run.live):
            return
    from hpcconsole.store.fleet import examine

    deadline = max((case.last.deadline or 0 for case in run.cases), default=0)
    may_retest = run.options.retest and not run.cancelled and not context.has_passed(deadline)
    diagnosis = examine(run, may_retest=may_retest)
    rows = []
    taken = set(run.by_id)
    for original, nodes in diagnosis.retests:
        case, number = run.by_id[original], 1
        while (name := case_id(case.test, {**case.params, "retest": str(number)}, nodes)) in taken:
            number += 1
        taken.add(name)
        digest = case.last.definition.digest
        rows.append(events.NewCase(name, case.params, digest, nodes, retest=True))
    if rows:
        context.emit(events.CasesAdded(at=context.clock.wall(), deadline=deadline, cases=rows))
    if run.live:
        diagnosis.doubts = {}
    context.emit(events.Diagnosed.of(diagnosis))
