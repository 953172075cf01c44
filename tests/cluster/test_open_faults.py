"""A node is not good until its fault has been tried in the way that showed it."""

import time

import pytest

from tests.support.lab import Lab
from tests.support.planted import PLANTED, TEN, findings, verdicts, with_fault
from tests.support.tools import until


@pytest.fixture(scope="module")
def lab():
    with Lab(12, leaf=3) as running:
        yield running


COUNT = """
echo >>HERE/runs.$node; count=$(wc -l <HERE/runs.$node)
rounds=HERE/rounds.$HPCCONSOLE_RUN.$node; touch $rounds
[[ $HPCCONSOLE_CASE == *retest* ]] || echo >>$rounds; round=$(wc -l <$rounds)
"""
N3 = ("check", "own", "--nodes", "n3")
FIVE = ("check", "own", "--nodes", "n[1-5]")


def plant(user, script, tests=PLANTED):
    """The script can read in `$count` how often its nodes have run since, and the `$round`."""
    user.define(tests)
    for file in user.home.glob("runs.*"):
        file.unlink()
    user.write("fault", f"{COUNT}{script}\ntrue\n".replace("HERE", str(user.home)))


def is_open(user):
    return "Found a fault before" in user(*N3, "--dry-run").stdout


@pytest.mark.parametrize("effect", ["rate=500", "fail broke"])
def test_a_fault_that_came_and_went_is_tried_many_times(slurm, effect):
    plant(slurm, f"[[ $node != n3 ]] || ((count % 2 == 0)) || {effect}")
    slurm("check", "own", *TEN, status=1)
    plant(slurm, f"[[ $node != n3 ]] || ((count % 4)) || {effect}")
    slurm("check", "own")
    done = slurm(*N3, "--no-retest", status=1)
    assert (verdicts(slurm), "now and then" in done.stdout) == ({"n3": "untested"}, True)
    assert "since it came and went" in slurm(*N3, status=1).stderr
    assert findings(slurm) == {("node", "n3")}
    plant(slurm, "")
    slurm(*N3)
    assert verdicts(slurm) == {"n3": "good"}
    assert not is_open(slurm)


def test_a_link_that_came_and_went_is_tried_many_times(slurm):
    tests = PLANTED.replace("params.size", 'each = "pair"\n    params.size')
    plant(slurm, "", tests)
    slurm("check", "own", "--nodes", "n[1-6]")
    pair = next(case.partition("@")[2] for case in slurm.results() if "n3" in case)
    plant(slurm, f"[[ $node != {pair} ]] || ((count % 2 == 0)) || fail broke", tests)
    slurm("check", "own", "--nodes", "n[1-6]", status=1)
    found = findings(slurm)
    plant(slurm, f"[[ $node != {pair} ]] || ((count % 4)) || fail broke", tests)
    slurm(*N3, status=1)
    assert findings(slurm) == found
    plant(slurm, "", tests)
    slurm(*N3)
    assert not is_open(slurm)


@pytest.mark.parametrize("effect", ["rate=500", "fail hot"])
def test_a_fault_of_a_warm_node_takes_a_burn_in(slurm, lab, effect):
    plant(slurm, f"[[ $node != n3 ]] || ((round < 3)) || {effect}")
    slurm(*FIVE, "--repeat", "4", status=1)
    slurm("check", "own")
    for words in ((), ("--repeat", "2")):
        assert "add --repeat 4 or --duration" in slurm(*N3, *words, status=1).stdout
        assert verdicts(slurm) == {"n3": "untested"}
    with lab.node_in_state("n[1-2,4-12]", "drain"):
        slurm(*N3, "--repeat", "4", status=1)
    slurm(*N3, "--repeat", "4", status=1)
    assert verdicts(slurm) == {"n3": "bad"}
    plant(slurm, "")
    slurm(*N3, "--repeat", "4")
    assert verdicts(slurm) == {"n3": "good"}
    assert not is_open(slurm)


def test_a_fault_that_a_burn_in_showed_at_once_takes_none(slurm):
    plant(slurm, "[[ $node != n3 ]] || rate=500")
    slurm(*FIVE, "--repeat", "2", status=1)
    plant(slurm, "")
    slurm(*N3)
    assert not is_open(slurm)


def test_a_lone_node_is_not_good_by_the_first_round_of_a_burn_in(slurm, lab):
    plant(slurm, "")
    slurm(*FIVE)
    plant(slurm, "((round < 2)) || rate=500")
    with lab.node_in_state("n[1-2,4-5]", "drain"):
        slurm(*N3, "--repeat", "3")
    assert verdicts(slurm) == {"n3": "unjudged"}


