"""Machines with known faults, staged on a real Slurm, and the verdicts that they must get.

All of the lab's nodes share one computer, so each test works its figures out from where it runs.
"""

import json
import re
from contextlib import contextmanager

import pytest

from hpcconsole.base import hostlist
from tests.support.lab import Lab, slurm_version
from tests.support.sysroot import on_a_small_node
from tests.support.tools import until

RATE = """
    [tests.rate]
    {keys}
    command = '''
    rate=10000 node=$SLURMD_NODENAME pair=,$HPCCONSOLE_NODES,
    {fault}
    echo "rate $((rate + rate * (RANDOM % 11 - 5) / 1000))"
    '''
    metrics.rate = {{ pattern = '^rate (\\S+)', better = "higher" {bounds} }}
"""


@pytest.fixture(scope="module")
def lab():
    """n[1-16] are alike, on four leaves. The last two nodes have GPUs."""
    with Lab(nodes=18, leaf=4) as running:
        yield running


def sweep(user, fault, each, nodes, *words, keys="", bounds="", status=1):
    user.define(RATE.format(fault=fault, keys=keys, bounds=bounds))
    return user("run", "rate", "--each", each, "--nodes", nodes, *words, status=status)


def verdicts(user):
    """A hostlist for each verdict."""
    rows = user.rows("--table", "nodes")
    return {
        verdict: hostlist.fold(row["node"] for row in rows if row["verdict"] == verdict)
        for verdict in {row["verdict"] for row in rows}
    }


def findings(user):
    return sorted((row["kind"], row["name"]) for row in user.rows("--table", "findings"))


