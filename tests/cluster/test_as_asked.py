"""A case runs with what it asked for, whatever shares its job and whatever the site allows."""

import pytest

from tests.support.lab import Lab
from tests.support.tools import until

SITE = """
PartitionName=lean Nodes=n[1-2] DefMemPerCPU=1024
PartitionName=narrow Nodes=n[1-2] MaxCPUsPerNode=1
AccountingStorageEnforce=limits
"""
MEMORY = "echo $((${SLURM_MEM_PER_NODE:-$((SLURM_MEM_PER_CPU * SLURM_CPUS_ON_NODE))}))"


@pytest.fixture(scope="module")
def lab():
    with Lab(nodes=10, extra=SITE, accounting=True) as running:
        me = running("id", "-un")
        accounts = {"few": ["maxsubmitjobs=3"], "brief": ["maxwall=2"], "free": []}
        for account, limits in accounts.items():
            running("sacctmgr", "-i", "add", "account", account)
            running("sacctmgr", "-i", "add", "user", me, f"account={account}", *limits)
        until(lambda: "free" in running("scontrol", "show", "assoc_mgr", "flags=assoc"))
        yield running


@pytest.fixture
def slurm(slurm):
    slurm.configure(account="free")
    return slurm


@pytest.mark.parametrize(
    ("resources", "command", "expected"),
    [
        ("exclusive = true, memory_per_cpu = '100M'", MEMORY, "400"),
        ("exclusive = true", MEMORY, "1024"),
        ("", MEMORY, "256"),
        ("memory = '30M'", "srun --mpi=none echo rank | wc -l", "1"),
        ("memory = '30M', tasks = 2", "echo ${SLURM_CPUS_PER_TASK:-1}", "1"),
    ],
)
def test_a_sweep_gives_a_test_what_it_gets_alone(slurm, resources, command, expected):
    slurm.define(f"""
        [tests.t.own]
        resources = {{ {resources} }}
        command = '{command}'
        [tests.t.small]
        resources = {{ memory = "20M", tasks = 3 }}
        command = "true"
        [tests.t.threads]
        resources = {{ memory = "20M", cpus_per_task = 4 }}
        command = "true"
    """)
    slurm("run", "t.*", "--each", "node", "--nodes", "n1")
    assert slurm("logs", "t.own").stdout.strip() == expected


@pytest.mark.parametrize(
    "words",
    [["--partition", "lean"], ["--partition", "narrow"], ["--account", "brief"]],
    ids=["memory", "CPUs", "time"],
)
def test_a_pack_that_is_over_a_sites_limit_is_made_smaller(slurm, lab, words):
    slurm.define(f"""
        [tests.t]
        matrix.n = {list(range(12))}
        resources.time = "2m"
        command = "echo $n >>HERE/ran"
    """)
    slurm("run", "t", "--pack", *words)
    assert sorted(map(int, (slurm.home / "ran").read_text().split())) == list(range(12))
    until(lambda: not lab.jobs())


def test_a_pack_whose_cases_are_over_the_limit_themselves_is_an_error(slurm):
    slurm.define("[tests.t]\nmatrix.n = [1, 2, 3]\nresources.memory = '9G'\ncommand = 'true'")
    slurm("run", "t", "--pack", status=1)
    assert set(slurm.statuses().values()) == {"error"}


def ended(user):
    return {case for case, row in user.results().items() if row["ended"]}


@pytest.mark.parametrize("limit", [["--account", "few"], ["--max-jobs", "3"]], ids=["site", "own"])
def test_jobs_for_busy_nodes_leave_room_for_idle_nodes_later_jobs(slurm, lab, limit):
    lab(
        "sbatch", "-A", "free", "-o", "/dev/null", "--exclusive", "-w", "n[1-5]", "--wrap=sleep 300"
    )
    until(lambda: lab.jobs(states="R"))
    slurm.define("""
        [tests.first]
        command = "true"
        [tests.second]
        needs = "first"
        command = "sleep 1"
    """)
    client = slurm.start("run", "second", "--each", "node", *limit)
    until(lambda: slurm.runs() and ended(slurm) >= {f"second@n{n}" for n in range(6, 11)})
    lab("scancel", "--name=wrap")
    slurm.finish(client)


