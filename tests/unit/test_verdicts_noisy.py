"""Four nodes of two kinds on a crowded machine, where noise can put every node in question."""

from itertools import cycle

import pytest
from msgspec.structs import replace

from hpcconsole.diagnosis.results import NodeVerdict, Why
from hpcconsole.readers.metrics import Series
from hpcconsole.reports.findings.standings import why
from tests.sim.fleet import USUAL, Fleet, named, verdicts

# What the unlike pairs of a sound lab measured in turn, and the one lucky run of each like pair.
LABS = [
    (820, [475, 531, 479, 573, 676, 837, 827, 881, 520, 488, 840, 665, 855, 1004, 648, 685, 406]),
    (1125, [702, 832, 699, 644, 633, 820, 738, 924, 675, 834, 729, 907, 717, 792, 810, 631, 531]),
    (1200, [797, 760, 821, 782, 810, 720, 1021, 940, 573, 788, 636, 782, 1335, 791, 707, 681, 996]),
]


def rate(value):
    return [Series("", "rate", "MB/s", "higher", [], [float(value)], 0.01)]


def lab(lucky, figures, seed=0):
    fleet, turns = Fleet(4, seed=seed), cycle(figures)
    fleet.hardware |= dict.fromkeys(["n3", "n4"], replace(USUAL, gpus=2))

    def measure(nodes):
        alike = len({fleet.hardware[node] for node in nodes}) == 1
        value = lucky if alike and not fleet.batches else next(turns)
        return rate(value * fleet.speed(nodes, None, None))

    fleet.measure = measure
    return fleet


@pytest.mark.parametrize(("lucky", "figures"), LABS)
@pytest.mark.parametrize("seed", range(3))
def test_noisy_pairs_are_unjudged_and_not_held_against_one_lucky_run(lucky, figures, seed):
    found = lab(lucky, figures, seed).sweep("pair")
    assert found.findings == ()
    assert {(s.verdict, s.why) for s in found.standings} == {(NodeVerdict.UNJUDGED, Why.TOO_NOISY)}


@pytest.mark.parametrize("figures", [figures for _, figures in LABS])
@pytest.mark.parametrize("fault", ["slow", "slow_sender", "slow_receiver"])
def test_a_steady_fault_is_named_amid_that_noise(figures, fault):
    fleet, turns = Fleet(4), cycle(figures)
    fleet.measure = lambda nodes: rate(next(turns) * fleet.speed(nodes, None, None))
    setattr(fleet.faults, fault, {"n2": 0.1})
    found = fleet.sweep("pair")
    assert named(found) == {("node", "n2")}
    assert not found.nodes(NodeVerdict.GOOD)


def test_unlike_pairs_that_are_steadily_slow_together_are_a_finding():
    found = lab(1125, [700, 705, 698, 702, 701]).sweep("pair")
    assert found.findings
    assert not found.nodes(NodeVerdict.GOOD)


def test_a_spread_between_repeats_is_not_shown_by_the_range_between_nodes():
    fleet = Fleet(2)
    turns = {"n1": cycle([100, 70, 130, 99]), "n2": cycle([96, 128, 72, 95])}
    fleet.measure = lambda nodes: rate(next(turns[nodes[0]]))
    found = fleet.sweep()
    assert verdicts(found) == {"unjudged": {"n1", "n2"}}
    sentence = why(found, found.standings[0])
    assert "it spreads" in sentence
    assert "at best" not in sentence
