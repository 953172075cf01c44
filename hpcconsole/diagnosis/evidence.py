"""What a sweep is judged from."""

from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from hpcconsole.diagnosis.experiments import Ticket
from hpcconsole.diagnosis.hardware import Hardware
from hpcconsole.diagnosis.open_fault import OpenFault
from hpcconsole.diagnosis.results import Measure, Standing
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.readers.facts import Facts, Rise
from hpcconsole.readers.metrics import Series


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    """The test failed, or one of its nodes died under it."""
    HUNG = "hung"
    """It ran past its time limit."""
    PENDING = "pending"
    """It is waiting, queued or running."""
    NOT_RUN = "not run"
    """It says nothing about its nodes: drained, busy, cancelled, or the site's trouble."""
    SKIPPED = "skipped"
    """It found on the node that it could not run. That counts if like nodes ran it."""
    EXCLUDED = "excluded"
    """By the scheduler's description of the node, the test is not meant for it."""


_BROKE = (Outcome.FAILED, Outcome.HUNG)
_RAN = (Outcome.PASSED, *_BROKE)


class Expected(Struct, frozen=True):
    """What the hardware says that a metric should reach. A curve must reach it at its best."""

    metric: str
    value: float
    tolerance: float
    """The share by which a sound part may be worse."""
    series: str = ""


class Trial(Struct, eq=False, gc=False):
    """One attempt at one case of a sweep."""

    case: str
    test: str
    """What the cases to compare have in common: the id without nodes, retest or repeat number."""
    nodes: tuple[str, ...]
    """In rank order. The command runs on the first."""
    outcome: Outcome
    metrics: Sequence[Series] = ()
    attempt: int = 1
    cause: Verdict | None = None
    """Why it did not pass. It is handed on, and never read."""
    named: tuple[str, ...] = ()
    """The nodes that the launcher, MPI or the scheduler blamed, or that kept it from running."""
    breach: Measure | None = None
    """The bound of the test's own that it failed."""
    expected: Sequence[Expected] = ()
    started: float | None = None
    ended: float | None = None
    """Times only tell which failures came at one moment."""
    ticket: Ticket | None = None
    """For a retest, its experiment's."""
    facts: Facts | None = None
    """Of its first node."""
    rises: Sequence[Rise] = ()
    """Of that node's error counters, during this case and those before it in its `job`."""
    job: str = ""
    remark: Verdict | None = None
    """Of a pass that came with one. It is compared and handed on, and never read."""

    @property
    def broke(self) -> bool:
        return self.outcome in _BROKE

    @property
    def ran(self) -> bool:
        return self.outcome in _RAN


class Sweep(Struct, frozen=True):
    trials: Sequence[Trial]
    """Every attempt of every case, retests included, in the order in which the cases were made."""
    hardware: Mapping[str, Hardware]
    """Every node that is to get a verdict."""
    cluster: str = ""
    switches: Mapping[str, Sequence[str]] = {}
    """All the nodes below each switch or block, at every level."""
    fabric: Mapping[str, str] = {}
    """Each node's block or unconnected tree, which a job cannot leave."""
    block_size: int = 0
    """If not 0, a job of more nodes than this can."""
    partitions: Sequence[Collection[str]] = ()
    """The nodes of each, if there are several. A job needs one that has all of its nodes."""
    busy: Collection[str] = ()
    """Nodes that are drained or held by others now, and so make poor controls."""
    partners: Collection[str] = ()
    """Those in `hardware` that only make up pairs and groups, and get no verdict."""
    baseline: Sequence[Trial] = ()
    """The trials of the cluster's baseline, if that is another run."""
    baseline_hardware: Mapping[str, Hardware] = {}
    """The baseline's nodes, which lend a sweep of very few the peers that it lacks."""
    after_repair: bool = False
    """The baseline is the larger check that this one follows, so its nodes count as peers.

    They lend their facts too. An old baseline's would differ by every update since.
    """
    standings_before: Sequence[Standing] = ()
    """Of that larger check."""
    open_faults: Sequence[OpenFault] = ()
    threshold: float | None = None
    """The least effect worth a finding, as a share. None fits it to the noise."""
    thresholds: Mapping[tuple[str, str], float] = {}
    """The same by test and metric. These come first."""
    bounded: Collection[tuple[str, str]] = ()
    """The tests and metrics that have bounds of their own, and so need no peers."""
    stages: Mapping[str, Sequence[str]] = {}
    """Their names, for each test that is a pipeline."""
    planned: bool = False
    """Each test has a trial on every node that it is meant for. An import may lack some."""
    may_retest: bool = True
    """False with --no-retest, for an import, after a cancel and past the deadline."""
    retests_declined: bool = False
    """The user asked for verdicts from the first results alone."""
