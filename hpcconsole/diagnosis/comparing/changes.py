"""What a comparison of two runs takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.comparing.values import Values
from hpcconsole.diagnosis.results import Diagnosis, Finding, Standing
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict

_RAN = (Status.PASSED, Status.FAILED)


class CaseResult(Struct, frozen=True, array_like=True, gc=False):
    id: str
    test: str
    """Its id without the nodes."""
    nodes: tuple[str, ...]
    status: Status
    """Its own, whatever the diagnosis made of it."""
    verdict: Verdict | None = None
    """None for a plain pass."""
    swept: bool = False
    hardware: int = 0
    """Equal for the cases of a sweep that ran on like hardware."""
    cleared: bool = False
    """It was out of line, and retests showed that to be chance."""

    @property
    def ran(self) -> bool:
        return self.status in _RAN

    @property
    def untested(self) -> bool:
        """Whether its nodes could not be had."""
        return bool(self.verdict and self.verdict.kind is Kind.UNTESTED)


class Night(NamedTuple):
    """An earlier run, as far as it shows what is usual."""

    ids: str
    """Of its cases, a line each. They are mostly those of the newer run, and then not split."""
    values: Values


@dataclass(frozen=True)
class RunResults:
    cases: Sequence[CaseResult]
    values: Values
    diagnosis: Diagnosis | None = None
    thresholds: Mapping[tuple[str, str], float] = field(default_factory=dict)
    """The least effects that tests give for their metrics, by test and metric."""


class ChangeKind(StrEnum):
    NEW_FAILURE = "new failure"
    NEW_FINDING = "new finding"
    WORSE = "worse"
    DRIFT = "drift"
    """A metric has got worse bit by bit, over many runs."""
    NOT_RUN = "not run now"
    NOT_MEASURED = "not measured now"
    NOT_JUDGED = "not judged now"
    FIXED = "fixed"
    BETTER = "better"
    MOVED = "moved"
    """A steady metric has jumped, and it does not say which way is better."""
    ADDED = "new case"
    ISOLATED = "isolated"
    """A curve moved at fewer sizes in a row than count."""

    @property
    def is_regression(self) -> bool:
        return self not in _HARMLESS


_HARMLESS = frozenset(
    {ChangeKind.FIXED, ChangeKind.BETTER, ChangeKind.MOVED, ChangeKind.ADDED, ChangeKind.ISOLATED}
)


class Change(Struct, frozen=True, gc=False):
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
    runs: int = 0
    """How many runs a drift took. `old` is where it began."""
    from_earlier_run: bool = False
    """The older run has no such figure, so `old` is the last that there is."""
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
    passed_both: int = 0
    metrics: int = 0
    """How many were compared. Each case's count by themselves."""
    fitted: int = 0
    """How many of those had their limit from their own past."""
