"""A case's status."""

from collections.abc import Mapping
from enum import StrEnum


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    RUNNING = "running"
    QUEUED = "queued"
    WAITING = "waiting"


LIVE = frozenset({Status.WAITING, Status.QUEUED, Status.RUNNING})
BAD = frozenset({Status.FAILED, Status.ERROR, Status.CANCELLED})


def succeeded(counts: Mapping[Status, int]) -> bool:
    return counts.get(Status.PASSED, 0) > 0 and not any(counts.get(s) for s in LIVE | BAD)


def tally(counts: Mapping[Status, int]) -> str:
    return ", ".join(f"{counts[s]:,} {s}" for s in Status if counts.get(s)) or "no cases"
