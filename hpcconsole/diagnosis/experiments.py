"""The retests that a diagnosis asks for."""

from enum import StrEnum

from msgspec import Struct


class Purpose(StrEnum):
    SUSPECT = "suspect"
    """The suspect again: alone, or with known-good partners."""
    CONTROL = "control"
    """Known-good nodes, to show what the machine does at that time."""
    REPEAT = "repeat"
    """The same nodes again."""
    SURVEY = "survey"
    """More measurements, where there are too few to tell what is usual."""
    COVER = "cover"
    """A node that has had no fair trial yet, with a known-good partner."""
    TOGETHER = "together"
    """Suspects with each other. If they do well, the fault lies between them and the rest."""
    SPLIT = "split"
    """A small part of a group."""
    AT_SCALE = "at scale"
    """A large part of a group, or a part made up to full size with known-good nodes."""
    WITHOUT = "without"
    """A group without its culprits."""


class Ticket(Struct, frozen=True):
    """Ties a retest to what it is about. It is stored with the case, and handed back unchanged."""

    case: str
    """The original case that led to it, whose test, parameters and definition it runs."""
    attempt: int
    """Of that case."""
    purpose: Purpose
    batch: int
    """Retests of one test with the same number share no node, and should run at the same time."""
    round: int
    """How many times this test's diagnosis has asked for retests, this time included."""
    about: tuple[str, ...] = ()
    """The nodes in question. Any others are there as known-good partners."""
    parent: str = ""
    """For a part of a group, the case that it is a part of."""


class Experiment(Struct, frozen=True):
    test: str
    nodes: tuple[str, ...]
    """In rank order. For a collective, they may be fewer than the original case had."""
    ticket: Ticket
