"""Seeded fleets for each goal of the diagnosis, and what became of them."""

import random
from collections import Counter

from hpcconsole.diagnosis.results import Kind, NodeVerdict
from tests.sim.fleet import Fleet, named, verdicts
from tests.sim.fleet_noise import REAL, Crowded

CURVE = [2**power for power in range(23)]


def drawn(size, each, seed, **layout):
    """With the noise of a real fleet. Some have two kinds of node, curves, GPUs or a stall."""
    chance = random.Random(f"{size} {each} {seed}")
    noise = chance.choice(list(REAL.values()))
    if each == "pair" and not layout and size >= 16:
        layout = {"leaf": chance.choice([0, 4 if size < 64 else 16, 8 if size < 64 else 32])}
    mixed = size >= 16 and chance.random() < 0.3
    fleet = Fleet(size, noise, chance.getrandbits(48), mixed=mixed, **layout)
    shape = chance.random()
    if size <= 256 and shape < 0.15:
        fleet.sizes = CURVE
    elif size <= 256 and shape < 0.3 and each == "node":
        fleet.devices = 8
    fleet.latency = each == "pair" and chance.random() < 0.3
    fleet.knows_topology &= chance.random() < 0.7
    if chance.random() < 0.2:
        fleet.stall = {chance.randrange(6): chance.uniform(0.3, 0.8)}
    return fleet


def healthy(size, each, seed):
    fleet = drawn(size, each, seed)
    diagnosis = fleet.sweep(each)
    return Counter(
        fleets=1,
        nodes=size,
        bad=len(diagnosis.nodes(NodeVerdict.BAD)),
        not_good=size - len(diagnosis.nodes(NodeVerdict.GOOD)),
        with_findings=bool(diagnosis.findings),
        cases=sum(not trial.ticket for trial in fleet.trials),
        retests=sum(bool(trial.ticket) for trial in fleet.trials),
    )


def with_slow_nodes(size, each, seed):
    """One node, or one in 50, loses just 5% or six spreads on top of its own difference."""
    fleet = drawn(size, each, seed)
    slow = set(fleet.chance.sample(fleet.nodes, max(1, size // 50)))
    fleet.faults.slow = dict.fromkeys(slow, 1 - max(0.05, 6 * fleet.noise.spread))
    diagnosis = fleet.sweep(each)
    bad = set(diagnosis.nodes(NodeVerdict.BAD))
    return Counter(
        slow=len(slow),
        found=len(slow & {f.nodes[0] for f in diagnosis.findings if f.kind is Kind.NODE}),
        found_bad=len(slow & bad),
        called_good=len(slow.intersection(diagnosis.nodes(NodeVerdict.GOOD))),
        nodes=size - len(slow),
        bad=len(bad - slow),
    )


def with_slow_uplink(size, leaf, seed, *, topology=True):
    fleet = drawn(size, "pair", seed, leaf=leaf)
    fleet.knows_topology = topology
    number = fleet.chance.randrange(size // leaf)
    fleet.faults.slow_uplink = {number: fleet.chance.uniform(0.25, 0.8)}
    diagnosis = fleet.sweep("pair")
    if topology:
        blamed = named(diagnosis) == {("switch", f"leaf{number}")}
    else:
        kinds = {finding.kind for finding in diagnosis.findings}
        suspects = verdicts(diagnosis).get("suspect")
        blamed = kinds == {Kind.GROUP} and suspects == set(fleet.below(number))
    accused = bool(diagnosis.nodes(NodeVerdict.BAD))
    return Counter(fleets=1, blamed=blamed, accused=accused, missed=not diagnosis.findings)


def with_culprits(size, seed):
    """One job on all nodes, which one to three of them make fail or hang."""
    fleet = drawn(size, "all", seed)
    fleet.sizes = []
    culprits = set(fleet.chance.sample(fleet.nodes, 1 + seed % 3))
    (fleet.faults.hangs if seed % 2 else fleet.faults.fails).update(culprits)
    bad = set(fleet.sweep("all").nodes(NodeVerdict.BAD))
    return Counter({"fleets": 1, "named": bad == culprits, f"{fleet.rounds} rounds": 1})


def crowded(size, each, seed):
    chance = random.Random(f"crowded {size} {each} {seed}")
    noise = Crowded(
        between=0.002,
        repeats=chance.choice([0.01, 0.04, 0.1]),
        together=chance.choice([0, 0.05, 0.3]),
        hiccups=chance.choice([0.1, 0.3, 0.5, 0.7]),
        longest_wait=chance.choice([1.6, 2, 4]),
    )
    fleet = Fleet(size, noise, chance.getrandbits(48), leaf=chance.choice([0, 4]))
    fleet.latency = each != "node" and chance.random() < 0.5
    return fleet


def healthy_and_crowded(size, each, seed):
    fleet = crowded(size, each, seed)
    diagnosis = fleet.sweep(each, threshold=fleet.chance.choice([None, 0.1, 0.3]))
    return Counter(
        fleets=1,
        bad=len(diagnosis.nodes(NodeVerdict.BAD)),
        with_findings=bool(diagnosis.findings),
        untested=bool(diagnosis.nodes(NodeVerdict.UNTESTED)),
        batches=fleet.batches,
    )


def crowded_with_a_slow_node(size, each, seed):
    """It is 30 times as slow, which is beyond the longest wait."""
    fleet = crowded(size, each, seed)
    slow = fleet.chance.choice(fleet.nodes)
    fleet.faults.slow = {slow: 1 / 30}
    diagnosis = fleet.sweep(each)
    bad = set(diagnosis.nodes(NodeVerdict.BAD))
    return Counter(
        fleets=1,
        alone=named(diagnosis) == {("node", slow)},
        found_bad=slow in bad,
        bad=len(bad - {slow}),
    )
