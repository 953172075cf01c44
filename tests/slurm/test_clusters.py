"""One login node that serves two clusters."""

import json
import os
import re
import subprocess

import pytest

from tests.support.tools import SLURM_ROOT, free_ports, until


@pytest.fixture(scope="module")
def far(lab):
    """A second controller, with the one node f1, on the lab's accounting database."""
    folder, port = lab.folder / "far", free_ports(2)
    for name in ("state", "run", "f1/spool", "f1/tmp"):
        (folder / name).mkdir(parents=True)
    dropped = "NodeName|PartitionName|Prolog|JobSubmit|GresTypes|AccountingStorage(Enforce|TRES)"
    conf = re.sub(rf"(?m)^({dropped}).*\n", "", (lab.folder / "slurm.conf").read_text())
    conf = re.sub(rf"{lab.folder}/(?!run/munge)", f"{folder}/", conf)
    conf = re.sub(r"SlurmctldPort=\d+", f"SlurmctldPort={port}", conf)
    conf = conf.replace("ClusterName=lab", "ClusterName=far")
    conf += f"NodeName=f1 NodeHostname=localhost Port={port + 1} CPUs=4 RealMemory=2048\n"
    (folder / "slurm.conf").write_text(conf + "PartitionName=there Nodes=f1 Default=YES\n")
    (folder / "cgroup.conf").write_text((lab.folder / "cgroup.conf").read_text())
    env = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}

    def on_far(*argv):
        return subprocess.run(argv, env=env, capture_output=True, text=True).stdout.strip()

    def start(*argv):
        with (folder / f"{argv[0]}.log").open("w") as log:
            return subprocess.Popen([*argv, "-D"], env=env, cwd=folder, stdout=log, stderr=log)

    stepd = ["-d", f"{SLURM_ROOT}/bin/slurmstepd"] if SLURM_ROOT else []
    daemons = [start("slurmctld"), start("slurmd", "-N", "f1", *stepd)]
    try:
        until(lambda: on_far("sinfo", "-ho", "%t") == "idle")
        yield on_far
    finally:
        on_far("scancel", "--user", str(os.getuid()))
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


@pytest.mark.parametrize("variable", ["SLURM_CLUSTERS", "SBATCH_CLUSTERS"])
def test_a_sweep_goes_to_the_cluster_that_the_environment_names(slurm, far, variable):
    slurm.define("[tests.a]\ncommand = 'launch printenv SLURM_CLUSTER_NAME'")
    slurm.env[variable] = "far"
    assert (
        f"{variable} sends the jobs to the cluster far"
        in slurm("run", "a", "--each", "node").stderr
    )
    assert slurm.statuses() == {"a@f1": "passed"}
    assert slurm("logs", "a@f1").stdout == "far\n"


def test_extra_args_take_the_nodes_the_queue_and_cancels_there(slurm, far):
    slurm.configure(extra_args="-M far --hold")
    assert [node["name"] for node in json.loads(slurm("nodes", "--json").stdout)] == ["f1"]
    client = slurm.start("run", "smoke.job")
    until(lambda: slurm.runs() and "held by" in slurm.rows()[0]["reason"])
    (job,) = json.loads(slurm("queue", "--json").stdout)
    assert "Partition=there" in slurm("queue", job["id"]).stdout
    slurm("cancel")
    slurm.finish(client, status=1)
    assert far("squeue", "-h") == ""


@pytest.mark.parametrize(("name", "status"), [("nowhere", 3), ("lab,far", 2), ("all", 2)])
def test_no_test_runs_here_in_place_of_a_cluster_that_is_not_one(slurm, name, status):
    slurm.env["SLURM_CLUSTERS"] = name
    assert "SLURM_CLUSTERS names" in slurm("run", "smoke.job", status=status).stderr
    assert slurm.runs() == []


def test_a_rerun_stays_on_its_cluster_whatever_the_shell_says_by_then(slurm, far):
    slurm.define("[tests.a]\ncommand = '((HPCCONSOLE_ATTEMPT > 1))'")
    slurm.env["SLURM_CLUSTERS"] = "far"
    slurm("run", "a", status=1)
    del slurm.env["SLURM_CLUSTERS"]
    slurm("rerun")
    assert slurm.rows()[0]["nodes"] == "f1"


def test_one_test_cannot_leave_the_runs_cluster(slurm):
    slurm.define("[tests.a]\ncommand = 'true'\nresources.extra_args = '--clusters=far'")
    status, reason = slurm.verdict("a")
    assert (status, "another cluster" in reason) == ("error", True)
