"""The diagnosis of tests that run on pairs, through its retests."""

import pytest
from msgspec.structs import replace

from hpcconsole.diagnosis.evidence import Outcome, Sweep, Trial
from hpcconsole.diagnosis.judge import judge
from hpcconsole.diagnosis.results import Remark, Scope, Why
from tests.sim.fleet import OTHER, USUAL, Fleet, named, verdicts

seeds = pytest.mark.parametrize("seed", range(4))


@seeds
@pytest.mark.parametrize(("count", "size"), [(1, 3), (1, 4), (2, 8), (3, 8), (10, 32)])
def test_slow_nodes_are_bad_and_their_partners_good_however_many_pairs_they_spoil(
    count, size, seed
):
    fleet = Fleet(size, seed=seed)
    fleet.faults.slow = dict.fromkeys(fleet.chance.sample(fleet.nodes, count), 0.1)
    assert verdicts(fleet.sweep("pair")) == {"bad": set(fleet.faults.slow)}


def test_every_pair_that_a_bad_node_spoiled_belongs_to_a_finding():
    fleet = Fleet(6)
    fleet.faults.slow = {"n1": 0.5, "n2": 0.5}
    found = fleet.sweep("pair", rounds=5)
    spoiled = {trial.case for trial in fleet.trials if {"n1", "n2"} & set(trial.nodes)}
    assert {case for finding in found.findings for case in finding.cases} == spoiled


@seeds
def test_nodes_that_are_slow_by_different_amounts_do_not_spoil_the_median(seed):
    fleet = Fleet(60, seed=seed)
    nodes = fleet.chance.sample(fleet.nodes, 19)
    fleet.faults.slow = {node: 0.93 - place / 50 for place, node in enumerate(nodes)}
    assert verdicts(fleet.sweep("pair")) == {"bad": set(nodes)}


@seeds
def test_most_nodes_slow_is_a_finding_about_them(seed):
    fleet = Fleet(16, seed=seed)
    fleet.faults.slow = dict.fromkeys(fleet.nodes[:10], 0.7)
    assert verdicts(fleet.sweep("pair")) == {"suspect": set(fleet.faults.slow)}


@seeds
@pytest.mark.parametrize("rounds", [1, 3])
def test_a_node_that_is_slow_in_one_direction_is_bad(seed, rounds):
    fleet = Fleet(8, seed=seed)
    fleet.faults.slow_sender, fleet.faults.slow_receiver = {"n8": 0.1}, {"n4": 0.5}
    found = fleet.sweep("pair", rounds)
    assert verdicts(found) == {"bad": {"n4", "n8"}}
    assert {f.name: f.scope for f in found.findings} == {
        "n4": Scope.AS_SECOND,
        "n8": Scope.AS_FIRST,
    }
    assert found.findings[1].reproduce_on[0] == "n8"


@seeds
def test_a_command_that_fails_only_where_it_runs_names_that_node(seed):
    fleet = Fleet(8, seed=seed)
    fleet.outcome = lambda nodes: Outcome.FAILED if nodes[0] == "n8" else Outcome.PASSED
    assert verdicts(fleet.sweep("pair")) == {"bad": {"n8"}}


@seeds
def test_a_link_is_told_from_a_slow_node_and_from_a_broken_one(seed):
    fleet = Fleet(40, seed=seed)
    fleet.run_cases("pair")
    link = next(t.nodes for t in fleet.trials if not {"n5", "n6"} & set(t.nodes))
    fleet.faults.slow_link, fleet.faults.slow = {frozenset(link): 0.5}, {"n5": 0.7}
    fleet.faults.fails = {"n6"}
    found = fleet.sweep("pair")
    name = ",".join(sorted(link, key=fleet.nodes.index))
    assert named(found) == {("node", "n5"), ("node", "n6"), ("link", name)}
    assert verdicts(found) == {"bad": {"n5", "n6"}}


@pytest.mark.parametrize("size", [3, 4])
def test_a_broken_node_is_named_among_few(size):
    fleet = Fleet(size)
    fleet.faults.fails = {"n2"}
    found = verdicts(fleet.sweep("pair"))
    assert (found.pop("bad"), found.keys() - {"unjudged"}) == ({"n2"}, set())


