"""A synthetic machine, for diagnosis at sizes that no lab has."""

import random

from hpcconsole.backends.model import Node
from hpcconsole.backends.topology import Topology
from hpcconsole.diagnosis.inquiry import Trial, diagnose
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.pairs import pairs
from hpcconsole.readers.metrics import Series

SIZES = [1 << power for power in range(8)]


class Fleet:
    """Two kinds of node, one half as fast, with 3% noise on each case and on each point."""

    def __init__(self, count, seed, *, curves=False):
        self.chance = random.Random(seed)
        self.nodes = [Node(f"n{n}", "idle", 64 if n % 4 else 32, 1 << 38) for n in range(count)]
        self.hardware = {node.name: node.hardware for node in self.nodes}
        self.speed = {node.name: node.cpus for node in self.nodes}
        self.slow_links, self.broken, self.curves = set(), set(), curves

    def trial(self, nodes, retest=False):
        name = f"t@{','.join(nodes)}"
        if self.broken & set(nodes):
            return Trial(name, "t", nodes, Status.FAILED, "exit code 1", retest=retest)
        speed = min(map(self.speed.get, nodes)) * self.chance.gauss(1, 0.03)
        speed *= 0.7 if frozenset(nodes) in self.slow_links else 1
        series = Series("", "rate", "", "higher", [], [speed])
        if self.curves:
            times = [size / speed * self.chance.gauss(1, 0.03) for size in SIZES]
            series = Series("", "time", "", "lower", SIZES, times)
        return Trial(name, "t", nodes, Status.PASSED, "", [series], retest=retest)

    def sweep(self, each, *, may_retest=True):
        groups = (
            pairs(self.nodes, Topology(), 3, 0)
            if each == "pair"
            else [(n.name,) for n in self.nodes]
        )
        trials = [self.trial(group) for group in groups]
        for _ in range(5):
            found = diagnose(trials, self.hardware, may_retest=may_retest)
            if not found.retests:
                return found
            trials += [self.trial(nodes, retest=True) for _, nodes in found.retests]
        raise AssertionError("the retests never end")
