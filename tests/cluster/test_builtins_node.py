"""The built-ins that load one node's CPUs and memory, with the real programs at tiny sizes."""

import os

import pytest

from tests.support import sysroot
from tests.support.sysroot import measured, on_a_small_node
from tests.support.tools import need

OPEN_MPI = (
    "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 "
    "OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo "
    "OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_rmaps_base_oversubscribe=1"
)

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")


@pytest.fixture
def small(slurm):
    return on_a_small_node(slurm, sockets=2)


def test_memory_and_compute_have_a_series_for_each_part_and_are_built_once(small):
    need("cc")
    small.stand_in("cc", 'echo "$*" >>HERE/builds; exec $real "$@"')
    sizes = ("--set", "seconds=1", "--set", "megabytes=16")
    small("run", "node.memory@n1", "node.memory@n2", "node.compute@n1", *sizes)
    assert measured(small) == {
        ("bandwidth", ""),
        *(("domain_bandwidth", part) for part in ("numa0", "numa1")),
        *((name, part) for name in ("gflops", "slowest_core") for part in ("socket0", "socket1")),
    }
    assert (small.home / "builds").read_text().count("triad.c") == 1


@pytest.mark.parametrize(
    ("case", "change", "reason"),
    [
        (
            "node.memory:megabytes=8",
            "s/own->passes++;/if (!own->passes++ \\&\\& core->part) written[5]++;/",
            "numa1: 1 wrong numbers on CPU",
        ),
        ("node.compute", "s/orbit(&ends);/& ends.x[0][0] += core->part;/", "socket1: "),
        ("node.compute", "s/-= turn/-= 1.01 * turn/", "socket0: "),
    ],
    ids=["one flipped number", "one bad socket", "all wrong alike"],
)
def test_wrong_numbers_name_their_part(small, case, change, reason):
    need("cc")
    small.stand_in("cc", f"sed -i '{change}' *.c; exec $real \"$@\"")
    status, why = small.verdict(case, "--set", "seconds=1")
    assert (status, why.startswith(reason)) == ("failed", True), why


def test_arrays_that_would_fit_in_the_caches_are_raised_or_not_run(slurm):
    need("cc")
    case = ("node.memory", "--set", "seconds=1", "--set", "megabytes=1")
    assert on_a_small_node(slurm, cache="4096K").verdict(*case) == ("passed", "")
    assert "16 MiB of arrays" in slurm("logs", slurm.rows()[0]["case"]).stdout
    status, why = on_a_small_node(slurm, cache="262144K").verdict(*case)
    assert (status, "to get past the caches" in why) == ("skipped", True), why


@pytest.mark.parametrize(
    ("case", "status", "reason"),
    [
        ("node.memory:megabytes=1G", "error", "megabytes is '1G', and should be a whole number"),
        ("node.memory:megabytes=9999", "skipped", "more than the 409 that the job can spare"),
        ("node.stress:memory_percent=100", "error", "should be 95 at most"),
        ("node.hpl:program=/no/xhpl", "error", "program is /no/xhpl, which is no program"),
        ("node.hpl:program=true,size=99999", "skipped", "does not fit"),
        ("node.hpl:program=true,size=100", "skipped", "would not keep 2 ranks busy"),
        ("node.hpcg:size=20", "error", "a multiple of 8"),
        ("node.hpcg", "skipped", "xhpcg was not found; build HPCG"),
    ],
)
def test_what_cannot_be_run_says_why(small, case, status, reason):
    found, why = small.verdict(case)
    assert (found, reason in why) == (status, True), why


@pytest.mark.parametrize("program", ["stress-ng", "stressapptest"])
def test_stress_runs_either_program(small, program):
    need(program)
    assert small.verdict(f"node.stress:program={program},seconds=2,megabytes=32") == ("passed", "")


@pytest.mark.parametrize("launcher", ["srun --mpi=pmix", "mpirun"])
def test_hpcc_runs_with_a_rank_on_each_core(small, lab, launcher):
    need("hpcc")
    if "pmix" in launcher:
        lab.need_pmix()
    small.configure(launcher=launcher, setup=OPEN_MPI)
    assert small.verdict("node.hpl:size=128,block=16,program=hpcc") == ("passed", "")
    assert "HPL_npcol=2" in small("logs", small.rows()[0]["case"]).stdout
    assert measured(small) == {("gflops", "")}


