"""The diagnosis's goals on a few seeded fleets. benchmarks/verdicts.py measures them in full."""

import math
import random
from collections import Counter

import msgspec
import pytest

from hpcconsole.diagnosis.evidence import Outcome
from hpcconsole.diagnosis.results import Diagnosis, NodeVerdict
from hpcconsole.readers.metrics import Series
from tests.sim import fleet_goals as goals
from tests.sim.fleet import Fleet
from tests.sim.fleet_noise import REAL

pytestmark = [pytest.mark.filterwarnings("error::RuntimeWarning"), pytest.mark.slow]
SEEDS = 500_000


def total(scenario, count, *arguments):
    return sum((scenario(*arguments, SEEDS + seed) for seed in range(count)), Counter())


@pytest.mark.parametrize(
    ("size", "each", "count"),
    [(3, "node", 60), (16, "node", 60), (2000, "node", 5), (16, "pair", 40), (500, "pair", 4)],
)
def test_healthy_fleets_have_no_bad_node_and_hardly_a_finding(size, each, count):
    found = total(goals.healthy, count, size, each)
    assert found["bad"] == 0
    assert found["with_findings"] <= count / 40


@pytest.mark.parametrize(("size", "each", "count"), [(2000, "node", 6), (1000, "pair", 5)])
def test_nodes_that_lose_5_percent_or_six_spreads_are_found(size, each, count):
    found = total(goals.with_slow_nodes, count, size, each)
    assert found["found_bad"] >= 0.99 * found["slow"]
    assert found["bad"] == 0


@pytest.mark.parametrize(("size", "leaf", "count"), [(16, 4, 25), (256, 32, 6)])
def test_a_slow_uplink_is_blamed_on_the_switch_and_on_no_node(size, leaf, count):
    found = total(goals.with_slow_uplink, count, size, leaf)
    assert (found["blamed"], found["accused"]) == (count, 0)


def test_up_to_three_culprits_among_1024_nodes_are_named_in_three_rounds():
    assert total(goals.with_culprits, 6, 1024) == {"fleets": 6, "named": 6, "3 rounds": 6}


def wild_fleet(chance):
    """Anything may happen in any run, and a test may print anything."""
    size = chance.choice([2, 3, 4, 5, 8, 13, 24])
    fleet = Fleet(
        size,
        chance.choice(list(REAL.values())),
        chance.random(),
        leaf=chance.choice([0, 1, 2, 4]),
        mixed=chance.random() < 0.3,
    )
    fleet.knows_topology &= chance.random() < 0.6
    fleet.sizes, fleet.devices = chance.choice([([], 0), ([], 3), ([1, 2, 4, 8, 16], 0)])
    fleet.latency = chance.random() < 0.3
    for fault in (fleet.faults.slow, fleet.faults.slow_sender, fleet.faults.sometimes_slow):
        fault |= dict.fromkeys(chance.sample(fleet.nodes, chance.choice([0, 0, 1, 2])), 0.6)
    fleet.faults.fails = set(chance.sample(fleet.nodes, chance.choice([0, 0, 1, 2])))
    fleet.faults.slow_uplink = chance.choice([{}, {}, {0: 0.5}])
    outcome, measure = fleet.outcome, fleet.measure
    mishaps, nonsense = chance.choice([0, 0.05, 0.4]), chance.choice([0, 0.1, 0.9])
    endings = [each for each in Outcome if each is not Outcome.PENDING]
    numbers = [0.0, -3.0, 1e-300, 1e300, math.inf, math.nan, 1.0, 7.0]

    def any_output(nodes):
        if chance.random() >= nonsense:
            return measure(nodes)
        values = chance.choices(numbers, k=chance.randrange(4))
        name, sizes = chance.choice(["", nodes[0]]), chance.choice([[], [8, 1, 8][: len(values)]])
        return [Series(name, "bandwidth", "MB/s", "higher", sizes, values)]

    fleet.outcome = lambda nodes: (
        chance.choice(endings) if chance.random() < mishaps else outcome(nodes)
    )
    fleet.measure = any_output
    return fleet


def check_wild_fleet(seed):
    chance = random.Random(seed)
    fleet = wild_fleet(chance)
    each = chance.choice(["node", "pair", "all", min(4, len(fleet.nodes))])
    fleet.run_cases(each)
    options = {"baseline": chance.choice([(), fleet.trials]), "may_retest": chance.random() < 0.9}
    found = fleet.sweep(each, threshold=chance.choice([None, None, 0, 0.1, 1]), **options)
    if chance.random() < 0.3:
        found = fleet.rerun(found)
    assert sorted(node for each in found.standings for node in each.nodes) == sorted(fleet.nodes)
    assert found.settled
    assert msgspec.json.decode(msgspec.json.encode(found), type=Diagnosis) == found
    passed = {n for trial in fleet.trials if trial.outcome is Outcome.PASSED for n in trial.nodes}
    assert set(found.nodes(NodeVerdict.GOOD)) <= passed
    assert len(fleet.trials) < 150 * len(fleet.nodes)


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_whatever_happens_the_retests_end_and_each_node_has_one_verdict(first):
    for seed in range(first, first + 30):
        check_wild_fleet(seed)


@pytest.mark.parametrize(("size", "each", "count"), [(8, "node", 40), (8, "pair", 15)])
def test_nodes_that_share_their_cores_are_not_bad_and_a_slow_one_among_them_is(size, each, count):
    healthy = total(goals.healthy_and_crowded, count, size, each)
    assert (healthy["bad"], healthy["untested"]) == (0, 0)
    assert healthy["with_findings"] <= count / 15
    found = total(goals.crowded_with_a_slow_node, count // 2, size, each)
    assert (found["found_bad"], found["bad"]) == (count // 2, 0)
