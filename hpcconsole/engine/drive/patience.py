"""Keeps nodes that do not come free from holding a check's answer back."""

from collections.abc import Collection
from math import inf

from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.drive.context import Context

# Seconds in which no case runs or ends.
_FOR_BUSY_NODES = 20
_FOR_THE_QUEUE = {"quick": 300, "full": 1800, "burn": 1800}


def only_busy_nodes_are_left(context: Context, busy: Collection[str]) -> bool:
    """Whether every case that has not ended waits for a node that somebody else has."""
    return all(
        not attempt.started and any(node in busy for node in attempt.hosts)
        for attempt in context.run.live
    )


def may_give_up(context: Context) -> bool:
    """Whether the check has stood still for a while. A deadline of the user's own is kept."""
    run = context.run
    if not (run.live and run.options.retest_time) or context.stopping or run.stale:
        return False
    if any(attempt.status is Status.RUNNING for attempt in run.live):
        return False
    return _still_for(context) > _FOR_BUSY_NODES


def give_up(context: Context, busy: Collection[str]) -> None:
    """Ends the waiting cases as untested: soon if they are all that keeps an answer back."""
    run = context.run
    has_an_answer = any(attempt.started for attempt in run.concluded)
    soon = has_an_answer and only_busy_nodes_are_left(context, busy)
    if not soon and _still_for(context) <= _FOR_THE_QUEUE.get(run.options.check, inf):
        return
    for attempt in run.live:
        if not (attempt.started or attempt.current.index):
            own = tuple(node for node in attempt.hosts if node in busy)
            cause = causes.GaveUpWaiting(bool(attempt.hosts), own, attempt.wait_reason)
            context.stopping[attempt] = verdict.untested(cause, allowed=run.options.allow_untested)


def _still_for(context: Context) -> float:
    """A driver that picks the run up, as for a rerun, gives the jobs their time anew."""
    ages = map(context.age, context.run.jobs_out.values())
    return min(context.quiet_for(), context.now() - context.began, *ages)
