"""All that a run holds. `state.Run` adds the one way to change it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from msgspec import Struct, field

from hpcconsole.backends.topology import Topology
from hpcconsole.config import Settings
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import LIVE, Status
from hpcconsole.readers.facts import Sheet
from hpcconsole.readers.metrics import Series
from hpcconsole.store.model import (
    Allocation,
    Attempt,
    BurnIn,
    CaseRun,
    Definition,
    Job,
    LaterTest,
    NodeHardware,
    Options,
    Step,
)


class Contents(Struct, eq=False, weakref=True):
    id: str
    created: float
    settings: Settings
    options: Options
    cases: list[CaseRun] = []
    by_id: dict[str, CaseRun] = {}
    steps: dict[str, Step] = {}
    definitions: dict[str, Definition] = {}
    jobs: dict[str, Job] = {}
    jobs_out: dict[str, Job] = {}
    """Those that still hold a step that has not ended."""
    allocations: dict[str, Allocation] = {}
    live: dict[Attempt, None] = {}
    """The attempts that have no verdict yet, as an ordered set."""
    counts: Counter[Status] = field(default_factory=Counter)
    """Retests are evidence, and are not counted."""
    concluded: list[Attempt] = []
    """In the order of their verdicts."""
    facts: dict[str, dict[str, set[str]]] = {}
    """What it ran on: a fact's name, each value, and the nodes that had it."""
    sheets: list[Sheet] = []
    """What the facts that its tests read are stored against."""
    hardware: dict[str, str] = {}
    """In a sweep, each node's kind."""
    nodes: dict[str, NodeHardware] = {}
    """The same, field by field. Empty in a run of format 1."""
    topology: Topology = field(default_factory=Topology)
    unusable: dict[str, str] = {}
    """The swept nodes that could take no job as the run began, and why."""
    left_out: dict[str, list[str]] = {}
    """For a test's id without nodes, those that it is meant for and that have no case of it."""
    later: list[LaterTest] = []
    """The tests of a check's later phases, whether or not they have cases yet."""
    omitted: dict[str, str] = {}
    """Why a test of a check cannot run on these nodes, by its id without nodes."""
    partners: tuple[str, ...] = ()
    """Nodes that only make up a check's pairs and groups. They are in `nodes`, not `hardware`."""
    diagnosis: Diagnosis | None = None
    """Read it through `fleet.diagnosis_of`, which also serves runs that stored none."""
    failed_builds: dict[str, int] = {}
    """The index of the case that has each one's error."""
    burn_in: BurnIn | None = None
    judged_anew: bool = False
    undiagnosed: bool = False
    """A sweep has verdicts that its diagnosis has not seen."""
    cancelled: bool = False
    resumed_until: float | None = None
    """The deadline of a rerun that had no case to repeat, and only went on after a cancel."""
    stale: tuple[float, str] | None = None
    """Since when, and why, its driver has not heard from the cluster."""
    version: int = 0
    """How many events it has applied."""
    on_change: Callable[[Attempt], None] | None = None
    _last_sizes: list[int] = []

    @property
    def finished(self) -> bool:
        return self.round_is_over and not (self.burn_in and self.burn_in.is_open)

    @property
    def round_is_over(self) -> bool:
        return not self.live and not self.undiagnosed

    @property
    def round(self) -> int:
        """0 unless it is a burn-in."""
        return self.burn_in.round if self.burn_in else 0

    @property
    def unfinished(self) -> int:
        return sum(self.counts[status] for status in LIVE)

    @property
    def cluster(self) -> str:
        return self.settings.cluster_name(self.options.host)

    @property
    def backend(self) -> str:
        return self.settings.scheduler or "import"

    @property
    def has_cluster(self) -> bool:
        """False for an import, of output files or of a bundle."""
        return bool(self.settings.scheduler) and not self.settings.from_bundle

    @property
    def remote(self) -> str:
        return f"{self.settings.workdir}/{self.id}"

    def share_sizes(self, metrics: list[Series]) -> None:
        """Lets curves with equal sizes use the same numbers, which saves a fifth of the memory."""
        for series in metrics:
            if series.sizes == self._last_sizes:
                series.sizes[:] = self._last_sizes
            elif series.sizes:
                self._last_sizes = series.sizes
