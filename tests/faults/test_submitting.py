"""Exactly once, whatever happens between us and sbatch."""

import os
import random
import time
from collections import Counter

import pytest

from tests.support.tools import until

COUNTED = """
    [tests.counted]
    matrix = { n = %s }
    command = 'echo "$n" >>HERE/ran-$HPCCONSOLE_RUN; ((n %% 7))'
"""
TIMED_OUT = "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1"


def assert_each_ran_once(user, count):
    run = user.runs()[-1].name
    assert Counter((user.home / f"ran-{run}").read_text().split()) == Counter(
        map(str, range(count))
    )
    assert user.statuses() == {
        f"counted:n={n}": "passed" if n % 7 else "failed" for n in range(count)
    }


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("packing", [[], ["--pack"]], ids=["jobs", "pack"])
def test_a_client_killed_at_any_moment_loses_and_doubles_nothing(remote, packing):
    kills = int(os.environ.get("HPCCONSOLE_TEST_KILLS", 6))
    chance = random.Random(1)
    remote.define(COUNTED % list(range(200)))
    remote.configure(max_jobs=2 if packing else 40)
    while kills:
        before = len(remote.runs())
        client = remote.start("run", "counted", *packing)
        until(lambda before=before: len(remote.runs()) > before)
        time.sleep(chance.uniform(0, 0.1))
        while kills and client.poll() is None:
            client.kill()
            kills -= 1
            client = remote.start("wait")
            time.sleep(chance.uniform(0.4, 1.5))
        remote.finish(client, status=1)
        assert_each_ran_once(remote, 200)


def test_a_submit_that_times_out_after_it_was_taken_is_found_and_not_repeated(slurm):
    slurm.define(COUNTED % [0, 1, 2])
    slurm.stand_in("sbatch", f'echo >>HERE/calls; $real --begin=now+3 "$@" >/dev/null; {TIMED_OUT}')
    slurm("run", "counted", status=1)
    assert_each_ran_once(slurm, 3)
    assert (slurm.home / "calls").read_text() == "\n"


def test_a_submit_that_never_arrived_is_sent_again(slurm):
    slurm.define(COUNTED % [0, 1, 2])
    slurm.stand_in("sbatch", f'mkdir HERE/once 2>/dev/null || exec $real "$@"; {TIMED_OUT}')
    slurm("run", "counted", status=1)
    assert_each_ran_once(slurm, 3)


@pytest.mark.parametrize("packing", [[], ["--pack"]], ids=["jobs", "pack"])
def test_a_job_that_goes_in_twice_runs_its_cases_once(slurm, packing):
    slurm.define(COUNTED % list(range(9)))
    slurm.stand_in("sbatch", '$real "$@" >/dev/null; exec $real "$@"')
    slurm("run", "counted", *packing, status=1)
    assert_each_ran_once(slurm, 9)


def test_a_duplicate_that_starts_after_the_deadline_leaves_the_case_alone(slurm, lab):
    slurm.define("""
        [tests.a]
        command = "touch HERE/began; until [ -e HERE/go ]; do sleep 0.1; done"
    """)
    slurm.stand_in("sbatch", '$real --hold "$@" >HERE/duplicate; exec $real "$@"')
    client = slurm.start("run", "a", "--deadline", "15s")
    until((slurm.home / "began").exists)
    time.sleep(17)
    duplicate = (slurm.home / "duplicate").read_text().strip()
    lab("scontrol", "release", duplicate)
    until(lambda: len(lab.jobs()) == 1)
    time.sleep(2)  # for the client to read what the duplicate has left
    (slurm.home / "go").touch()
    slurm.finish(client)
    assert slurm.statuses() == {"a": "passed"}


