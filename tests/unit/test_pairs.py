"""Reading topologies, and choosing pairs and groups on them."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest

from hpcconsole.backends.model import Node
from hpcconsole.backends.pbs.topology import forbids_spanning, from_labels, placement_sets
from hpcconsole.backends.slurm import topology as slurm
from hpcconsole.backends.topology import Switch, Topology
from hpcconsole.base.errors import Unreachable
from hpcconsole.engine.groups import groups, whole
from hpcconsole.engine.pairs import pairs
from hpcconsole.shell.protocol import Reply

ISLANDS = """\
SwitchName=a Level=0 LinkSpeed=1 Nodes=n[1-4]
SwitchName=b Level=0 LinkSpeed=1 Nodes=n[5-8]
"""
TREE = "SwitchName=root Level=1 LinkSpeed=0 Nodes=n[1-8] Switches=a,b\n" + ISLANDS
BLOCKS = """\
BlockName=b1 BlockIndex=0 Nodes=n[1-4] BlockSize=4
BlockName=b2 BlockIndex=1 Nodes=n[5-8] BlockSize=4
AggregatedBlock=b[1-2] BlockIndex=2 Nodes=n[1-8] BlockSize=8
"""


def machine(count, drained=(), **fields):
    return [
        Node(f"n{n}", "idle", 4, 1 << 30, unusable="drained" if n in drained else "", **fields)
        for n in range(1, count + 1)
    ]


def tree(nodes, width):
    names = tuple(node.name for node in nodes)
    leaves = [Switch(f"leaf{i}", names[i : i + width]) for i in range(0, len(names), width)]
    return Topology((*leaves, Switch("spine", names, 1)), confining=True)


def ways_across(below, found):
    return {"out" if a in below else "in" for a, b in found if (a in below) != (b in below)}


def fabric_sizes(text, job_size):
    found = slurm.parse(text).fabrics((node.name for node in machine(8)), job_size)
    return [len(nodes) for nodes in found.values()]


def test_a_job_stays_under_one_root_or_in_the_smallest_block_that_holds_it():
    assert [fabric_sizes(TREE, size) for size in (2, 8)] == [[8], [8]]
    assert [fabric_sizes(ISLANDS, size) for size in (2, 8)] == [[4, 4], [4, 4]]
    assert [fabric_sizes(BLOCKS, size) for size in (2, 4, 5, 9)] == [[4, 4], [4, 4], [8], [8]]
    assert slurm.parse(TREE).leaf_of["n5"] == "b"
    assert [(s.name, s.level) for s in slurm.parse(BLOCKS).switches][1:] == [
        ("b2", 0),
        ("b[1-2]", 1),
    ]


@pytest.mark.parametrize(
    "text", ["", "scontrol: error: No topology information available", "SwitchName=a Nodes=(null)"]
)
def test_no_topology_confines_nothing(text):
    assert not slurm.parse(text).switches
    assert fabric_sizes(text, 2) == [8]


def test_a_partitions_own_topology_is_read():
    replies = {
        "scontrol show partition nvl": "PartitionName=nvl\n   Topology=racks\n",
        "scontrol show partition cpu": "PartitionName=cpu\n",
        "scontrol show topology racks": BLOCKS,
        "scontrol show topology": "SwitchName=s1 Level=0 LinkSpeed=1 Nodes=n[1-4]\n",
    }

    def answer(argvs):
        return [Reply(0, replies[" ".join(argv)].encode(), b"") for argv in argvs]

    assert slurm.read(answer, [], "nvl") == slurm.parse(BLOCKS)
    assert [switch.name for switch in slurm.read(answer, [], "cpu").switches] == ["s1"]


@pytest.mark.parametrize("silent", ["partition", "topology"])
@pytest.mark.parametrize(
    "reply",
    [
        Reply(1, b"", b"Unable to contact slurm controller"),
        Reply(1, b"Welcome to alpha", b"slurm_load_topo error: Communication connection failure"),
        Reply(124, b"", b""),
    ],
)
def test_a_silent_controller_is_not_taken_for_one_without_a_topology(silent, reply):
    def answer(argvs):
        return [reply if silent in argv else Reply(0, b"", b"") for argv in argvs]

    with pytest.raises(Unreachable):
        slurm.read(answer, [], "nvl")


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        (lambda leaf: {"switch": f"core,s{leaf}", "model": "milan"}, {"model"}),
        (lambda leaf: {"tier0": f"s{leaf}", "tier1": "core"}, set()),
        (lambda leaf: {"cab": f"s{leaf}", "row": "core", "model": "milan"}, {"cab", "row"}),
    ],
)
def test_pbs_switches_are_resources_with_a_usual_name_or_those_that_group_nodes(labels, keys):
    nodes = [replace(node, labels=labels(i // 2)) for i, node in enumerate(machine(4))]
    assert from_labels(nodes, keys) == Topology(
        (
            Switch("s0", ("n1", "n2")),
            Switch("s1", ("n3", "n4")),
            Switch("core", ("n1", "n2", "n3", "n4"), 1),
        )
    )


def test_pairs_stay_in_a_placement_set_that_pbs_will_not_span():
    assert forbids_spanning("Sched default\n    do_not_span_psets = True\n")
    assert not forbids_spanning("Sched default\n    do_not_span_psets = False\n")
    nodes = [replace(node, labels={"row": f"r{i % 2}"}) for i, node in enumerate(machine(8))]
    found = pairs(nodes, placement_sets(nodes, {"row"}), 3, 0)
    assert len(found) == 12
    assert all(int(first[1:]) % 2 == int(second[1:]) % 2 for first, second in found)


@pytest.mark.parametrize("rounds", [1, 2, 3, 5])
@pytest.mark.parametrize("width", [2, 3, 4, 8, 100])
def test_each_node_sends_and_receives_and_each_leaf_is_tested_inside_and_across(width, rounds):
    for count in range(2, 34):
        nodes = machine(count, drained={3, 11})
        topology = tree(nodes, width)
        usable = {node.name for node in nodes if not node.unusable}
        found = pairs(nodes, topology, rounds, seed=count)
        assert len(set(found)) == len(found)
        assert {name for pair in found for name in pair} == {node.name for node in nodes}
        running = [pair for pair in found if usable.issuperset(pair)]
        assert {first for first, _ in running} == usable == {second for _, second in running}
        leaves = [usable.intersection(leaf.nodes) for leaf in topology.switches[:-1]]
        for leaf in filter(None, leaves):
            ends = {len(leaf.intersection(pair)) for pair in running}
            assert 2 in ends or len(leaf) == 1
            assert leaf == usable or ways_across(leaf, running) == {"in", "out"}


@pytest.mark.parametrize("rounds", [1, 3])
@pytest.mark.parametrize("own", [4, 8])
def test_a_switch_that_one_kind_fills_is_crossed_both_ways(own, rounds):
    nodes = [replace(node, cpus=8) if i < own else node for i, node in enumerate(machine(24))]
    pod = Switch("pod", tuple(node.name for node in nodes[:own]), 1)
    topology = Topology((*tree(nodes, 4).switches, pod), confining=True)
    assert ways_across(set(pod.nodes), pairs(nodes, topology, rounds, 0)) == {"in", "out"}


@pytest.mark.parametrize("width", [16, 1000])
def test_three_rounds_give_each_node_three_partners(width):
    nodes = machine(640)
    found = pairs(nodes, tree(nodes, width), 3, 0)
    assert set(Counter(name for pair in found for name in pair).values()) == {3}
    assert found != pairs(nodes, tree(nodes, width), 3, 1)


def test_enough_rounds_give_every_pair():
    found = {frozenset(pair) for pair in pairs(machine(9), Topology(), 100, 0)}
    assert found == {frozenset(pair) for pair in combinations([f"n{n}" for n in range(1, 10)], 2)}


@pytest.mark.parametrize("text", [ISLANDS, BLOCKS])
def test_no_pair_spans_two_blocks_or_unconnected_trees(text):
    topology = slurm.parse(text)
    found = pairs(machine(8, drained={2}), topology, 3, 0)
    assert all(topology.leaf_of[first] == topology.leaf_of[second] for first, second in found)
    assert len({first for first, _ in found} - {"n2"}) == 7


def test_pairs_stay_when_a_node_is_drained_and_nearly_all_when_it_is_gone():
    nodes = machine(200)
    topology = tree(nodes, 16)
    before = set(pairs(nodes, topology, 3, 0))
    assert before <= set(pairs(machine(200, drained={50}), topology, 3, 0))
    after = set(pairs([node for node in nodes if node.name != "n50"], topology, 3, 0))
    assert len(before & after) > 0.9 * len(before)


def test_hardware_keeps_pairs_apart_and_features_do_not():
    nodes = [
        replace(node, features=f"rack{i // 6}", cpus=8 if i >= 24 else 4)
        for i, node in enumerate(machine(32))
    ]
    by_name = {node.name: node for node in nodes}
    found = [(by_name[a], by_name[b]) for a, b in pairs(nodes, Topology(), 3, 0)]
    assert all(a.cpus == b.cpus for a, b in found)
    assert sum(a.features != b.features for a, b in found) > len(found) / 2


def test_groups_cover_the_usable_nodes_and_one_drained_node_changes_only_its_own():
    assert groups(machine(8), slurm.parse(BLOCKS), 3) == [
        ("n1", "n2", "n3"),
        ("n2", "n3", "n4"),
        ("n5", "n6", "n7"),
        ("n6", "n7", "n8"),
    ]
    before = groups(machine(12), Topology(), 4)
    after = groups(machine(12, drained={2}), Topology(), 4)
    assert after == [*before[1:], ("n1", "n3", "n4", "n12")]


def test_all_nodes_are_one_group_unless_no_job_can_span_them():
    assert [len(group) for group in whole(machine(8, drained={1}), slurm.parse(BLOCKS))] == [7]
    assert [len(group) for group in whole(machine(8), slurm.parse(ISLANDS))] == [4, 4]


def test_partitions_that_overlap_are_each_swept_in_full():
    nodes = machine(8)
    names = tuple(node.name for node in nodes)
    partitions = (names[:4], names[2:6], names[4:], names[:2])
    topology = replace(tree(nodes, 4), partitions=partitions)
    found = pairs(nodes, topology, 3, 0)
    assert len(set(found)) == len(found)
    assert ways_across(set(names[:4]), found) == {"in", "out"}
    of_three = groups(nodes, topology, 3)
    assert {name for group in of_three for name in group} == set(names)
    assert all(any(set(own) <= set(each) for each in partitions) for own in found + of_three)
    assert whole(nodes, topology) == list(partitions[:3])
