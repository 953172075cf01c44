"""Everything that can happen to a run, as it is written in the journal.

The tags and field names are the stored format. A field can be added, with a default: readers pass
over fields that they do not know. Times are seconds since the epoch.
"""

from typing import NamedTuple, Self

from msgspec import Struct
from msgspec.structs import asdict, astuple

from hpcconsole.backends.topology import Topology
from hpcconsole.config import Settings
from hpcconsole.diagnosis.burn_in.ledger import Ending, Ledger
from hpcconsole.diagnosis.experiments import Ticket
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Exit, Verdict
from hpcconsole.readers.facts import Sheet
from hpcconsole.readers.metrics import Series
from hpcconsole.store.model import Batch, Blob, Definition, LaterTest, NodeHardware, Past


class _Row(Struct, frozen=True, omit_defaults=True, gc=False):
    """Nothing in an event points back at it, so the garbage collector need not track it."""


class _Event(_Row, frozen=True, tag_field="e"):
    pass


class Defined(Definition, frozen=True, omit_defaults=True, tag_field="e", tag="definition"):
    """A test was frozen."""

    @classmethod
    def of(cls, definition: Definition) -> Self:
        return cls(**asdict(definition))


class NewCase(_Row, frozen=True):
    id: str
    params: dict[str, str]
    definition: str
    """Its digest."""
    nodes: tuple[str, ...] = ()
    hosts: tuple[str, ...] | None = None
    """Where it has to run. None: on its `nodes`."""
    retries: int = 0
    retest: bool = False
    ticket: Ticket | None = None
    batch: Batch | None = None


class CasesAdded(_Event, frozen=True, tag="cases"):
    """Each comes with its first attempt."""

    at: float
    cases: list[NewCase]
    deadline: float | None = None


class NewAttempt(_Row, frozen=True):
    case: int
    after: int
    """The number of the attempt that it follows, so that a request taken twice acts once."""
    definition: str
    hosts: tuple[str, ...] | None = None
    resume: int = 0
    """How many stages it keeps from the attempt before."""
    retries: int = 0


class AttemptsAdded(_Event, frozen=True, tag="attempts"):
    at: float
    attempts: list[NewAttempt]
    deadline: float | None = None
    asked: bool = False
    """A user's rerun, and not an automatic retry."""
    resumes: bool = False
    """It has no attempts, and only takes back a cancel that came between phases or retests."""


class SettingsChanged(_Event, frozen=True, tag="settings"):
    settings: Settings
    flags: tuple[str, ...]
    """Those that came from the command line."""


class Intended(_Event, frozen=True, tag="intent"):
    """A job is about to be submitted. But for `tasks`, the fields are a `Job`'s."""

    token: str
    name: str
    at: float
    size: int
    script: Blob
    command: str
    tasks: list[list[str]]
    """The keys of each task's steps."""
    after: str = ""
    packed: bool = False
    where: str = "job"
    host: str = ""
    allocation: str = ""
    hosts: tuple[str, ...] = ()


class Allocating(_Event, frozen=True, tag="allocating"):
    """An allocation is about to be submitted. The fields are an `Allocation`'s."""

    token: str
    name: str
    at: float
    nodes: tuple[str, ...]
    seconds: int
    gpus: int
    kind: tuple[str, ...]


class AllocationChanged(_Event, frozen=True, tag="allocation"):
    """A field that has its default changes nothing."""

    token: str
    id: str = ""
    warning: str = ""
    given_back: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """They were given back, but the scheduler refused that."""
    lost: tuple[str, ...] = ()
    closed: bool = False
    abandoned: str = ""
    dismissed: bool = False
    over: bool = False


class Resent(_Event, frozen=True, tag="resent"):
    token: str


class Accepted(_Event, frozen=True, tag="accepted"):
    token: str
    id: str
    warning: str = ""


class Returned(_Event, frozen=True, tag="returned"):
    """These steps left their job unstarted, and wait for another."""

    keys: list[str]
    counted: bool = False
    """It uses up their one further chance."""


class Noted(_Event, frozen=True, tag="note"):
    """Why these steps are still waiting or queued."""

    keys: list[str]
    reason: str


class Started(_Event, frozen=True, tag="started"):
    key: str
    token: str
    task: int
    at: float
    job: str
    nodes: tuple[str, ...]
    cpus: str = ""


class Exited(
    Exit,
    frozen=True,
    kw_only=True,
    array_like=False,
    omit_defaults=True,
    tag_field="e",
    tag="exited",
):
    key: str

    @property
    def exit(self) -> Exit:
        """Without the key, which is its last field."""
        return Exit(*astuple(self)[:-1])


