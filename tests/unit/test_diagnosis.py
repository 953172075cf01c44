import pytest

from hpcconsole.backends.topology import Topology
from hpcconsole.diagnosis.inquiry import Trial, diagnose
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.pairs import pairs
from hpcconsole.readers.metrics import Series
from tests.support.fleet import Fleet


@pytest.mark.parametrize("curves", [False, True], ids=["numbers", "curves"])
@pytest.mark.parametrize("each", ["node", "pair"])
def test_slow_nodes_are_found_and_healthy_ones_are_not_accused(each, curves):
    found = accused = 0
    for seed in range(10):
        fleet = Fleet(2000, seed, curves=curves)
        slow = set(fleet.chance.sample(sorted(fleet.speed), 20))
        for name in slow:
            fleet.speed[name] *= 0.8
        named = fleet.sweep(each).bad_nodes.keys()
        found, accused = found + len(named & slow), accused + len(named - slow)
    assert found >= 0.99 * 200
    assert accused < 0.001 * 19_800


@pytest.mark.parametrize("each", ["node", "pair"])
def test_a_healthy_machine_accuses_nobody(each):
    for seed in range(5):
        found = Fleet(500, seed).sweep(each)
        assert (found.bad_nodes, found.bad_links, found.outliers, len(found.good)) == (
            {},
            {},
            {},
            500,
        )


def test_a_bad_link_is_told_from_a_bad_node_and_the_partners_are_cleared():
    fleet = Fleet(40, 1)
    link = next(
        pair
        for pair in pairs(fleet.nodes, Topology(), 3, 0)
        if "n5" not in pair and "n6" not in pair
    )
    fleet.slow_links.add(frozenset(link))
    fleet.speed["n5"] *= 0.7
    fleet.broken.add("n6")
    found = fleet.sweep("pair")
    assert (sorted(found.bad_nodes), list(found.bad_links)) == (["n5", "n6"], [",".join(link)])
    assert (len(found.good), found.untested) == (38, {})


def test_a_broken_node_is_named_even_among_four():
    fleet = Fleet(4, 1)
    fleet.broken.add("n2")
    found = fleet.sweep("pair")
    assert (list(found.bad_nodes), sorted(found.good)) == (["n2"], ["n0", "n1", "n3"])


def test_without_retests_an_outlier_is_neither_good_nor_bad():
    fleet = Fleet(40, 1)
    fleet.speed["n5"] *= 0.5
    found = fleet.sweep("node", may_retest=False)
    assert (found.bad_nodes, found.outliers) == ({}, {})
    assert found.untested["n5"].startswith("suspect, not confirmed")


def test_a_small_group_is_not_compared():
    fleet = Fleet(12, 1)
    fleet.speed["n4"] *= 0.5
    found = fleet.sweep("node")
    assert (found.bad_nodes, found.notes) == ({}, ["t on n[0,4,8]: not compared, under 5 alike"])


def test_a_test_that_fails_everywhere_accuses_no_node_and_vouches_for_none():
    fleet = Fleet(8, 1)
    fleet.broken = set(fleet.speed)
    found = fleet.sweep("node")
    assert (found.bad_nodes, found.good, len(found.untested)) == ({}, [], 8)


def test_a_step_in_the_last_printed_digit_is_no_outlier():
    values = {f"n{n}": 0.06 if n == 3 else 0.05 for n in range(9)}
    trials = [
        Trial(n, "t", (n,), Status.PASSED, "", [Series("", "time", "us", "lower", [], [value])])
        for n, value in values.items()
    ]
    assert diagnose(trials, dict.fromkeys(values, ""), may_retest=True).retests == []


def counters(values):
    return [
        Trial(
            f"n{n}",
            "t",
            (f"n{n}",),
            Status.PASSED,
            "",
            [Series("", "errors", "", "lower", [], [v])],
        )
        for n, v in enumerate(values)
    ]


def test_a_count_that_is_usually_0_is_judged_too():
    trials = counters([0.0, 0.0, 500.0, 0.0, 1.0, 0.0, 0.0])
    found = diagnose(trials, {trial.id: "" for trial in trials}, may_retest=True)
    assert ({nodes for _, nodes in found.retests}, found.notes) == ({("n2",)}, [])


def test_a_node_that_failed_with_every_partner_is_named_although_its_retests_pass():
    fleet = Fleet(12, 1)
    fleet.broken = {"n2"}
    trials = [fleet.trial(pair) for pair in pairs(fleet.nodes, Topology(), 3, 0)]
    fleet.broken = set()
    asked = diagnose(trials, fleet.hardware, may_retest=True).retests
    trials += [fleet.trial(nodes, retest=True) for _, nodes in asked]
    assert list(diagnose(trials, fleet.hardware, may_retest=True).bad_nodes) == ["n2"]
