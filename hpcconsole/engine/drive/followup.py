"""Tries a case again after a failure or an error, as often as --retries allows."""

from collections.abc import Iterable

from hpcconsole.diagnosis.causes import ACCUSING, Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.rerun import retry_row
from hpcconsole.store import events
from hpcconsole.store.model import Attempt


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
