"""A case's status, and the numbers that it measured."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from itertools import repeat
from typing import NamedTuple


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


class Series(NamedTuple):
    """One metric's values. With sizes it is a curve."""

    series: str
    """Tells apart several tables, or stages, in one output."""
    metric: str
    unit: str
    better: str
    sizes: list[int]
    values: list[float]

    @property
    def label(self) -> str:
        return f"{self.metric} ({self.series})" if self.series else self.metric

    def points(self) -> Iterator[tuple[int | None, float]]:
        return zip(self.sizes or repeat(None), self.values, strict=False)
