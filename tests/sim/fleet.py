"""A simulated fleet that runs the real diagnosis through its retests."""

import math
import random
from dataclasses import dataclass, field
from itertools import groupby

from hpcconsole.backends.model import Node
from hpcconsole.backends.topology import Switch, Topology
from hpcconsole.diagnosis.evidence import Outcome, Sweep, Trial
from hpcconsole.diagnosis.hardware import Hardware
from hpcconsole.diagnosis.judge import judge
from hpcconsole.diagnosis.results import NodeVerdict
from hpcconsole.engine.groups import groups
from hpcconsole.engine.pairs import pairs
from hpcconsole.readers.metrics import Series
from tests.sim.fleet_noise import QUIET, Noise

GIB = 2**30
USUAL = Hardware(cores=64, memory=512 * GIB)
OTHER = Hardware(cores=128, memory=1024 * GIB)
_MOST_JUDGEMENTS = 40
_WAVES = 4


@dataclass
class Faults:
    """Speeds are factors: 0.5 is half as fast."""

    slow: dict = field(default_factory=dict)
    slow_sender: dict = field(default_factory=dict)
    slow_receiver: dict = field(default_factory=dict)
    sometimes_slow: dict = field(default_factory=dict)
    """In half of the node's runs."""
    slow_device: dict = field(default_factory=dict)
    """By node and number."""
    slow_link: dict = field(default_factory=dict)
    """By the set of its two ends."""
    slow_uplink: dict = field(default_factory=dict)
    """By the number of the leaf."""
    from_size: int = 0
    """A curve is slow only from this size on."""
    fails: set = field(default_factory=set)
    hangs: set = field(default_factory=set)
    from_width: int = 0
    """Nodes fail or hang only in groups of at least so many."""
    names_itself: bool = False


