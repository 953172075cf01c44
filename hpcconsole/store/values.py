"""The parts of a run that never change once they are made."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from hpcconsole.diagnosis.burn_in.ledger import Ending, Ledger
from hpcconsole.diagnosis.open_fault import OpenFault
from hpcconsole.diagnosis.results import Diagnosis


class Origin(Struct, frozen=True):
    """What a run in a bundle was called where it was stored."""

    id: str
    cluster: str
    name: str = ""


class Options(Struct, frozen=True):
    """How a run was asked for."""

    title: str = ""
    host: str = ""
    tests: tuple[str, ...] = ()
    config: str = ""
    """The file of --config, if there was one."""
    flags: tuple[str, ...] = ()
    """The settings that came from the command line, which a rerun does not read from the config."""
    pack: bool = False
    each: str = ""
    nodes: str = ""
    sample: int = 0
    rounds: int = 3
    seed: int = 0
    deadline: int = 0
    """Seconds after the start, or after a rerun's."""
    retries: int = 0
    retest: bool = True
    allow_admin: bool = False
    allow_untested: bool = False
    wake: bool = False
    """Its nodes were asked for by name, so those that are powered down may be powered up."""
    retest_time: int = 0
    """Seconds past the deadline in which retests may start: 0 if the user set the deadline."""
    threshold: float | None = None
    """The least effect worth a finding, as a fraction. None: fitted to the noise."""
    origin: Origin | None = None
    """Of a run that was imported from a bundle."""
    check: str = ""
    """Its level, if it is a check."""
    against: str = ""
    """The id of the earlier check that takes the baseline's place."""
    open_faults: tuple[OpenFault, ...] = ()
    """Of the nodes that a check was asked for."""
    repeat: int = 0
    duration: int = 0
    """In seconds. A burn-in ends with its `repeat` rounds or this, whichever comes first."""

    @property
    def burns_in(self) -> bool:
        return bool(self.repeat or self.duration)


class BurnIn(Struct, frozen=True):
    """How a burn-in stands. All else in its run is about the present round."""

    round: int
    before: Ledger
    """Of the rounds before this one."""
    ledger: Ledger
    """The same, and once the burn-in has ended, with this round too."""
    past_cases: int = 0
    """How many of the run's cases stand for attempts of earlier rounds."""
    own_diagnosis: Diagnosis | None = None
    """Of this round alone."""
    ending: Ending | None = None
    is_open: bool = True
    """This round has yet to be summed up. A rerun opens it again."""

    @property
    def failed(self) -> bool:
        return self.ledger.went_wrong or self.ending not in (None, Ending.DONE)


class Past(Struct, frozen=True):
    """Which attempt of an earlier round a case stands for."""

    case: str
    round: int
    went_wrong: bool


class Definition(Struct, frozen=True):
    """A test as it was when an attempt was made."""

    digest: str
    name: str
    source: str
    table: dict[str, Any]
    stages: tuple[str, ...] = ()
    files: str = ""
    """The digest of the archive of its files."""
    build_reads: tuple[str, ...] = ()
    """The variables that its build reads, beyond those that it names."""
    partition: str = ""
    """The partition whose `on` section is in the table, if one is."""


class NodeHardware(Struct, frozen=True):
    """A node as the scheduler describes it."""

    cpus: int = 0
    memory: int = 0
    gpus: int = 0
    gpu_model: str = ""
    features: tuple[str, ...] = ()


class LaterTest(Struct, frozen=True):
    """A test of a check whose cases are made once the phases before it have been judged."""

    id: str
    """Of its cases, without their nodes."""
    definition: str
    """Its digest."""
    params: dict[str, str]
    each: str
    """Empty for a test that runs once."""
    phase: int
    nodes: tuple[str, ...]
    """Those that it is meant for, partners included."""
    hosts: tuple[str, ...] = ()
    """Where one that runs once has to, if anywhere."""
    links: tuple[tuple[str, ...], ...] = ()
    """Pairs that it has to run on, since they were off before a repair."""


class Batch(Struct, frozen=True):
    """Retests that share no node, and run at the same time: suspects, and controls beside them."""

    id: int
    size: int
    patience: int = 0
    """For how many seconds each may wait for the others to start."""


class Blob(Struct, frozen=True, array_like=True, gc=False):
    """A stretch of one of the run's data files."""

    tenure: int
    offset: int
    length: int


class LogCopy(Struct, frozen=True, gc=False):
    size: int
    """Of the whole log. If the blob is shorter, it holds `head` bytes and then the end."""
    head: int
    blob: Blob
