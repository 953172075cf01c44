"""What a check knows of a fault that an earlier run found in its nodes."""

from enum import StrEnum

from msgspec import Struct


class Gap(StrEnum):
    """Why a check cannot repeat what found the fault."""

    NOT_SELECTED = "not selected"
    """The user left its test out."""
    TEST_GONE = "test gone"
    NO_BURN_IN = "no burn-in"
    """Or one that is too short."""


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
    metric: str = ""
    loss: float = 0
    """In that metric against like nodes or the past, as a share."""
    runs_to_show: int = 1
    """More than one if it showed only now and then."""
    fine_up_to: int = 0
    """It showed only in groups of more nodes than this."""
    burn_in: Length | None = None
    """What it takes, if it showed only in the course of one."""
    gap: Gap | None = None
