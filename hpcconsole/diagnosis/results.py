"""What a sweep says about the machine. It is stored, and reports put it into words."""

from collections import Counter
from enum import StrEnum

from msgspec import Struct

from hpcconsole.diagnosis.rounds import Rounds
from hpcconsole.diagnosis.status import NodeVerdict as NodeVerdict
from hpcconsole.diagnosis.verdict import Verdict


class Basis(StrEnum):
    LIMIT = "limit"
    PEERS = "peers"
    HISTORY = "history"
    HARDWARE = "hardware"


class Kind(StrEnum):
    NODE = "node"
    DEVICE = "device"
    LINK = "link"
    SWITCH = "switch"
    GROUP = "group"
    MACHINE = "machine"


class Symptom(StrEnum):
    SLOW = "slow"
    """A metric is worse than it should be."""
    SOMETIMES_SLOW = "sometimes slow"
    """In more of its runs than chance explains, but not in all."""
    FAILED = "failed"
    HUNG = "hung"
    DIFFERS = "differs"
    """A fact or the hardware is not what like nodes have: see the finding's `oddities`."""
    ERRORS = "errors"
    """Error counters rose during its tests. Each of the `oddities` is one, from its `usual`."""


class Scope(StrEnum):
    """When the symptom shows."""

    ALWAYS = "always"
    AS_FIRST = "as first"
    """Only when the node is the first of a pair, where the command and the sending rank run."""
    AS_SECOND = "as second"
    ACROSS = "across"
    """The nodes are fine with each other, and not with others."""
    BETWEEN_LEAVES = "between leaves"
    """The nodes are fine within each leaf, and from no leaf to another."""
    AT_SCALE = "at scale"
    """Only in large groups. Smaller ones were fine, up to the finding's `fine_up_to`."""


class Measure(Struct, frozen=True):
    """A figure, and what it was held against."""

    metric: str
    series: str = ""
    unit: str = ""
    better: str = ""
    size: int | None = None
    position: int | None = None
    """Which of the values, from 0, where one output has several for one series and size."""
    value: float | None = None
    expected: float | None = None
    limit: float | None = None
    """A bound between the two that sound nodes keep and the fault does not, in the same unit."""
    spread: float | None = None
    """Among the peers, as a share."""
    peers: int = 0
    """How many like nodes, pairs or groups `expected` comes from."""


class Oddity(Struct, frozen=True):
    """Something in which nodes differ from their like."""

    name: str
    """`memory` (in bytes), `cores`, `gpus`, `feature`, or a fact's name."""
    value: str
    usual: str = ""
    sharing: int = 1
    """How many nodes have `value`."""
    peers: int = 0
    """How many have `usual`."""
    absent: bool = False
    """They have no such fact at all."""
    of_device: bool = False
    action: str = ""
    """What the fact's test advises."""


class Warming(Struct, frozen=True):
    """How a figure changed from cold to warm in a burn-in, as shares."""

    own: float
    usual: float


class Finding(Struct, frozen=True):
    kind: Kind
    name: str
    nodes: tuple[str, ...]
    test: str
    """Empty for a fact, or for the hardware."""
    symptom: Symptom
    confirmed: bool
    """Only a confirmed finding about a node or a device makes a node bad."""
    basis: Basis | None = None
    """None for a plain failure."""
    measure: Measure | None = None
    scope: Scope = Scope.ALWAYS
    shown: int = 0
    """In how many of the `runs` the symptom showed."""
    runs: int = 0
    controls: int = 0
    """How many runs of known-good nodes went beside the retests."""
    cases: tuple[str, ...] = ()
    """The cases that showed it, retests included. None of them is a plain pass."""
    reproduce_on: tuple[str, ...] = ()
    """The nodes of a case that showed it, in rank order."""
    cause: Verdict | None = None
    """A failed case's own."""
    named: bool = False
    """The launcher, MPI or the scheduler named this node."""
    fine_without: bool = False
    """The group that it spoiled ran well without it."""
    fine_up_to: int = 0
    end_in_doubt: bool = False
    """One end of the link has not done well with any other partner."""
    oddities: tuple[Oddity, ...] = ()
    # The rest is for a burn-in.
    rounds: Rounds = Rounds()
    of_rounds: int = 0
    round: int = 0
    """The one that the other fields tell of."""
    kept_as: str = ""
    """The id under which an attempt of that round is kept."""
    warming: Warming | None = None


