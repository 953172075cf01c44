"""What a check knows of a fault that an earlier run found in its nodes."""

from enum import StrEnum

from msgspec import Struct

from hpcconsole.diagnosis.results import Measure, Oddity


class Gap(StrEnum):
    """Why a check cannot repeat what found the fault."""

    NOT_SELECTED = "not selected"
    """The user left its test out."""
    TEST_GONE = "test gone"
    NO_BURN_IN = "no burn-in"
    """Or one that is too short."""
    NOT_TOGETHER = "not together"


class Length(Struct, frozen=True):
    """Of a burn-in. Either will do."""

    rounds: int
    seconds: int


class OpenFault(Struct, frozen=True, omit_defaults=True):
    test: str
    """With its parameters."""
    run: str
    """The one that found it."""
    nodes: tuple[str, ...]
    """Those of the check that had it."""
    links: tuple[tuple[str, ...], ...] = ()
    """The pairs that were off, although their ends did well with others."""
    measure: Measure | None = None
    """What was worse than on like nodes or in the past, in a case of `width` nodes."""
    width: int = 1
    at_scale: bool = False
    """Smaller groups were fine."""
    threshold: float | None = None
    """That of the run, which may have found smaller losses beside this one."""
    oddities: tuple[Oddity, ...] = ()
    """The facts that were not those of like nodes."""
    together: str = ""
    """A hostlist of nodes that only differed from each other, with no side known to be right."""
    runs_to_show: int = 1
    """More than one if it showed only now and then."""
    burn_in: Length | None = None
    """What it takes, if it showed only in the course of one."""
    gap: Gap | None = None

    @property
    def loss(self) -> float:
        """As a share."""
        measure = self.measure
        if not (measure and measure.value is not None and measure.expected):
            return 0
        return abs(measure.value / measure.expected - 1)
