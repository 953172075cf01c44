"""All that is remembered of a burn-in's rounds. It grows with the selection, and not with time."""

from enum import StrEnum

from msgspec import Struct

from hpcconsole.diagnosis.results import Finding, Standing
from hpcconsole.diagnosis.rounds import Rounds
from hpcconsole.diagnosis.verdict import Verdict


class _Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Track(_Entry, frozen=True):
    """One figure of one case, through the rounds."""

    metric: str
    series: str = ""
    unit: str = ""
    better: str = ""
    size: int | None = None
    count: int = 0
    first: tuple[float, ...] = ()
    """Its first few values: the coldest."""
    means: tuple[float | None, ...] = ()
    """One for each of the ledger's stretches of rounds. None where it had no value."""
    weight: int = 0
    """How many values the last mean has."""
    latest: float = 0.0
    jitter: float = 0.0
    """The mean change from one value to the next, as a share."""


class CaseRecord(_Entry, frozen=True):
    test: str
    """Its id without nodes."""
    nodes: tuple[str, ...] = ()
    since: int = 1
    """The first round that had it."""
    passed: int = 0
    failed: Rounds = Rounds()
    erred: Rounds = Rounds()
    """It began, and ended in an error that was not the site's."""
    missed: int = 0
    cause: Verdict | None = None
    """Of its first failure, or else of its first error."""
    failed_on: tuple[str, ...] = ()
    """For a case that is in no sweep, some of the nodes that it failed on."""
    tracks: tuple[Track, ...] = ()


class FindingRecord(_Entry, frozen=True):
    finding: Finding
    """As it first showed, or as it was first confirmed."""
    round: int
    """In which that was."""
    shown: Rounds
    alone: int = 0
    """In how many rounds it was proof by itself: no noise, and nothing that the site explains."""


class NodeRecord(_Entry, frozen=True):
    good: int = 0
    missed: Rounds = Rounds()
    """Those in which it was untested, for a reason that says nothing of it."""
    latest: Standing | None = None
    """From the last round in which it was unjudged or untested."""
    doubt: Standing | None = None
    """What no later round can make good."""


class Ending(StrEnum):
    DONE = "done"
    CANCELLED = "cancelled"
    DEADLINE = "deadline"
    NOTHING_RUNS = "nothing runs"


class Ledger(_Entry, frozen=True):
    rounds: int = 0
    """The number of the last round that it has."""
    idle: Rounds = Rounds()
    """Those in which no case began. They do not count towards the burn-in's length."""
    cut_short: bool = False
    """Its last round was cancelled."""
    seconds: float = 0.0
    stretch: int = 1
    """How many rounds each mean of a track stands for."""
    cases: dict[str, CaseRecord] = {}
    findings: tuple[FindingRecord, ...] = ()
    nodes: dict[str, NodeRecord] = {}

    @property
    def counted(self) -> int:
        return self.rounds - self.idle.count

    @property
    def went_wrong(self) -> bool:
        return any(case.failed.count or case.erred.count for case in self.cases.values())
