"""A whole machine that falls to the level of a slow switch, before its retests or a rerun."""

import pytest

from hpcconsole.diagnosis.evidence import Outcome, Trial
from hpcconsole.diagnosis.experiments import Purpose, Ticket
from hpcconsole.diagnosis.measuring import erratic
from hpcconsole.diagnosis.measuring.table import Table
from hpcconsole.readers.metrics import Series
from tests.sim.fleet import Faults, Fleet, named, verdicts


def with_a_slow_uplink(size, leaf, seed):
    fleet = Fleet(size, seed=seed, leaf=leaf)
    fleet.faults.slow_uplink = {1: 0.6}
    return fleet


def slow_down(fleet):
    fleet.faults, fleet.level = Faults(), 0.6


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("size", "leaf"), [(10, 4), (12, 4), (16, 4), (48, 8)])
def test_the_switch_stays_suspect_through_reruns_and_no_node_is_named(size, leaf, seed):
    fleet = with_a_slow_uplink(size, leaf, seed)
    found = fleet.sweep("pair")
    assert named(found) == {("switch", "leaf1")}
    slow_down(fleet)
    for _ in range(2):
        found = fleet.rerun(found)
        assert named(found) == {("switch", "leaf1")}
        assert verdicts(found) == {"suspect": set(fleet.below(1))}


@pytest.mark.parametrize("seed", range(4))
def test_so_it_does_if_the_machine_slows_before_the_first_retests(seed):
    fleet = with_a_slow_uplink(16, 4, seed)
    fleet.run_cases("pair")
    slow_down(fleet)
    (finding,) = fleet.settle().findings
    assert (finding.name, finding.confirmed) == ("leaf1", False)


@pytest.mark.parametrize("seed", range(4))
def test_with_no_topology_the_group_stays_suspect_until_it_is_mended(seed):
    fleet = with_a_slow_uplink(48, 8, seed)
    fleet.knows_topology = False
    found = fleet.sweep("pair")
    slow_down(fleet)
    found = fleet.rerun(found)
    assert named(found) == {("group", "n[9-16]")}
    fleet.level = 1
    assert not fleet.rerun(found).findings


def test_a_rerun_that_is_stored_before_an_earlier_control_is_no_jump():
    def run(node, attempt, started, value, batch=0):
        ticket = Ticket("t@n0", 1, Purpose.CONTROL, batch, batch) if batch else None
        metrics = [Series("", "rate", "", "higher", [], [value])]
        return Trial(
            f"t@{node}",
            "t",
            (node,),
            Outcome.PASSED,
            metrics,
            attempt,
            started=started,
            ticket=ticket,
        )

    trials = []
    for batch, node in enumerate(["n1", "n2", "n3"], 1):
        trials += [run(node, 2, 200, 600), run(node, 1, 100, 1000, batch)]
        trials.append(run(node, 1, 300, 600, batch + 3))
    assert not erratic.reach(trials, Table(trials).logs, [None]).any()
