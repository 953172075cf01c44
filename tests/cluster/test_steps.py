"""A sweep's jobs as steps of an allocation, on a real Slurm: what they get, and what they see."""

import re

import pytest

from hpcconsole.base import hostlist
from tests.support.lab import Lab
from tests.support.tools import need, until

WHERE = "echo on $SLURMD_NODENAME of $SLURM_JOB_NODELIST"
GIVEN = (
    "echo $SLURMD_NODENAME cpus=$SLURM_CPUS_ON_NODE"
    " gpus=$(tr -cd 01 <<<$CUDA_VISIBLE_DEVICES | wc -c)"
    " memory=$SLURM_MEM_PER_NODE/$SLURM_MEM_PER_CPU tasks=$SLURM_NTASKS"
)
ONE_WAITS = """
    [tests.t]
    command = 'until [[ $SLURMD_NODENAME != n3 || -e HERE/go ]]; do sleep 0.1; done'
"""


@pytest.fixture(scope="module")
def lab():
    with Lab(nodes=8) as running:
        yield running


def job_ids(user, test=""):
    return {row["job_id"] for row in user.rows() if row["test"].startswith(test)}


def printed(user):
    """Each case's stdout, from the last run's work directory."""
    folder = user.workdir / user.runs()[-1].name / "out"
    cases = (path.read_text().partition("\n") for path in folder.glob("*.out"))
    return {first: rest for first, _, rest in cases}


def test_first_rounds_retests_and_controls_share_one_allocation(slurm, lab):
    slurm.define("""
        [tests.rate]
        command = '[[ $HPCCONSOLE_NODES != *n5* ]] && echo 10$((RANDOM % 3)) || echo 50'
        metrics.rate = { pattern = '^(\\d+)', better = "higher" }
    """)
    slurm("run", "rate", "--each", "pair", status=1)
    assert slurm("suspects").stdout == "n5\n"
    first_round = [row for row in slurm.rows() if "retest=" not in row["case"]]
    assert len(first_round) == 12 > len(job_ids(slurm))
    until(lambda: not lab.jobs())


def test_steps_can_be_turned_off(slurm):
    slurm.configure(steps=False)
    slurm("run", "smoke.job", "--each", "node", "--nodes", "n[1-4]")
    assert len(job_ids(slurm)) == 4


@pytest.mark.parametrize("launcher", ["", "mpirun"])
def test_however_a_case_starts_its_ranks_it_sees_only_its_own_nodes(slurm, launcher):
    need("mpirun")
    slurm.configure(launcher=launcher)
    # No search of the test's text could find what this script of the site's does.
    slurm.write(
        "site.sh",
        f"""
        srun bash -c '{WHERE}'
        srun -N1 -n1 bash -c '{WHERE}'
        srun -N1 -n1 --exclude "${{HPCCONSOLE_NODES%,*}}" bash -c '{WHERE}'
        srun -N1 -n1 --relative=1 bash -c '{WHERE}'
        $(type -aP srun | tail -n 1) bash -c '{WHERE}'
        mpirun bash -c '{WHERE}'
        echo listed $(squeue -h -j $SLURM_JOB_ID -o %N)
        echo listed $(scontrol show job $SLURM_JOB_ID | sed -n 's/^ *NodeList=//p')
        ! srun -N3 -n3 true
        """,
    )
    slurm.define(f"""
        [tests.t]
        command = '''
        echo $HPCCONSOLE_NODES
        {WHERE}
        launch bash -c '{WHERE}'
        bash -e HERE/site.sh
        '''
    """)
    slurm("run", "t", "--each", "pair", "--rounds", "1", "--nodes", "n[1-6]")
    assert len(job_ids(slurm)) == 1
    outputs = printed(slurm)
    assert len(outputs) == len(slurm.rows())
    for pair, text in outputs.items():
        own = set(pair.split(","))
        ranks = re.findall(r"(?m)^on (\S+)", text)
        assert (len(ranks), set(ranks)) == (12, own), text
        lists = re.findall(r"(?m)(?:of|^listed) (\S+)$", text)
        assert [set(hostlist.expand(each)) for each in lists] == [own] * 14, text


