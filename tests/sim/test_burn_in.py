"""Burn-ins, some of them days long, through the real driver on the simulated cluster."""

import math
import random

import pytest

from hpcconsole.diagnosis.burn_in.ledger import Ending
from hpcconsole.diagnosis.results import Kind, NodeVerdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import burn_in, reasons
from hpcconsole.reports.findings.evidence import evidence
from hpcconsole.store import requests
from hpcconsole.store.excerpts import Blobs, stored_text
from hpcconsole.store.folders import Stored, Summary
from tests.sim.runner import Outcome
from tests.sim.scheduler import Site
from tests.sim.world import World

RATE = {"command": "x", "metrics": {"rate": {"pattern": r"^(\d\S*)", "better": "higher"}}}


def burning(trouble=lambda nodes, number: None, nodes=6, seconds=20, noise=0.003, **settings):
    """`trouble` gives, for some nodes in a round, an Outcome or a share of the usual rate."""
    chance = random.Random(1)

    def program(execution):
        number = int(execution.step.key[1:].partition("-")[0])
        found = trouble(set(execution.nodes), number)
        if isinstance(found, Outcome):
            return found
        return Outcome(seconds, stdout=f"{1000 * (found or 1) * chance.gauss(1, noise):.2f}\n")

    return World(nodes=nodes, program=program, **settings)


def verdicts(run):
    """Of the nodes that are not good."""
    standings = run.diagnosis.by_node()
    return {n: s.verdict for n, s in standings.items() if s.verdict is not NodeVerdict.GOOD}


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


BROKEN = Outcome(5, code=1, stderr="ECC error\n")


def test_a_node_that_fails_once_in_fifty_rounds_is_not_good():
    failed = []

    def trouble(nodes, number):
        if "n3" in nodes and number == 7 and not failed:
            failed.append(number)
            return BROKEN
        return None

    world = burning(trouble, nodes=4)
    world.start({"a": RATE}, each="node", repeat=50)
    run = world.finish()
    assert verdicts(run) == {"n3": "bad"}
    assert "It showed in round 7 of 50." in evidence(run.diagnosis.findings[0])
    case = run.by_id["a@n3"]
    assert (case.last.status, case.status) == (Status.PASSED, Status.FAILED)
    assert reasons.note(case).startswith("it failed in round 7 of 50, kept as a:round=7@n3")
    log = run.by_id["a:round=7@n3"].last.current.logs["stderr"]
    assert stored_text(Blobs(world.folder), log) == b"ECC error\n"
    assert not Summary.of(run).passed
    assert sum(not e.step.attempt.case.retest for e in world.executions) == 200


def test_a_failure_that_only_a_retest_shows_is_kept_with_its_log():
    world = burning(lambda nodes, number: 0.5 if number == 2 and "n1" in nodes else None, nodes=8)
    sound, failed = world.program, []

    def program(execution):
        if execution.step.attempt.case.retest and "n1" not in execution.nodes and not failed:
            failed.extend(execution.nodes)
            return BROKEN
        return sound(execution)

    world.program = program
    world.start({"a": RATE}, each="node", repeat=3)
    run = world.finish()
    (finding,) = (each for each in run.diagnosis.findings if list(each.nodes) == failed)
    log = run.by_id[finding.kept_as].last.current.logs["stderr"]
    assert stored_text(Blobs(world.folder), log) == b"ECC error\n"


def test_a_bad_node_is_tried_in_every_round_and_retested_only_once():
    world = burning(lambda nodes, _: BROKEN if "n2" in nodes else None)
    world.start({"a": RATE}, each="node", repeat=6)
    run = world.finish()
    assert verdicts(run) == {"n2": "bad"}
    assert "a@n2 failed in 6 of 6 rounds (1-6): exit code 1: ECC error" in burn_in.lines(run)
    assert {e.step.key[:3] for e in world.executions if e.step.attempt.case.retest} == {"r1-"}


@pytest.mark.parametrize("each", ["node", "pair"])
def test_a_node_that_keeps_hanging_stops_holding_the_others_up(each):
    world = burning(lambda nodes, _: Outcome(9999) if "n2" in nodes else None, nodes=8)
    world.start({"a": RATE | {"resources": {"time": "1m"}}}, each=each, repeat=8)
    run = world.finish(within=20_000)
    assert verdicts(run) == {"n2": "bad"}
    assert {e.step.key[:2] for e in world.executions if "n2" in e.nodes} == {"r1", "r2", "r3"}