class Fleet:
    """Nodes n1, n2 and so on. Change its attributes, or override `speed` or `outcome`."""

    def __init__(self, size, noise: Noise = QUIET, seed=0, *, leaf=0, mixed=False):
        self.noise, self.seed, self.chance = noise, seed, random.Random(seed)
        self.nodes = [f"n{number}" for number in range(1, size + 1)]
        self.hardware = {
            node: OTHER if mixed and place >= size * 2 // 3 else USUAL
            for place, node in enumerate(self.nodes)
        }
        self.leaf = {node: place // leaf if leaf else 0 for place, node in enumerate(self.nodes)}
        self.knows_topology = bool(leaf)
        self.partitions = ()
        self.faults = Faults()
        self.sizes, self.devices, self.latency = [], 0, False
        self.level = 1.0
        """The speed of the whole machine."""
        self.stall = {}
        """The speed of the whole machine at some moments. The sweep takes the first four."""
        self.trials, self.moment, self.rounds, self.batches = [], 0, 0, 0
        self._lasting, self._drift, self._options = {}, 0.0, {}

    def below(self, leaf):
        return [node for node in self.nodes if self.leaf[node] == leaf]

    @property
    def switches(self):
        if not self.knows_topology:
            return {}
        by_leaf = groupby(sorted(self.nodes, key=self.leaf.get), key=self.leaf.get)
        return {f"leaf{number}": tuple(nodes) for number, nodes in by_leaf}

    def speed(self, nodes, device, size):
        """Without noise. A pair or a group is as fast as its slowest part."""
        faults = self.faults
        if size is not None and size < faults.from_size:
            return 1.0
        factors = [
            faults.slow.get(node, 1) * faults.slow_device.get((node, device), 1) for node in nodes
        ]
        if len(nodes) > 1:
            factors += [faults.slow_sender.get(nodes[0], 1), faults.slow_receiver.get(nodes[-1], 1)]
            factors += [speed for ends, speed in faults.slow_link.items() if ends <= set(nodes)]
            if len(leaves := {self.leaf[node] for node in nodes}) > 1:
                factors += [faults.slow_uplink.get(leaf, 1) for leaf in leaves]
        return min(factors)

    def outcome(self, nodes):
        if len(nodes) >= self.faults.from_width:
            if not self.faults.fails.isdisjoint(nodes):
                return Outcome.FAILED
            if not self.faults.hangs.isdisjoint(nodes):
                return Outcome.HUNG
        return Outcome.PASSED

    def measure(self, nodes):
        noise, chance = self.noise, self.chance
        run = self.level * self.stall.get(self.moment, 1) * math.exp(self._drift)
        run *= noise.hiccup(chance)
        for node in nodes:
            if node in self.faults.sometimes_slow and chance.random() < 0.5:
                run *= self.faults.sometimes_slow[node]
        run *= 1.6 if all(self.hardware[node].cores == OTHER.cores for node in nodes) else 1
        if self.latency and len({self.leaf[node] for node in nodes}) > 1:
            run /= noise.hop
        return [self._series(nodes, run, device) for device in range(self.devices) or [None]]

    def _series(self, nodes, run, device):
        lasting = sum(self._own(node, device) for node in nodes) / math.sqrt(len(nodes))
        shared = self.noise.repeat(self.chance)
        values = []
        for place, size in enumerate(self.sizes or [None]):
            # Half of a curve's noise is common to its sizes.
            wobble = (shared + self.noise.repeat(self.chance)) / 2**0.5 if self.sizes else shared
            speed = run * self.speed(nodes, device, size) * math.exp(lasting + wobble)
            values.append(round((1 + place) * (10 / speed if self.latency else 1000 * speed), 2))
        name = "" if device is None else f"gpu{device}"
        heading = ("latency", "us", "lower") if self.latency else ("bandwidth", "MB/s", "higher")
        return Series(name, *heading, self.sizes, values, 0.01)

    def _own(self, node, device):
        if (node, device) not in self._lasting:
            self._lasting[node, device] = self.noise.lasting(self.chance)
        return self._lasting[node, device]

    def _run(self, case, nodes, attempt=1, ticket=None):
        outcome = self.outcome(nodes)
        named = tuple(n for n in nodes if n in self.faults.fails and self.faults.names_itself)
        trial = Trial(
            case,
            "t",
            tuple(nodes),
            outcome,
            self.measure(nodes) if outcome is Outcome.PASSED else (),
            attempt,
            named=named if outcome is Outcome.FAILED else (),
            started=100.0 * self.moment,
            ended=100.0 * self.moment + 50,
            ticket=ticket,
        )
        self.trials.append(trial)

    def _next_moment(self):
        self.moment += 1
        self._drift = self.noise.drift(self._drift, self.chance)

    def _placements(self, each, rounds):
        if each == "node":
            return [(node,) for node in self.nodes]
        if each == "all":
            return [tuple(self.nodes)]
        nodes = [Node(n, "idle", own.cores, own.memory) for n, own in self.hardware.items()]
        switches = tuple(Switch(*item) for item in self.switches.items())
        topology = Topology(switches, partitions=self.partitions)
        if each == "pair":
            return pairs(nodes, topology, rounds, self.seed)
        return groups(nodes, topology, each)

    def run_cases(self, each="node", rounds=3):
        """A new run, without its retests."""
        self.trials, self.moment, self.rounds, self.batches = [], 0, 0, 0
        placements = self._placements(each, rounds)
        for place, nodes in enumerate(placements):
            while self.moment < place * _WAVES // len(placements):
                self._next_moment()
            self._run(f"t@{place}", nodes)
        self.moment = _WAVES - 1

    def sweep(self, each="node", rounds=3, **options):
        self.run_cases(each, rounds)
        return self.settle(**options)

    def rerun(self, diagnosis):
        """Runs again the cases that show a finding, as `hpcconsole rerun` does."""
        cases = {case for finding in diagnosis.findings for case in finding.cases}
        self._next_moment()
        for trial in {t.case: t for t in self.trials if t.case in cases and not t.ticket}.values():
            self._run(trial.case, trial.nodes, trial.attempt + 1)
        return self.settle(**self._options)

    def evidence(self, **options):
        # A stored run has a case's attempts together, and so a rerun before earlier retests.
        trials = sorted(self.trials, key=lambda trial: trial.ticket is not None)
        return Sweep(
            trials, self.hardware, "sim", self.switches, partitions=self.partitions, **options
        )

    def settle(self, **options):
        self._options = options
        for _ in range(_MOST_JUDGEMENTS):
            diagnosis, experiments = judge(self.evidence(**options))
            if not experiments:
                return diagnosis
            self.rounds += 1
            for _, batch in groupby(experiments, key=lambda each: each.ticket.batch):
                self._run_batch(list(batch))
        raise AssertionError("the retests do not end")

    def _run_batch(self, batch):
        nodes = [node for experiment in batch for node in experiment.nodes]
        assert len(set(nodes)) == len(nodes), "a batch has a node twice"
        self.batches += 1
        self._next_moment()
        for experiment in batch:
            self._run(f"t-retest{len(self.trials)}", experiment.nodes, ticket=experiment.ticket)


def verdicts(diagnosis):
    """The nodes that are not good, by their verdict."""
    found = {verdict.value: set(diagnosis.nodes(verdict)) for verdict in NodeVerdict}
    return {verdict: nodes for verdict, nodes in found.items() if nodes and verdict != "good"}


def named(diagnosis):
    return {(finding.kind.value, finding.name) for finding in diagnosis.findings}