def test_hpcc_runs_across_nodes(small, lab):
    need("hpcc")
    lab.need_pmix()
    small.configure(launcher="srun --mpi=pmix", setup=OPEN_MPI)
    case = "cluster.hpl:size=128,block=16,program=hpcc,ranks_per_node=1"
    assert small.verdict(case, "--partition", "gpu", "--set", "time=5m") == ("passed", "")


# As HPL does, it reads the first word of certain lines, and only rank 0 prints.
XHPL = r"""
[[ $SLURM_PROCID == 0 ]] || exit 0
word() { awk -v line=$1 'NR == line { print $1 }' HPL.dat; }
echo "$(word 6) $(word 8) $(word 11) $(word 12) $SLURM_NTASKS $OMP_NUM_THREADS" >HERE/asked
echo 'T/V                N    NB     P     Q               Time                 Gflops'
echo "WR11C2R4 ${RAN:-$(word 6)} $(word 8) $(word 11) $(word 12) 1.00 5.0e+01"
echo "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= 0.003 ...... ${VERDICT:-PASSED}"
echo 'Finished      1 tests with the following results:'
echo '              1 tests completed and passed residual checks,'
echo 'End of Tests.'
"""


@pytest.mark.parametrize(
    ("words", "asked"),
    [
        (["node.hpl"], "6720 192 1 2 2 1"),  # 80% of 512 MiB, less 32 for each rank
        (["node.hpl:seconds=1"], "3840 192 1 2 2 1"),
        (["node.hpl:ranks_per_node=1"], "6912 192 1 1 1 2"),
        (["node.hpl:tasks_per_node=4"], "6336 192 2 2 4 1"),
        (["node.hpl:memory=256M"], "4416 192 1 2 2 1"),
        (["cluster.hpl", "--partition", "gpu", "--set", "time=5m"], "9600 192 2 2 4 1"),
    ],
)
def test_hpl_is_sized_from_the_cores_and_the_jobs_memory(small, words, asked):
    small.stand_in("xhpl", XHPL)
    assert small.verdict(*words) == ("passed", "")
    assert (small.home / "asked").read_text().strip() == asked


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [("VERDICT=FAILED", "failed", "FAILED"), ("RAN=1000", "error", "did not run order 6720")],
)
def test_an_hpl_that_exits_0_can_still_fail(small, change, status, reason):
    small.stand_in("xhpl", change + XHPL)
    found, why = small.verdict("node.hpl")
    assert (found, reason in why) == (status, True), why


def test_a_launcher_that_cannot_fill_the_node_says_what_to_set(small):
    small.stand_in("xhpl", XHPL)
    small.stand_in("start", 'exec "${@:2}"')
    status, why = small.verdict("node.hpl", "--launcher", "start --ranks={tasks}")
    assert (status, "--set tasks_per_node=2" in why) == ("skipped", True), why


# ReadHpcgDat.cpp skips two lines, and reads the sizes, the seconds and the grid.
XHPCG = r"""
[[ $SLURM_PROCID == 0 ]] || exit 0
tail -n +3 hpcg.dat | paste -sd / >HERE/asked
cat >HPCG-Benchmark_3.1_2030-01-01_00-00-00.txt <<END
HPCG-Benchmark
Machine Summary::Distributed Processes=${JOINED:-$SLURM_NTASKS}
Final Summary::HPCG result is ${VERDICT:-VALID with a GFLOP/s rating of=3.5}
END
"""


@pytest.mark.parametrize(
    ("change", "status"), [("", "passed"), ("VERDICT=INVALID.", "failed"), ("JOINED=1", "error")]
)
def test_hpcg_gets_its_input_and_is_judged_by_its_report_file(small, change, status):
    small.stand_in("xhpcg", change + XHPCG)
    assert small.verdict("node.hpcg")[0] == status
    assert (small.home / "asked").read_text() == "56 56 56/60/1 1 2\n"


def test_a_cgroups_limit_sizes_the_stress_test(small):
    limits = {"proc/self/cgroup": "0::/job/step", "sys/fs/cgroup/job/memory.max": 100 << 20}
    sysroot.write(small.home / "root", limits)
    small.stand_in("stress-ng", 'echo "$*" >HERE/asked')
    assert small.verdict("node.stress")[0] == "failed"  # it printed no verdict
    assert "--vm-bytes 85M" in (small.home / "asked").read_text()


def test_hpcc_fills_a_machine_that_has_no_scheduler(user):
    need("hpcc", "mpiexec")
    on_a_small_node(user).configure(setup=OPEN_MPI)
    assert user.verdict("node.hpl:size=128,block=16,program=hpcc") == ("passed", "")
    assert "HPL_npcol=2" in user("logs", user.rows()[0]["case"]).stdout
