"""Pick, run over SSH, tail, plot, rerun, export."""

import csv
import os
import re
import shutil
from contextlib import closing
from itertools import accumulate
from pathlib import Path

import pytest

from tests.support.sshd import Sshd
from tests.support.terminal import Terminal
from tests.support.tools import until

ONCE = """
    [tests.once]
    command = '''
    echo "try $HPCCONSOLE_ATTEMPT"
    until [[ -e HERE/go ]]; do sleep 0.1; done
    ((HPCCONSOLE_ATTEMPT > 1))
    '''
"""
CASES = ("osu.latency", "osu.bw", "once")


def assert_csv_equals_the_output(user, rows):
    for case in ("osu.latency", "osu.bw"):
        printed = re.findall(r"(?m)^(\d+) +(\S+)$", user("logs", case).stdout)
        exported = [(row["size"], float(row["value"])) for row in rows if row["case"] == case]
        assert exported == [(size, float(value)) for size, value in printed]
        assert len(exported) == 23
    attempts = [(row["case"], row["status"]) for row in user.rows("--all-attempts")]
    assert sorted(attempts) == [
        ("once", "failed"),
        ("once", "passed"),
        ("osu.bw", "passed"),
        ("osu.latency", "passed"),
    ]


def test_through_the_command_line(remote, with_osu):
    remote.define(ONCE)
    run = remote("run", *CASES, "--detach").stdout.strip()
    tail = remote.start("logs", run, "once", "-f")
    assert tail.stdout.readline() == "try 1\n"
    assert "hc-once" in remote("queue").stdout
    (remote.home / "go").touch()
    remote.finish(tail)
    assert "2 passed, 1 failed" in remote("wait", status=1).stdout
    assert len(remote.results()["osu.bw"]["nodes"].split(",")) == 2
    plotted = remote("plot").stdout
    assert all(word in plotted for word in ("latency (us)", "bandwidth (MB/s)", "1K", "1M"))
    assert re.search(r"once is flaky: failed before on n\d", remote("rerun").stdout)
    assert remote("logs", "once", "--attempt", "1").stdout == "try 1\n"
    assert_csv_equals_the_output(remote, remote.rows("--table", "metrics"))


def test_through_the_console_with_a_quit_in_the_middle(remote, with_osu):
    remote.define(ONCE)
    with Terminal(remote) as terminal:
        terminal.expect("osu.latency")
        terminal.press("Space", "/", "osu. between", "Enter", "a", "Enter")
        terminal.expect("running  once")
        terminal.press("Enter")
        terminal.expect("try 1")
        terminal.press("3")
        terminal.expect("hc-once")
        terminal.press("q")
        terminal.expect("goes on")
    (remote.home / "go").touch()
    with Terminal(remote, "--screen", "results") as terminal:
        terminal.expect("2 passed  1 failed", 120)
        terminal.press("5")
        terminal.expect("at 4M:")
        terminal.press("2", "R")
        terminal.expect("3 passed")
        terminal.press("e")
        terminal.expect("a row a number")
        terminal.press("j", "Enter")
        terminal.expect("Export to")
        terminal.press("Enter")
        terminal.expect("Exported to")
    with next(remote.home.glob("*-metrics.csv")).open() as file:
        assert_csv_equals_the_output(remote, list(csv.DictReader(file)))


def without_a_scheduler(home):
    """The variables of a machine that has neither Slurm nor PBS."""
    tools = home / "tools"
    tools.mkdir()
    for path in Path("/usr/bin").iterdir():
        if path.name not in ("sbatch", "qsub"):
            (tools / path.name).symlink_to(path)
    (home / ".bash_profile").write_text(f"PATH={tools}")
    return {"PATH": str(tools), "HOME": str(home), "PBS_CONF_FILE": str(home / "none")}


def test_a_machine_with_no_scheduler_passes_with_no_config(user):
    user.env |= without_a_scheduler(user.home)
    shutil.rmtree(user.home / "config")
    assert "(local): 3 passed" in user("run").stdout
    assert "write (MB/s)" in user("plot").stdout
    assert user.verdict("osu.latency", status=1) == (
        "skipped",
        "it asks for 2 nodes, which the local backend cannot give",
    )


def test_over_ssh_a_missing_scheduler_is_an_error(user):
    with closing(Sshd()) as site:
        variables = without_a_scheduler(site.home)
        site.start("SetEnv " + " ".join(map("=".join, variables.items())))
        user.configure(ssh="site", ssh_config=str(site.config), scheduler="", workdir="")
        complaint = user("run", status=3).stderr
    assert "Found no Slurm or PBS" in complaint and "--scheduler local" in complaint


