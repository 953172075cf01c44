"""A check's phases, through the real driver on the simulated cluster."""

import random
from unittest import mock

import pytest

from hpcconsole.backends.model import JobState
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.results import Symptom
from hpcconsole.engine import phases
from hpcconsole.engine.rerun import Rerun, failed_cases, is_cut_short
from hpcconsole.reports import standing
from hpcconsole.reports.findings import of_run
from hpcconsole.store import requests
from tests.sim.fleet import named, verdicts
from tests.sim.runner import Outcome
from tests.sim.scheduler import Site
from tests.sim.world import World

RATE = {"command": "x", "metrics": {"rate": {"pattern": r"^(\S+)", "better": "higher"}}}
STEPS = Site(has_steps=True, prolog=10)
TESTS = {
    "one": RATE,
    "pair": RATE | {"resources": {"nodes": 2}},
    "group": RATE | {"each": 4, "resources": {"time": "1m"}},
    "all": {"command": "x", "each": "all", "resources": {"time": "1m"}},
}


def checked(nodes=12, *, slow=(), hangs=(), tests=TESTS, seed=0, site=None, **options):
    """A world whose check has been stored. The nodes that hang do so in groups only."""
    chance = random.Random(seed)

    def program(execution):
        own = set(execution.nodes)
        if own.intersection(hangs) and execution.step.attempt.case.test in ("group", "all"):
            return Outcome(9999)
        rate = (500 if own.intersection(slow) else 1000) * chance.gauss(1, 0.003)
        return Outcome(3, stdout=f"{rate:.2f}\n")

    world = World(nodes=nodes, site=site, program=program, seed=seed)
    world.start(tests, check="quick", **options)
    return world


def nodes_of(run, test):
    return {node for case in run.cases if case.test == test for node in case.nodes}


def occupy(world, name):
    world.scheduler.nodes[name].used = world.scheduler.nodes[name].cpus


def test_each_phase_begins_when_the_one_before_has_ended():
    world = checked()
    assert {case.test for case in world.run.cases} == {"one"}
    assert len(phases.awaited(world.run)) == 12
    run = world.finish()
    order = [execution.step.attempt.case.test for execution in world.executions]
    assert order == sorted(order, key=list(TESTS).index)
    assert all(len(nodes_of(run, test)) == 12 for test in TESTS)
    assert (verdicts(run.diagnosis), phases.awaited(run)) == ({}, set())
    assert standing.passed(run)


def test_a_bad_node_is_kept_out_of_pairs_groups_and_the_collective():
    run = checked(slow={"n5"}).finish()
    assert (verdicts(run.diagnosis), named(run.diagnosis)) == ({"bad": {"n5"}}, {("node", "n5")})
    for test in ("pair", "group", "all"):
        assert nodes_of(run, test) == set(run.hardware) - {"n5"}


def test_a_finding_is_there_before_the_pairs_begin():
    world = checked(slow={"n5"})
    world.follow(until=lambda: nodes_of(world.run, "pair"))
    assert of_run.bad_nodes(world.run) == ["n5"]
    assert "good" not in {each.verdict for each in world.run.diagnosis.standings}


@pytest.mark.parametrize("site", [Site(), STEPS], ids=["jobs", "steps"])
def test_a_node_that_hangs_groups_is_named_and_the_rest_run_together(site):
    run = checked(16, hangs={"n6"}, site=site).finish()
    assert verdicts(run.diagnosis) == {"bad": {"n6"}}
    assert [each.symptom for each in run.diagnosis.findings] == [Symptom.HUNG]
    assert nodes_of(run, "all") == set(run.hardware) - {"n6"}


@pytest.mark.parametrize("site", [Site(), STEPS], ids=["jobs", "steps"])
def test_a_busy_node_ends_as_untested_and_holds_nothing_up(site):
    calm = checked(site=site)
    calm.finish()
    world = checked(site=site)
    occupy(world, "n3")
    run = world.finish()
    assert verdicts(run.diagnosis) == {"untested": {"n3"}}
    assert isinstance(run.diagnosis.by_node()["n3"].cause.cause, causes.StillBusy)
    assert world.timeline.now < calm.timeline.now + 90
    assert not standing.passed(run)


def test_a_node_that_comes_free_before_the_users_deadline_gets_every_phase():
    world = checked(deadline=3000)
    occupy(world, "n3")
    world.follow(until=lambda: world.timeline.now > 900)
    assert len(nodes_of(world.run, "all")) == 11
    world.scheduler.nodes["n3"].used = 0
    world.scheduler.wake()
    run = world.finish()
    assert all("n3" in nodes_of(run, test) for test in TESTS)
    assert verdicts(run.diagnosis) == {}


@pytest.mark.parametrize("how", ["taken", "drained"])
def test_the_others_run_together_without_a_node_that_is_lost_between_phases(how):
    world = checked()
    world.follow(until=lambda: nodes_of(world.run, "all"))
    if how == "taken":
        world.scheduler.nodes["n3"].used += 2
    else:
        world.scheduler.nodes["n3"].drained = "bad DIMM"
    run = world.finish()
    assert verdicts(run.diagnosis) == {"untested": {"n3"}}
    (ran,) = (case for case in run.cases if case.test == "all" and case.status == "passed")
    assert len(ran.nodes) == 11


