"""What the site does to a job gets its own cause."""

import os
import signal
import time
from contextlib import contextmanager

import pytest

from hpcconsole.backends.cluster import Clusters
from hpcconsole.backends.model import JobState, Target
from hpcconsole.config import Settings
from tests.support.tools import until


@pytest.fixture
def backend(slurm, monkeypatch):
    for name, value in slurm.env.items():
        monkeypatch.setenv(name, value)
    clusters = Clusters()
    yield clusters.get(Settings(workdir=str(slurm.workdir))).backend
    clusters.close()


@contextmanager
def prolog(lab, node, script):
    (lab.prologs / node).write_text(script)
    try:
        yield
    finally:
        (lab.prologs / node).unlink()
        lab.clear()
        lab("scontrol", "update", f"nodename={node}", "state=resume")
        until(lambda: lab("sinfo", "-h", "-p", "debug", "-o", "%t") == "idle")


def test_a_failed_prolog_is_named_with_the_nodes_drain_reason(slurm, lab):
    with prolog(lab, "n2", "exit 1"):
        status, reason = slurm.verdict("smoke.job", "--nodes", "n2")
    assert (status, "Prolog error" in reason) == ("error", True), reason


ON_TWO_NODES = """
    [tests.t]
    resources = { nodes = 2, time = "15s", extra_args = "-w n[1-2]" }
    command = "launch true"
"""


def test_a_prolog_that_fails_on_the_second_node_is_named_too(slurm, lab):
    slurm.define(ON_TWO_NODES)
    with prolog(lab, "n2", "exit 1"):
        status, reason = slurm.verdict("t")
    assert (status, "n2 was drained: Prolog error" in reason) == ("error", True), reason


def test_a_slow_prolog_on_the_second_node_takes_none_of_the_cases_time(slurm, lab):
    slurm.define(ON_TWO_NODES)
    (lab.prologs / "n2").write_text("sleep 20")
    try:
        assert slurm.verdict("t") == ("passed", "")
    finally:
        (lab.prologs / "n2").unlink()


def test_a_health_check_that_drains_its_node_is_quoted_and_spares_the_partner(backend, lab):
    scontrol = f"SLURM_CONF={lab.env['SLURM_CONF']} PATH={os.environ['PATH']} scontrol"
    check = f"{scontrol} update nodename=n3 state=drain reason='NHC: /scratch is gone'; exit 1"
    name = f"hc-{os.urandom(5).hex()}"
    with prolog(lab, "n3", check):
        lab("sbatch", "-J", name, "-w", "n[3-4]", "--no-requeue", "-o/dev/null", "--wrap=true")
        (seen,) = until(
            lambda: [s for s in backend.poll([]).seen if s.name == name and not s.state.active]
        )
    assert (seen.state, seen.nodes) == (JobState.REFUSED, "n3")
    assert seen.reason == "n3 was drained: NHC: /scratch is gone"


def test_a_job_that_is_cancelled_as_its_node_is_drained_was_still_cancelled(slurm, lab):
    slurm.define("[tests.a]\ncommand = 'sleep 300'")
    client = slurm.start("run", "a")
    row = slurm.wait_for("a", "running")
    with lab.node_in_state(row["nodes"], "drain"):
        lab("scancel", row["job_id"])
        slurm.finish(client, status=1)
    assert slurm.statuses() == {"a": "cancelled"}


@pytest.mark.parametrize("partition", ["cancel", "requeue", "grace"])
@pytest.mark.parametrize("packing", [[], ["--pack"]], ids=["jobs", "pack"])
def test_a_preempted_case_is_neither_cancelled_nor_failed(slurm, lab, partition, packing):
    slurm.define("""
        [tests.t.a]
        command = "launch sh -c 'touch HERE/began; exec sleep 300'"
        [tests.t.b]
        command = "launch true; sleep 20"
    """)
    tests = ["t.a", "t.b"] if packing else ["t.a"]
    client = slurm.start("run", *tests, "--partition", partition, *packing)
    until((slurm.home / "began").exists)
    lab("sbatch", "-p", "urgent", "-n4", "--mem=10", "-o/dev/null", "--wrap=sleep 300")
    assert "was preempted" in slurm.wait_for("t.a", "error")["reason"]
    client.kill()


def test_a_job_that_is_killed_outright_is_reported_without_the_wait_for_its_files(slurm, lab):
    slurm.define("[tests.a]\ncommand = 'sleep 300'")
    client = slurm.start("run", "a", "--output-wait", "1h")
    job = slurm.wait_for("a", "running")["job_id"]
    lab("scancel", "--batch", f"--signal={signal.SIGUSR2.value}", job)
    slurm.finish(client, status=1)
    assert "was killed" in slurm.rows()[0]["reason"]


def test_renamed_jobs_are_followed_and_cancelled(slurm, lab):
    slurm.define("[tests.a]\nmatrix.n = [1, 2]\ncommand = 'sleep 300'")
    client = slurm.start("run", "a", "--extra-args=--comment=rename --hold")
    until(lambda: slurm.runs() and all("held by" in row["reason"] for row in slurm.rows()))
    assert all(name.startswith("site_hc-a-") for name in lab.jobs("%j"))
    slurm("cancel", "--case", "a:n=1")
    assert len(lab.jobs()) == 1
    slurm("cancel")
    slurm.finish(client, status=1)
    assert lab.jobs() == []


def test_a_renamed_job_is_recalled_and_another_with_its_id_is_left_alone(backend, lab):
    name, other = (f"hc-a-{os.urandom(5).hex()}" for _ in range(2))
    words = ["--parsable", "--comment=rename", "-o/dev/null", "--wrap=sleep 300"]
    job = lab("sbatch", "-J", name, *words)
    until(lambda: lab.jobs(states="R"))
    backend.cancel([Target(other, job)])
    assert lab.jobs(states="R") == [job]
    backend.cancel([Target(name, job)])
    (seen,) = until(lambda: backend.recall([Target(name, job)], time.time()))
    assert (seen.name, seen.state) == (name, JobState.CANCELLED)
    assert backend.recall([Target(other, job)], time.time()) == []


def test_a_job_that_is_taken_back_is_left_alone_if_it_has_started(backend, lab):
    submit = ("sbatch", "--parsable", "--output=/dev/null", "--wrap=sleep 300")
    running, waiting = lab(*submit, "-J", "hc-a"), lab(*submit, "-J", "hc-b", "--hold")
    until(lambda: lab.jobs(states="R") == [running])
    jobs = {"hc-a": running, "hc-b": waiting}
    backend.cancel([Target(name, job_id, if_pending=True) for name, job_id in jobs.items()])
    assert lab.jobs("%i %t") == [f"{running} R"]
