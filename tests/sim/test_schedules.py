"""The real engine through seeded schedules of faults. See docs/testing.md."""

import os

import pytest
from hypothesis import HealthCheck, given, settings

from tests.sim.checks import play_and_check
from tests.sim.schedules import from_seed, parts_of

HOW_MANY = int(os.environ.get("HPCCONSOLE_TEST_SCHEDULES", 2000))
FIRST_SEED = int(os.environ.get("HPCCONSOLE_TEST_SEED", 0))
SHARDS = 4 if HOW_MANY >= 400 else 1
PLAIN = settings(
    deadline=None, database=None, report_multiple_bugs=False, suppress_health_check=HealthCheck
)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("shard", range(SHARDS))
def test_no_case_runs_twice_no_result_is_lost_and_the_run_ends(shard):
    # Hypothesis would draw other seeds by which modules are loaded, so it only shrinks.
    first = FIRST_SEED * HOW_MANY
    for number in range(first + shard, first + HOW_MANY, SHARDS):
        schedule = from_seed(number)
        try:
            play_and_check(schedule)
        except Exception as error:
            error.add_note(f"The schedule is from_seed({number}).")
            # This fails in turn, with the least of the schedule that it takes.
            settings(PLAIN, max_examples=500)(given(parts_of(schedule))(play_and_check))()
            raise


@pytest.mark.parametrize(
    "number",
    [
        pytest.param(38027, id="a refused pack that has lost its other case"),
        pytest.param(18798, id="a deadline that a clock takes back"),
        pytest.param(502307, id="a late record beside a duplicate that waits"),
        pytest.param(507435, id="a duplicate that starts after the deadline"),
        pytest.param(6217528, id="a second stage that starts while the first is being stopped"),
        pytest.param(6220869, id="a second stage behind a first that came too late"),
        pytest.param(6222030, id="a crash just before its node dies"),
        pytest.param(6222979, id="a duplicate that waits when the job itself is forgotten"),
        pytest.param(6234750, id="a chain that is spared after its next stage was passed over"),
        pytest.param(6242874, id="a chain whose start shows only after the deadline"),
        pytest.param(6243456, id="a second stage that waits for a preempted duplicate"),
        pytest.param(7024890, id="an allocation that is requeued while it warms up"),
    ],
)
def test_a_schedule_that_once_failed(number):
    play_and_check(from_seed(number))
