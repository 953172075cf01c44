"""What schedulers are asked, and what they answer, in terms that fit them all."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings


NAME_PREFIX = "hc-"
"""Of every job that hpcconsole submits."""


class Inexpressible(Exception):
    """The scheduler has no way to ask for this. The message names it."""


class OneNodeOnly(Inexpressible):
    """It asks for several nodes, of a backend that has one."""


class Conflict(Inexpressible):
    """`extra_args` set what hpcconsole sets. No scheduler would do, so that is no mere skip."""


class Request(NamedTuple):
    """One submission: a job, or an array of equal jobs."""

    name: str
    """Unique, and made of letters, digits, dots, dashes and underscores."""
    parts: tuple[Resources, ...]
    """More than one makes a heterogeneous job."""
    settings: Settings
    tasks: int = 1
    """More than one makes an array, numbered from 0."""
    hosts: tuple[str, ...] = ()
    lanes: int = 1
    """How many cases run side by side in it. `parts` already has room for them all."""


class Answer(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    BUSY = "busy"
    """A limit on the number of jobs: waiting cures it."""
    UNCLEAR = "unclear"
    """The job may or may not exist."""


class Submitted(NamedTuple):
    answer: Answer
    job_id: str = ""
    message: str = ""


class JobState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    """Also any state that we do not know."""
    ENDING = "ending"
    """On its way out. Says nothing yet about how it went."""
    ENDED = "ended"
    """Its script returned, with whatever exit code."""
    CANCELLED = "cancelled"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out of memory"
    NODE_FAIL = "node failure"
    PREEMPTED = "preempted"
    REFUSED = "refused"
    """A node's prolog or health check would not let it start."""
    NOT_LAUNCHED = "not launched"
    """The script never got going."""
    CUT_OFF = "cut off"
    """It was a step, and its allocation ended for a reason that lay elsewhere."""

    @property
    def active(self) -> bool:
        return self in (JobState.PENDING, JobState.RUNNING, JobState.ENDING)


class Seen(NamedTuple):
    """A scheduler's word on one of our jobs, or on some tasks of an array."""

    name: str
    job_id: str
    """Of the whole array, or of a heterogeneous job's first part."""
    tasks: tuple[range, ...]
    """Empty for a job that is no array."""
    state: JobState
    reason: str = ""
    """Why it waits, or why it was refused or preempted, in plain words."""
    hopeless: bool = False
    """It is pending, and can never run as it was asked for."""
    nodes: str = ""
    ended: float | None = None
    partition: str = ""
    """Where it is, which a site's filter may have changed from where we sent it."""


class Target(NamedTuple):
    """A job to cancel. It is left alone unless it still has this name."""

    name: str
    job_id: str = ""
    """Empty: every job of ours with that name."""
    tasks: tuple[int, ...] = ()
    if_pending: bool = False
    """Leave it alone if it has started meanwhile. A backend that cannot tell may ignore this."""


@dataclass(frozen=True)
class Node:
    name: str
    state: str
    """In the scheduler's own word."""
    cpus: int
    memory: int
    gres: dict[str, int] = field(default_factory=dict)
    features: str = ""
    idle: bool = True
    unusable: str = ""
    """Why no job of ours can start there."""
    asleep: bool = False
    """It is powered down until a job asks for it, which can cost money."""
    labels: dict[str, str] = field(default_factory=dict)
    """Resources that are no amounts, such as PBS's model=milan."""
    finishing: bool = False
    """A job has ended on it, and it may be idle once the epilog is through."""

    @property
    def hardware(self) -> str:
        """Equal for nodes that the scheduler describes alike."""
        words = [f"{self.cpus} CPUs", f"{round(self.memory / 2**30)}G", self.features]
        return ", ".join(filter(None, words + [f"{k}:{n}" for k, n in sorted(self.gres.items())]))


@dataclass(frozen=True)
class Partition:
    name: str
    nodes: tuple[Node, ...]
    max_time: int | None = None
    others: tuple[str, ...] = ()
    """Every partition's name."""
    closed: str = ""
    """Why no job can start in it, whatever state its nodes are in."""
    max_nodes: int | None = None
    """Of one job."""
    parts: tuple[tuple[str, ...], ...] = ()
    """If it is a list of partitions, the nodes of each."""

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}