class Why(StrEnum):
    """The reason for a verdict."""

    PASSED = "passed"
    FINDING = "finding"
    NO_PEERS = "no peers"
    """Unjudged: a metric had nothing to be held against."""
    TOO_NOISY = "too noisy"
    """Unjudged: see the measure's spread, worst figure (`value`) and best (`expected`)."""
    TOO_FEW = "too few"
    """Unjudged: its figures agree, but too few of them do to vouch for the user's threshold."""
    BEHIND_KIN = "behind kin"
    """Unjudged: its kind is far slower than one that differs only in its GPUs."""
    BEHIND_PARTNERS = "behind partners"
    """Unjudged: its kind never ran by itself, and is far slower with others than they are alone."""
    TOO_COARSE = "too coarse"
    """Unjudged: the metric is printed with too few digits."""
    VOID = "void"
    """Unjudged: the run was valid, but the metric measures nothing. The `cause` says why."""
    ODD_REMARK = "odd remark"
    """Unjudged: it passed with a warning or a gap that its like lack. The `cause` says which."""
    NOT_RUN = "not run"
    """Untested: see the `cause`. With no test either, no case ran on it at all."""
    PENDING = "pending"
    SKIPPED = "skipped"
    """Untested: it skipped a test that its like ran, or every test."""
    MISSING = "missing"
    """Untested: it lacks the measure's series or size, which its like have."""
    FAILED_EVERYWHERE = "failed everywhere"
    NO_FAIR_TRIAL = "no fair trial"
    """Untested: it was never first in a pair with a sound partner, or only in spoiled groups."""
    UNREADABLE = "unreadable"
    """See the standing's `fact`."""
    NO_LIKE_NODE = "no like node"
    """Unjudged: its facts had nothing to be held against."""


class Standing(Struct, frozen=True):
    """A verdict, and the nodes that have it for the same reason."""

    verdict: NodeVerdict
    why: Why
    nodes: tuple[str, ...] = ()
    test: str = ""
    finding: int | None = None
    """An index into the diagnosis's findings."""
    measure: Measure | None = None
    cause: Verdict | None = None
    """The case's own."""
    was_bad: bool = False
    """They were bad before a rerun: see the diagnosis's `cleared`."""
    fact: Oddity | None = None


class Remark(StrEnum):
    HICCUP = "hiccup"
    """Slow in `shown` of `runs`, which chance explains."""
    FAILED_ONCE = "failed once"
    """A pair or a group failed, passed when it was repeated, and no node is to blame."""
    MOMENT = "moment"
    """Many nodes failed at one moment, and not again."""
    SHIFTED = "shifted"
    """Known-good nodes measured `value` during the retests, and `expected` before."""
    SPLIT = "split"
    """These nodes measure apart and share the `label`, so they were compared with each other."""
    PATHS = "paths"
    """Pairs fall into tiers, `value` and `expected`, as with more hops. No node is the cause."""
    NOT_MEANT = "not meant"
    """The test does not apply to these nodes: see the `cause`."""
    UNREADABLE = "unreadable"
    """None of these like nodes shows the facts in the `label`."""
    OWN_VALUES = "own values"
    """The facts in the `label` differ on every node."""
    OUTDONE = "outdone"
    """A few like nodes do better than these in the facts in the `label`."""
    PASSING = "passing"
    """Off in `shown` of a burn-in's `runs` rounds, as noise or the site's trouble is."""
    MISSED = "missed"
    """Not tested in `shown` of a burn-in's `runs` rounds."""


class Note(Struct, frozen=True):
    """Worth saying, but no finding."""

    remark: Remark
    test: str
    nodes: tuple[str, ...]
    measure: Measure | None = None
    shown: int = 0
    runs: int = 0
    label: str = ""
    cause: Verdict | None = None


class Coverage(Struct, frozen=True):
    """Which leaf switches a test of pairs or groups has measured."""

    test: str
    leaves: int
    not_inside: tuple[str, ...] = ()
    """Leaves with two nodes or more, of which no two ran together."""
    not_across: tuple[str, ...] = ()


class Diagnosis(Struct, frozen=True):
    standings: tuple[Standing, ...] = ()
    """Worst first. Each node is in exactly one."""
    findings: tuple[Finding, ...] = ()
    notes: tuple[Note, ...] = ()
    cleared: tuple[Finding, ...] = ()
    """Confirmed before a rerun, and gone since."""
    coverage: tuple[Coverage, ...] = ()
    settled: bool = True
    """False while cases or retests are still to come."""

    def nodes(self, verdict: NodeVerdict) -> list[str]:
        return [node for each in self.standings if each.verdict is verdict for node in each.nodes]

    def counts(self) -> Counter[NodeVerdict]:
        counts: Counter[NodeVerdict] = Counter()
        for standing in self.standings:
            counts[standing.verdict] += len(standing.nodes)
        return counts

    def by_node(self) -> dict[str, Standing]:
        return {node: each for each in self.standings for node in each.nodes}
