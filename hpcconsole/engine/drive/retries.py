"""Tries a case again after a failure or an error, as often as --retries allows."""

from collections.abc import Iterable

from hpcconsole.diagnosis.causes import ACCUSING, BuildFailed, CutOff, Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.rerun import retry_row
from hpcconsole.store import events
from hpcconsole.store.model import Attempt


def retry(context: Context, attempts: Iterable[Attempt]) -> None:
    if context.run.cancelled:
        return
    ended = [attempt for attempt in attempts if attempt.verdict]
    for attempt in filter(_is_owed_a_retry, ended):
        left = attempt.retries if isinstance(attempt.cause, CutOff) else attempt.retries - 1
        row = retry_row(attempt, attempt.definition, left)
        now = context.clock.wall()
        context.emit(events.AttemptsAdded(at=now, deadline=attempt.deadline, attempts=[row]))


def may_be_owed_one(attempt: Attempt) -> bool:
    """Sharing an allocation was our own idea, so what that costs a case is made up for."""
    return bool(attempt.retries) or isinstance(attempt.cause, CutOff)


def _is_owed_a_retry(attempt: Attempt) -> bool:
    if not may_be_owed_one(attempt) or attempt is not attempt.case.last or attempt.cancelling:
        return False
    if attempt.case.nodes and attempt.kind in ACCUSING:
        return False  # in a sweep it would hide the node that failed; retests do that work
    if isinstance(attempt.cause, BuildFailed):
        return False  # a pass would leave the cases that it held up skipped, with no error
    return attempt.status in (Status.FAILED, Status.ERROR) and attempt.kind is not Kind.UNTESTED
