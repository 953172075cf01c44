"""The comments that PBS puts on waiting jobs, in plain words."""

import re

HELD = "held; qrls frees it"
DEPENDS = "waiting for another job"
TOO_EARLY = "its earliest start time has not come"

_NEVER = "Can Never Run: "
_LAUNCH_FAILED = "too many failed attempts to run"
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
    _LAUNCH_FAILED: "it failed to launch too often, and is held",
}


def explain(comment: str) -> str:
    for words, plain in _PLAIN.items():
        if words in comment:
            return plain
    if short := _SHORT.search(comment):
        name, asked, free, total = short.groups()
        if not asked:
            return comment.removeprefix(_NEVER) if hopeless(comment) else f"waiting for its {name}"
        have = (
            f"the whole cluster has {total}" if hopeless(comment) else f"{free} of {total} are free"
        )
        return f"it asks for {name}={asked}, and {have}"
    return comment.removeprefix("Not Running: ").removeprefix(_NEVER)


def hopeless(comment: str) -> bool:
    return comment.startswith(_NEVER) or _LAUNCH_FAILED in comment
