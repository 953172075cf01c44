"""Published results of real clusters. They are other people's data, and are not kept here."""

import csv
from collections import defaultdict
from itertools import cycle

import pytest

from hpcconsole.diagnosis.evidence import Outcome
from hpcconsole.diagnosis.noise import last_digit
from hpcconsole.readers.metrics import Series
from tests.sim.fleet import USUAL, Fleet, named, verdicts
from tests.support.tools import shared


def figures(name):
    """By metric, and then by nodes and device."""
    found = defaultdict(dict)
    with (shared("samples/fleets") / f"{name}.csv").open() as file:
        for row in csv.DictReader(file):
            node, _, device = row.get("node", "").partition(":")
            found[row["metric"]][(node,) if node else (row["a"], row["b"]), device] = float(
                row["value"]
            )
    return found


def replay(name, runs, seed=0):
    """Each of `runs` lists the metrics of one run. A node's retests go through them in turn."""
    table, fleet = figures(name), Fleet(0, seed=seed)
    fleet.nodes = sorted({node for nodes, _ in table[runs[0][0]] for node in nodes})
    fleet.hardware, fleet.leaf = dict.fromkeys(fleet.nodes, USUAL), dict.fromkeys(fleet.nodes, 0)
    devices = sorted({device for _, device in table[runs[0][0]]})
    steps = {metric: last_digit(values.values()) for metric, values in table.items()}
    turns = defaultdict(lambda: cycle(runs))

    def measure(nodes):
        found = []
        for place, metric in enumerate(next(turns[tuple(nodes)])):
            better = "lower" if metric in ("latency_us", "kernel_ms") else "higher"
            unit = "us" if metric == "latency_us" else "MB/s"
            for device in devices:
                value = table[metric].get((nodes, device), table[metric].get((nodes[::-1], device)))
                found.append(Series(device, f"m{place}", unit, better, [], [value], steps[metric]))
        return found

    fleet.measure, fleet.outcome = measure, lambda nodes: Outcome.PASSED
    return fleet


@pytest.mark.parametrize("name", ["aicr-cpu-hpl", "aicr-b200-hpl-stream", "aicr-b200-gpu-fryer"])
def test_healthy_nodes_are_good_even_if_each_retest_repeats_the_figure(name):
    for metric in figures(name):
        assert verdicts(replay(name, [[metric]]).sweep()) == {}, metric


@pytest.mark.parametrize("name", ["aws-32-stream", "azure-256-stream"])
def test_healthy_clouds_are_good_despite_their_dips(name):
    runs = [[metric] for metric in figures(name)]
    for first in range(len(runs)):
        assert verdicts(replay(name, runs[first:] + runs[:first]).sweep()) == {}


def test_the_node_with_a_slow_disk_is_the_only_bad_one():
    found = replay("aicr-b200-fio", [list(figures("aicr-b200-fio"))]).sweep()
    assert verdicts(found) == {"bad": {"b0022"}}


def test_the_gpu_that_is_a_fifth_slower_is_bad():
    found = verdicts(replay("longhorn-v100-sgemm", [["kernel_ms"]]).sweep())
    assert "GPU-87570fdd" in found["bad"]
    assert set().union(*found.values()) <= {"GPU-87570fdd", "GPU-bf17fd1b"}


def test_the_nodes_with_ecc_off_are_bad():
    found = replay("azure-32-gpu-ecc", [["gpus_reporting", "gpus_with_ecc_on"]]).sweep()
    numbers = {int(node.rpartition("-")[2]) for node in verdicts(found)["bad"]}
    assert (numbers, list(verdicts(found))) == ({7, 10, 13, 20, 24, 26, 28, 31}, ["bad"])


@pytest.mark.parametrize(
    "name",
    [
        "csd3-ib",
        "csd3-roce",
        "alaska-ib",
        "alaska-roce",
        "aicr-b200-osu",
        "aicr-cpu-osu",
        "aicr-rtx-osu",
    ],
)
def test_healthy_pairs_are_good(name):
    for metric, values in figures(f"{name}-pairs").items():
        if len(values) < 100:
            continue
        for seed in range(5):
            found = replay(f"{name}-pairs", [[metric]], seed).sweep("pair")
            assert set().union(*verdicts(found).values()) <= {"a0016"}, (metric, seed)
            assert named(found) <= {("node", "a0016")}, (metric, seed)


def test_the_sweep_that_lost_three_quarters_is_the_machine_and_no_node():
    before = replay("aicr-cpu-osu-pairs", [["osu_bibw_4mib_mbs_20260417"]])
    before.sweep("pair", rounds=99)
    found = replay("aicr-cpu-osu-pairs", [["osu_bibw_4mib_mbs_20260519"]]).sweep(
        "pair", baseline=before.trials
    )
    assert ("machine", "sim") in named(found)
    assert "bad" not in verdicts(found)