def test_a_looser_threshold_closes_no_fault(slurm):
    with_fault(slurm, "[[ $node != n3 ]] || rate=700")
    slurm(*FIVE, status=1)
    slurm("run", "own", "--each", "node", "--threshold", "50%")
    slurm("check", "own", "--threshold", "50%")
    slurm(*N3, "--threshold", "50%", status=1)
    assert verdicts(slurm) == {"n3": "bad"}


def test_the_usual_limits_close_no_fault_that_a_closer_threshold_found(slurm):
    with_fault(slurm, "[[ $node != n3 ]] || rate=978")
    slurm("check", "own", "--threshold", "1%", status=1)
    slurm("check", "own")
    slurm(*N3, status=1)
    assert findings(slurm) == {("node", "n3")}


OTHER = '[tests.other]\ntags = ["check", "mine"]\ncommand = "true"\n'


def test_a_fault_whose_test_cannot_run_leaves_its_node_untested(slurm):
    plant(slurm, "[[ $node != n3 ]] || rate=500")
    slurm(*FIVE, status=1)
    slurm.define(f'{PLANTED}    skip = "not today"\n{OTHER}')
    assert "cannot run here now" in slurm(*N3[:2], "other", *N3[2:], status=1).stdout
    assert verdicts(slurm) == {"n3": "untested"}


def test_the_result_names_a_fault_that_the_selection_left_out(slurm):
    plant(slurm, "[[ $node != n3 ]] || rate=500")
    slurm(*FIVE, status=1)
    plant(slurm, "[[ $node != n3 ]] || fail broke")
    slurm(*N3, status=1)
    slurm.define(OTHER)
    done = slurm("check", "other", "--nodes", "n3")
    assert "Not tested: own." in done.stdout
    assert done.stdout.count("found a fault here") == 1


def test_a_fault_whose_test_is_gone_is_not_forgotten(slurm):
    plant(slurm, "[[ $node != n3 ]] || rate=500")
    slurm(*FIVE, status=1)
    slurm.define(OTHER)
    assert "is not among the tests now: own\n" in slurm("check", *N3[2:], "--dry-run").stdout


def test_a_plain_sweep_opens_and_closes_a_fault(slurm):
    sweep = ("run", "own", "--each", "node", "--nodes", "n[1-5]")
    with_fault(slurm, "[[ $node != n3 ]] || rate=500")
    slurm(*sweep, status=1)
    slurm(*N3, status=1)
    assert verdicts(slurm) == {"n3": "bad"}
    with_fault(slurm, "")
    slurm(*sweep)
    assert not is_open(slurm)


def test_a_check_that_was_cut_off_opens_a_fault(slurm):
    pairs = '[tests.long]\ntags = ["check"]\neach = "pair"\ncommand = "touch HERE/late; sleep 60"\n'
    plant(slurm, "[[ $node/$size != n3/8 ]] || rate=500", PLANTED + pairs)
    slurm(*FIVE)
    process = slurm.start(*FIVE[:2], "long", *FIVE[2:], "--set", "size=8")
    until((slurm.home / "late").exists)
    process.kill()
    process.communicate()
    assert "runs again: own:size=8\n" in slurm(*N3, "--dry-run").stdout


FIRMWARE = (
    PLANTED.replace("rate=1000", "rate=1000 firmware=1").replace(
        'echo "rate', 'echo "firmware $firmware rate'
    )
    + "    facts.firmware = { pattern = 'firmware (\\S+)' }\n"
)
SWEEP = ("run", "own", "--each", "node", *TEN)


def test_nodes_that_share_a_fault_do_not_vouch_for_each_other(slurm):
    plant(slurm, "", FIRMWARE)
    slurm("check", "own", *TEN)
    plant(slurm, "[[ $node != n[1-4] ]] || firmware=0", FIRMWARE)
    slurm(*SWEEP, status=1)
    slurm("run", "own", "--each", "node", "--nodes", "n[1-4]")
    assert "Partners: n[5-7]\n" in slurm(*N3, status=1).stderr
    assert verdicts(slurm) == {"n3": "bad"}


@pytest.mark.parametrize("update", ["firmware=2", "rate=1250"])
def test_a_node_that_missed_an_update_does_not_pass_by_an_older_check(slurm, lab, update):
    plant(slurm, "", FIRMWARE)
    slurm("check", "own", *TEN)
    plant(slurm, f"[[ $node == n3 ]] || {update}", FIRMWARE)
    slurm(*SWEEP, status=1)
    slurm(*N3, status=1)
    with lab.node_in_state("n[1-2,4-12]", "drain"):
        slurm(*N3, status=1)
        plant(slurm, update, FIRMWARE)
        slurm(*N3)