@pytest.mark.parametrize(
    "table",
    [
        "command = 'squeue -h -j $SLURM_JOB_ID -o %D | grep -x 1'",
        "command = 'mkdir HERE/scratch.$SLURM_JOB_ID'",
        "command = 'bash own.sh'\nfiles = ['../../../own.sh']",
        "command = 'true'\npack = false",
        "command = 'true'\nresources.extra_args = ['--hint=nomultithread']",
    ],
)
def test_a_case_that_a_step_cannot_confine_or_serve_gets_a_job(slurm, table):
    slurm.write("own.sh", "$(dirname $(type -P sbatch))/srun true\n")
    slurm.define(f"[tests.t]\n{table}")
    slurm("run", "t", "--each", "node", "--nodes", "n[1-3]")
    assert len(job_ids(slurm)) == 3


def test_a_step_gets_what_a_job_of_its_own_would(slurm, lab):
    wants = {
        "plain": "{}",
        "memory": "{ memory = '300M', cpus_per_task = 2 }",
        "ranks": "{ tasks_per_node = 2, memory_per_cpu = '100M' }",
        "whole": "{ exclusive = true, cpus_per_task = 4 }",
        "gpu": "{ gpus = 1 }",
        "gpus": "{ gpus = 1, exclusive = true }",
    }
    command = f"echo $HPCCONSOLE_CASE; {GIVEN}; launch bash -c '{GIVEN}'"
    tables = (
        f"[tests.t-{k}]\nresources = {v}\ncommand = '''{command}'''" for k, v in wants.items()
    )
    slurm.define("\n".join(tables))
    words = ("run", "t-*", "--each", "node", "--nodes", "n[7-8]")
    slurm(*words, "--steps", "off")
    in_jobs = printed(slurm)
    until(lambda: not lab.jobs())
    slurm(*words)
    assert len(job_ids(slurm)) == 1
    # Whether an exclusive job that asks for no GPU is told of them depends on the release.
    as_steps = printed(slurm)
    for outputs in (in_jobs, as_steps):
        for case in ("t-whole@n7", "t-whole@n8"):
            outputs[case] = re.sub(r"gpus=\d", "", outputs[case])
    assert as_steps == in_jobs and len(in_jobs) == 12


def test_nodes_go_back_while_one_is_still_under_test(slurm, lab):
    slurm.define(ONE_WAITS)
    client = slurm.start("run", "t", "--each", "node", "--nodes", "n[1-6]")
    slurm.wait_for("t@n3", "running")
    until(lambda: int(lab.jobs("%D", states="R")[0]) < 6)
    (slurm.home / "go").touch()
    assert "6 of 6 nodes are good" in slurm.finish(client).stdout


def test_an_exclusive_allocation_is_never_shrunk(slurm, lab):
    slurm.stand_in("sbatch", 'exec $real --exclusive "$@"')
    slurm.define(ONE_WAITS)
    client = slurm.start("run", "t", "--each", "node", "--nodes", "n[1-6]")
    slurm.wait_for("t@n3", "running")
    until(lambda: "it is an exclusive job" in (slurm.runs()[0] / "hpcconsole.log").read_text())
    assert lab.jobs("%D", states="R") == ["6"]
    (slurm.home / "go").touch()
    slurm.finish(client)


def test_a_cancel_ends_one_step_and_then_the_allocation(slurm, lab):
    slurm.define("""
        [tests.t]
        command = 'touch HERE/began.$SLURMD_NODENAME; sleep 300'
        cleanup = 'touch HERE/undone.$SLURMD_NODENAME'
    """)
    client = slurm.start("run", "t", "--each", "node", "--nodes", "n[1-3]")
    until(lambda: len(list(slurm.home.glob("began.*"))) == 3)
    slurm("cancel", "--case", "t@n2")
    slurm.wait_for("t@n2", "cancelled")
    assert list(slurm.statuses().values()) == ["running", "cancelled", "running"]
    slurm("cancel")
    slurm.finish(client, status=None)
    assert set(slurm.statuses().values()) == {"cancelled"}
    assert len(list(slurm.home.glob("undone.*"))) == 3
    until(lambda: not lab.jobs())


def test_a_busy_node_gets_a_job_of_its_own(slurm, lab):
    other = lab(
        "sbatch", "--parsable", "-o", "/dev/null", "--exclusive", "-wn2", "--wrap=sleep 300"
    )
    until(lambda: lab.jobs(states="R"))
    client = slurm.start("run", "smoke.job", "--each", "node", "--nodes", "n[1-5]")
    until(lambda: slurm.runs() and list(slurm.statuses().values()).count("passed") == 4)
    lab("scancel", other)
    assert "5 of 5 nodes are good" in slurm.finish(client).stdout
    assert len(job_ids(slurm)) == 2
