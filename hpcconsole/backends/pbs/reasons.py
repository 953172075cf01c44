"""The comments that PBS puts on waiting jobs, in plain words."""

import re
from collections.abc import Sequence

from hpcconsole.backends.pbs import queues
from hpcconsole.backends.pbs.queues import Account, Amounts, Route

HELD = "held; qrls frees it"
DEPENDS = "waiting for another job"
TOO_EARLY = "its earliest start time has not come"
UNSEEN = "the scheduler has not looked at it yet"
IN_TRANSIT = "it is on its way to another queue or server"
SENT = "PBS has sent it to its nodes, and they have not started it"
BEING_DELETED = "deleted; PBS waits for its nodes to end it"
PROVISIONING = "its nodes are being provisioned"
SUSPENDED = "suspended; `qsig -s resume` from an operator lets it go on"
SUSPENDED_BY_SCHEDULER = "suspended to make room for a job of higher priority"
SUSPENDED_FOR_OWNER = "suspended while its workstation is in use"
PREEMPTED = "the scheduler deleted it to make room for a job of higher priority"
NO_ROUTE = "no destination of its routing queue takes it"
HOOK_REFUSED = "a hook on the node rejected it; `tracejob` on the server or the node has its words"
NODE_REFUSED = "the node would not start it; `tracejob` on the server or the node says why"
MOM_FAILED = "a node could not set it up; `tracejob` on its nodes says why"
ARRAY_HELD = "PBS held its array, since a node would not start another of its tasks"

BY_SCHEDULER = " and terminated by Scheduler@"

_NEVER = "Can Never Run: "
LAUNCH_FAILED = "too many failed attempts to run"
_SHORT = re.compile(
    r"Insufficient amount of .*?resource: (\S+)(?: \(R: (\S+) A: (\S+) T: (\S+)\))?"
)
_PLAIN = {
    "Job Array Began": "its array has begun, and it is waiting for its turn",
    "Not enough free nodes": "it needs more nodes than are free",
    "No available resources on nodes": "it needs more nodes than are free",
    "Not enough total nodes": "it asks for more nodes than the queue has",
    "Queue not started": "the queue is stopped",
    "would conflict with reservation or top job": "its nodes are kept for a reservation or a job",
    "cross dedicated time": "it would not end before a dedicated time begins",
    "Execution server rejected request": "a node would not start it, and PBS is trying again",
    LAUNCH_FAILED: "it failed to launch too often, and is held",
}


def explain(comment: str) -> str:
    for words, plain in _PLAIN.items():
        if words in comment:
            return plain
    if short := _SHORT.search(comment):
        name, asked, free, total = short.groups()
        if name in ("host", "vnode") and not hopeless(comment):
            return "its node is busy or out of service"
        if not asked:
            return comment.removeprefix(_NEVER) if hopeless(comment) else f"waiting for its {name}"
        have = (
            f"the whole cluster has {total}" if hopeless(comment) else f"{free} of {total} are free"
        )
        return f"it asks for {name}={asked}, and {have}"
    return comment.removeprefix("Not Running: ").removeprefix(_NEVER)


def hopeless(comment: str) -> bool:
    return comment.startswith(_NEVER)


def never_routed(routes: Sequence[Route], job: Amounts, account: Account) -> str:
    """Why no destination of a routing queue will ever take the job, or nothing."""
    refusals = [queues.refusal(route, job, account) for route in routes]
    if not routes or not routes[0].first.is_routing or not all(refusals):
        return ""
    return f"no destination of {routes[0].first} takes it: {'; '.join(dict.fromkeys(refusals))}"


def unscheduled(routes: Sequence[Route], account: Account) -> str:
    """Why a job that has no comment waits."""
    if not routes:
        return UNSEEN
    closed = queues.closed(routes, account)
    if not routes[0].first.is_routing:
        return closed or UNSEEN
    onward = " or ".join(dict.fromkeys(str(route[1]) for route in routes))
    return closed or f"it waits in the routing queue {routes[0].first} for room in {onward}"
