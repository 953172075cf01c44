"""Keeps nodes that do not come free from holding a check's answer back."""

from collections.abc import Collection
from math import inf

from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.drive.context import Context
from hpcconsole.store.model import Attempt

# Seconds in which no case runs or ends.
_BEFORE_LOOKING = 5
_FOR_BUSY_NODES = 15  # longer than the nodes' states are kept: one look may still show our own job
_FOR_A_PROLOG = 120
_FOR_THE_QUEUE = {"quick": 300, "full": 1800, "burn": 1800}


def only_busy_nodes_are_left(context: Context, busy: Collection[str]) -> bool:
    """Whether every case that has not ended waits for a node that somebody else has."""
    return all(
        not attempt.started and any(node in busy for node in attempt.hosts)
        for attempt in context.run.live
    )


class Patience:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._blocked_since = inf

    def is_wearing(self) -> bool:
        """Whether the run has stood still for a while. A deadline of the user's own is kept."""
        context, run = self._context, self._context.run
        applies = run.live and run.options.retest_time and not (context.stopping or run.stale)
        is_still = applies and all(attempt.status is not Status.RUNNING for attempt in run.live)
        if not is_still or _still_for(context) <= _BEFORE_LOOKING:
            self._blocked_since = inf
            return False
        return True

    def give_up_in_time(self, busy: Collection[str]) -> None:
        """Ends the waiting cases as untested: soon if busy nodes alone keep an answer back."""
        context, run = self._context, self._context.run
        has_an_answer = any(attempt.started for attempt in run.concluded)
        if has_an_answer and only_busy_nodes_are_left(context, busy):
            self._blocked_since = min(self._blocked_since, context.now())
        else:
            self._blocked_since = inf
        launched = {attempt for attempt in run.live if _has_its_nodes(context, attempt)}
        patience = _FOR_A_PROLOG if launched else _FOR_BUSY_NODES
        soon = context.now() - self._blocked_since > patience
        if not soon and _still_for(context) <= _FOR_THE_QUEUE.get(run.options.check, inf):
            return
        for attempt in run.live:
            if not (attempt.started or attempt.current.index):
                own = tuple(node for node in attempt.hosts if node in busy)
                if attempt in launched:
                    own = ()
                cause = causes.GaveUpWaiting(bool(attempt.hosts), own, attempt.wait_reason)
                allowed = run.options.allow_untested
                context.stopping[attempt] = verdict.untested(cause, allowed=allowed)


def _has_its_nodes(context: Context, attempt: Attempt) -> bool:
    """Its job has left the queue, so it is what keeps them busy."""
    job = attempt.current.job
    return bool(job and job.id and not job.allocation and job not in context.seen_pending)


def _still_for(context: Context) -> float:
    """A driver that picks the run up, as for a rerun, gives the jobs their time anew."""
    ages = map(context.age, context.run.jobs_out.values())
    return min(context.quiet_for(), context.now() - context.began, *ages)