def journal(user):
    files = sorted(user.runs()[-1].glob("journal-*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def reconfigure(user, lab, name, pattern, lines):
    """Changes a lab of the test's own, and moves the user to it."""
    conf = lab.folder / name
    with lab.stopped("slurmctld"):
        conf.write_text(re.sub(pattern, lines, conf.read_text()))
    user.env |= lab.env
    user.configure(scheduler="slurm", output_wait="4s", poll_interval="2s")


@contextmanager
def features(lab, by_nodes):
    def give(nodes, names):
        words = (f"AvailableFeatures={names}", f"ActiveFeatures={names}")
        lab("scontrol", "update", f"NodeName={nodes}", *words)

    try:
        for nodes, names in by_nodes.items():
            give(nodes, names)
        yield
    finally:
        for nodes in by_nodes:
            give(nodes, "")


def test_a_sound_machine_is_good_and_its_leaves_are_tested_inside_and_across(slurm):
    sweep(slurm, "", "pair", "n[1-16]", status=0)
    assert verdicts(slurm) == {"good": "n[1-16]"}
    (coverage,) = [e for e in journal(slurm) if e["e"] == "diagnosis"][-1]["diagnosis"]["coverage"]
    assert coverage["leaves"] == 4
    assert not coverage.get("not_inside") and not coverage.get("not_across")


def test_one_of_four_nodes_at_half_speed(slurm):
    sweep(slurm, "[[ $node != n2 ]] || rate=5000", "node", "n[1-4]")
    assert verdicts(slurm) == {"bad": "n2", "good": "n[1,3-4]"}
    assert slurm.statuses()["rate@n2"] == "failed"
    slurm("logs", "rate:retest=1@n2")


def test_a_slow_rack_that_features_name(slurm, lab):
    racks = {"n[1-3]": "ib,rack1", "n[4-6]": "ib,rack2", "n[7-9]": "ib,rack3"}
    with features(lab, racks):
        sweep(slurm, "[[ $node != n[4-6] ]] || rate=5000", "node", "n[1-9]")
        planned = slurm("run", "rate", "--each", "pair", "--nodes", "n[1-9]", "--dry-run").stdout
    named = ",".join(row["nodes"] for row in slurm.rows("--table", "findings"))
    assert hostlist.fold(hostlist.expand(named)) == "n[4-6]"
    assert verdicts(slurm)["good"] == "n[1-3,7-9]"
    assert any(f"rate@n{a},n{b}" in planned for a in (1, 2, 3) for b in range(4, 10))


def test_ten_of_sixteen_nodes_slow(slurm):
    sweep(slurm, "((${node#n} > 10)) || rate=7000", "node", "n[1-16]")
    assert verdicts(slurm)["good"] == "n[11-16]"
    named = ",".join(row["nodes"] for row in slurm.rows("--table", "findings"))
    assert hostlist.fold(hostlist.expand(named)) == "n[1-10]"


def test_two_of_eight_nodes_spoil_their_pairs(slurm):
    sweep(slurm, "[[ $pair != *,n[25],* ]] || rate=1000", "pair", "n[1-8]")
    assert verdicts(slurm) == {"bad": "n2,n5", "good": "n[1,3-4,6-8]"}


@pytest.mark.parametrize("rank", [0, 1])
def test_a_node_that_is_slow_only_as_one_rank(slurm, rank):
    fault = f"""[[ $(launch bash -c 'echo $SLURM_PROCID=$SLURMD_NODENAME,') != *{rank}=n8,* ]] ||
        rate=1000"""
    sweep(slurm, fault, "pair", "n[1-8]")
    assert verdicts(slurm) == {"bad": "n8", "good": "n[1-7]"}


def test_a_pair_test_without_launch_runs_on_the_highest_node_too(slurm):
    sweep(slurm, "[[ $node != n6 ]] || fail 'memory errors'", "pair", "n[1-6]")
    assert verdicts(slurm) == {"bad": "n6", "good": "n[1-5]"}


def test_one_slow_gpu_of_eight(slurm):
    slurm.define("""
        [tests.gpus]
        command = '''
        for gpu in {0..7}; do
            [[ $SLURMD_NODENAME/$gpu == n2/3 ]] && echo "gpu$gpu 300" || echo "gpu$gpu 600"
        done
        '''
        metrics.rate = { pattern = '^(?P<series>gpu\\d) (?P<value>\\d+)', better = "higher" }
        [tests.unnamed]
        command = '''
        for gpu in {0..7}; do [[ $SLURMD_NODENAME/$gpu == n4/3 ]] && echo 300 || echo 600; done
        '''
        metrics.rate = { pattern = '^(\\d+)', better = "higher" }
    """)
    slurm("run", "gpus", "unnamed", "--each", "node", "--nodes", "n[1-5]", status=1)
    assert verdicts(slurm) == {"bad": "n2,n4", "good": "n[1,3,5]"}
    assert [kind for kind, _ in findings(slurm)] == ["device", "device"]
    assert findings(slurm)[0] == ("device", "n2/gpu3")


def test_a_node_six_percent_slow_unless_the_threshold_is_wider(slurm):
    fault = "[[ $node != n3 ]] || rate=9400"
    sweep(slurm, fault, "node", "n[1-12]")
    assert verdicts(slurm) == {"bad": "n3", "good": "n[1-2,4-12]"}
    sweep(slurm, fault, "node", "n[1-12]", "--threshold", "10%", status=0)
    sweep(
        slurm, fault, "node", "n[1-12]", "--threshold", "3%", bounds=', threshold = "10%"', status=0
    )


def test_a_node_with_less_memory_is_still_compared(user):
    with Lab(nodes=8) as lab:
        lines = f"NodeName=n1 NodeHostname=localhost Port={lab.ssh_port + 1} RealMemory=1920\n"
        lines += (
            f"NodeName=n[2-6] NodeHostname=localhost Port=[{lab.ssh_port + 2}-{lab.ssh_port + 6}]"
        )
        reconfigure(user, lab, "slurm.conf", r"NodeName=n\[1-6\].*", lines)
        sweep(user, "[[ $node != n1 ]] || rate=9000", "node", "n[1-6]")
        assert verdicts(user) == {"bad": "n1", "good": "n[2-6]"}
        assert "DIMM" in str(user.rows("--table", "findings"))


def test_a_rerun_that_passes_its_own_checks_does_not_clear_a_slow_node(slurm):
    sweep(slurm, "[[ $node != n2 || -e HERE/mended ]] || rate=5000", "node", "n[1-6]")
    slurm("rerun", status=1)
    assert verdicts(slurm)["bad"] == "n2"
    slurm.write("mended", "")
    slurm("rerun")
    assert verdicts(slurm) == {"good": "n[1-6]"}
    reasons = {row["node"]: row["reason"] for row in slurm.rows("--table", "nodes")}
    assert "was bad" in reasons["n2"] and not reasons["n1"]


def test_a_slow_uplink_is_the_switchs_fault(slurm):
    fault = """inside=0
    for each in ${pair//,/ }; do [[ $each != n[5-8] ]] || inside=$((inside + 1)); done
    ((inside != 1)) || rate=5000"""
    sweep(slurm, fault, "pair", "n[1-16]")
    assert findings(slurm) == [("switch", "leaf2")]
    assert verdicts(slurm) == {"suspect": "n[5-8]", "good": "n[1-4,9-16]"}
    assert slurm("suspects", status=None).stdout == ""


def test_a_file_system_that_slows_for_everyone_accuses_nobody(slurm):
    fault = "echo >>HERE/count; (($(wc -l <HERE/count) <= 7)) || rate=5000"
    sweep(slurm, fault, "node", "n[1-10]", keys="max_parallel = 1", status=None)
    assert verdicts(slurm) == {"good": "n[1-10]"}


def test_the_node_that_srun_names_in_a_failed_collective(slurm):
    slurm.define("""
        [tests.ring]
        resources.nodes = "all"
        command = "launch bash -c '[[ $SLURMD_NODENAME != n7 ]] || kill -SEGV $$'"
    """)
    slurm("run", "ring", "--nodes", "n[1-11]", status=1)
    assert verdicts(slurm) == {"bad": "n7", "good": "n[1-6,8-11]"}
    assert [e["named"] for e in journal(slurm) if e["e"] == "concluded" and e["case"] == 0] == [
        ["n7"]
    ]


def test_groups_that_fail_without_a_name_are_narrowed_to_their_culprits(slurm):
    slurm.define("[tests.ring]\neach = 8\ncommand = '[[ ,$HPCCONSOLE_NODES, != *,n[36],* ]]'")
    slurm("run", "ring", "--nodes", "n[1-16]", status=1)
    assert verdicts(slurm) == {"bad": "n3,n6", "good": "n[1-2,4-5,7-16]"}


def test_a_drained_node_is_untested_by_a_job_on_all_nodes(slurm, lab):
    words = ("run", "smoke.job", "--each", "all", "--nodes", "n[1-5]")
    with lab.node_in_state("n2", "drain"):
        slurm(*words, "--allow-untested")
        slurm(*words, status=1)
    assert verdicts(slurm) == {"untested": "n2", "good": "n[1,3-5]"}
    assert "bad DIMM" in str(slurm.rows("--table", "nodes"))


def test_a_cancelled_sweep_is_no_all_clear_even_if_untested_nodes_are_allowed(slurm):
    slurm.define("""
        [tests.stuck]
        command = '[[ $SLURMD_NODENAME != n3 ]] || { touch HERE/began; sleep 300; }'
    """)
    slurm("run", "stuck", "--each", "node", "--nodes", "n[1-4]", "--allow-untested", "--detach")
    until((slurm.home / "began").exists)
    until(lambda: slurm.results()["stuck@n1"]["exit_code"] == "0")
    slurm("cancel")
    assert "not every node was tested" in slurm("suspects", status=1).stderr


def test_a_rerun_goes_back_to_a_bad_node_that_skipped_the_last_one(slurm):
    fault = "[[ ! -e HERE/skip ]] || skip 'no tool'; [[ ! -e HERE/slow.$node ]] || rate=5000"
    slow = slurm.write("slow.n3", "")
    sweep(slurm, fault, "node", "n[1-6]")
    slow.unlink()
    skip = slurm.write("skip", "")
    slurm("rerun", status=1)
    assert verdicts(slurm)["good"] == "n[1-2,4-6]"
    skip.unlink()
    slurm("rerun")
    assert verdicts(slurm) == {"good": "n[1-6]"}


def test_pairs_stay_within_one_partition_of_a_list(slurm, lab):
    slurm.define("[tests.two]\ncommand = 'true'")
    lab("scontrol", "create", "partitionname=few", "nodes=n[1-3]")
    try:
        slurm("run", "two", "--each", "pair", "--partition", "few,gpu")
    finally:
        lab("scontrol", "delete", "partitionname=few")
    assert verdicts(slurm) == {"good": "n[1-3,17-18]"}


def test_a_test_counts_only_on_the_nodes_that_it_is_meant_for(slurm):
    slurm.define("[tests.gpu]\nresources.gpus = 1\ncommand = 'true'")
    slurm("run", "gpu", "--each", "pair")
    assert verdicts(slurm) == {"good": "n17,n18"}
    slurm("run", "smoke.job@n1", "node.clock@n2")
    assert verdicts(slurm) == {"good": "n1,n2"}
    slurm("run", "gpu", "--each", "node", "--nodes", "n[16-17]", status=1)
    assert verdicts(slurm) == {"good": "n17", "untested": "n16"}


def test_a_machine_that_got_slower_is_held_against_the_baseline(slurm):
    fault = "[[ ! -e HERE/upgraded ]] || rate=6000"
    sweep(slurm, fault, "node", "n[1-6]", status=0)
    slurm("label", "--baseline")
    slurm.write("upgraded", "")
    sweep(slurm, fault, "node", "n[1-6]")
    (finding,) = slurm.rows("--table", "findings")
    assert (finding["kind"], finding["basis"]) == ("machine", "history")
    slurm.runs()[0].joinpath("labels.json").unlink()
    assert slurm.rows("--table", "findings") == [finding]


def test_a_control_runs_while_its_suspect_does(slurm):
    """The suspect's job is slow to set up, and its control sees it come or fails."""
    fault = """[[ $node != n3 ]] || rate=5000
    [[ $HPCCONSOLE_CASE != *role=control* || -e HERE/arrived ]] || touch HERE/alone"""
    setup = f"[[ $SLURMD_NODENAME != n3 ]] || {{ ! mkdir {slurm.home}/first 2>&- && sleep 4 && "
    setup += f"touch {slurm.home}/arrived; true; }}"
    sweep(slurm, fault, "node", "n[1-8]", "--setup", setup)
    assert any("role=control" in str(e.get("cases")) for e in journal(slurm))
    assert not (slurm.home / "alone").exists()
    assert verdicts(slurm)["bad"] == "n3"


def test_retests_go_on_after_the_driver_is_killed_and_none_is_doubled(slurm):
    fault = """[[ $node != n3 ]] || rate=5000
    echo "$HPCCONSOLE_CASE" >>HERE/ran
    [[ $HPCCONSOLE_CASE != *retest=* ]] || until touch HERE/retesting; [[ -e HERE/go ]]; do
        sleep 0.2
    done"""
    slurm.define(RATE.format(fault=fault, keys="", bounds=""))
    client = slurm.start("run", "rate", "--each", "node", "--nodes", "n[1-8]")
    until((slurm.home / "retesting").exists)
    client.kill()
    client.wait()
    slurm.write("go", "")
    slurm("wait", status=1)
    assert verdicts(slurm)["bad"] == "n3"
    ran = (slurm.home / "ran").read_text().split()
    assert len(ran) == len(set(ran)) < 30


def test_no_pair_or_retest_spans_two_unconnected_trees(user):
    with Lab(nodes=10, leaf=4) as lab:
        reconfigure(user, lab, "topology.conf", "SwitchName=spine.*", "")
        sweep(user, "[[ $pair != *,n6,* ]] || rate=5000", "pair", "n[1-8]")
        assert verdicts(user) == {"bad": "n6", "good": "n[1-5,7-8]"}
        assert "Rejected" not in str(journal(user))
        user("run", "smoke.job", "--each", "3", status=1)  # the third tree has two nodes
        assert verdicts(user) == {"untested": "n9,n10", "good": "n[1-8]"}


def test_pairs_stay_in_their_blocks_and_a_job_on_all_nodes_spans_them(user):
    if slurm_version() < (24, 5):
        pytest.skip("this Slurm has no block topology")
    with Lab(nodes=10, leaf=4) as lab:
        blocks = "BlockName=b1 Nodes=n[1-4]\nBlockName=b2 Nodes=n[5-8]\nBlockSizes=4,8\n"
        (lab.folder / "topology.conf").write_text(blocks)
        reconfigure(user, lab, "slurm.conf", "topology/tree", "topology/block")
        sweep(user, "[[ $pair != *,n6,* ]] || rate=5000", "pair", "n[1-8]")
        assert verdicts(user) == {"bad": "n6", "good": "n[1-5,7-8]"}
        assert "Rejected" not in str(journal(user))
        sweep(user, "[[ $pair != *,n6,* ]]", "all", "n[1-8]", bounds=", min = 1")
        assert "rate@n1,n2,n3,n4,n5,n6,n7,n8" in user.statuses()
        assert verdicts(user) == {"bad": "n6", "good": "n[1-5,7-8]"}
        assert "Rejected" not in str(journal(user))


TRIAD = """\
#!/bin/bash
first=$((100000 + RANDOM % 500)) second=$((100000 + RANDOM % 500))
[[ $SLURMD_NODENAME != n5 ]] || second=$((second * 3 / 4))
echo "numa0: triad $first MB/s"
echo "numa1: triad $second MB/s"
echo "triad $((first + second)) MB/s on 2 cores"
echo checked 1 number
"""


def test_a_sweep_of_node_memory_names_the_slow_numa_domain(slurm):
    on_a_small_node(slurm).stand_in("cc", f"install {slurm.write('triad', TRIAD)} triad")
    slurm("run", "node.memory:megabytes=8", "--each", "node", "--nodes", "n[1-8]", status=1)
    assert findings(slurm) == [("device", "n5/numa1")]
