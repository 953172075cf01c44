"""Each built-in passes on a sound cluster, and fails when what it checks is broken."""

import pytest

from hpcconsole.catalog.osu import BENCHMARKS
from tests.support.sysroot import on_a_small_node
from tests.support.tools import need

QUICK = ("--set", "iterations=2", "--set", "warmup=1", "--set", "message_size=4:16")


@pytest.fixture
def lab(default_lab):
    return default_lab


def test_the_smoke_scheduler_and_node_suites_pass(slurm):
    need("cc")
    on_a_small_node(slurm)
    names = (
        "smoke",
        "scheduler",
        "slurm",
        "node.memory:megabytes=48",
        "node.metadata",
        "node.clock",
    )
    slurm("run", *names)
    assert set(slurm.statuses().values()) == {"passed"}
    assert len(slurm.statuses()) == 15


def test_the_osu_suite_passes_in_two_allocations(with_osu):
    with_osu("run", "osu.*", *QUICK)
    rows = with_osu.rows()
    assert {row["status"] for row in rows} == {"passed"}
    assert (len(rows), len({row["job_id"] for row in rows})) == (14, 2)


@pytest.mark.timeout(900)
def test_every_benchmark_accepts_the_options_and_ranks_that_it_gets(with_osu, osu_dir):
    names = sorted(path.name for path in osu_dir.rglob("osu_*"))
    assert set(names) <= BENCHMARKS.keys()
    # All of the lab's nodes are one host, which the fan benchmarks refuse.
    names = [name for name in names if "_fan_" not in name]
    with_osu.define(f"""
        [tests.all]
        osu = {{ benchmark = {names}, mem_limit = "64M", validate = true }}
        resources = {{ nodes = 2, time = "1m" }}
    """)
    with_osu("run", "all", "--pack", *QUICK, status=None)
    assert {r["case"]: r["reason"] for r in with_osu.rows() if r["status"] != "passed"} == {}


def test_osu_under_the_wrong_pmi_says_so(with_osu):
    done = with_osu("run", "osu.latency", "osu.hello", "--launcher", "srun --mpi=none", status=1)
    assert set(with_osu.statuses().values()) == {"failed"}
    assert "do not speak the same PMI" in done.stdout


def test_osu_that_is_not_installed_is_skipped_and_a_wrong_folder_is_an_error(slurm):
    assert slurm.verdict("osu.bw") == ("skipped", "osu_bw was not found; set osu_dir")
    assert slurm.verdict("osu.bw", "--osu-dir", "/no/such")[0] == "error"


def test_an_osu_column_can_be_held_to_a_bound(with_osu):
    with_osu.define("[tests.a]\nosu = 'osu_bw'\nmetrics.bandwidth = { size = 8, min = 1e9 }")
    status, reason = with_osu.verdict("a", *QUICK)
    assert (status, "at size 8, below the minimum" in reason) == ("failed", True)


def with_environment(text):
    """For sbatch: a site whose jobs get a wrong environment."""
    return f"""sed -i '/^hc_run=/i {text}' "${{@: -1}}"; exec $real "$@" """