def test_pairs_of_idle_nodes_all_run_under_a_submit_limit(slurm, lab):
    lab(
        "sbatch", "-A", "free", "-o", "/dev/null", "--exclusive", "-w", "n[1-3]", "--wrap=sleep 300"
    )
    until(lambda: lab.jobs(states="R"))
    slurm.define("[tests.t]\nresources.exclusive = true\ncommand = 'true'")
    slurm("run", "t", "--each", "pair", "--account", "few", "--detach")
    idle = {case for case in slurm.results() if not {"n1", "n2", "n3"} & set(case[2:].split(","))}
    assert len(idle) > 3
    until(lambda: ended(slurm) == idle)


def test_each_case_needs_its_own_build(user):
    user.define("""
        [tests.build-gcc]
        command = "true"
        [tests.build-clang]
        command = "false"
        [tests.use]
        matrix.cc = ["gcc", "clang"]
        needs = "build-${cc}"
        command = "true"
    """)
    user("run", "use", status=1)
    assert user.statuses() == {
        "build-gcc": "passed",
        "build-clang": "failed",
        "use:cc=gcc": "passed",
        "use:cc=clang": "skipped",
    }
    user("run", "use:cc=clang", status=1)
    assert set(user.statuses()) == {"build-clang", "use:cc=clang"}
    assert "no test 'build-icx'" in user("run", "use", "--set", "cc=icx", status=2).stderr


def test_a_need_that_a_later_value_lacks_is_refused(user):
    user.define("""
        [tests.build-gcc]
        command = "true"
        [tests.use]
        matrix.cc = ["gcc", "icx"]
        needs = "build-${cc}"
        command = "true"
    """)
    assert "no test 'build-icx'" in user("list", status=2).stderr


def test_a_need_added_before_a_rerun_is_not_passed_over(user):
    user.define("[tests.use]\ncommand = 'false'")
    user("run", "use", status=1)
    user.define("[tests.build]\ncommand = 'false'\n[tests.use]\nneeds = 'build'\ncommand = 'true'")
    user("rerun", status=1)
    assert user.results()["use"]["reason"] == "it needs build, which is not in this run"


HELD_CHAIN = """
    [tests.chain]
    params.word = "it's"
    cleanup = 'echo "$word $(<note) $HPCCONSOLE_NODES" >>HERE/cleaned; exit ${code:-0}'
    [[tests.chain.stages]]
    name = "one"
    command = "echo kept >note"
    [[tests.chain.stages]]
    name = "two"
    resources.extra_args = "--hold"
    command = "true"
"""


@pytest.mark.parametrize("by", ["hpcconsole", "scancel"])
def test_a_chain_cancelled_between_stages_is_cleaned_up_where_it_ran(slurm, lab, by):
    slurm.define(HELD_CHAIN)
    client = slurm.start("run", "chain", "--nodes", "n4")
    until(lambda: list(slurm.workdir.glob("*/work/*.0.ok")) and len(lab.jobs()) == 1)
    if by == "scancel":
        lab("scancel", *lab.jobs())
    else:
        slurm("cancel")
    slurm.finish(client, status=1)
    assert slurm.statuses() == {"chain": "cancelled"}
    assert (slurm.home / "cleaned").read_text() == "it's kept n4\n"


@pytest.mark.parametrize("how", [(), ("--pack", "--set", "n=1", "--set", "n=2")], ids=str)
def test_a_cleanup_can_launch_after_a_cancel(slurm, lab, how):
    slurm.define("""
        [tests.t]
        resources.nodes = 2
        command = 'touch HERE/began; sleep 600'
        cleanup = "launch sh -c 'echo $SLURM_PROCID >>HERE/cleaned'"
    """)
    slurm("run", "t", *how, "--detach")
    until((slurm.home / "began").exists)
    slurm("cancel")
    assert {row["reason"] for row in slurm.rows()} == {"cancelled from hpcconsole"}
    assert sorted((slurm.home / "cleaned").read_text().split()) == ["0", "1"]
    until(lambda: not lab.jobs())


def test_a_cleanup_between_stages_that_fails_says_so(slurm, lab):
    slurm.define(HELD_CHAIN)
    slurm("run", "chain", "--set", "code=3", "--detach")
    until(lambda: list(slurm.workdir.glob("*/work/*.0.ok")))
    slurm("cancel")
    assert slurm.rows()[0]["reason"].endswith("cleanup failed: exit code 3")


def test_a_chain_is_cleaned_up_once_also_when_a_stage_cannot_begin(user):
    user.define(HELD_CHAIN.replace('resources.extra_args = "--hold"', 'modules = "none"'))
    assert user.verdict("chain")[0] == "error"
    assert len((user.home / "cleaned").read_text().splitlines()) == 1
