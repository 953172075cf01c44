"""Jobs that wait say why, and only those that can never start are given up."""

import json
import os

import pytest

from hpcconsole.api import doctor
from hpcconsole.cli.main import main
from tests.support.tools import until

NEVER = {
    "pernode": ("cpus_per_task = 2, extra_args = '-q pernode'", "QOS on CPUs a node"),
    "peruser": ("tasks = 3, extra_args = '-q peruser'", "even alone it is outside a limit"),
    "pool": ("memory = '1G', extra_args = '-q pool'", "limit of the QOS on memory"),
    "parent": ("tasks = 2, extra_args = '-A child'", "limit of the account on CPUs"),
    "most": ("nodes = 2, partition = 'one'", "2 nodes; one allows a job at most 1"),
    "least": ("nodes = 1, partition = 'wide'", "no fewer than 2"),
    "qos": ("partition = 'picky'", "QOS not permitted"),
    "account": ("partition = 'private'", "account"),
}


def test_jobs_that_can_never_start_are_errors_and_leave_the_queue(slurm, lab):
    tables = (
        f"[tests.t.{k}]\ncommand = 'true'\nresources = {{ {v[0]} }}" for k, v in NEVER.items()
    )
    slurm.define("\n".join(tables))
    slurm("run", "t.*", "--deadline", "90s", status=1)
    results = slurm.results()
    for name, (_, words) in NEVER.items():
        row = results[f"t.{name}"]
        assert row["status"] == "error"
        assert row["reason"].startswith("it can never run"), row["reason"]
        assert words in row["reason"]
    assert lab.jobs() == []


def test_jobs_that_wait_their_turn_say_why_and_then_run(slurm, lab):
    lab("sbatch", "--qos=peruser", "-n2", "--output=/dev/null", "-Jmine", "--wrap=sleep 300")
    until(lambda: lab.jobs(states="R"))
    slurm.define("""
        [tests.t.turn]
        command = "true"
        resources = { tasks = 2, extra_args = "--qos=peruser" }
        [tests.t.shut]
        command = "true"
        resources = { partition = "shut" }
    """)
    said = slurm.home / "said"
    with said.open("w") as stderr:
        client = slurm.start("run", "t.*", stderr=stderr)
    lines = ["1 case: it is held back by a limit of the QOS on CPUs", "the partition is down"]
    until(lambda: all(line in said.read_text() for line in lines))
    lab("scancel", "--name=mine")
    lab("scontrol", "update", "partitionname=shut", "state=up")
    try:
        client.communicate(timeout=120)
    finally:
        lab("scontrol", "update", "partitionname=shut", "state=down")
    assert set(slurm.statuses().values()) == {"passed"}


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ("--partition=shut", "the partition shut is down"),
        ("--partition=draining", "the partition draining is draining"),
        ("--partition=empty", "the partition empty has no nodes"),
        ("--extra-args=--constraint=opa", "extra_args allow 0 of those"),
    ],
)
def test_doctor_needs_no_job_to_see_that_none_could_start(slurm, words, line):
    assert line in slurm("doctor", "--no-jobs", words, status=1).stdout


def test_a_terminal_is_told_why_too(slurm):
    master, terminal = os.openpty()
    slurm.start("run", "smoke.job", "--partition", "shut", stdout=terminal, stderr=terminal)
    os.close(terminal)
    with open(master, errors="replace") as screen:
        assert any("Waiting: 1 case: the partition is down" in line for line in screen)


def test_an_empty_partition_exists(slurm):
    assert json.loads(slurm("nodes", "--json", "--partition", "empty").stdout) == []


def test_doctor_fails_where_arrays_are_rejected(slurm):
    out = slurm("doctor", "--extra-args=--comment='no arrays'", status=1).stdout
    (failed,) = [line for line in out.splitlines() if line.startswith("failed")]
    assert "arrays are not allowed here" in failed


def test_doctor_fails_when_its_jobs_do_not_start(slurm, lab, monkeypatch, capsys):
    for name, value in slurm.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(doctor, "_WAIT", 6)
    assert main(["doctor", "--extra-args=--hold"]) == 1
    assert "its job did not start in 6 s" in capsys.readouterr().out
    assert lab.jobs() == []


@pytest.mark.parametrize("seen_there", ["/proc/none", "HERE/on-the-node"])
def test_doctor_fails_on_a_work_directory_that_the_nodes_do_not_share(slurm, seen_there):
    """The job's paths lead nowhere, or to a place where Slurm can make the log's folder."""
    slurm.stand_in(
        "sbatch",
        f"""
        sed -i 's|HERE/work|{seen_there}|g' "${{!#}}"
        exec $real "${{@/#--output=*\\/work/--output={seen_there}}}"
        """,
    )
    assert f"write to {slurm.workdir}?" in slurm("doctor", "--output-wait=1h", status=1).stdout
