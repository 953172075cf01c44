"""Sweeps as steps of allocations, through the real driver, at sizes that no lab has."""

import random
from collections import defaultdict
from unittest import mock

import pytest

from hpcconsole.diagnosis.status import Status
from hpcconsole.engine.rerun import Rerun, failed_cases
from tests.sim import faults
from tests.sim.fleet import verdicts
from tests.sim.runner import Outcome
from tests.sim.scheduler import Site
from tests.sim.world import World

# In seconds. Steps are started by one node of each allocation, 50 a second.
COSTS = {"schedule_every": 3, "prolog": 10, "epilog": 5, "step": 1, "steps_a_second": 50}
TAKES = {"facts": 3, "memory": 20, "compute": 20, "io": 30, "pair": 10, "group": 15, "all": 30}
RATE = {"command": "x", "metrics": {"rate": {"pattern": r"^(\S+)", "better": "higher"}}}
CHECK = {
    "facts": {"command": "x"},
    "memory": RATE,
    "compute": RATE,
    "io": RATE,
    "pair": RATE | {"each": "pair"},
    "group": RATE | {"each": 4},
    "all": {"command": "x", "each": "all"},
}
NODE_SWEEP = {"memory": RATE | {"each": "node"}}


def world_of(nodes, slow=(), takes=None, **site):
    chance = random.Random(0)

    def program(execution):
        rate = (700 if set(slow) & set(execution.nodes) else 1000) * chance.gauss(1, 0.003)
        seconds = (takes or {}).get(execution.nodes) or TAKES[execution.step.attempt.case.test]
        return Outcome(seconds, stdout=f"{rate:.2f}\n")

    return World(nodes, Site(has_steps=True, **COSTS | site), program)


def finished(world, tests, **options):
    world.start(tests, **options)
    return world.finish()


def in_use(world):
    return {name for name, node in world.scheduler.nodes.items() if node.used}


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_check_of_2000_nodes_takes_little_longer_than_one_of_20():
    small, large = (world_of(size, slow={"n7"}, running_limit=4) for size in (20, 2000))
    for world in (small, large):
        run = finished(world, CHECK, check="quick")
        assert verdicts(run.diagnosis) == {"bad": {"n7"}}
        print(f"{len(run.hardware)} nodes: {world.timeline.now:.0f} s, {world.commands}")
    assert large.timeline.now < min(600, 2 * small.timeline.now)
    assert large.commands["submit"] < 50


def test_a_check_keeps_its_nodes_between_its_phases():
    world = world_of(20)
    assert verdicts(finished(world, CHECK, check="quick").diagnosis) == {}
    assert world.commands["submit"] == 1


def test_with_one_running_job_allowed_no_allocation_keeps_another_waiting():
    world = world_of(16, running_limit=1, max_nodes=8)
    tests = {name: CHECK[name] for name in ("facts", "pair", "group")}
    assert verdicts(finished(world, tests, check="quick").diagnosis) == {}
    a_job = COSTS["prolog"] + COSTS["epilog"] + min(TAKES.values())
    assert world.timeline.now < a_job * len(world.executions)


def test_an_allocation_is_replaced_when_someone_takes_one_of_its_nodes_first():
    world = world_of(12)
    world.on_command["submit"] = faults.Occupy(pick=4, seconds=1000)
    world.start(NODE_SWEEP)
    world.follow(until=lambda: world.timeline.now > 90)
    assert world.run.counts[Status.PASSED] == 11
    assert verdicts(world.finish().diagnosis) == {}


def test_nodes_go_back_while_one_is_still_under_test():
    world = world_of(12, takes={("n5",): 500})
    world.start(NODE_SWEEP)
    world.follow(until=lambda: world.timeline.now > 60)
    assert in_use(world) == {"n1", "n5"}


def test_an_allocation_ends_by_itself_when_its_driver_has_gone():
    world = world_of(12)
    world.start(NODE_SWEEP)
    world.follow(until=lambda: world.executions)
    world.timeline.advance(90)
    assert not world.scheduler.active
    assert verdicts(world.finish().diagnosis) == {}
    assert len(world.executions) == 12


@pytest.mark.parametrize("pick", [0, 5], ids=["first node", "another"])
def test_a_node_that_dies_unnoticed_holds_up_no_other_pair(pick):
    world = world_of(12)
    world.start({"pair": CHECK["pair"]})
    world.follow(until=lambda: len(world.executions) >= 6)  # each node is in a pair
    (task,) = world.scheduler.active
    dead = task.nodes[pick].name
    faults.NodeDies(pick, noticed_after=300)(world)
    partner = next(each.nodes for each in world.executions if dead in each.nodes)
    world.follow(until=lambda: world.timeline.now > 200)
    others = [case for case in world.run.cases if set(partner).isdisjoint(case.nodes)]
    assert {case.status for case in others} == {Status.PASSED}
    assert set().union(*verdicts(world.finish().diagnosis).values()) == {dead}


def test_nodes_that_cannot_be_given_back_keep_no_job_of_the_run_waiting():
    world = world_of(8, slow={"n2"}, forbids_shrinking=True)
    faults.Occupy(pick=7, seconds=100)(world)
    run = finished(world, CHECK, check="quick", deadline=3000)
    assert verdicts(run.diagnosis) == {"bad": {"n2"}}


def test_a_site_whose_prologs_are_all_slow_still_gets_steps():
    world = world_of(40, prolog=60)
    assert verdicts(finished(world, NODE_SWEEP).diagnosis) == {}
    assert world.commands["submit"] == 2


@pytest.mark.parametrize("forbids_shrinking", [False, True])
def test_a_batch_that_needs_a_node_from_outside_its_allocation_starts_together(
    forbids_shrinking, monkeypatch
):
    monkeypatch.setitem(TAKES, "pair", 40)
    slow = {"n3"}
    world = world_of(10, slow=slow, forbids_shrinking=forbids_shrinking)
    run = finished(world, {"pair": CHECK["pair"]}, deadline=3000)
    with mock.patch("time.time", world.clock.wall):
        Rerun(run, failed_cases(run)).post(world.folder)
    run = world.finish()
    starts = defaultdict(list)
    for case in run.cases:
        if case.batch and case.batch.patience:
            starts[case.batch].append(case.last.started)
    assert verdicts(run.diagnosis) == {"bad": slow}
    assert max(max(own) - min(own) for own in starts.values()) < 30  # as long as they wait


@pytest.mark.parametrize("step", [0.1, 0.3, 0.6])
def test_an_allocation_that_starts_just_after_a_poll_is_not_taken_for_requeued(step):
    for tenths in range(1, 30):
        world = world_of(4, schedule_every=tenths / 10, prolog=0, step=step)
        run = finished(world, NODE_SWEEP, retest=False)
        assert [each.abandoned for each in run.allocations.values()] == [""]
