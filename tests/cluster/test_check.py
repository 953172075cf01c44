"""`check` on a real Slurm with real MPI. Faults are planted from outside, by a TaskProlog.

No verdict rests on a real speed: the MPI shim has a clock of its own, and the GPUs are stand-ins.
"""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.lab import Lab
from tests.support.planted import findings, verdicts
from tests.support.tools import need

PATIENT = ("--set", "patience=100")
PROLOG = """\
#!/bin/bash
echo export SHIM_FAULT=none # or a rank would inherit that of the job's first node
[[ ! -r ${{PLANT-}} ]] || source "$PLANT"
echo "export LD_PRELOAD={shim}"
"""
FOUR_FAULTS = """
    leaf2=$(tr , '\\n' <<<"$HPCCONSOLE_NODES" | grep -cx 'n[456]')
    nodes=$(tr , '\\n' <<<"$HPCCONSOLE_NODES" | wc -l)
    if ((leaf2 > 0 && leaf2 < nodes)); then echo export SHIM_SLOW=2; fi
    if [[ ,$HPCCONSOLE_NODES, == *,n2,* ]]; then echo export SHIM_SLOW=3; fi
    if [[ $SLURMD_NODENAME == n8 ]]; then echo export SHIM_FAULT=hang; fi
"""
GPU_PROGRAM = """\
#!/bin/bash
for gpu in gpu0 gpu1; do
    [[ $SLURMD_NODENAME/$gpu == n12/gpu1 ]] && rate=12.2 || rate=24.1
    printf '%s\\n' "$gpu: host_to_device $rate" "$gpu: device_to_host 25.3" "$gpu: memory 900.5"
done
echo checked 2 GPUs
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    need("mpicc", "mpiexec")
    folder = tmp_path_factory.mktemp("plants")
    source = Path(__file__).parents[1] / "support/mpi_shim.c"
    flags = subprocess.check_output(["mpicc", "--showme:compile"], text=True).split()
    # It is not linked with MPI, so that it costs the shells that also load it nothing.
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Wl,-z,lazy", *flags, source, "-o", folder / "shim.so"],
        check=True,
    )
    (folder / "prolog").write_text(PROLOG.format(shim=folder / "shim.so"))
    (folder / "prolog").chmod(0o755)
    with Lab(12, f"TaskProlog={folder}/prolog", leaf=3) as running:
        running.need_pmix()
        yield running


def plant(user, script):
    user.env["PLANT"] = str(user.write("plant", script))


@pytest.mark.timeout(1500)
def test_planted_faults_are_named_and_nothing_else_and_a_repair_is_seen(slurm):
    plant(slurm, FOUR_FAULTS)
    slurm.stand_in("nvcc", f'install {slurm.write("gpu", GPU_PROGRAM)} "${{@: -1}}"')
    slurm.stand_in("nvidia-smi", "true")
    process = slurm.start("check", "mpi", "gpu.bandwidth", *PATIENT)
    out, err = process.communicate(timeout=900)  # some seventy MPI jobs
    assert process.returncode == 1, out + err
    assert findings(slurm) == {
        ("node", "n2"),
        ("node", "n8"),
        ("device", "n12/gpu1"),
        ("switch", "leaf2"),
    }
    assert slurm("suspects").stdout == "n[2,8,12]\n"
    assert out.index("n12 gpu1") < out.index("Run 2")  # before the end
    assert "hangs" in out
    assert {verdicts(slurm)[node] for node in ("n1", "n3", "n7", "n9", "n10")} <= {
        "good",
        "unjudged",
    }

    plant(slurm, "")
    done = slurm("check", "mpi.pair", "--nodes", "n2", *PATIENT)
    assert verdicts(slurm) == {"n2": "good"}
    assert f"healthy nodes of check {slurm.runs()[0].name}" in done.stderr


@pytest.mark.parametrize(
    ("test", "fault", "reason"),
    [
        ("mpi.pair", "data", "a large message arrived changed on n2"),
        ("mpi.all", "sum", "MPI_Allreduce gave a wrong sum on n1"),
    ],
)
def test_data_that_is_changed_on_its_way_fails(slurm, test, fault, reason):
    plant(slurm, f"[[ $SLURMD_NODENAME != n1 ]] || echo export SHIM_FAULT={fault}")
    assert slurm.verdict(f"{test}:patience=100@n[1-2]", "--no-retest") == ("failed", reason)


def test_the_plan_names_tests_without_their_parameters(slurm):
    plan = slurm("check", "mpi", "--nodes", "n[1-2]", "--dry-run", *PATIENT).stdout
    assert "Not for these nodes: mpi.groups\n" in plan


def test_the_launcher_flag_is_found_by_trying(slurm):
    slurm.configure(launcher="srun --mpi=none")
    assert slurm.verdict("mpi.pair:patience=100@n[1-2]", "--no-retest") == ("passed", "")
    assert "started by srun --mpi=pmix" in slurm("facts").stdout


@pytest.mark.parametrize(("crashes", "status"), [(1, "passed"), (9, "failed")])
def test_a_crash_at_the_start_gets_one_more_try(slurm, crashes, status):
    slurm.stand_in(
        "srun",
        f"""
        [[ $* == *' pair 2 '* ]] || exec $real "$@"
        if echo >>HERE/tries && (($(wc -l <HERE/tries) <= {crashes})); then
            echo 'srun: error: n2: task 1: Segmentation fault' >&2; exit 139
        fi
        exec $real "$@"
        """,
    )
    assert slurm.verdict("mpi.pair:patience=100@n[1-2]", "--no-retest")[0] == status


def test_ranks_that_share_a_node_prove_nothing(slurm):
    slurm.configure(launcher="srun --mpi=pmix --nodes=1 --nodelist=n1 --overlap -O -n {tasks}")
    slurm.stand_in("mpicc", 'exec $real "$@"')  # which has no mpiexec beside it
    status, why = slurm.verdict(
        "mpi.pair:patience=100@n[1-2]", "--set", "mpicc=mpicc", "--no-retest"
    )
    assert (status, "the ranks did not run one on each node" in why) == ("failed", True)


def without_mpi(user):
    """Its PATH has all that this machine's has, but for MPI's compilers."""
    folder = user.home / "path"
    folder.mkdir()
    for place in os.get_exec_path():
        for program in Path(place).glob("*"):
            if not (program.name.startswith("mpi") or (folder / program.name).is_symlink()):
                (folder / program.name).symlink_to(program)
    user.env |= {"PATH": str(folder), "HPCCONSOLE_SYSROOT": str(user.home / "root")}


def test_a_cluster_without_mpi_is_checked_as_far_as_it_can_be(slurm):
    without_mpi(slurm)
    slurm.stand_in("module", "true")
    slurm.env["PATH"] = f"{slurm.home}/bin:{slurm.home}/path"
    done = slurm("check", "mpi", "node.clock", "--nodes", "n[1-2]", "--set", "max_skew=600")
    assert "2 of 2 nodes are good. Not tested: mpi.all, mpi.groups, mpi.pair." in done.stdout
    assert "load MPI in setup" in done.stdout


@pytest.mark.parametrize("where", ["in a usual place", "in a module"])
def test_an_mpi_that_is_not_on_the_path_is_found(slurm, where):
    real = subprocess.check_output(["bash", "-c", "type -P mpicc"], text=True).strip()
    prefix = "root/usr/lib64/openmpi" if where == "in a usual place" else "modules/ompi"
    slurm.write(f"{prefix}/bin/mpicc", f'#!/bin/bash\nexec {real} "$@"').chmod(0o755)
    slurm.write(
        "modules/init/bash",
        f"""
        module() {{
            [[ $1 != -t ]] || printf '%s\\n' /opt/modules: gcc/13 'openmpi/4.1(default)' >&2
            [[ $* != 'load openmpi' ]] || PATH={slurm.home}/modules/ompi/bin:$PATH
        }}
        """,
    )
    without_mpi(slurm)
    slurm.env["MODULESHOME"] = str(slurm.home / "modules")
    assert slurm.verdict("mpi.pair:patience=100@n[1-2]", "--no-retest") == ("passed", "")
    assert ("openmpi," if where == "in a module" else f"{prefix}/bin/mpicc,") in slurm(
        "facts"
    ).stdout


def test_a_users_own_tests_are_swept_by_their_level_and_a_rerun_finishes_the_check(slurm):
    slurm.define("""
        [tests."own.mount"]
        tags = ["Check"]
        command = '[[ $HPCCONSOLE_NODES != n3 || -e HERE/mended ]] || fail "no /scratch"'
        [tests."own.ping"]
        tags = ["check"]
        resources = { nodes = 2 }
        command = "true"
        [tests."own.long"]
        tags = ["check-full"]
        command = "true"
    """)
    nodes = ("--nodes", "n[1-4]")
    assert "own.long" not in slurm("check", "own", "--dry-run").stdout
    assert "own.long" in slurm("check", "own", "--dry-run", "--level", "full").stdout
    slurm("check", "own", *nodes, status=1)
    assert verdicts(slurm) == {"n1": "good", "n2": "good", "n3": "bad", "n4": "good"}
    assert not [case for case in slurm.results() if case.startswith("own.ping") and "n3" in case]
    (slurm.home / "mended").touch()
    slurm("rerun")
    assert set(verdicts(slurm).values()) == {"good"}
    assert [case for case in slurm.results() if case.startswith("own.ping") and "n3" in case]