def test_a_node_that_failed_with_every_partner_is_bad_although_its_retests_pass():
    fleet = Fleet(12)
    fleet.faults.fails = {"n2"}
    fleet.run_cases("pair")
    fleet.faults.fails = set()
    assert verdicts(fleet.settle()) == {"bad": {"n2"}}


def test_a_pair_that_failed_once_accuses_nobody_unless_a_node_was_named():
    for names, expected in [((), {}), ((1,), {"suspect"})]:
        fleet = Fleet(12)
        fleet.run_cases("pair")
        trial = fleet.trials[0]
        trial.outcome, trial.named = Outcome.FAILED, tuple(trial.nodes[n] for n in names)
        found = fleet.settle()
        assert verdicts(found) == {verdict: set(trial.named) for verdict in expected}
        assert ([note.remark for note in found.notes] == [Remark.FAILED_ONCE]) is (not names)


def test_an_outage_in_the_sweep_accuses_nobody():
    fleet = Fleet(24)
    fleet.outcome = lambda nodes: Outcome.FAILED if fleet.moment in (1, 2) else Outcome.PASSED
    assert verdicts(fleet.sweep("pair")) == {}


@seeds
def test_without_retests_the_slow_node_is_the_only_suspect(seed):
    fleet = Fleet(16, seed=seed)
    fleet.faults.slow = {"n5": 0.5}
    found = verdicts(fleet.sweep("pair", may_retest=False))
    assert (found.pop("suspect"), found.keys() - {"untested"}) == ({"n5"}, set())


def test_a_node_that_was_never_first_is_run_first_or_else_untested():
    trials = [Trial(f"t@{a}{b}", "t", (a, b), Outcome.PASSED) for a, b in ("ab", "bc", "ac")]
    sweep = Sweep(trials, dict.fromkeys("abc", USUAL))
    assert judge(sweep)[1][0].nodes[0] == "c"
    found, _ = judge(replace(sweep, may_retest=False))
    assert (verdicts(found), found.standings[0].why) == ({"untested": {"c"}}, Why.NO_FAIR_TRIAL)


def test_one_pair_is_also_run_the_other_way():
    sweep = Sweep([Trial("t@a,b", "t", ("a", "b"), Outcome.PASSED)], dict.fromkeys("ab", USUAL))
    assert [experiment.nodes for experiment in judge(sweep)[1]] == [("b", "a")]


def test_a_node_that_goes_down_during_the_sweep_is_untested_and_its_partners_are_not():
    fleet = Fleet(12)
    fleet.run_cases("pair")
    last = [trial for trial in fleet.trials if "n4" in trial.nodes][-1]
    last.outcome, last.named = Outcome.NOT_RUN, ("n4",)
    assert verdicts(fleet.settle()) == {"untested": {"n4"}}


def test_two_nodes_have_no_other_pair_to_be_held_against():
    assert verdicts(Fleet(2).sweep("pair")) == {"unjudged": {"n1", "n2"}}


