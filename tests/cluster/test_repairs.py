"""`check --nodes` after a repair: what a few nodes are held against, and what they run."""

import pytest

from tests.support.lab import Lab
from tests.support.planted import PLANTED, TEN, findings, verdicts, with_fault


@pytest.fixture(scope="module")
def lab():
    with Lab(12, leaf=3) as running:
        yield running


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


FACTS = r"""
    [tests.own]
    tags = ["check"]
    command = 'cat HERE/$HPCCONSOLE_NODES 2>/dev/null || cat HERE/usual'
    facts.bios = { pattern = 'bios (\S+)' }
    facts.serial = { pattern = 'serial (\S+)' }
""".replace("cat HERE/usual'", "cat HERE/usual; echo serial $HPCCONSOLE_NODES'")


@pytest.mark.parametrize("nodes", [["n3"], ["n1", "n2", "n3", "n4", "n5"]], ids=["one", "many"])
def test_facts_are_held_against_the_partners_once_the_machine_has_been_updated(slurm, nodes):
    slurm.define(FACTS)
    slurm.write("usual", "bios 2\n")
    slurm.write("n3", "bios 1\n")
    slurm("check", "own", *TEN, status=1)
    slurm.write("usual", "bios 3\n")
    files = [slurm.write(node, "bios 2\n") for node in nodes]
    slurm("check", "own", "--nodes", ",".join(nodes), status=1)
    assert set(verdicts(slurm).values()) <= {"bad", "suspect"}
    for file in files:
        file.unlink()
    slurm("check", "own", "--nodes", ",".join(nodes))
    assert set(verdicts(slurm).values()) == {"good"}


@pytest.mark.parametrize("its_like", ["idle", "drain"])
def test_partners_of_another_kind_are_no_like_nodes(slurm, lab, its_like):
    gpu_nodes = "[[ $node != n1[12] ]] || rate=2000\n"
    with_fault(slurm, f"{gpu_nodes}[[ $node != n12 ]] || rate=1200")
    slurm("check", "own", status=1)
    with lab.node_in_state("n11" if its_like == "drain" else "n10", "drain"):
        slurm("check", "own", "--nodes", "n12", status=1)
        assert findings(slurm) == {("node", "n12")}
        with_fault(slurm, gpu_nodes)
        slurm("check", "own", "--nodes", "n12")
    assert verdicts(slurm) == {"n12": "good"}


def test_a_node_does_not_lack_the_gpus_of_its_partners(slurm, lab):
    with_fault(slurm, "")
    slurm("check", "own")
    with lab.node_in_state("n[1-2,4-10]", "drain"):
        slurm("check", "own", "--nodes", "n3")
    assert verdicts(slurm) == {"n3": "good"}


def test_a_node_with_an_open_fault_is_not_borrowed(slurm):
    with_fault(slurm, "")
    slurm("check", "own", *TEN)
    assert "Partners: n[1-2,4]\n" in slurm("check", "own", "--nodes", "n3", "--dry-run").stdout
    with_fault(slurm, "[[ $node != n2 ]] || rate=600")
    slurm("check", "own", "--nodes", "n2", status=1)
    assert "Partners: n[1,4-5]\n" in slurm("check", "own", "--nodes", "n3", "--dry-run").stdout


@pytest.mark.parametrize("partners", ["idle", "drained"])
def test_a_lucky_figure_in_a_noisy_check_is_not_held_against_a_node(slurm, lab, partners):
    with_fault(slurm, "rate=$((600 + 80 * (${node#n} * 3 % 10)))")
    slurm("check", "own", *TEN, "--no-retest")
    assert set(verdicts(slurm).values()) == {"unjudged"}
    with_fault(slurm, "")
    with lab.node_in_state("n[1-2,4-10]" if partners == "drained" else "n12", "drain"):
        slurm("check", "own", "--nodes", "n3")
    assert verdicts(slurm) == {"n3": "good" if partners == "idle" else "unjudged"}


def test_a_link_without_other_partners_does_not_vouch_for_its_ends(slurm):
    slurm.define(LINK.replace("echo rate 50.1", "fail cut"))
    slurm.write("link.n1,n2", "")
    done = slurm("check", "own", "--nodes", "n[1-2]", status=1)
    assert "Each end is fine" not in done.stdout
