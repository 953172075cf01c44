"""The site's trouble is an error with a cause of its own, and accuses no node."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from hpcconsole.diagnosis.causes import ExitCode, Kind
from hpcconsole.diagnosis.site_trouble import excuse, node_failure
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Exit, Verdict
from tests.faults.test_files import small_disk
from tests.support.tools import until

STEPS = "touch HERE/began.$SLURMD_NODENAME; for step in {1..20}; do sleep 0.1; done"


def bad_and_untested(user):
    found = json.loads(user("suspects", "--json", status=None).stdout)
    return list(found["bad_nodes"]), list(found["untested"])


def suspend(user, lab, node, seconds):
    until((user.home / f"began.{node}").exists)
    job = lab("squeue", "-h", "-w", node, "-o", "%i")
    lab("scontrol", "suspend", job)
    time.sleep(seconds)
    lab("scontrol", "resume", job)


def test_time_spent_suspended_is_not_the_cases(slurm, lab):
    slurm.define(f"[tests.t]\nresources.time = '8s'\ncommand = '{STEPS}'")
    client = slurm.start("run", "t", "--each", "node", "--nodes", "n[1-2]")
    suspend(slurm, lab, "n1", 10)
    slurm.finish(client)
    assert bad_and_untested(slurm) == ([], [])


def test_numbers_measured_across_a_suspension_are_void(slurm, lab):
    slurm.define(f"""
        [tests.t]
        command = '{STEPS}; echo "took $SECONDS"'
        metrics.time = {{ pattern = 'took (.+)', better = "lower" }}
    """)
    client = slurm.start("run", "t", "--each", "node", "--nodes", "n[1-2]")
    suspend(slurm, lab, "n1", 4)
    slurm.finish(client, status=1)
    assert "suspended its job" in slurm.results()["t@n1"]["reason"]
    assert [row["case"] for row in slurm.rows("--table", "metrics")] == ["t@n2"]
    assert bad_and_untested(slurm) == ([], ["n1"])
    slurm("rerun")
    assert slurm.results()["t@n1"]["mark"] == ""


def test_a_hang_still_runs_past_its_limit(slurm):
    slurm.define(
        "[tests.t]\nresources.time = '1s'\ncommand = '[[ $HPCCONSOLE_NODES = n1 ]] || sleep 60'"
    )
    slurm("run", "t", "--each", "node", "--nodes", "n[1-2]", "--no-retest", status=1)
    assert bad_and_untested(slurm) == (["n2"], [])


def test_a_cancel_that_reaches_the_command_first_is_no_pass(user):
    user.define("""
        [tests.t]
        command = "trap 'exit 0' TERM; echo $$ >HERE/pid; while :; do sleep 0.01; done"
    """)
    client = user.start("run", "t")
    command = int(until(lambda: (user.home / "pid").exists() and (user.home / "pid").read_text()))
    runner = os.getpgid(command)  # the case's own process, whose parent it is
    runner = int(Path(f"/proc/{runner}/stat").read_text().rpartition(")")[2].split()[1])
    os.kill(runner, signal.SIGCONT)
    os.kill(command, signal.SIGTERM)
    time.sleep(0.2)
    os.kill(runner, signal.SIGTERM)
    user.finish(client, status=1)
    assert user.statuses() == {"t": "error"}


@pytest.mark.parametrize("redirect", ["", ">log 2>&1"])
def test_a_controller_outage_under_launch_accuses_no_node(slurm, lab, redirect):
    slurm.define(f"""
        [tests.t]
        command = '''
        if [[ $HPCCONSOLE_NODES == n1 ]]; then
            until [[ -e HERE/go ]]; do sleep 0.1; done
            trap 'touch HERE/ended' EXIT
        fi
        launch true {redirect}
        '''
    """)
    client = slurm.start("run", "t", "--each", "node", "--nodes", "n[1-2]")
    until(lambda: slurm.runs() and slurm.results()["t@n2"]["ended"])
    slurm.wait_for("t@n1", "running")
    with lab.stopped("slurmctld"):
        slurm.write("go", "")
        until((slurm.home / "ended").exists, 200)
    slurm.finish(client, status=1)
    assert "the scheduler did not answer" in slurm.results()["t@n1"]["reason"]
    assert bad_and_untested(slurm) == ([], ["n1"])


def test_a_full_work_directory_accuses_no_node_even_if_nothing_says_so(slurm):
    slurm.define("""
        [tests.t]
        max_parallel = 1
        command = '[[ $HPCCONSOLE_NODES == n1 ]] || cat /dev/zero >big 2>/dev/null'
        cleanup = "rm -f big"
    """)
    with small_disk(slurm.workdir):
        slurm("run", "t", "--each", "node", "--nodes", "n[1-2]", status=1)
    assert slurm.results()["t@n2"]["reason"].startswith("No space left in the work directory")
    assert bad_and_untested(slurm) == ([], ["n2"])


def test_a_setup_that_hangs_can_be_cancelled(user):
    user.configure(setup=f"[[ -z $HPCCONSOLE_RUN ]] || {{ echo $$ >{user.home}/pid; sleep 300; }}")
    user("run", "smoke.job", "--detach")
    shell = until(lambda: (user.home / "pid").exists() and (user.home / "pid").read_text().strip())
    user("cancel")
    assert user.statuses() == {"smoke.job": "cancelled"}
    until(lambda: subprocess.run(["grep", "-qs", ".", f"/proc/{shell}/cmdline"]).returncode)


@pytest.mark.parametrize(
    ("stderr", "excused"),
    [
        ("srun: error: Unable to confirm allocation for job 7: Zero Bytes were transmitted", True),
        ("srun: error: Unable to create step for job 7: Socket timed out on send/recv", True),
        ("srun: error: Task launch for StepId=7.0 failed on node n2: Socket timed out", False),
        ("slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2026 DUE TO PREEMPTION ***", True),
        ("qstat: cannot connect to server pbs1 (errno=15010)", True),
        ("dd: error writing 'data': No space left on device", True),
        ("cp: error writing '/lustre/tmp/x': Disk quota exceeded", True),
        ("cp: error writing '/tmp/work/x': No space left on device", True),
        ("cp: error writing '/tmp/x': No space left on device", False),
        ("shm_open /dev/shm/ucx: No space left on device", False),
        ("Segmentation fault", False),
    ],
)
def test_which_words_excuse_a_failure(stderr, excused):
    failed = Verdict(Status.FAILED, ExitCode(1))
    found = excuse(failed, Exit(0, 1), b"", stderr.encode(), workdir="/tmp/work", measured=False)
    expected = (Status.ERROR, Kind.SITE) if excused else (Status.FAILED, Kind.FAILURE)
    assert (found.status, found.kind) == expected


def test_a_node_that_goes_down_under_launch_is_an_error(slurm, lab):
    slurm.define("[tests.t]\ncommand = \"launch sh -c 'touch HERE/began; exec sleep 200'\"")
    client = slurm.start("run", "t", "--nodes", "n2")
    until((slurm.home / "began").exists)
    with lab.node_in_state("n2", "down"):
        slurm.finish(client, status=1)
    (row,) = slurm.results().values()
    assert (row["status"], "a node failed" in row["reason"]) == ("error", True), row


def test_srun_exiting_0_after_it_lost_a_node_is_no_pass():
    found = node_failure(Verdict(Status.PASSED), b"srun: error: Node failure on n2\n", "19")
    assert (found.status, found.kind, found.cause.nodes) == (Status.ERROR, Kind.NODE_FAILURE, "n2")