class KeptLog(Struct, frozen=True, array_like=True, gc=False):
    stage: int
    stream: str
    size: int
    head: int
    blob: Blob


class SheetAdded(_Event, frozen=True, tag="sheet"):
    """The sheets of a run are numbered from 0."""

    sheet: Sheet


class KeptFacts(NamedTuple):
    sheet: int
    own: dict[str, str | None]


class Ended(_Event, frozen=True, kw_only=True):
    """What the two forms of an attempt's end have in common."""

    evidence: list[str] = []
    metrics: list[Series] = []
    logs: list[KeptLog] = []
    nodes: str = ""
    """A hostlist from the scheduler, for an attempt that left no start record."""
    named: tuple[str, ...] = ()
    facts: KeptFacts | None = None


class Concluded(Ended, frozen=True, tag="concluded"):
    case: int
    attempt: int
    at: float
    verdict: Verdict


class ConcludedInWords(Ended, frozen=True, tag="verdict"):
    """Format 1's `Concluded`. It is only ever read."""

    case: int
    attempt: int
    at: float
    status: Status
    reason: str = ""
    cause: str = ""


class Cancelling(_Event, frozen=True, tag="cancelling"):
    attempts: list[tuple[int, int]]
    """Each as its case's index and its own number."""
    all: bool


class Stopping(_Event, frozen=True, tag="stopping"):
    """The driver is about to cancel an attempt's job, and this is to be its verdict."""

    case: int
    attempt: int
    verdict: Verdict


class FactsSeen(_Event, frozen=True, tag="facts"):
    facts: dict[str, str]
    nodes: tuple[str, ...] = ()


class HardwareSeen(_Event, frozen=True, tag="hardware"):
    kinds: dict[str, list[str]]
    """The nodes of each kind."""
    described: list[tuple[NodeHardware, list[str]]] = []
    topology: Topology = Topology()
    unusable: dict[str, str] = {}
    """The nodes that could take no job as the run began, and why."""
    left_out: dict[str, list[str]] = {}
    """For a test's id without nodes, those that it is meant for and that have no case of it."""


class CheckPlanned(_Event, frozen=True, tag="check"):
    later: list[LaterTest] = []
    omitted: dict[str, str] = {}
    """Why a test cannot run on these nodes, by its id without nodes."""
    partners: dict[str, NodeHardware] = {}
    """Nodes that only make up pairs and groups, and get no verdict."""


class Judged(_Event, frozen=True, tag="diagnosis"):
    """A sweep's diagnosis, which replaces any earlier one."""

    diagnosis: Diagnosis


class DiagnosedInWords(_Event, frozen=True, tag="findings"):
    """What format 1 made of cases that had passed: figures by case id. It is only ever read."""

    outliers: dict[str, str] = {}
    doubts: dict[str, str] = {}


class PastStep(NamedTuple):
    key: str
    started: float | None
    job_id: str
    nodes: tuple[str, ...]
    exit: Exit | None


class PastAttempt(_Row, frozen=True):
    """One that is kept whole from an earlier round of a burn-in."""

    case: NewCase
    past: Past
    stem: str
    created: float
    concluded: float
    verdict: Verdict
    steps: list[PastStep]
    evidence: list[str] = []
    metrics: list[Series] = []
    logs: list[KeptLog] = []


class RoundBegan(CasesAdded, frozen=True, tag="round"):
    """A burn-in's cases take the place of all that the run had."""

    number: int = 1
    ledger: Ledger = Ledger()
    diagnosis: Diagnosis | None = None
    """Of the rounds so far."""
    past: list[PastAttempt] = []


class RoundsEnded(_Event, frozen=True, tag="rounds"):
    ledger: Ledger
    ending: Ending
    diagnosis: Diagnosis | None = None


class LinkChanged(_Event, frozen=True, tag="link"):
    since: float
    why: str
    """Why the cluster does not answer. Empty once it does again."""


class LeaseTaken(_Event, frozen=True, tag="driver"):
    """The first line of each journal."""

    host: str
    pid: int
    stamp: str | None
    """Tells the process from a later one with its pid."""
    at: float = 0


class LeaseReleased(_Event, frozen=True, tag="released"):
    pass


Event = (
    Defined
    | CasesAdded
    | AttemptsAdded
    | SettingsChanged
    | Intended
    | Allocating
    | AllocationChanged
    | Resent
    | Accepted
    | Returned
    | Noted
    | Started
    | Exited
    | Concluded
    | ConcludedInWords
    | Cancelling
    | Stopping
    | FactsSeen
    | SheetAdded
    | HardwareSeen
    | CheckPlanned
    | Judged
    | DiagnosedInWords
    | RoundBegan
    | RoundsEnded
    | LinkChanged
    | LeaseTaken
    | LeaseReleased
)