@pytest.mark.parametrize("packing", [[], ["--pack"]], ids=["local", "slurm"])
def test_no_more_cases_run_at_once_than_there_are_cpus(request, packing):
    user = request.getfixturevalue("slurm" if packing else "user")
    user.define(f"""
        [tests.shared]
        matrix.n = {list(range(12))}
        command = "echo + >>HERE/log; sleep 0.3; echo - >>HERE/log"
        [tests.alone]
        matrix.n = [1, 2, 3]
        resources.exclusive = true
        command = "mkdir HERE/alone; sleep 0.2; rmdir HERE/alone"
    """)
    user("run", "shared", "alone", *packing)
    at_once = max(
        accumulate(1 if sign == "+" else -1 for sign in (user.home / "log").read_text().split())
    )
    cpus = 4 if packing else len(os.sched_getaffinity(0))
    assert min(cpus, 2) <= at_once <= cpus
    assert len({row["job_id"] for row in user.rows()}) == 2


def test_needs_gate_on_the_verdict_and_a_rerun_takes_the_blocked_along(user):
    user.define("""
        [tests.first]
        command = "echo $HPCCONSOLE_ATTEMPT"
        expect.stdout = "2"
        [tests.second]
        needs = ["first"]
        command = "true"
        [tests.third]
        needs = ["second"]
        command = "true"
    """)
    user("run", "third", status=1)
    assert user.statuses() == {"first": "failed", "second": "skipped", "third": "skipped"}
    user("rerun")
    assert [row["mark"] for row in user.rows()] == ["flaky", "", ""]


def test_a_detached_run_submits_what_it_held_back_by_itself(user):
    user.define("[tests.a]\ncommand = 'sleep 1'\n[tests.b]\nneeds = 'a'\ncommand = 'touch HERE/b'")
    user("run", "b", "--detach")
    until((user.home / "b").exists)
    user("wait")


def test_a_rerun_reads_the_mended_file_and_each_attempt_keeps_its_own(user):
    path = user.write("mine/t.toml", "[tests.a]\nfiles = 'x.sh'\ncommand = 'bash x.sh'")
    user.write("mine/x.sh", "echo old; exit 1")
    user("run", "--tests", path, "--retries", "1", status=1)
    user.write("mine/x.sh", "echo new")
    user("rerun")
    assert [(r["status"], r["mark"]) for r in user.rows("--all-attempts")] == [
        ("failed", ""),
        ("failed", ""),
        ("passed", "changed"),
    ]
    assert user("logs", "a", "--attempt", "2").stdout == "old\n"


def test_same_nodes_goes_back_to_the_node_that_failed(slurm):
    slurm.define("""
        [tests.a]
        matrix.n = [1, 2, 3, 4]
        resources.exclusive = true
        command = "sleep 2; [[ $HPCCONSOLE_NODES != n3 ]]"
    """)
    slurm("run", "a", status=1)
    slurm("rerun", "--same-nodes", status=1)
    slurm("rerun")


def test_a_failing_setup_is_an_error_and_not_the_tests_fault(user):
    status, reason = user.verdict("smoke.job", "--setup", "ls /no/such; true")
    assert (status, "setup failed" in reason and "/no/such" in reason) == ("error", True)


def test_doctor_tries_real_jobs_and_explains_the_wrong_pmi(remote, with_osu):
    assert remote("doctor").stdout.count("\nok ") >= 6
    mend = remote("doctor", "--launcher", "srun --mpi=none", status=1).stdout
    assert "--mpi=pmi2" in mend
    assert remote.runs() == []


def test_another_jobs_output_is_followed_until_that_job_ends(slurm, lab):
    script = f"echo a; until [ -e {slurm.home}/go ]; do sleep 0.1; done; echo b"
    job = lab("sbatch", "--parsable", "-o", slurm.home / "log", f"--wrap={script}")
    # A job whose id only begins the same must not keep it waiting.
    slurm.stand_in("squeue", rf"""$real "$@"; f=${{*: -1}}; echo "${{f:9:6}}{job}0" """)
    client = slurm.start("logs", "--job", job, "-f")
    assert client.stdout.readline() == "a\n"
    slurm.write("go", "")
    assert slurm.finish(client).stdout == "b\n"


def test_a_pass_after_the_settings_were_mended_is_changed_and_not_flaky(user):
    user.define("[tests.a]\ncommand = '[[ $MENDED ]]'")
    user("run", "a", status=1)
    user("rerun", "--setup", "export MENDED=1")
    assert user.rows()[0]["mark"] == "changed"
