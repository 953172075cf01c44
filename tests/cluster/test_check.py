"""`check` on a real Slurm with real MPI. Faults are planted from outside, by a TaskProlog.

No verdict rests on a real speed: the MPI shim has a clock of its own, and the GPUs are stand-ins.
"""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.lab import Lab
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


def findings(user):
    return {(row["kind"], row["name"]) for row in user.rows("--table", "findings")}


def verdicts(user):
    return {row["node"]: row["verdict"] for row in user.rows("--table", "nodes")}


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


def test_a_repaired_node_is_held_against_the_figures_and_facts_of_the_earlier_check(slurm):
    slurm.define(r"""
        [tests.own]
        tags = ["check"]
        command = 'cat HERE/$HPCCONSOLE_NODES 2>/dev/null || echo "rate 100.1 bios 2"'
        metrics.rate = { pattern = 'rate (\S+)', better = "higher" }
        facts.bios = { pattern = 'bios (\S+)' }
    """)
    slurm.write("n3", "rate 50.1 bios 2\n")
    slurm("check", "own", "--nodes", "n[1-5]", status=1)
    for output, verdict in [
        ("rate 70.1 bios 2", "bad"),
        ("rate 100.1 bios 1", "bad"),
        ("rate 100.1 bios 2", "good"),
    ]:
        slurm.write("n3", f"{output}\n")
        slurm("check", "own", "--nodes", "n3", status=int(verdict == "bad"))
        assert verdicts(slurm) == {"n3": verdict}


def test_many_nodes_are_held_against_earlier_facts_only_if_they_had_a_fault(slurm):
    slurm.define(r"""
        [tests.own]
        tags = ["check"]
        command = 'cat HERE/$HPCCONSOLE_NODES 2>/dev/null || cat HERE/usual'
        facts.bios = { pattern = 'bios (\S+)' }
    """)
    slurm.write("usual", "bios 2\n")
    slurm("check", "own")
    slurm.write("usual", "bios 3\n")
    slurm("check", "own", "--nodes", "n[1-5]")
    for number in range(1, 5):
        slurm.write(f"n{number}", "bios 1\n")
    slurm("check", "own", status=1)
    slurm.write("n5", "bios 1\n")
    slurm("check", "own", "--nodes", "n[1-5]", status=1)


SLOW_OR_WITHOUT_A_TOOL = r"""
    [tests.own]
    tags = ["check"]
    command = '''
    [[ ! -e HERE/bare.$HPCCONSOLE_NODES ]] || skip "no tool"
    if [[ -e HERE/slow.$HPCCONSOLE_NODES ]]; then echo rate 50.1; else echo rate 100.1; fi
    '''
    metrics.rate = { pattern = 'rate (\S+)', better = "higher" }
    [tests.other]
    tags = ["check"]
    command = "true"
"""


@pytest.mark.parametrize(
    ("test", "nodes", "status"), [("own", "n[2-3]", 1), ("other", "n[1-5]", 0)]
)
def test_a_smaller_check_in_between_hides_no_failed_repair(slurm, test, nodes, status):
    slurm.define(SLOW_OR_WITHOUT_A_TOOL)
    slurm.write("slow.n3", "")
    slurm("check", "own", "other", "--nodes", "n[1-5]", status=1)
    whole = slurm.rows("--table", "nodes")[0]["run"]
    slurm("check", test, "--nodes", nodes, status=status)
    assert whole in slurm("check", "own", "other", "--nodes", "n3", status=1).stderr
    assert verdicts(slurm) == {"n3": "bad"}


