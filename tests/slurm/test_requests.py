"""A case runs with what was asked for, or not at all."""

import json
import random
import subprocess

import pytest

from hpcconsole.backends.slurm import constraints, options
from hpcconsole.base import hostlist
from tests.support.tools import until


def test_launch_spans_components_with_unlike_cpus_and_memory(slurm):
    # With PMIx, the srun of 22.05 now and then deadlocks as a heterogeneous step ends.
    slurm.configure(launcher="srun --mpi=pmi2")
    slurm.define("""
        [tests.cpus]
        components = [{ tasks = 1, cpus_per_task = 2 }, { tasks = 2 }]
        command = "launch echo rank | wc -l"
        expect = { stdout = "^3$" }
        [tests.memory]
        components = [{ tasks = 2, memory_per_cpu = "50M" }, { tasks = 1, memory = "200M" }]
        command = "launch echo rank | wc -l"
        expect = { stdout = "^3$" }
    """)
    slurm("run", "cpus", "memory")


def test_options_of_every_level_reach_the_job(slurm):
    slurm.configure(extra_args="-C amd|arm -x n1 -L solver:1 --mem-per-cpu=10 --gres=gpu:1")
    slurm.define("""
        [tests.a]
        command = 'scontrol show job "$SLURM_JOB_ID"'
        [tests.a.resources]
        gpus = 1
        memory = "300M"
        extra_args = "--constr=amd|ib --exclude n2 --licenses=mesher:2"
    """)
    slurm("run", "a")
    shown = set(slurm("logs", "a").stdout.split())
    assert {"NodeList=n3", "ExcNodeList=n[1-2]", "MinMemoryNode=300M"} <= shown
    assert {"Features=(amd|arm)&(amd|ib)", "Licenses=solver:1,mesher:2"} <= shown


def test_options_that_disagree_are_an_error_and_nothing_is_submitted(slurm):
    status, reason = slurm.verdict("smoke.job", "--set", "gpus=2", "--extra-args=--gres=gpu:1")
    assert (status, "--gres=gpu:1 in the cluster's extra_args" in reason) == ("error", True)
    assert not slurm.rows()[0]["job_id"]


def test_a_chains_later_stage_keeps_its_own_dependency(slurm, lab):
    other = lab("sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true")
    slurm.define(f"""
        [tests.a]
        stages = [
            {{ name = "one", command = "true" }},
            {{ name = "two", command = "true", resources.extra_args = "-d afterany:{other}" }},
        ]
    """)
    client = slurm.start("run", "a")
    until(lambda: any(f"afterany:{other}" in each for each in lab.jobs("%E")))
    lab("scancel", other)
    slurm.finish(client)


def test_we_know_every_option_that_this_sbatch_lists(lab):
    text = lab("sbatch", "--help")
    lines = [line.replace(",", " ").split() for line in text.splitlines()]
    pairs = [
        (words[0], words[1].removeprefix("--").partition("=")[0].partition("[")[0])
        for words in lines
        if len(words) > 1 and len(words[0]) == 2 and words[0][0] == "-" and words[1][:2] == "--"
    ]
    assert len(pairs) > 20
    for short, name in pairs:
        assert options.parse([short, "-v"], "")[0].name == name


def test_variables_that_would_steer_srun_are_dropped_with_a_note(slurm):
    slurm.define("""
        [tests.a]
        env = { SLURM_LABELIO = "1" }
        command = 'launch echo "$SLURM_MINE"; [[ -z $SLURM_HINT ]]; ! launch /no/such/program'
        expect = { stdout = "^0: kept$" }
    """)
    slurm.env |= {"SRUN_CPUS_PER_TASK": "99", "SLURM_STDOUTMODE": "/dev/null", "SLURM_MINE": "kept"}
    slurm.env |= {"SLURM_HINT": "nomultithread"}
    assert "Ignoring SLURM_HINT, SLURM_STDOUTMODE, SRUN_CPUS_PER_TASK" in slurm("run", "a").stderr


def random_constraint(chance):
    def term():
        names = chance.sample(["ib", "amd", "intel", "arm"], 2)
        return chance.choice([names[0], f"({'|'.join(names)})", f"({'&'.join(names)})"])

    return term() + "".join(chance.choice("&|") + term() for _ in range(chance.randrange(3)))


def test_constraints_are_read_and_joined_as_slurm_does(slurm, lab):
    nodes = json.loads(slurm("nodes", "--json").stdout)
    chance, answers = random.Random(1), set()
    for _ in range(60):
        node, first, second = chance.choice(nodes), *(random_constraint(chance) for _ in range(2))
        joined = constraints.both(first, second)
        parts = [first, second] if joined else [first]
        ours = all(constraints.allows(part, node["features"].split(","), 1) for part in parts)
        try:
            lab("sbatch", "--test-only", "-w", node["name"], "-C", joined or first, "--wrap=true")
            theirs = True
        except subprocess.CalledProcessError:
            theirs = False
        assert ours == theirs, (node["features"], parts)
        answers.add(theirs)
    assert answers == {True, False}


@pytest.mark.parametrize(
    "shape", ["n{}", "n{:03}", "x1000c{}s{}b0n0", "r{}n{:02}", "gpu{}-ib", "n{}.r{}.lan", "a{}b07"]
)
def test_slurm_reads_our_hostlists_back(lab, shape):
    chance = random.Random(shape)
    for _ in range(12):
        top = chance.choice([3, 12, 120])
        names = {shape.format(chance.randrange(top), chance.randrange(3)) for _ in range(20)}
        folded = hostlist.fold(names)
        assert sorted(lab("scontrol", "show", "hostnames", folded).split()) == sorted(names)
        assert set(hostlist.expand(folded)) == names


def test_the_log_of_a_job_is_found_whatever_its_pattern(slurm, lab):
    patterns = ["%6j", "%J.%s", "%n.%2t.%x.%u.%j", "%A_%a", "%%j"]
    submits = [[f"--output={slurm.home}/{pattern}"] for pattern in patterns]
    submits += [["--array=3", f"--output={slurm.home}/%A_%3a.%j"], ["--array=5"], []]
    submits.append(["--output=relative-%j"])
    jobs = []
    for words in submits:
        wrap = f"--wrap=echo I am {len(jobs)}; touch {slurm.home}/began{len(jobs)}; sleep 300"
        jobs.append(lab("sbatch", "--parsable", f"--chdir={slurm.home}", *words, wrap))
    until(lambda: len(list(slurm.home.glob("began*"))) == len(jobs))
    for number, job in enumerate(jobs):
        assert slurm("logs", "--job", job).stdout == f"I am {number}\n", submits[number]


def test_a_sweep_keeps_to_the_nodes_that_each_level_allows(slurm):
    slurm.configure(extra_args="--constraint=amd|arm")
    slurm.define("""
        [tests.a]
        command = "true"
        resources = { gres = "gpu:2", extra_args = "-x n4" }
    """)
    slurm("run", "a", "--each", "node", status=None)
    assert slurm.statuses() == {"a@n1": "skipped", "a@n3": "passed", "a@n4": "skipped"}


def test_the_log_has_sbatch_and_its_refusal_without_the_secret_in_extra_args(slurm):
    slurm.define("tests.a = { command = 'true', resources.extra_args = '--api-token=k3j4h5g6f7' }")
    slurm("run", "a", status=1)
    text = (slurm.runs()[0] / "hpcconsole.log").read_text()
    assert "sbatch --parsable" in text and "--api-token=***" in text
    assert "k3j4h5g6f7" not in text
