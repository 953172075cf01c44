"""Settings that the shared lab cannot have: gang scheduling, a rate limit, cloud nodes
and other prologs."""

import json
import shutil

import pytest

from tests.support.lab import Lab, slurm_version
from tests.support.tools import until


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    prolog = tmp_path_factory.mktemp("prolog") / "run"
    prolog.write_text('#!/bin/sh\n[ "$SLURMD_NODENAME" != n4 ]\n')
    prolog.chmod(0o755)
    of_controller = prolog.with_name("controller")
    of_controller.write_text('#!/bin/sh\n[ "$SLURM_JOB_PARTITION" != gpu ]\n')
    of_controller.chmod(0o755)
    lines = [
        f"Prolog={prolog}",
        "PrologFlags=Alloc",
        f"PrologSlurmctld={of_controller}",
        "PreemptType=preempt/partition_prio",
        "PreemptMode=SUSPEND,GANG",
        "PartitionName=low Nodes=n1",
        "PartitionName=urgent Nodes=n1 PreemptMode=OFF PriorityTier=9",
        f"SuspendProgram={shutil.which('true')}",
        f"ResumeProgram={shutil.which('true')}",
        "PrivateData=cloud",
        "NodeName=c1 State=CLOUD Gres=tmp:3T",
        "GresTypes=gpu,mps,tmp",
        "PartitionName=cloud Nodes=c1 SuspendTime=600",
    ]
    if slurm_version() >= (23, 2):
        lines.append("SlurmctldParameters=rl_enable")
    with Lab(extra="\n".join(lines)) as site:
        yield site


def test_a_suspended_job_is_active_says_so_and_goes_on(slurm, lab):
    slurm.define("[tests.a]\ncommand = 'until [[ -e HERE/go ]]; do sleep 0.1; done'")
    client = slurm.start("run", "a", "--partition", "low")
    slurm.wait_for("a", "running")
    urgent = lab(
        "sbatch", "--parsable", "-purgent", "-n4", "--mem=10", "-o/dev/null", "--wrap=sleep 300"
    )
    until(lambda: slurm.rows()[0]["reason"].startswith("suspended"))
    lab("scancel", urgent)
    (slurm.home / "go").touch()
    slurm.finish(client)


def test_a_cloud_node_is_asleep_and_a_sweep_does_not_wake_it(slurm, lab):
    (node,) = json.loads(slurm("nodes", "--json", "--partition", "cloud").stdout)
    assert (node["asleep"], node["gres"]) == (True, {"tmp": 3 << 40})
    slurm(
        "run",
        "smoke.job",
        "--each",
        "node",
        "--partition",
        "cloud",
        "--deadline",
        "20s",
        status=None,
    )
    assert lab("sinfo", "-h", "-p", "cloud", "-o", "%t") == "idle~"


def test_a_requirement_is_held_against_an_amount_with_a_suffix(slurm):
    slurm.define("""
        [tests.a]
        matrix.size = ["2T", "4T"]
        requires.gres = "tmp:${size}"
        command = "true"
    """)
    slurm("run", "a", "--partition", "cloud", "--extra-args=--hold", "--detach")
    assert slurm.statuses() == {"a:size=2T": "queued", "a:size=4T": "skipped"}


def test_a_prolog_that_runs_at_allocation_is_named_too(slurm):
    assert "n4 was drained: Prolog error" in slurm.verdict("smoke.job", "--nodes", "n4")[1]


def test_the_controllers_prolog_is_not_taken_for_a_persons_cancel(slurm):
    status, reason = slurm.verdict("smoke.job", "--partition", "gpu")
    assert (status, "PrologSlurmctld" in reason) == ("error", True), reason
