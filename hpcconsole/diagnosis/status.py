"""A case's status, and a node's."""

from collections.abc import Iterable, Mapping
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


class NodeVerdict(StrEnum):
    """From worst to best."""

    BAD = "bad"
    SUSPECT = "suspect"
    UNTESTED = "untested"
    UNJUDGED = "unjudged"
    GOOD = "good"


LIVE = frozenset({Status.WAITING, Status.QUEUED, Status.RUNNING})
BAD = frozenset({Status.FAILED, Status.ERROR, Status.CANCELLED})


def succeeded(counts: Mapping[Status, int]) -> bool:
    """Whether something passed, and all the rest was skipped."""
    return bool(counts.get(Status.PASSED)) and not any(map(counts.get, LIVE | BAD))


def none_tested(verdicts: Mapping[NodeVerdict, int]) -> bool:
    """Whether every node of a sweep is untested, which --allow-untested does not excuse."""
    return 0 < verdicts.get(NodeVerdict.UNTESTED, 0) == sum(verdicts.values())


def tally(counts: Mapping[Status, int], order: Iterable[Status] = Status) -> str:
    parts = [f"{counts[status]:,} {status}" for status in order if counts.get(status)]
    return ", ".join(parts) or "no cases"