@pytest.mark.parametrize("quick_check_first", [True, False])
def test_a_repair_runs_the_test_that_found_it_at_another_level(slurm, quick_check_first):
    tests = SLOW_OR_WITHOUT_A_TOOL.replace('"check"', '"check-full"', 1)
    slurm.define(tests.replace("tags = [", 'tags = ["mine", '))
    fault = slurm.write("slow.n3", "")
    for level in ("quick", "full") if quick_check_first else ("full", "quick"):
        words = ("--level", level, "--nodes", "n[1-5]", "--tag", "mine")
        slurm("check", *words, status=int(level == "full" or not quick_check_first))
    slurm("check", "--tag", "mine", "--nodes", "n3", status=1)
    assert verdicts(slurm) == {"n3": "bad"}
    fault.unlink()
    slurm("check", "--tag", "mine", "--nodes", "n3")
    assert verdicts(slurm) == {"n3": "good"}
    assert "own" not in slurm("check", "--tag", "mine", "--nodes", "n4", "--dry-run").stdout


def test_the_one_peer_that_showed_a_fault_also_judges_the_repair(slurm):
    slurm.define(SLOW_OR_WITHOUT_A_TOOL)
    fault = slurm.write("slow.n3", "")
    slurm("check", "own", "--nodes", "n[2-3]", status=1)
    slurm("check", "own", "--nodes", "n3", status=1)
    assert verdicts(slurm) == {"n3": "bad"}
    fault.unlink()
    slurm("check", "own", "--nodes", "n3")
    assert verdicts(slurm) == {"n3": "good"}


LINK = r"""
    [tests.own]
    tags = ["check"]
    each = "pair"
    command = '''
    if [[ -e HERE/link.$HPCCONSOLE_NODES ]]; then echo rate 50.1; else echo rate 100.1; fi
    '''
    metrics.rate = { pattern = 'rate (\S+)', better = "higher" }
"""
SINGLE = """
    [tests.single]
    tags = ["check"]
    command = "true"
"""


def break_a_link(user, *tests):
    """One that a check of these tests uses, and that n1 and n2, the first partners, are not on."""
    words = ("check", *tests, "--nodes", "n[1-8]")
    user(*words)
    pairs = [case.partition("@")[2].split(",") for case in user.results() if "," in case]
    one, other = next(pair for pair in pairs if {"n1", "n2", "n3"}.isdisjoint(pair))
    files = [user.write(f"link.{nodes}", "") for nodes in (f"{one},{other}", f"{other},{one}")]
    user(*words, status=1)
    assert {kind for kind, _ in findings(user)} == {"link"}
    return one, other, files


@pytest.mark.parametrize("tests", [("own",), ("single", "own")], ids=["first", "later"])
def test_a_repair_runs_on_the_link_that_was_off(slurm, tests):
    slurm.define(LINK + SINGLE)
    one, other, files = break_a_link(slurm, *tests)
    done = slurm("check", *tests, "--nodes", one, status=1)
    assert f"Again on the pairs that were off: {one},{other}\n" in done.stderr
    assert {kind for kind, _ in findings(slurm)} == {"link"}
    for file in files:
        file.unlink()
    slurm("check", *tests, "--nodes", one)
    assert verdicts(slurm) == {one: "good"}


@pytest.mark.parametrize("tests", [("own",), ("single", "own")], ids=["first", "later"])
def test_a_repaired_link_does_not_pass_without_its_far_end(slurm, lab, tests):
    slurm.define(LINK + SINGLE)
    one, other, _ = break_a_link(slurm, *tests)
    with lab.node_in_state(other, "drain"):
        done = slurm("check", *tests, "--nodes", one, status=1)
    assert verdicts(slurm) == {one: "untested"}
    assert f"untested {one}  drained" not in done.stdout


def test_a_repair_runs_with_the_parameters_that_found_the_fault(slurm):
    tests = r"""
        [tests.own]
        tags = ["check"]
        params.size = 1
        command = '[[ $HPCCONSOLE_NODES != n3 || $size -lt 9 || -e HERE/mended ]]'
    """
    slurm.define(tests)
    slurm("check", "own", "--nodes", "n[1-5]")
    slurm("check", "own", "--nodes", "n[1-5]", "--set", "size=9", status=1)
    slurm("check", "own", "--nodes", "n3", status=1)
    assert verdicts(slurm) == {"n3": "bad"}
    slurm.write("mended", "")
    slurm.define(tests.replace("size", "length"))  # a parameter that has gone is no obstacle
    slurm("check", "own", "--nodes", "n3")
    assert verdicts(slurm) == {"n3": "good"}