@pytest.mark.parametrize(
    ("case", "program", "fault", "reason"),
    [
        ("smoke.job", "sbatch", with_environment("unset SLURM_JOB_NODELIST"), "no node"),
        ("smoke.shared", "tee", 'head -c 9 >"$1"; cat', "read back differently"),
        ("smoke.io", "dd", "exit 1", "could not move a block of 1024"),
        ("scheduler.launch", "srun", 'exec $real -N1 -n1 "${@: -3}"', "on 1 of the 2 nodes"),
        ("scheduler.exit-code", "srun", '$real "$@" || true', "exited 42 came back as 0"),
        ("scheduler.array", "sbatch", with_environment("unset SLURM_ARRAY_JOB_ID"), "which array"),
        (
            "scheduler.chain",
            "sbatch",
            'exec $real "${@/#--dependency=*/--nice=0}"',
            "s before the job",
        ),
        ("slurm.hetjob", "sbatch", with_environment("SLURM_HET_SIZE=2"), "SLURM_HET_SIZE is 2"),
        (
            "slurm.hetjob",
            "sbatch",
            with_environment("SLURM_NTASKS_HET_GROUP_1=9"),
            "GROUP_1 is 9, and should be 2",
        ),
        (
            "slurm.hetjob",
            "sbatch",
            with_environment("SLURM_JOB_ID_HET_GROUP_2=1"),
            "JOB_ID_HET_GROUP_2 is 1",
        ),
        (
            "slurm.hetjob",
            "sbatch",
            with_environment("export SLURM_JOB_PARTITION_HET_GROUP_3=x"),
            "'0 1 2 3'",
        ),
        ("slurm.mps-env", "sbatch", with_environment("unset CUDA_VISIBLE_DEVICES"), "not one GPU"),
        (
            "slurm.mps-env",
            "sbatch",
            with_environment("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=50"),
            "10 of 100 is 10",
        ),
        (
            "node.memory:megabytes=8",
            "cc",
            "sed -i 's/+ 3 . c/+ 4 * c/' triad.c; exec $real \"$@\"",
            "wrong numbers",
        ),
        ("node.metadata", "touch", "exit 1", "could not create"),
        (
            "node.clock",
            "date",
            '[[ $1 == -r ]] && exec $real "$@"; $real -d "1 min" "$@"',
            "the clock is ",
        ),
        ("node.gpus", "nvidia-smi", "echo 'GPU 0: A'", "2 GPUs are advertised, and 1 were found"),
        ("node.gpus", "nvidia-smi", "echo no driver; exit 9", "nvidia-smi fails: no driver"),
    ],
    ids=lambda value: value if value.startswith(("smoke", "sche", "slurm.", "node.")) else "",
)
def test_a_check_fails_when_its_subject_is_broken(slurm, case, program, fault, reason):
    if program == "cc":
        need("cc")
        on_a_small_node(slurm)
    slurm.stand_in(program, fault)
    slurm("run", case, status=1)
    row = slurm.rows()[0]
    assert (row["status"], reason in row["reason"]) == ("failed", True), row["reason"]


def test_the_gpu_count_passes_when_it_matches(slurm):
    slurm.stand_in("nvidia-smi", "echo 'GPU 0: A'; echo 'GPU 1: A'")
    assert slurm.verdict("node.gpus") == ("passed", "")


@pytest.mark.parametrize(
    ("case", "fault", "flags", "reason"),
    [
        ("slurm.hetjob", "s|sched/backfill|sched/builtin|", [], "SchedulerType to match"),
        ("slurm.hetjob", "", ["--partition", "gpu"], "3 nodes with 4 CPUs and 400M of memory"),
        ("gpu.mps", "s|cons_tres|linear|", [], "SelectType to match"),
        ("slurm.mps-env", "", ["--scheduler", "local"], "it needs slurm, and this is local"),
    ],
)
def test_a_check_that_cannot_apply_is_skipped_with_the_reason(slurm, case, fault, flags, reason):
    slurm.stand_in("scontrol", f"$real \"$@\" | sed '{fault}'")
    status, why = slurm.verdict(case, *flags)
    assert (status, reason in why) == ("skipped", True), why


GOOD = "echo mps 1 wrong 0 from 10 to 14 seconds 4"


@pytest.mark.parametrize(
    ("second_copy", "status", "reason"),
    [
        (GOOD, "passed", ""),
        ("echo mps 0 wrong 0 from 10 to 14 seconds 4", "failed", "copy 2 is no MPS client"),
        ("echo mps 1 wrong 3 from 10 to 14 seconds 4", "failed", "computed 3 wrong values"),
        ("echo mps 1 wrong 0 from 14 to 18 seconds 4", "failed", "one after the other"),
        ("echo mps 1 wrong 0 from 10 to 15 seconds 5", "failed", "more than 20% apart"),
        ("echo starting CUDA: no device; exit 2", "failed", "could not use it: starting CUDA"),
        ("echo it needs more than is free; exit 3", "skipped", "not enough free GPU memory"),
    ],
)
def test_the_two_mps_copies_are_held_against_each_other(slurm, second_copy, status, reason):
    """There is no GPU here, so a stand-in nvcc makes a program that prints such reports."""
    program = slurm.write(
        "program",
        f"#!/bin/bash\n[[ -z $CUDA_VISIBLE_DEVICES ]] || exit 9\n"
        f"if [[ $2 == ready-1 ]]; then {GOOD}; else {second_copy}; fi\n",
    )
    slurm.stand_in("nvcc", f"install {program} mps")
    found, why = slurm.verdict("gpu.mps")
    assert (found, reason in why) == (status, True), why