def test_nodes_that_only_differed_have_to_be_checked_together(slurm):
    plant(slurm, "[[ $node != n[1-5] ]] || firmware=0", FIRMWARE)
    slurm("check", "own", status=1)
    assert "check n[1-10] together" in slurm(*FIVE, status=1).stdout
    slurm("check", "own", *TEN, status=1)
    plant(slurm, "firmware=0", FIRMWARE)
    slurm("check", "own", *TEN)
    assert not is_open(slurm)


def test_a_worse_fault_does_not_close_the_one_before_it(slurm):
    plant(slurm, "[[ $node != n3 ]] || ((round < 3)) || fail hot")
    slurm(*FIVE, "--repeat", "4", status=1)
    plant(slurm, "[[ $node != n3 ]] || fail 'no scratch'")
    slurm(*N3, status=1)
    slurm(*N3, "--repeat", "4", status=1)
    plant(slurm, "")
    assert "only a burn-in shows" in slurm(*N3, status=1).stdout
    slurm(*N3, "--repeat", "4")
    assert not is_open(slurm)


def test_a_fault_of_large_groups_takes_a_large_group(slurm):
    whole = '[tests.whole]\ntags = ["check"]\neach = "all"\ncommand = "source HERE/whole"\n'
    slurm.define(OTHER + whole)
    slurm.write("whole", "[[ ,$HPCCONSOLE_NODES, != *,n3,* || $HPCCONSOLE_NODES != *,*,*,*,* ]]")
    words = ("check", "other", "whole")
    slurm(*words, status=1)
    assert "but only in a group of" in slurm(*words, "--nodes", "n3", status=1).stdout
    slurm.write("whole", "true")
    slurm(*words)
    slurm(*words, "--nodes", "n3")


def test_a_rerun_does_not_close_a_fault_that_came_and_went(slurm):
    plant(slurm, "[[ $node != n3 ]] || ((count % 11 != 1)) || fail broke")
    slurm(*FIVE, status=1)
    slurm("rerun")
    slurm(*N3, status=1)


def test_a_smaller_loss_beside_the_fault_has_to_be_mended_too(slurm):
    tests = PLANTED.replace('echo "rate', 'echo "wait ${wait-1000}.$((RANDOM % 10)) rate')
    tests += "    metrics.wait = { pattern = 'wait (\\S+)', better = 'lower' }\n"
    plant(slurm, "[[ $node != n3 ]] || rate=700 wait=1027", tests)
    slurm("check", "own", *TEN, "--threshold", "2%", status=1)
    plant(slurm, "[[ $node != n3 ]] || wait=1027", tests)
    slurm(*N3, status=1)
    plant(slurm, "", tests)
    slurm(*N3)


def test_a_figure_that_is_no_longer_measured_is_not_mended(slurm):
    plant(slurm, "[[ $node != n3 ]] || rate=500")
    slurm(*FIVE, status=1)
    slurm.define(PLANTED.replace("metrics.rate", "# "))
    assert "did not measure now" in slurm(*N3, status=1).stdout


def test_a_slow_node_that_groups_found_can_pass_once_it_is_mended(slurm):
    tests = PLANTED.replace("params.size", "each = 4\n    params.size")
    plant(slurm, "[[ ,$node, != *,n3,* ]] || rate=700", tests)
    slurm("check", "own", status=1)
    slurm(*N3, status=1)
    assert findings(slurm) == {("node", "n3")}
    plant(slurm, "", tests)
    slurm(*N3)


def test_a_sweep_lends_its_nodes_to_every_check_of_its_fault(slurm):
    plant(slurm, "[[ $node != n3 ]] || rate=500", PLANTED.replace('"check"', '"mine"'))
    slurm(*SWEEP, status=1)
    slurm(*N3, status=1)
    plant(slurm, "", PLANTED.replace('"check"', '"mine"'))
    slurm(*N3)
    assert verdicts(slurm) == {"n3": "good"}


def test_prune_keeps_a_check_until_its_faults_are_closed(slurm):
    plant(slurm, "[[ $node != n3 ]] || rate=500")
    slurm(*FIVE, status=1)
    time.sleep(1)
    done = slurm("prune", "--older-than", "1s")
    assert "`check --nodes n3` tries it again" in done.stdout + done.stderr
    plant(slurm, "")
    slurm(*N3)
    time.sleep(1)
    slurm("prune", "--older-than", "1s")
    assert not slurm.runs()
