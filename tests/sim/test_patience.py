"""How long a check waits for a node whose job is slow to start."""

import pytest

from hpcconsole.diagnosis import causes
from tests.sim.scheduler import Site
from tests.sim.world import World


def check_with_a_slow_prolog(seconds, has_steps):
    world = World(nodes=4, site=Site(has_steps=has_steps))
    world.scheduler.nodes["n3"].slow_start = seconds
    world.start({"single": {"command": "x"}}, check="quick")
    return world, world.finish().diagnosis.by_node()["n3"]


@pytest.mark.parametrize("has_steps", [False, True])
def test_a_node_with_a_slow_prolog_is_tested(has_steps):
    _, standing = check_with_a_slow_prolog(90, has_steps)
    assert standing.verdict == "good"


def test_a_job_that_never_starts_is_not_taken_for_somebody_elses():
    world, standing = check_with_a_slow_prolog(5000, has_steps=False)
    assert standing.verdict == "untested"
    assert isinstance(standing.cause.cause, causes.GaveUpWaiting)
    assert world.timeline.now < 200
