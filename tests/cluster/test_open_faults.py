"""A node is not good until its fault has been tried in the way that showed it."""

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
    slurm.define(OTHER)
    done = slurm("check", "other", "--nodes", "n3")
    assert "Not tested: own." in done.stdout
    assert "found a fault here" in done.stdout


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
