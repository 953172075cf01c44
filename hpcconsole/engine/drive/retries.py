"""Tries a case again after a failure or an error, as often as --retries allows."""

from collections.abc import Iterable

from hpcconsole.diagnosis.causes import ACCUSING, BuildFailed, Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.rerun import retry_row
from hpcconsole.store import events
from hpcconsole.store.model import Attempt


def retry(context: Context, attempts: Iterable[Attempt]) -> None:
    if context.run.cancelled:
        return
    for attempt in filter(_is_owed_a_retry, attempts):
        row = retry_row(attempt, attempt.definition, attempt.retries - 1)
        now = context.clock.wall()
        context.emit(events.AttemptsAdded(at=now, deadline=attempt.deadline, attempts=[row]))


def _is_owed_a_retry(attempt: Attempt) -> bool:
    if not attempt.retries or attempt is not attempt.case.last or attempt.cancelling:
        return False
    if attempt.case.nodes and attempt.kind in ACCUSING:
        return False  # in a sweep it would hide the node that failed; retests do that work
    if isinstance(attempt.cause, BuildFailed):
        return False  # a pass would leave the cases that it held up skipped, with no error
    return attempt.status in (Status.FAILED, Status.ERROR) and attempt.kind is not Kind.UNTESTED
