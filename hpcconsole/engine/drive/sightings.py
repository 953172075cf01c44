"""What the scheduler's word on an allocation says about the jobs that are steps in it."""

from contextlib import suppress

from hpcconsole.backends.model import JobState, Seen
from hpcconsole.base import hostlist
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.holds import Hold, StepEnd
from hpcconsole.store import events
from hpcconsole.store.model import Job

_FATES = {
    "timeout": JobState.TIMEOUT,
    "memory": JobState.OUT_OF_MEMORY,
    "killed": JobState.NOT_LAUNCHED,
    "dropped": JobState.CANCELLED,
}
# While a job is ending, only the nodes that are not through yet are listed.
_LISTS_ALL_NODES = (JobState.RUNNING, JobState.NOT_LAUNCHED, JobState.NODE_FAIL)
_COLLAPSES = {
    JobState.NODE_FAIL: "one of its nodes failed",
    JobState.TIMEOUT: "it reached its time limit",
    JobState.OUT_OF_MEMORY: "it ran out of memory",
    JobState.NOT_LAUNCHED: "its script was killed",
}


def note(context: Context, hold: Hold, seen: Seen | None, polled: float) -> None:
    """Takes a poll's word on the allocation itself."""
    allocation = hold.allocation
    if hold.polled < hold.since or (seen and seen.state) != (hold.seen and hold.seen.state):
        hold.in_state_since = polled
    hold.seen, hold.polled = seen, polled
    hold.listed_nodes = nodes_of(seen) if seen and seen.state in _LISTS_ALL_NODES else set()
    if not seen or allocation.over:
        return
    if not allocation.id:
        context.emit(events.AllocationChanged(allocation.token, id=seen.job_id))
        context.holds.changed = True
    # The scheduler takes a node that is down out of the allocation, and lets the rest go on.
    if hold.listed_nodes and (lost := allocation.held - hold.listed_nodes):
        context.emit(events.AllocationChanged(allocation.token, lost=tuple(sorted(lost))))
        context.holds.changed = True


def nodes_of(seen: Seen) -> set[str]:
    with suppress(ValueError):
        return set(hostlist.expand(seen.nodes))
    return set()


def of_job(hold: Hold, job: Job, end: StepEnd | None) -> Seen | None:
    """The job as the scheduler would list it, were it one of its own."""
    allocation, whole, hosts = hold.allocation, hold.seen, job.hosts
    own = Seen(job.name, job.id, (), JobState.RUNNING, nodes=",".join(hosts))
    if lost := [node for node in hosts if node in allocation.lost]:
        if not job.began:  # so nothing shows that the node was ever there
            return own._replace(state=JobState.CUT_OFF, reason=f"it lacks {','.join(lost)}")
        return own._replace(state=JobState.NODE_FAIL, nodes=",".join(lost))
    if allocation.abandoned:
        return own._replace(state=JobState.CUT_OFF, reason=allocation.abandoned, nodes="")
    if whole is None:
        return None
    if whole.state is JobState.RUNNING and end and end.noticed <= hold.polled:
        return own._replace(state=_FATES.get(end.fate, JobState.ENDED))
    own = own._replace(state=whole.state, reason=whole.reason, ended=whole.ended)
    if whole.state is JobState.REFUSED and not nodes_of(whole).isdisjoint(hosts):
        return own._replace(nodes=whole.nodes)
    if whole.state is JobState.NODE_FAIL and allocation.held.issubset(hosts):
        return own
    if whole.state is JobState.REFUSED or whole.state in _COLLAPSES:
        why = whole.reason or _COLLAPSES.get(whole.state, "")
        return own._replace(state=JobState.CUT_OFF, reason=why, nodes="")
    if whole.state is JobState.CANCELLED and allocation.dismissed:
        return own._replace(state=JobState.ENDED)
    return own