def test_a_repair_does_not_clear_nodes_that_are_still_behind_their_kin(slurm):
    slurm.define(SLOW_OR_WITHOUT_A_TOOL)
    faults = [slurm.write(f"slow.{node}", "") for node in ("n11", "n12")]
    slurm("check", "own")
    assert verdicts(slurm)["n11"] == "unjudged"
    slurm("check", "own", "--nodes", "n[11-12]")
    assert verdicts(slurm) == {"n11": "unjudged", "n12": "unjudged"}
    for fault in faults:
        fault.unlink()
    slurm("check", "own", "--nodes", "n[11-12]")
    assert verdicts(slurm) == {"n11": "good", "n12": "good"}


PLANTED = r"""
    [tests.own]
    tags = ["check"]
    params.size = 1
    command = '''
    rate=1000 node=$HPCCONSOLE_NODES
    source HERE/fault
    echo "rate $rate.$((RANDOM % 10))"
    '''
    metrics.rate = { pattern = 'rate (\S+)', better = "higher" }
"""
TEN = ("--nodes", "n[1-10]")


def with_fault(user, script):
    user.define(PLANTED)
    user.write("fault", f"{script}\ntrue\n")


def test_many_nodes_that_are_still_slow_do_not_clear_each_other(slurm, lab):
    with_fault(slurm, "[[ $node != n[1-5] ]] || rate=600")
    slurm("check", "own", *TEN, status=1)
    slurm("check", "own", "--nodes", "n[1-5]", status=1)
    assert "good" not in verdicts(slurm).values()
    with lab.node_in_state("n[6-10]", "drain"):
        slurm("check", "own", "--nodes", "n[1-5]", status=1)
    assert "good" not in verdicts(slurm).values()
    with_fault(slurm, "")
    slurm("check", "own", "--nodes", "n[1-5]")
    assert set(verdicts(slurm).values()) == {"good"}


@pytest.mark.parametrize("partners", ["idle", "drained"])
def test_a_small_fault_has_to_be_mended_too(slurm, lab, partners):
    with_fault(slurm, "[[ $node != n3 ]] || rate=955")
    slurm("check", "own", "--nodes", "n[1-8]", status=1)
    with lab.node_in_state("n[1-2,4-8]" if partners == "drained" else "n12", "drain"):
        slurm("check", "own", "--nodes", "n3", status=1)
        assert verdicts(slurm) == {"n3": "bad"}
        with_fault(slurm, "")
        slurm("check", "own", "--nodes", "n3")
    assert verdicts(slurm) == {"n3": "good"}


def test_a_repaired_node_is_not_blamed_for_a_machine_that_has_slowed(slurm):
    with_fault(slurm, "[[ $node != n3 ]] || rate=600")
    slurm("check", "own", *TEN, status=1)
    with_fault(slurm, "rate=800")
    slurm("check", "own", "--nodes", "n3", status=1)
    assert verdicts(slurm) == {"n3": "suspect"}


def test_a_fault_stays_open_until_a_check_has_tried_it_again(slurm, lab):
    with_fault(slurm, "[[ $node/$size != n3/8 ]] || rate=600")
    slurm("check", "own", *TEN)
    slurm("check", "own", "--nodes", "n[1-4]", "--set", "size=8", status=1)
    with lab.node_in_state("n3", "drain"):
        slurm("check", "own", *TEN, "--set", "size=8", status=1)
    slurm("check", "own")
    done = slurm("check", "own", "--nodes", "n3", status=1)
    assert "Found a fault before, and runs again: own:size=8\n" in done.stderr
    assert verdicts(slurm) == {"n3": "bad"}
    plan = slurm("check", "node.clock", "--nodes", "n3", "--dry-run").stdout
    assert "Found a fault before, and does not run now: own:size=8\n" in plan
    with_fault(slurm, "")
    slurm("check", "own", "--nodes", "n3")
    assert "size=8" not in slurm("check", "own", "--nodes", "n3", "--dry-run").stdout