def test_a_client_that_dies_before_it_hears_the_id_finds_its_job(slurm):
    slurm.define(COUNTED % [0, 1])
    slurm.stand_in("sbatch", 'echo >>HERE/calls; $real --begin=now+3 "$@"; touch HERE/in; sleep 2')
    client = slurm.start("run", "counted")
    until((slurm.home / "in").exists)
    client.kill()
    slurm("wait", status=1)
    assert_each_ran_once(slurm, 2)
    assert (slurm.home / "calls").read_text() == "\n"


def test_a_rejected_job_shows_the_schedulers_words(slurm):
    done = slurm("run", "smoke.job", "--partition", "nope", status=1)
    assert "invalid partition specified: nope" in done.stdout
    assert "Check the name: in --partition" in done.stdout
    assert slurm.statuses() == {"smoke.job": "error"}
    slurm("rerun", "--partition", "debug")


def test_a_banner_and_a_warning_do_not_hide_a_submit(slurm):
    slurm.stand_in("sbatch", 'echo "Checking 3 things"; echo "sbatch: error: x" >&2; $real "$@"')
    assert "The scheduler warned: sbatch: error: x" in slurm("run", "smoke.job").stdout


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("nodes=9", "9 nodes; debug has 4"),
        ("time=9h", "more time"),
        ("cpus_per_task=99", "1 node with 99 CPUs; debug has 0"),
    ],
)
def test_a_job_that_can_never_run_is_an_error_and_leaves_the_queue(slurm, lab, setting, words):
    status, reason = slurm.verdict("smoke.job", "--set", setting)
    assert status == "error"
    # Newer releases turn some of these down at once.
    assert words in reason or "Requested node configuration is not available" in reason
    assert lab.jobs() == []


def test_the_users_environment_neither_changes_nor_hides_jobs(slurm):
    slurm.define("""
        [tests.plain]
        command = 'sleep 5; [[ $SLURM_JOB_PARTITION$SLURM_ARRAY_TASK_ID$SLURM_CPU_BIND == gpu ]]'
    """)
    slurm.env |= {"SBATCH_ARRAY_INX": "1-3", "SBATCH_WAIT": "1", "SBATCH_PARTITION": "gpu"}
    slurm.env |= {"SQUEUE_PARTITION": "debug", "SLURM_JOB_ID": "7", "SLURM_CPU_BIND": "mask_cpu:1"}
    done = slurm("run", "plain", "--output-wait", "1s")
    assert "Ignoring SBATCH_ARRAY_INX, SBATCH_WAIT" in done.stderr


def test_an_installed_scheduler_that_is_silent_never_becomes_local(slurm):
    slurm.configure(scheduler="")
    slurm.stand_in("scontrol", "echo 'Unable to contact slurm controller' >&2; exit 1")
    assert "Unable to contact" in slurm("run", status=3).stderr
    assert slurm.runs() == []


def test_a_config_that_is_printed_whole_counts_whatever_the_exit_code(slurm):
    """As under rl_enable, which spares the lab's user because that is also Slurm's own."""
    slurm.stand_in("scontrol", '$real "$@" || exit; [[ $* != "show config" ]]')
    slurm("run", "smoke.job")


def test_a_job_on_another_cluster_is_polled_and_cancelled_there(slurm, lab):
    """The lab is one cluster, so stand-ins show its jobs only when asked about `far`."""
    slurm.stand_in("sbatch", 'echo "$($real --hold "$@");far"')
    there = '[[ $* != *--clusters=far* ]] || exec $real "${@/--clusters=far/--quiet}"'
    slurm.stand_in("squeue", there.replace("--quiet", "--all"))
    slurm.stand_in("scancel", there)
    slurm.stand_in(
        "sinfo", there.replace("--quiet", "--all")
    )  # asked about earlier, cancelled jobs
    client = slurm.start("run", "smoke.job", "--output-wait", "1s")
    until(lambda: slurm.runs() and "held by" in slurm.rows()[0]["reason"])
    slurm("cancel")
    slurm.finish(client, status=1)
    assert (slurm.statuses(), lab.jobs()) == ({"smoke.job": "cancelled"}, [])
