"""The driver in chosen situations, on the simulated cluster."""

import pytest

from hpcconsole.backends.model import JobState
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import wording
from tests.sim import faults
from tests.sim.runner import Outcome
from tests.sim.scheduler import Node, Site
from tests.sim.world import World

JOB = {"command": "x"}
PACK = JOB | {"pack": True, "resources": {"exclusive": True}, "matrix": {"n": [1, 2, 3]}}
CHAIN = {"stages": [{"name": name, "command": "x"} for name in ("one", "two")]}


def taking(seconds, code=0):
    return lambda execution: Outcome(seconds, code)


def statuses(run):
    return [case.status for case in run.cases]


def lags(world):
    """For each case that ran, the seconds from its exit record to its verdict."""
    attempts = {each.step.attempt: each.reported for each in world.executions}
    return [world.concluded_at[a.case.index, a.number] - at for a, at in attempts.items()]


@pytest.mark.parametrize("command", ["queue", "submit", "nodes", "cancel"])
def test_a_slow_command_holds_up_no_verdict(command):
    world = World(site=Site(keeps_ended=0), program=taking(25))
    too_large = JOB | {"resources": {"nodes": 9}}  # it makes the driver use all four commands
    world.start({"a": JOB | {"matrix": {"n": [1, 2]}}, "b": too_large})
    world.slow[command] = 90
    run = world.finish()
    assert statuses(run) == [Status.PASSED, Status.PASSED, Status.ERROR]
    assert world.commands[command] and world.timeline.now > 90
    assert max(lags(world)) < 1


def test_a_slow_poll_holds_up_no_submit_and_the_run_ends_without_it():
    world = World(program=taking(5))
    world.start({"a": JOB | {"matrix": {"n": [1, 2, 3]}, "max_parallel": 1}})
    world.slow["queue"] = 90
    assert statuses(world.finish(within=30)) == [Status.PASSED] * 3


def test_a_slow_submit_holds_up_no_poll():
    world = World(program=taking(100))
    world.start({"a": JOB, "b": CHAIN})
    world.follow(until=lambda: world.commands["submit"] == 2)
    world.slow["submit"] = 90  # for the second stage
    world.timeline.after(3, faults.EndJob(JobState.NODE_FAIL), world)
    world.follow(until=lambda: world.timeline.now > 20)
    assert isinstance(world.run.cases[0].last.cause, causes.NodeDied)


def test_a_job_whose_submit_is_slow_is_not_sent_again():
    world = World(program=taking(100))
    world.start({"a": JOB, "b": CHAIN})
    world.slow["lag"] = 60
    assert statuses(world.finish()) == [Status.PASSED] * 2
    assert world.commands["submit"] == 3


def test_a_crash_is_not_blamed_on_the_test_because_the_scheduler_is_slow_to_explain_it():
    world = World(site=Site(epilog=1), program=taking(5, code=137))
    world.start({"a": JOB | {"resources": {"nodes": 2}}})
    world.follow(until=lambda: world.timeline.now > 4.5)
    world.slow["queue"] = 40
    (task,) = world.scheduler.active
    task.fate = JobState.NODE_FAIL
    assert isinstance(world.finish().cases[0].last.cause, causes.NodeDied)


@pytest.mark.parametrize("jump", [-86400, 86400])
def test_a_jump_of_the_wall_clock_moves_no_deadline(jump):
    world = World(nodes=[Node("n1", used=2)])
    world.start({"a": JOB}, deadline=100)
    world.timeline.after(10, faults.ClockJump(jump), world)
    assert isinstance(world.finish().cases[0].last.cause, causes.QueuedAtDeadline)
    assert 100 < world.timeline.now < 105


def test_a_node_that_our_own_case_keeps_past_the_deadline_is_not_called_busy():
    world = World(nodes=[Node("n1"), Node("n2", used=2)], program=taking(50))
    whole = JOB | {"resources": {"exclusive": True}}
    world.start({"a": whole, "b": whole}, each="node", deadline=30)
    reasons = {case.id: wording.reason(case.last.verdict) for case in world.finish().cases}
    assert reasons["b@n1"].endswith("deadline (behind other cases of this run)")
    assert "n2 is still busy" in reasons["b@n2"]


@pytest.mark.parametrize("jump", [-86400, 86400])
def test_a_jump_of_the_wall_clock_changes_no_wait_for_records(jump):
    world = World(program=taking(5), output_wait=60, poll_interval=5)
    world.start({"late": JOB, "killed": JOB | {"resources": {"time": "1h"}}})
    world.timeline.after(1, faults.ClockJump(jump), world)
    world.timeline.after(1, faults.LateFiles(0.9), world)
    world.timeline.after(2, faults.EndJob(JobState.NOT_LAUNCHED, pick=1), world)
    assert statuses(world.finish(within=100)) == [Status.PASSED, Status.ERROR]


def test_records_that_pile_up_while_nobody_drives_are_all_read_before_any_is_missed():
    world = World()
    world.records_a_look = 4
    world.start({"a": JOB | {"matrix": {"n": list(range(40))}}})
    world.timeline.after(0.1, faults.Quit(away=200), world)
    assert statuses(world.finish()) == [Status.PASSED] * 40


def test_the_unclosed_files_of_killed_packs_crowd_out_no_record():
    world = World(program=taking(1))
    world.records_a_look = 1
    world.start({"a": PACK | {"matrix": {"n": list(range(40))}}})
    for moment in (1.5, 1.6, 1.7):
        world.timeline.after(moment, faults.EndJob(JobState.NOT_LAUNCHED), world)
    run = world.finish()
    unclosed = [name for name in world.disk.inbox if name.endswith(".records")]
    assert len(unclosed) == run.counts[Status.ERROR] > 1
    assert run.counts[Status.PASSED] == 40 - len(unclosed)


