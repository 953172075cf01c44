"""The diagnosis of tests that run on groups, through its retests."""

import pytest
from msgspec.structs import replace

from hpcconsole.diagnosis.evidence import Outcome
from hpcconsole.diagnosis.results import Remark, Scope, Symptom, Why
from tests.sim.fleet import USUAL, Fleet, named, verdicts


def trouble(diagnosis):
    """One group of all nodes has no peers, so its other nodes are unjudged."""
    return {verdict: n for verdict, n in verdicts(diagnosis).items() if verdict != "unjudged"}


@pytest.mark.parametrize("size", [3, 4, 5, 11, 64])
def test_the_node_that_fails_a_job_on_all_nodes_is_named(size):
    for culprit in {"n1", "n2", f"n{size}"}:
        fleet = Fleet(size)
        fleet.faults.fails = {culprit}
        found = fleet.sweep("all")
        assert trouble(found) == {"bad": {culprit}}
        assert found.findings[0].fine_without
        assert "t@0" in found.findings[0].cases


def test_the_node_that_the_launcher_named_is_tried_first():
    fleet = Fleet(11)
    fleet.faults.fails, fleet.faults.names_itself = {"n7"}, True
    found = fleet.sweep("all")
    assert (trouble(found), found.findings[0].named) == ({"bad": {"n7"}}, True)
    assert fleet.trials[1].nodes[0] == "n7"
    assert len(fleet.trials[1].nodes) == 2
    assert ("node", "n7") in named(fleet.sweep("all", may_retest=False))


def test_a_sound_node_that_the_launcher_named_is_not_accused():
    fleet = Fleet(11)
    fleet.faults.fails = {"n7"}
    fleet.run_cases("all")
    fleet.trials[0].named = ("n2",)
    assert trouble(fleet.settle()) == {"bad": {"n7"}}


@pytest.mark.parametrize("culprits", [{"n1", "n2", "n3"}, {"n40", "n500", "n1024"}])
def test_three_culprits_among_1024_are_named_in_three_rounds(culprits):
    fleet = Fleet(1024)
    fleet.faults.hangs = culprits
    found = fleet.sweep("all")
    assert trouble(found) == {"bad": culprits}
    assert {finding.symptom for finding in found.findings} == {Symptom.HUNG}
    assert fleet.rounds == 3
    assert fleet.batches <= 5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("size", "count"), [(11, 2), (11, 3), (64, 12)])
def test_many_culprits_are_all_named(size, count, seed):
    fleet = Fleet(size, seed=seed)
    fleet.faults.fails = set(fleet.chance.sample(fleet.nodes, count))
    assert trouble(fleet.sweep("all")) == {"bad": fleet.faults.fails}


@pytest.mark.parametrize(("size", "each"), [(8, 4), (12, 3), (64, 8), (70, 16)])
@pytest.mark.parametrize("fault", ["slow", "fails"])
def test_a_group_that_is_off_is_narrowed_and_its_other_nodes_are_good(size, each, fault):
    fleet = Fleet(size)
    assert verdicts(fleet.sweep(each)) == {}
    setattr(fleet.faults, fault, {"n6": 0.7} if fault == "slow" else {"n6"})
    assert verdicts(fleet.sweep(each)) == {"bad": {"n6"}}


def test_a_job_on_all_nodes_that_is_slower_than_the_baseline_is_narrowed():
    fleet = Fleet(30)
    fleet.sweep("all")
    baseline = fleet.trials
    fleet.faults.slow = {"n6": 0.5}
    assert trouble(fleet.sweep("all", baseline=baseline)) == {"bad": {"n6"}}


@pytest.mark.parametrize(
    ("size", "each", "width"), [(64, "all", 16), (64, "all", 40), (128, 16, 16)]
)
def test_a_culprit_that_shows_only_at_scale_is_named(size, each, width):
    fleet = Fleet(size)
    fleet.faults.fails, fleet.faults.from_width = {"n21"}, width
    found = fleet.sweep(each)
    assert trouble(found) == {"bad": {"n21"}}
    assert found.findings[0].scope is Scope.AT_SCALE
    assert 1 < found.findings[0].fine_up_to < width