def warming(number, loss):
    return 1 - loss * (1 - math.exp(-(number - 1) / 4))


def test_a_fleet_that_warms_alike_accuses_nobody():
    world = burning(lambda _, number: warming(number, 0.15))
    world.start({"a": RATE}, each="node", repeat=20)
    run = world.finish()
    assert (verdicts(run), Summary.of(run).passed) == ({}, True)
    assert any(
        line.startswith("Drift of rate in a: -12% at the median") for line in burn_in.lines(run)
    )


def test_a_node_that_sags_is_found_though_it_stays_among_its_peers():
    """The nodes differ by more than n1 loses, so no single round shows it."""

    def trouble(nodes, number):
        (node,) = nodes
        own = 1 + 0.02 * (int(node[1:]) % 5 - 1)
        return own * warming(number, 0.09 if node == "n1" else 0.02)

    world = burning(trouble, nodes=10)
    world.start({"a": RATE}, each="node", repeat=20)
    run = world.finish()
    assert verdicts(run) == {"n1": "bad"}
    assert "From cold to warm it drifts -7" in evidence(run.diagnosis.findings[0])


def test_noise_over_many_rounds_accuses_nobody():
    world = burning(noise=0.02, seconds=5)
    world.start({"a": RATE}, each="node", repeat=40)
    assert verdicts(world.finish()) == {}


@pytest.mark.parametrize(
    ("hit", "outcome", "passes"),
    [
        ({"n1"}, Outcome(5, 1, stderr="srun: error: Unable to contact slurm controller"), True),
        ({"n1", "n2", "n3", "n4", "n5", "n6"}, BROKEN, False),
        ({"n1", "n2", "n3", "n4"}, BROKEN, False),
        ({"n1", "n2", "n3", "n4", "n5", "n6"}, 0.5, True),
    ],
    ids=["the controller", "all fail", "most fail", "all are slow"],
)
def test_the_sites_trouble_in_one_round_accuses_nobody(hit, outcome, passes):
    world = burning(lambda nodes, number: outcome if number == 3 and nodes & hit else None)
    world.start({"a": RATE}, each="node", repeat=6)
    run = world.finish()
    assert (verdicts(run), run.diagnosis.findings) == ({}, ())
    assert Summary.of(run).passed is passes


def test_a_burn_in_in_allocations_gives_them_back():
    world = burning(
        lambda nodes, n: BROKEN if "n2" in nodes and n == 2 else None, site=Site(has_steps=True)
    )
    world.start({"a": RATE}, each="node", repeat=4)
    assert verdicts(world.finish()) == {"n2": "bad"}
    world.timeline.advance(10)
    assert not any(node.used for node in world.scheduler.nodes.values())


def test_a_node_that_drops_out_is_not_good():
    world = burning()
    world.start({"a": RATE}, each="node", repeat=10)
    world.follow(until=lambda: world.run.round == 8)
    world.scheduler.nodes["n5"].drained = "not responding"
    run = world.finish(within=20_000)
    assert verdicts(run) == {"n5": "untested"}


def test_a_node_that_others_hold_does_not_stop_the_rounds():
    world = burning()
    world.scheduler.nodes["n5"].used = 2
    world.start({"a": RATE}, each="node", duration=600)
    run = world.finish(within=1000)
    assert verdicts(run) == {"n5": "untested"}
    assert run.round >= 8


def test_pairs_that_fail_now_and_then_point_to_the_node_that_they_share():
    partners = {}

    def trouble(nodes, number):
        is_new = number not in partners and nodes not in partners.values()
        if "n3" in nodes and number in (2, 5) and is_new:
            partners[number] = nodes
            return BROKEN
        return None

    world = burning(trouble, nodes=8)
    world.start({"a": RATE}, each="pair", repeat=6)
    run = world.finish()
    assert list(verdicts(run)) == ["n3"]
    assert [finding.kind for finding in run.diagnosis.findings] == [Kind.NODE]