def test_long_packs_are_looked_at_less_often_until_their_end_is_near():
    world = World(program=taking(0.1))
    world.start({"a": PACK | {"matrix": {"n": list(range(2500))}}})
    assert statuses(world.finish()) == [Status.PASSED] * 2500
    waits = lags(world)
    assert 1.5 < max(waits[:400]) < 3
    assert max(waits[-400:]) < 0.6


def test_a_driver_that_only_catches_up_with_long_packs_deletes_what_it_has_stored():
    world = World(program=taking(10))
    world.start({"a": PACK | {"matrix": {"n": list(range(2500))}}})
    world.timeline.after(1, faults.Quit(away=104), world)
    world.follow(until=lambda: world.timeline.now > 100)
    world.glances = True
    waiting = len(world.disk.inbox)
    world.follow(until=lambda: not (world.glances or world.client))
    left = len(world.disk.inbox)
    assert left == 0 < waiting


def test_a_node_that_dies_during_a_packs_setup_costs_only_the_case_that_was_claimed():
    world = World()
    world.setup_seconds = 10
    world.start({"a": PACK})
    world.timeline.after(5, faults.EndJob(JobState.NODE_FAIL), world)
    assert statuses(world.finish()) == [Status.ERROR, Status.PASSED, Status.PASSED]


def test_a_chain_whose_first_job_is_lost_before_it_starts_goes_in_again_whole():
    world = World(site=Site(prolog=10))
    world.start({"a": CHAIN})
    world.timeline.after(5, faults.EndJob(JobState.NODE_FAIL), world)
    assert statuses(world.finish()) == [Status.PASSED]


def test_a_chain_that_starts_just_ahead_of_the_deadline_runs_to_its_end():
    world = World(program=taking(5))
    world.setup_seconds = 10  # so it has claimed its first stage, and left no record yet
    world.start({"a": CHAIN}, deadline=5)
    assert statuses(world.finish()) == [Status.PASSED]


def test_a_job_that_the_driver_cancels_keeps_its_reason_when_the_driver_is_killed():
    world = World()
    world.start({"a": JOB | {"resources": {"nodes": 9}}})
    faults.KillOn("cancel", away=10)(world)
    assert isinstance(world.finish().cases[0].last.cause, causes.NeverRuns)


def test_a_cancel_ends_a_job_that_died_unseen_before_its_id_was_known():
    world = World(site=Site(keeps_ended=0))
    world.setup_seconds = 10
    world.start({"a": JOB})
    faults.KillOn("submit", away=60)(world)
    world.timeline.after(5, faults.EndJob(JobState.NOT_LAUNCHED), world)
    world.timeline.after(9, faults.Cancel(), world)
    assert statuses(world.finish(within=200)) == [Status.CANCELLED]


def test_a_job_that_starts_as_it_is_taken_back_is_left_to_run():
    world = World(nodes=2, site=Site(submit_limit=1), program=taking(30))
    world.start({"a": JOB | {"each": "node"}}, retest=False)
    scheduler, node = world.scheduler, world.scheduler.nodes["n1"]
    submit, cancel, begun = scheduler._submit, scheduler._cancel, []

    def submit_and_lose_the_node(*args, **options):
        scheduler._submit, node.used = submit, node.cpus
        return submit(*args, **options)

    def start_and_then_cancel(targets):
        scheduler._cancel, node.used = cancel, 0
        scheduler._schedule()
        begun.extend(task for task in scheduler.active if task.state is JobState.RUNNING)
        cancel(targets)

    scheduler._submit, scheduler._cancel = submit_and_lose_the_node, start_and_then_cancel
    assert statuses(world.finish()) == [Status.PASSED] * 2
    assert [task.state for task in begun] == [JobState.ENDED]
    assert len(world.executions) == 2


@pytest.mark.slow
def test_a_sweep_of_many_nodes_takes_one_prolog_and_finds_the_node_that_fails():
    def program(execution):
        return Outcome(60, code=int(execution.nodes == ("n77",)))

    world = World(nodes=300, site=Site(prolog=20, epilog=10), program=program)
    world.start({"a": JOB | {"each": "node"}}, retest=False)
    run = world.finish()
    assert [case.nodes for case in run.cases if case.status is not Status.PASSED] == [("n77",)]
    assert world.timeline.now < 2 * (20 + 60)
    assert world.commands["queue"] < 12


@pytest.mark.parametrize("keeps_ended", [2000, 0])
@pytest.mark.parametrize(("nodes", "each"), [(2, {}), (6, {"each": "pair"})])
def test_a_duplicate_that_still_waits_does_not_excuse_a_failure(nodes, each, keeps_ended):
    site = Site(has_steps=True, keeps_ended=keeps_ended)
    world = World(nodes=nodes, site=site, program=taking(4, code=1))
    faults.Lose("submit", "twice")(world)
    pair = JOB | {"resources": {"nodes": 2, "exclusive": True}}
    world.start({"a": pair | each}, retest=False, rounds=1)
    world.timeline.after(2, faults.Drain(0, 2000), world)  # it keeps the duplicate waiting
    world.timeline.after(3, faults.Kill(away=1000), world)
    first = world.finish().cases[0].attempts[0]
    assert (first.status, first.cause) == (Status.FAILED, causes.ExitCode(1, (0,)))
