"""What a comparison of two runs takes and gives."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.results import Diagnosis, Finding, Standing
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.readers.metrics import Series


class CaseResult(NamedTuple):
    id: str
    test: str
    """Its id without the nodes."""
    nodes: tuple[str, ...]
    status: Status
    """Its own, whatever the diagnosis made of it."""
    verdict: Verdict | None = None
    metrics: Sequence[Series] = ()
    swept: bool = False
    hardware: Hashable = None
    """Equal for the cases of a sweep that ran on like hardware."""
    cleared: bool = False
    """It was out of line, and retests showed that to be chance."""

    @property
    def ran(self) -> bool:
        return self.status is Status.PASSED or self.status is Status.FAILED

    @property
    def untested(self) -> bool:
        """Whether its nodes could not be had."""
        return bool(self.verdict and self.verdict.kind is Kind.UNTESTED)


@dataclass(frozen=True)
class RunResults:
    cases: Sequence[CaseResult]
    diagnosis: Diagnosis | None = None
    thresholds: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """The least effects that tests give for their metrics, by test and metric."""


class ChangeKind(StrEnum):
    NEW_FAILURE = "new failure"
    NEW_FINDING = "new finding"
    WORSE = "worse"
    NOT_RUN = "not run now"
    NOT_MEASURED = "not measured now"
    NOT_JUDGED = "not judged now"
    FIXED = "fixed"
    BETTER = "better"
    ADDED = "new case"
    ISOLATED = "isolated"
    """A curve moved at fewer sizes in a row than count."""

    @property
    def is_regression(self) -> bool:
        return self not in _HARMLESS


_HARMLESS = frozenset({ChangeKind.FIXED, ChangeKind.BETTER, ChangeKind.ADDED, ChangeKind.ISOLATED})


class Change(NamedTuple):
    kind: ChangeKind
    test: str
    case: str
    """The test again, if the change is about no one case."""
    nodes: tuple[str, ...] = ()
    metric: str = ""
    size: int | None = None
    old: float | None = None
    new: float | None = None
    unit: str = ""
    of_median: bool = False
    """All of one kind of hardware moved together, and these are its medians."""
    result: CaseResult | None = None
    """The case whose status and reason explain the change."""
    finding: Finding | None = None
    standing: Standing | None = None


@dataclass(frozen=True)
class Differences:
    changes: list[Change]
    compared: int
    """How many cases ran both times."""
    still_failing: int
    limits: tuple[float, float] | None
    """The lowest and the highest share by which a metric had to move to count."""
