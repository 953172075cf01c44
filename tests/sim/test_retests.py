"""Sweeps with their retests, through the real driver on the simulated cluster."""

import random
from collections import defaultdict

import pytest

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.results import NodeVerdict
from hpcconsole.engine.drive import diagnosing
from hpcconsole.store.fleet import diagnosis_of
from tests.sim.runner import Outcome
from tests.sim.scheduler import Site
from tests.sim.world import World

RATE = {"command": "x", "metrics": {"rate": {"pattern": r"^(\S+)", "better": "higher"}}}


def rates(slow, seconds=40):
    chance = random.Random(1)

    def program(execution):
        rate = (500 if slow & set(execution.nodes) else 1000) * chance.gauss(1, 0.005)
        return Outcome(seconds, stdout=f"{rate:.2f}\n")

    return program


def bad(run):
    return diagnosis_of(run).nodes(NodeVerdict.BAD)


def retests_have_begun(world):
    return any(case.retest for case in world.run.cases)


@pytest.mark.parametrize("each", ["node", "pair"])
def test_each_control_runs_while_the_suspects_of_its_batch_do(each):
    world = World(nodes=24, program=rates({"n3", "n4", "n9"}))
    world.start({"a": RATE, "b": RATE}, each=each)
    assert bad(world.finish()) == ["n3", "n4", "n9"]
    starts = defaultdict(list)
    for execution in world.executions:
        starts[execution.step.attempt.case.batch].append(execution.at)
    del starts[None]
    assert len(starts) >= 4
    assert all(len(times) > 1 and max(times) - min(times) < 5 for times in starts.values())


@pytest.mark.parametrize("seed", range(4))
def test_kills_and_a_clock_that_is_set_back_change_nothing(seed):
    calm = World(nodes=8, program=rates({"n3"}, seconds=2))
    calm.start({"a": RATE}, each="node")
    calm.finish()
    world = World(nodes=8, program=rates({"n3"}, seconds=2), seed=seed)
    world.start({"a": RATE}, each="node")

    def trouble():
        world.kill_in = world.chance.randrange(10)
        world.clock.jumped -= 3600

    for moment in range(2, 14, 2):
        world.timeline.after(moment, trouble)
    assert bad(world.finish()) == ["n3"]
    cases = [execution.step.attempt.case.id for execution in world.executions]
    assert len(set(cases)) == len(cases) <= 2 * len(calm.executions)


def test_the_fleet_is_judged_once_or_twice_a_round_and_not_at_every_tick(monkeypatch):
    calls, judge_run = [], diagnosing.judge_run
    monkeypatch.setattr(
        diagnosing, "judge_run", lambda *a, **k: calls.append(1) or judge_run(*a, **k)
    )
    world = World(nodes=40, program=rates({"n3"}))
    world.start({"a": RATE}, each="pair")
    rounds = {case.ticket.round for case in world.finish().cases if case.ticket}
    assert len(rounds) < len(calls) <= 2 * len(rounds) + 1


def test_nodes_that_others_have_taken_are_no_controls():
    world = World(nodes=12, program=rates({"n3"}, seconds=5))
    slow_program = world.program
    world.program = lambda e: slow_program(e)._replace(seconds=100 if "n3" in e.nodes else 5)
    world.start({"a": RATE}, each="node")
    world.follow(until=lambda: world.timeline.now > 30)
    taken = {f"n{number}" for number in (1, 2, 4, 5, 6, 7, 8)}
    for name in taken:
        world.scheduler.nodes[name].used = 2
    run = world.finish(within=1000)
    assert bad(run) == ["n3"]
    assert taken.isdisjoint(node for case in run.cases if case.control for node in case.nodes)


def test_a_control_that_never_gets_its_node_holds_nothing_up():
    world = World(nodes=12, program=rates({"n3"}))
    world.start({"a": RATE}, each="node")
    world.follow(until=lambda: retests_have_begun(world))
    control = next(case for case in world.run.cases if case.control)
    world.scheduler.nodes[control.nodes[0]].used = 2
    run = world.finish(within=1500)
    assert isinstance(run.by_id[control.id].last.cause, causes.ControlTooLate)
    assert bad(run) == ["n3"]
    assert len(diagnosis_of(run).nodes(NodeVerdict.GOOD)) == 11


def test_retests_get_through_a_limit_of_two_jobs():
    world = World(nodes=10, site=Site(submit_limit=2), program=rates({"n3"}, seconds=5))
    world.start({"a": RATE}, each="node")
    assert bad(world.finish()) == ["n3"]


@pytest.mark.slow
@pytest.mark.parametrize(("deadline", "verdict"), [(0, "bad"), (7000, "suspect")])
def test_a_long_test_is_retested_unless_the_users_deadline_forbids_it(deadline, verdict):
    world = World(nodes=8, program=rates({"n3"}, seconds=7100))
    world.start({"a": RATE | {"resources": {"time": "2h"}}}, each="node", deadline=deadline)
    assert diagnosis_of(world.finish(within=30_000)).by_node()["n3"].verdict == verdict


def test_culprits_in_one_large_job_are_found_by_groups_side_by_side():
    culprits = {"n17", "n100", "n101"}
    world = World(nodes=256, program=lambda e: Outcome(20, int(bool(culprits & set(e.nodes)))))
    world.start({"a": {"command": "x"}}, each="all")
    run = world.finish()
    assert set(bad(run)) == culprits
    assert len(diagnosis_of(run).nodes(NodeVerdict.GOOD)) == 253
    assert max(case.ticket.round for case in run.cases if case.ticket) <= 5
    assert world.timeline.now < 20 * len(run.cases) / 4