def test_a_link_stays_open_through_a_check_that_lacked_one_end(slurm, lab):
    slurm.define(LINK)
    one, other, files = break_a_link(slurm, "own")
    with lab.node_in_state(other, "drain"):
        slurm("check", "own", "--nodes", "n[1-8]", status=1)
    slurm("check", "own", "--nodes", one, status=1)
    for file in files:
        file.unlink()
    slurm("check", "own", "--nodes", other)
    assert "Again on" not in slurm("check", "own", "--nodes", one, "--dry-run").stdout


@pytest.mark.parametrize("nodes", ["n5", "n[4-6]"])
def test_a_switch_that_is_still_slow_is_not_taken_for_a_node_or_another_switch(slurm, nodes):
    slurm.define(PLANTED.replace("params.size", 'each = "pair"\n    params.size'))
    slurm.write("fault", "[[ $node == n[456],n[456] || ,$node, != *,n[456],* ]] || rate=500")
    slurm("check", "own", *TEN, status=1)
    slurm("check", "own", "--nodes", nodes, status=1)
    assert findings(slurm) == {("switch", "leaf2")}


def test_a_repaired_node_that_skips_what_its_like_ran_is_untested(slurm):
    slurm.define(SLOW_OR_WITHOUT_A_TOOL)
    slurm.write("slow.n3", "")
    slurm("check", "own", "other", "--nodes", "n[1-5]", status=1)
    slurm.write("bare.n3", "")
    slurm("check", "own", "other", "--nodes", "n3", status=1)
    assert verdicts(slurm) == {"n3": "untested"}


def test_failed_repairs_are_not_taken_for_a_slow_machine(slurm, lab):
    slurm.define(SLOW_OR_WITHOUT_A_TOOL)
    slurm.write("slow.n2", "")
    slurm.write("slow.n3", "")
    slurm("check", "own", "--nodes", "n[1-6]", status=1)
    with lab.node_in_state("n[1,4-6]", "drain"):
        done = slurm("check", "own", "--nodes", "n[2-3]", status=1)
    assert "Good nodes ran" not in done.stdout
    assert verdicts(slurm) == {"n2": "bad", "n3": "bad"}
    assert "machine" not in {kind for kind, _ in findings(slurm)}


def test_a_repaired_node_runs_the_test_of_groups_that_found_it(slurm):
    slurm.define(r"""
        [tests.own]
        tags = ["check"]
        each = 4
        requires.nodes = 8
        command = '''
        if [[ ,$HPCCONSOLE_NODES, == *,n3,* && ! -e HERE/mended ]]; then echo rate 50.1
        else echo rate 100.1; fi
        '''
        metrics.rate = { pattern = 'rate (\S+)', better = "higher" }
    """)
    slurm("check", "own", status=1)
    slurm("check", "own", "--nodes", "n3", status=1)
    assert verdicts(slurm) == {"n3": "bad"}
    slurm.write("mended", "")
    slurm("check", "own", "--nodes", "n3")
    assert verdicts(slurm) == {"n3": "good"}


def test_a_repaired_node_is_untested_if_its_group_cannot_be_made_up(slurm, lab):
    slurm.define("""
        [tests.own]
        tags = ["check"]
        each = 4
        command = '[[ ,$HPCCONSOLE_NODES, != *,n3,* ]]'
        [tests.single]
        tags = ["check"]
        command = "true"
    """)
    slurm("check", "own", "single", "--nodes", "n[1-8]", status=1)
    with lab.node_in_state("n[1-2,4-7]", "drain"):
        slurm("check", "own", "single", "--nodes", "n3", status=1)
    assert verdicts(slurm) == {"n3": "untested"}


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