@pytest.mark.parametrize("width", [20, 40, 64])
def test_a_job_that_fails_at_scale_on_any_nodes_accuses_none(width):
    fleet = Fleet(64)
    fleet.faults.fails, fleet.faults.from_width = set(fleet.nodes), width
    found = fleet.sweep("all")
    assert (named(found), verdicts(found)) == (
        {("group", "n[1-64]")},
        {"suspect": set(fleet.nodes)},
    )
    assert found.findings[0].scope is Scope.AT_SCALE
    assert width / 2 <= found.findings[0].fine_up_to < width


def test_two_nodes_that_fail_only_together_are_not_bad():
    fleet = Fleet(32)
    fleet.outcome = lambda nodes: Outcome.FAILED if {"n3", "n30"} <= set(nodes) else Outcome.PASSED
    found = fleet.sweep("all")
    assert "bad" not in verdicts(found)
    assert {"n3", "n30"} & set(found.findings[0].nodes)


def test_a_test_that_cannot_pass_is_given_up_soon():
    fleet = Fleet(256)
    fleet.faults.fails = set(fleet.nodes)
    found = fleet.sweep("all")
    assert [standing.why for standing in found.standings] == [Why.FAILED_EVERYWHERE]
    assert len(fleet.trials) < 120


def test_a_job_that_failed_once_accuses_nobody():
    fleet = Fleet(16)
    fleet.run_cases("all")
    fleet.trials[0].outcome = Outcome.FAILED
    found = fleet.settle()
    assert (trouble(found), [note.remark for note in found.notes]) == ({}, [Remark.FAILED_ONCE])


def test_an_uplink_that_hangs_a_job_is_blamed_on_the_switch():
    fleet = Fleet(64, leaf=8)
    own = set(fleet.below(2))

    def outcome(nodes):
        return Outcome.HUNG if 0 < len(own & set(nodes)) < len(nodes) else Outcome.PASSED

    fleet.outcome = outcome
    found = fleet.sweep("all")
    assert named(found) == {("switch", "leaf2")}
    assert "t@0" in found.findings[0].cases
    fleet.knows_topology = False
    assert "bad" not in verdicts(fleet.sweep("all"))


def test_a_slow_uplink_under_groups_is_blamed_on_the_switch():
    fleet = Fleet(64, leaf=4)
    fleet.faults.slow_uplink = {5: 0.5}
    assert named(fleet.sweep(16)) == {("switch", "leaf5")}


@pytest.mark.parametrize(("size", "each"), [(8, 4), (32, 8)])
def test_a_program_that_needs_its_exact_size_is_narrowed_at_that_size(size, each):
    fleet = Fleet(size, leaf=4)
    fleet.outcome = lambda n: Outcome.PASSED if len(n) == each and "n6" not in n else Outcome.FAILED
    assert verdicts(fleet.sweep(each)) == {"bad": {"n6"}}


def test_a_group_with_some_gpu_nodes_is_a_peer_of_one_with_none():
    fleet = Fleet(8)
    fleet.hardware |= dict.fromkeys(["n7", "n8"], replace(USUAL, gpus=2))
    fleet._placements = lambda *_: [tuple(fleet.nodes[:4]), tuple(fleet.nodes[4:])]
    fleet.faults.slow = {"n2": 0.5}
    assert trouble(fleet.sweep(4)) == {"bad": {"n2"}}


@pytest.mark.parametrize(("size", "leaf"), [(8, 0), (8, 3), (12, 4), (64, 16)])
def test_a_node_that_doubles_its_groups_latency_does_not_pass_for_a_further_hop(size, leaf):
    fleet = Fleet(size, leaf=leaf)
    fleet.latency, fleet.faults.slow = True, {"n3": 0.5}
    found = fleet.sweep(4)
    assert (verdicts(found), found.notes) == ({"bad": {"n3"}}, ())