@seeds
@pytest.mark.parametrize(("size", "leaf"), [(12, 4), (16, 4), (20, 5), (8, 2), (96, 16)])
@pytest.mark.parametrize("latency", [False, True], ids=["bandwidth", "latency"])
def test_a_slow_uplink_is_blamed_on_the_switch_and_on_no_node(size, leaf, latency, seed):
    fleet = Fleet(size, seed=seed, leaf=leaf)
    fleet.latency = latency
    assert verdicts(fleet.sweep("pair")) == {}
    fleet.faults.slow_uplink = {1: 0.6}
    found = fleet.sweep("pair")
    assert (named(found), verdicts(found)) == (
        {("switch", "leaf1")},
        {"suspect": set(fleet.below(1))},
    )
    assert (found.findings[0].scope, found.findings[0].confirmed) == (Scope.ACROSS, True)
    assert [(c.leaves, c.not_inside, c.not_across) for c in found.coverage] == [
        (size // leaf, (), ())
    ]


@pytest.mark.parametrize("slow", [[1], [0, 1, 2, 3]], ids=["leaf", "spine"])
def test_a_node_that_never_ran_is_untested_even_below_a_slow_switch(slow):
    fleet = Fleet(20, leaf=5)
    if len(slow) == 1:
        fleet.faults.slow_uplink = {1: 0.6}
    else:
        fleet.outcome = lambda nodes: (
            Outcome.FAILED if len({fleet.leaf[node] for node in nodes}) > 1 else Outcome.PASSED
        )
    fleet.hardware.pop("n7")
    switches = fleet.switches
    fleet.nodes.remove("n7")
    fleet.run_cases("pair")
    fleet.evidence = lambda: Sweep(fleet.trials, fleet.hardware | {"n7": USUAL}, switches=switches)
    found = fleet.settle()
    below = {node for leaf in slow for node in fleet.below(leaf)}
    assert verdicts(found) == {"suspect": below, "untested": {"n7"}}
    assert [set(finding.nodes) for finding in found.findings] == [below]


@seeds
@pytest.mark.parametrize("fault", ["link", "sender"])
def test_a_failure_between_the_only_two_nodes_of_a_kind_is_retested_with_others(fault, seed):
    fleet = Fleet(8, seed=seed, leaf=3)
    fleet.hardware |= dict.fromkeys(["n7", "n8"], OTHER)
    rare = {"n7", "n8"}

    def outcome(nodes):
        fails = set(nodes) == rare if fault == "link" else nodes[0] == "n7"
        return Outcome.FAILED if fails else Outcome.PASSED

    fleet.outcome = outcome
    placed = [("n7", "n8"), ("n8", "n4"), ("n1", "n7"), ("n5", "n7"), ("n3", "n8")]
    placed += [("n2", "n5"), ("n6", "n3"), ("n5", "n6"), ("n4", "n2"), ("n2", "n1")]
    fleet._placements = lambda *_: placed
    found = fleet.sweep("pair")
    assert named(found) == ({("link", "n7,n8")} if fault == "link" else {("node", "n7")})
    assert found.findings[0].confirmed


def test_a_test_that_every_pair_skipped_covers_no_switch():
    fleet = Fleet(8, leaf=4)
    fleet.outcome = lambda nodes: Outcome.SKIPPED
    found = fleet.sweep("pair")
    assert ([note.remark for note in found.notes], found.coverage) == ([Remark.NOT_MEANT], ())


def test_a_test_that_no_pair_can_run_leaves_a_drained_nodes_partners_their_verdicts():
    nodes = dict.fromkeys("abcd", USUAL)
    trials = [Trial(f"t@{a},{b}", "t", (a, b), Outcome.PASSED) for a, b in ("ab", "bc", "ca")]
    trials += [Trial(f"u@{a},{b}", "u", (a, b), Outcome.SKIPPED) for a, b in ("ab", "bc", "ca")]
    trials.append(Trial("u@c,d", "u", ("c", "d"), Outcome.NOT_RUN, named=("d",)))
    found, _ = judge(Sweep(trials, nodes, switches={"one": ("a", "b"), "two": ("c", "d")}))
    assert verdicts(found) == {"untested": {"d"}}
    assert [coverage.test for coverage in found.coverage] == ["t"]


@seeds
def test_with_two_leaves_both_are_named_and_neither_is_confirmed(seed):
    fleet = Fleet(8, seed=seed, leaf=4)
    fleet.faults.slow_uplink = {1: 0.5}
    found = fleet.sweep("pair")
    assert named(found) == {("switch", "leaf0"), ("switch", "leaf1")}
    assert not any(finding.confirmed for finding in found.findings)


@seeds
def test_two_slow_uplinks_and_bad_nodes_behind_and_beside_them_are_all_told_apart(seed):
    fleet = Fleet(48, seed=seed, leaf=8)
    fleet.faults.slow_uplink, fleet.faults.slow = {1: 0.6, 4: 0.4}, {"n10": 0.3, "n20": 0.8}
    found = fleet.sweep("pair")
    assert named(found) == {
        ("switch", "leaf1"),
        ("switch", "leaf4"),
        ("node", "n10"),
        ("node", "n20"),
    }
    assert verdicts(found)["bad"] == {"n10", "n20"}


@seeds
@pytest.mark.parametrize("bad", [{"n5", "n6"}, {"n5", "n6", "n8"}])
def test_bad_nodes_that_share_a_leaf_are_not_its_switch(bad, seed):
    fleet = Fleet(16, seed=seed, leaf=4)
    fleet.faults.slow = dict.fromkeys(bad, 0.5)
    assert verdicts(fleet.sweep("pair")) == {"bad": bad}


@seeds
@pytest.mark.parametrize("fault", ["inside too", "one way", "down"])
def test_other_faults_of_a_switch(fault, seed):
    fleet = Fleet(24, seed=seed, leaf=6)
    own = set(fleet.below(2))
    if fault == "inside too":
        fleet.faults.slow = dict.fromkeys(own, 0.5)
    elif fault == "one way":
        fleet.speed = lambda nodes, *_: 0.5 if nodes[0] in own and nodes[1] not in own else 1
    else:
        fleet.outcome = lambda nodes: Outcome.HUNG if len(own & set(nodes)) == 1 else Outcome.PASSED
    found = fleet.sweep("pair")
    assert (named(found), verdicts(found)) == ({("switch", "leaf2")}, {"suspect": own})


@seeds
def test_a_slow_switch_above_the_leaves_is_named_in_their_place(seed):
    fleet = Fleet(96, seed=seed, leaf=8)
    pods = {f"pod{n}": tuple(fleet.nodes[24 * n : 24 * n + 24]) for n in range(4)}
    own = set(pods["pod1"])
    fleet.speed = lambda nodes, *_: 0.5 if len(own & set(nodes)) == 1 else 1
    fleet.evidence = lambda: Sweep(fleet.trials, fleet.hardware, switches=fleet.switches | pods)
    assert named(fleet.sweep("pair")) == {("switch", "pod1")}


@pytest.mark.parametrize("topology", [True, False])
def test_uplinks_that_are_all_shared_alike_are_the_design(topology):
    fleet = Fleet(64, leaf=8)
    fleet.knows_topology, fleet.faults.slow_uplink = topology, dict.fromkeys(range(8), 0.5)
    assert verdicts(fleet.sweep("pair")) == {}


@seeds
@pytest.mark.parametrize(("size", "leaf"), [(16, 4), (20, 5), (64, 8)])
@pytest.mark.parametrize("scattered", [False, True])
def test_with_no_topology_the_group_is_found_from_the_results(size, leaf, scattered, seed):
    fleet = Fleet(size, seed=seed, leaf=leaf)
    fleet.knows_topology, fleet.faults.slow_uplink = False, {1: 0.5}
    if scattered:
        fleet.leaf = {node: place % (size // leaf) for place, node in enumerate(fleet.nodes)}
    found = fleet.sweep("pair")
    assert verdicts(found) == {"suspect": set(fleet.below(1))}
    assert [(f.kind.value, f.scope) for f in found.findings] == [("group", Scope.ACROSS)]


@seeds
def test_with_no_topology_two_groups_and_a_bad_node_are_told_apart(seed):
    fleet = Fleet(96, seed=seed, leaf=8)
    fleet.knows_topology, fleet.faults.slow_uplink = False, {1: 0.5, 7: 0.5}
    fleet.faults.slow = {"n17": 0.5}
    expected = {("group", "n[9-16]"), ("group", "n[57-64]"), ("node", "n17")}
    assert named(fleet.sweep("pair")) == expected


@seeds
def test_with_no_topology_and_two_leaves_no_node_is_accused(seed):
    fleet = Fleet(16, seed=seed, leaf=8)
    fleet.knows_topology, fleet.faults.slow_uplink = False, {1: 0.5}
    found = fleet.sweep("pair")
    assert found.findings
    assert "bad" not in verdicts(found)


@seeds
@pytest.mark.parametrize(("size", "leaf"), [(8, 4), (16, 8), (16, 4), (128, 16)])
def test_latency_that_depends_on_unknown_hops_is_no_fault_and_hides_none(size, leaf, seed):
    fleet = Fleet(size, seed=seed, leaf=leaf)
    fleet.knows_topology, fleet.latency = False, True
    assert verdicts(fleet.sweep("pair")) == {}
    fleet.faults.slow = {"n3": 0.4}
    assert verdicts(fleet.sweep("pair")) == {"bad": {"n3"}}


def test_retests_stay_within_a_fabric_and_avoid_busy_nodes():
    fleet = Fleet(16)
    fabric = {node: str(place // 8) for place, node in enumerate(fleet.nodes)}
    fleet._placements = lambda *_: [
        (a, b) for a in fabric for b in fabric if a != b and fabric[a] == fabric[b]
    ]
    fleet.faults.slow = {"n3": 0.5, "n12": 0.5}
    assert verdicts(fleet.sweep("pair", fabric=fabric, busy={"n1", "n2"})) == {"bad": {"n3", "n12"}}
    retests = [trial.nodes for trial in fleet.trials if trial.ticket]
    assert retests
    assert all(fabric[a] == fabric[b] and not {a, b} & {"n1", "n2"} for a, b in retests)


def test_a_rerun_keeps_a_slow_node_bad_until_it_is_mended():
    fleet = Fleet(12)
    fleet.faults.slow = {"n3": 0.5}
    found = fleet.rerun(fleet.sweep("pair"))
    assert verdicts(found) == {"bad": {"n3"}}
    fleet.faults.slow = {}
    found = fleet.rerun(found)
    assert (verdicts(found), found.by_node()["n3"].was_bad) == ({}, True)


@pytest.mark.parametrize("size", [12, 32])
def test_when_every_pair_across_leaves_is_slow_the_spine_is_named(size):
    fleet = Fleet(size, leaf=4)
    fleet.faults.slow_uplink = dict.fromkeys(range(8), 0.1)
    assert named(fleet.sweep("pair")) == {("group", f"n[1-{size}]")}
    assert fleet.sweep("pair").findings[0].scope is Scope.BETWEEN_LEAVES
    switches = fleet.switches | {"spine": tuple(fleet.nodes)}
    fleet.evidence = lambda: Sweep(fleet.trials, fleet.hardware, switches=switches)
    found = fleet.sweep("pair")
    assert (named(found), verdicts(found)) == ({("switch", "spine")}, {"suspect": set(fleet.nodes)})


WITH_GPUS = replace(USUAL, gpus=4)
OLDER = replace(USUAL, cores=24, memory=USUAL.memory // 4)
LAYOUTS = [(10, 4, 2), (11, 4, 3), (12, 4, 4), (16, 4, 8), (34, 8, 2), (40, 8, 8)]
"""Nodes, nodes a leaf, and how many of the last are of another kind."""


def with_another_kind(layout, hardware, seed, speed=1.0):
    size, leaf, count = layout
    fleet = Fleet(size, seed=seed, leaf=leaf)
    fleet.hardware |= dict.fromkeys(fleet.nodes[-count:], hardware)
    fleet.faults.slow = dict.fromkeys(fleet.nodes[-count:], speed)
    return fleet


@seeds
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("hardware", [WITH_GPUS, OTHER], ids=["gpus", "faster"])
def test_a_slow_uplink_is_found_where_one_kind_fills_the_leaf(layout, hardware, seed):
    fleet = with_another_kind(layout, hardware, seed)
    fleet.latency = seed % 2 == 1
    last = fleet.leaf[fleet.nodes[-1]]
    fleet.faults.slow_uplink = {last: 0.5}
    found = fleet.sweep("pair")
    assert named(found) == {("switch", f"leaf{last}")}
    assert verdicts(found) == {"suspect": set(fleet.below(last))}


@pytest.mark.parametrize("seat", [0, 1], ids=["out", "in"])
def test_such_an_uplink_is_found_if_it_is_slow_one_way(seat):
    fleet = with_another_kind((12, 4, 4), OTHER, 0)
    own = set(fleet.below(2))
    fleet.speed = lambda nodes, *_: 0.5 if nodes[seat] in own and nodes[1 - seat] not in own else 1
    assert named(fleet.sweep("pair")) == {("switch", "leaf2")}


@seeds
@pytest.mark.parametrize("layout", [*LAYOUTS, (8, 4, 4)], ids=str)
@pytest.mark.parametrize("latency", [False, True], ids=["bandwidth", "latency"])
@pytest.mark.parametrize(("hardware", "speed"), [(OLDER, 0.3), (OTHER, 1)], ids=["older", "newer"])
def test_mixed_pairs_may_be_as_slow_as_the_slower_kind_and_pay_for_the_hop(
    layout, latency, hardware, speed, seed
):
    fleet = with_another_kind(layout, hardware, seed, speed)
    fleet.latency = latency
    assert verdicts(fleet.sweep("pair")) == {}


@seeds
@pytest.mark.parametrize("latency", [False, True], ids=["bandwidth", "latency"])
def test_with_no_topology_a_rare_kind_is_run_by_itself_to_tell_design_from_fault(latency, seed):
    sound = with_another_kind((34, 8, 2), OLDER, seed, speed=0.25)
    cut_off = with_another_kind((34, 8, 2), OTHER, seed)
    cut_off.faults.slow_uplink = {4: 0.3}
    for fleet in (sound, cut_off):
        fleet.knows_topology, fleet.latency = False, latency
    assert verdicts(sound.sweep("pair")) == {}
    assert named(cut_off.sweep("pair")) == {("group", "n33,n34")}


def test_two_nodes_that_are_far_better_together_are_a_group_although_one_way_is_a_little_faster():
    fleet = with_another_kind((34, 8, 2), OTHER, 0)
    fleet.knows_topology, fleet.faults.slow_uplink = False, {4: 0.3}
    fleet.faults.slow_sender = {"n33": 0.96}
    assert named(fleet.sweep("pair")) == {("group", "n33,n34")}


def test_without_retests_such_a_kind_is_unjudged_with_its_figure():
    fleet = with_another_kind((34, 8, 2), WITH_GPUS, 0)
    fleet.knows_topology, fleet.faults.slow_uplink = False, {4: 0.1}
    found = fleet.sweep("pair", may_retest=False)
    standing = found.by_node()["n33"]
    assert (verdicts(found), standing.why) == ({"unjudged": {"n33", "n34"}}, Why.BEHIND_PARTNERS)
    figures = standing.measure.value, standing.measure.expected
    assert figures == pytest.approx((100, 1000), rel=0.02)


def test_groups_of_a_kind_that_all_cross_switches_are_held_against_kin_that_cross_none():
    fleet = with_another_kind((24, 4, 8), WITH_GPUS, 0)
    fleet.leaf |= {node: 4 + place // 2 for place, node in enumerate(fleet.nodes[16:])}
    assert verdicts(fleet.sweep(4)) == {}
    fleet.faults.slow_uplink = dict.fromkeys(range(4, 8), 0.1)
    assert verdicts(fleet.sweep(4)) == {"unjudged": set(fleet.nodes[16:])}


@seeds
@pytest.mark.parametrize("each", ["pair", 4])
@pytest.mark.parametrize("fault", ["uplink", "slow", "broken"])
def test_partitions_that_overlap_hide_no_fault_and_hold_every_retest(fault, each, seed):
    fleet = Fleet(24, seed=seed, leaf=6)
    fleet.partitions = tuple(tuple(fleet.nodes[at : at + 12]) for at in (0, 6, 12))
    expected = {("node", "n9")}
    if fault == "uplink":
        fleet.faults.slow_uplink, expected = {1: 0.1}, {("switch", "leaf1")}
    elif fault == "slow":
        fleet.faults.slow = {"n9": 0.5}
    else:
        fleet.faults.fails = {"n9"}
    assert named(fleet.sweep(each)) == expected
    for trial in fleet.trials:
        assert any(set(trial.nodes) <= set(nodes) for nodes in fleet.partitions)