def test_a_retry_or_a_rerun_hides_no_failure():
    seen = []

    def trouble(_, number):
        seen.append(number)
        return BROKEN if seen.count(2) == 1 and number == 2 else None

    world = burning(trouble)
    world.start({"a": RATE}, repeat=3, retries=1)
    run = world.finish()
    assert seen == [1, 2, 2, 3]
    assert run.cases[0].status is Status.FAILED


@pytest.mark.parametrize("seed", range(4))
def test_kills_lose_no_round_and_repeat_none(seed):
    world = burning(lambda nodes, n: BROKEN if "n2" in nodes and n == 4 else None, 4, 2, seed=seed)
    world.start({"a": RATE}, each="node", repeat=12)

    def kill():
        world.kill_in = world.chance.randrange(30)
        world.timeline.after(3, kill)

    kill()
    run = world.finish()
    keys = [e.step.key for e in world.executions if not e.step.attempt.case.retest]
    assert sorted(keys) == sorted(f"r{n}-{case}.1.0" for n in range(1, 13) for case in range(4))
    assert verdicts(run) == {"n2": "bad"}
    assert run.burn_in.ledger.cases["a@n1"].passed == 12


def test_time_without_a_client_does_not_count_as_burning():
    world = burning(seconds=100)
    world.start({"a": RATE}, each="node", duration=1000)
    world.follow(until=lambda: world.run.round == 3)
    world.kill_in, world.away_for = 0, 50_000
    assert world.finish(within=60_000).burn_in.ledger.counted == 10


def test_quick_rounds_do_not_flood_the_scheduler():
    world = burning(seconds=0.1)
    world.start({"a": RATE}, duration=1200)
    run = world.finish()
    assert run.burn_in.ending is Ending.DONE
    assert world.commands["submit"] < 250


def test_a_cancel_ends_it_for_good_and_a_watcher_keeps_up():
    world = burning()
    world.start({"a": RATE}, each="node", duration=86400)
    watcher = Stored(world.folder)
    world.follow(until=lambda: world.run.round == 5 and len(world.executions) > 24)
    requests.cancel(world.folder, watcher.run.cases, whole_run=True)
    run = world.finish()
    assert (run.round, run.burn_in.ending, verdicts(run)) == (5, Ending.CANCELLED, {})
    assert not Summary.of(run).passed
    watcher.refresh()
    assert (watcher.run.finished, watcher.run.burn_in) == (True, run.burn_in)


def test_a_burn_in_opens_without_the_note_of_its_first_journal():
    world = burning()
    world.start({"a": RATE}, repeat=4)
    whole = world.finish().burn_in
    (world.folder / "first-journal").unlink()
    assert Stored(world.folder).run.burn_in == whole


def test_no_round_begins_that_the_deadline_would_cut_short():
    world = burning(seconds=100)
    world.start({"a": RATE}, each="node", repeat=50, deadline=450)
    run = world.finish()
    assert (run.round, run.burn_in.ending, verdicts(run)) == (4, Ending.DEADLINE, {})


def test_a_selection_that_cannot_run_is_not_repeated():
    world = burning()
    world.start({"a": RATE | {"requires": {"scheduler": "pbs"}}}, duration=86400)
    run = world.finish(within=10)
    assert (run.round, run.burn_in.ending) == (1, Ending.NOTHING_RUNS)


@pytest.mark.slow
def test_three_days_take_no_more_room_than_one(monkeypatch):
    monkeypatch.setattr("tests.sim.world._LONGEST_NAP", 600)
    world = burning(
        lambda nodes, n: BROKEN if "n2" in nodes and n % 3 == 0 else None,
        nodes=4,
        seconds=550,
    )
    world.start({"a": RATE}, each="node", duration=3 * 86400)
    sizes = []
    for day in (1, 3):
        world.follow(until=lambda day=day: world.timeline.now > day * 86400 - 1000)
        stored = Stored(world.folder).run
        sizes.append((bytes_in(world.folder), len(world.disk), len(stored.cases), stored.version))
    for early, late in zip(*sizes, strict=True):
        assert late < 1.3 * early + 30
    run = world.finish(within=4 * 86400)
    assert verdicts(run) == {"n2": "bad"}
    assert run.burn_in.ledger.cases["a@n2"].failed.count == run.round // 3 > 40
