"""Burn-ins with real jobs. tests/sim/test_burn_in.py has the rules, and the long ones."""

import json
import os
import signal

import pytest

from tests.support.tools import until

# It counts its runs on each node, and fails the second one on n2.
FLAKY = """
[tests.t]
command = '''
echo >>"HERE/ran-on-$HPCCONSOLE_NODES"
runs=$(wc -l <"HERE/ran-on-$HPCCONSOLE_NODES")
[[ $HPCCONSOLE_NODES:$runs != n2:2 ]] || { echo "ECC error" >&2; exit 1; }
echo "rate $((1000 - runs))" | tee left-behind
'''
metrics.rate = { pattern = 'rate (\\d+)', better = "higher", min = 1 }
"""


def runs_on(user, node):
    path = user.home / f"ran-on-{node}"
    return len(path.read_text()) if path.exists() else 0


def driver_of(user):
    journals = user.runs()[0].glob("journal-*.jsonl")
    latest = max(journals, key=lambda path: int(path.stem.removeprefix("journal-")))
    return json.loads(latest.read_text().partition("\n")[0])["pid"]


def test_a_failure_in_one_round_shows_everywhere_and_old_rounds_are_deleted(slurm):
    slurm.define(FLAKY)
    words = ("t", "--each", "node", "--nodes", "n[1-2]", "--no-retest", "--repeat", "5")
    said = slurm("run", *words, status=1).stdout
    assert "t@n2 failed in round 2 of 5: exit code 1: ECC error" in said
    assert "Drift of rate in t: n1 -0.4%, n2 -0.4%" in slurm("show").stdout
    assert slurm.statuses() == {"t@n1": "passed", "t@n2": "failed"}
    assert slurm("suspects").stdout == "n2\n"
    assert slurm("logs", "t@n2", "--stderr").stdout == "ECC error\n"
    assert [row["failed_rounds"] for row in slurm.rows("--table", "rounds")] == ["", "2"]
    trend = [row for row in slurm.rows("--table", "trend") if row["nodes"] == "n1"]
    assert [float(row["value"]) for row in trend] == [999, 998, 997, 996, 995]
    (folder,) = slurm.runs()
    assert len(list(folder.glob("journal-*"))) == 2
    logs = {path.name.partition(".")[0] for path in (slurm.workdir / folder.name / "out").iterdir()}
    assert logs == {"r2-1", "r4-0", "r4-1", "r5-0", "r5-1"}

    slurm("rerun", status=1)
    assert slurm("suspects").stdout == "n2\n"
    assert (runs_on(slurm, "n1"), runs_on(slurm, "n2")) == (5, 6)
    slurm("export", "-o", "all.zip")
    slurm("import", "all.zip", status=None)
    assert slurm("logs", "t:round=2@n2", "--stderr").stdout == "ECC error\n"


def test_it_goes_on_by_itself_when_its_client_is_killed(slurm):
    slurm.define("""
        [tests.t]
        command = '''
        echo >>HERE/ran-on-n1
        until [[ -e HERE/go ]] || (($(wc -l <HERE/ran-on-n1) < 3)); do sleep 0.1; done
        '''
    """)
    client = slurm.start("run", "t", "--repeat", "5")
    until(lambda: runs_on(slurm, "n1") == 3)
    client.kill()
    client.communicate()
    standby = until(lambda: (pid := driver_of(slurm)) != client.pid and pid)
    os.kill(standby, signal.SIGKILL)
    slurm.write("go", "")
    assert "Burn-in: 5 rounds" in slurm("wait").stdout
    assert runs_on(slurm, "n1") == 5


def test_a_cancel_ends_a_burn_in(user):
    user.define("[tests.t]\ncommand = 'echo >>HERE/ran-on-here'")
    user("run", "t", "--duration", "1d", "--detach")
    until(lambda: runs_on(user, "here") >= 3)
    user("cancel")
    assert "It was cancelled before its end." in user("wait", status=1).stdout


def test_a_check_repeats_all_its_phases(slurm):
    slurm.define("""
        [tests.alone]
        tags = ["check"]
        each = "node"
        command = 'echo >>HERE/ran-on-one'
        [tests.together]
        tags = ["check"]
        each = "all"
        command = 'echo >>HERE/ran-on-all'
    """)
    said = slurm("check", "alone", "together", "--repeat", "3").stdout
    assert "4 of 4 nodes are good." in said
    assert (runs_on(slurm, "one"), runs_on(slurm, "all")) == (12, 3)


@pytest.mark.parametrize(
    ("option", "complaint"),
    [("--repeat=0", "whole number"), ("--duration=5", "no unit"), ("--duration=0s", "from 1s")],
)
def test_a_length_that_makes_no_sense_is_refused(user, option, complaint):
    assert complaint in user("run", "smoke", option, status=2).stderr
