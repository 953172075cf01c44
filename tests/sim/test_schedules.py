"""The real engine through seeded schedules of faults. See docs/testing.md."""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

from tests.sim.checks import play_and_check
from tests.sim.schedules import SCHEDULES, parts_of

HOW_MANY = int(os.environ.get("HPCCONSOLE_TEST_SCHEDULES", 2000))
FIRST_SEED = int(os.environ.get("HPCCONSOLE_TEST_SEED", 0))
SHARDS = 4 if HOW_MANY >= 400 else 1
PLAIN = settings(
    deadline=None, database=None, report_multiple_bugs=False, suppress_health_check=HealthCheck
)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("shard", range(SHARDS))
def test_no_case_runs_twice_no_result_is_lost_and_the_run_ends(shard):
    played = []

    @seed(FIRST_SEED + shard)
    @settings(PLAIN, max_examples=HOW_MANY // SHARDS, phases=[Phase.generate])
    @given(SCHEDULES)
    def search(schedule):
        played.append(schedule)
        play_and_check(schedule)

    try:
        search()
    except Exception:
        # This fails in turn, with the least of the schedule that it takes.
        settings(PLAIN, max_examples=500)(given(parts_of(played[-1]))(play_and_check))()
        raise