def test_a_job_that_is_stuck_on_a_dead_node_holds_nothing_up():
    """Slurm cannot launch the job, and lists it as COMPLETING until it declares the node down."""
    calm = checked()
    calm.finish()
    world = checked(deadline=3000)  # so that the check does not just run out of patience
    world.follow(until=lambda: nodes_of(world.run, "pair"))
    start, dead = world.scheduler._start, world.scheduler.nodes["n3"]

    def start_or_stick(task, nodes):
        if dead in nodes:
            task.state, task.nodes, dead.drained = JobState.ENDING, nodes, "not responding"
        else:
            start(task, nodes)

    world.scheduler._start = start_or_stick
    world.follow(until=lambda: world.run.finished or world.timeline.now > calm.timeline.now + 200)
    assert world.run.finished
    assert any(task.state is JobState.ENDING for task in world.scheduler.active)
    assert verdicts(world.run.diagnosis) == {"untested": {"n3"}}
    assert world.run.diagnosis.by_node()["n3"].cause.cause.state == "not responding"


def test_a_burn_in_repeats_every_phase():
    run = checked(8, repeat=3).finish()
    assert (run.round, verdicts(run.diagnosis)) == (3, {})
    assert all(len(nodes_of(run, test)) == 8 for test in TESTS)


def test_a_machine_that_is_all_busy_is_given_up_after_five_minutes():
    world = checked(4)
    for name in world.scheduler.nodes:
        occupy(world, name)
    run = world.finish()
    assert verdicts(run.diagnosis) == {"untested": set(run.hardware)}
    assert 300 < world.timeline.now < 400


def test_a_cancelled_check_calls_no_node_good():
    world = checked()
    world.follow(until=lambda: nodes_of(world.run, "pair"))
    requests.cancel(world.folder, [each.case for each in world.run.live], whole_run=True)
    run = world.finish()
    assert verdicts(run.diagnosis) == {"untested": set(run.hardware)}
    assert not nodes_of(run, "group")


def test_a_check_that_was_cancelled_between_phases_can_go_on_after_its_deadline():
    world = checked(deadline=600)
    world.follow(until=lambda: len(world.executions) == 12)
    world.timeline.advance(100)  # with no client at work
    requests.cancel(world.folder, [], whole_run=True)
    run = world.finish()
    assert (failed_cases(run), is_cut_short(run)) == ([], True)
    world.timeline.advance(1000)
    with mock.patch("time.time", world.clock.wall):
        Rerun(run, []).post(world.folder)
    run = world.finish()
    assert (verdicts(run.diagnosis), is_cut_short(run)) == ({}, False)
    assert all(len(nodes_of(run, test)) == 12 for test in TESTS)


@pytest.mark.parametrize("seed", range(4))
def test_a_client_that_is_killed_loses_and_doubles_no_phase(seed):
    world = checked(8, slow={"n2"}, seed=seed)
    for moment in range(2, 60, 3):
        world.timeline.after(moment, lambda: setattr(world, "kill_in", world.chance.randrange(10)))
    run = world.finish()
    assert verdicts(run.diagnosis)["bad"] == {"n2"}
    assert len(run.by_id) == len(run.cases)
    assert len([case for case in run.cases if case.test == "all"]) == 1


@pytest.mark.parametrize(
    ("nodes", "left_out"), [(1, "all, group, pair"), (2, "group"), (3, "group")]
)
def test_what_a_small_machine_cannot_run_is_named_and_is_no_failure(nodes, left_out):
    run = checked(nodes).finish()
    assert of_run.headline(run).endswith(f"Not tested: {left_out}.")
    assert standing.passed(run)


def test_a_test_waits_for_the_phase_of_what_it_needs():
    tests = TESTS | {
        "after": {"command": "x", "needs": ["pair"]},
        "once": {"command": "x", "resources": {"nodes": 2}, "max_parallel": 1, "needs": ["all"]},
    }
    run = checked(8, tests=tests).finish()
    assert [case.nodes for case in run.cases if case.test == "once"] == [()]
    assert len(nodes_of(run, "after")) == 8
    assert set(run.counts.elements()) == {"passed"}


@pytest.mark.parametrize("needs", [[], ["pair"]])
def test_a_test_that_runs_once_keeps_to_the_given_nodes(needs):
    once = {"command": "x", "resources": {"nodes": 2}, "max_parallel": 1, "needs": needs}
    world = World(nodes=8, program=lambda execution: Outcome(stdout="10.5\n"))
    world.start(TESTS | {"once": once}, check="quick", nodes="n[5-8]")
    assert world.finish().by_id["once"].status == "passed"
    assert {node for each in world.executions for node in each.nodes} == {"n5", "n6", "n7", "n8"}
