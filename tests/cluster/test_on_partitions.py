"""A bound under `on` follows the job to its partition, on a real Slurm."""

import pytest

from hpcconsole.api import Client
from hpcconsole.catalog import select


@pytest.fixture
def suite(slurm):
    slurm.define("""
        [tests.rate]
        command = "echo rate 100"
        metrics.rate.pattern = 'rate (.+)'
        on."test:debug".metrics.rate.min = 200
        on."test:gpu".metrics.rate.min = 50
        on."test:gpus".modules = []

        [tests.elsewhere]
        command = "true"
        each = "node"
        resources.partition = "nowhere"
        on.test.skip = "no such nodes here"
    """)
    return slurm


def test_the_default_partitions_bound_applies_and_a_rerun_elsewhere_takes_that_ones(suite):
    done = suite("run", "rate", "elsewhere", status=1)
    assert "test has no partition 'gpus'. Did you mean 'gpu'?" in done.stderr
    results = suite.results()
    assert results["rate"]["reason"] == "rate is 100, below the minimum of 200"
    assert results["elsewhere"]["status"] == "skipped"
    assert results["elsewhere"]["reason"] == "no such nodes here"
    suite("rerun", status=1)
    suite("rerun", "--partition", "gpu")
    assert "metrics.rate.min = 200" in suite("list", "rate", "--explain").stdout


def test_one_run_holds_each_partition_to_its_own(suite):
    suite("run", "rate", "--set", "partition=debug", "--set", "partition=gpu", status=1)
    assert suite.statuses() == {"rate:partition=debug": "failed", "rate:partition=gpu": "passed"}


def test_a_sweep_says_when_it_reaches_a_partitions_nodes_through_another(suite):
    done = suite("run", "rate", "--each", "node", "--dry-run")
    assert 'on."test:gpu" does not apply to n3,n4' in done.stderr


def test_cases_that_were_read_before_connecting_get_their_bounds(suite, lab, monkeypatch):
    for name, value in lab.env.items():
        monkeypatch.setenv(name, value)
    with Client() as client:
        cases = select.select(client.catalog(offline=True), ["rate"])
        assert cases[0].spec.metrics["rate"].min is None
        client.plan(cases, {}).start()
    suite("wait", status=1)
    assert "below the minimum of 200" in suite.results()["rate"]["reason"]


def test_pins_leave_out_a_bad_node_and_name_the_partition_that_was_asked_for(slurm):
    slurm.define("""
        [tests.rate]
        each = "node"
        command = 'echo rate $([[ $HPCCONSOLE_NODES = n4 ]] && echo 10 || echo 100)'
        metrics.rate = { pattern = 'rate (.+)', better = "higher" }
    """)
    slurm("run", "rate", status=1)
    done = slurm("pin")
    assert "as bad or suspect: n4." in done.stderr
    assert "on.test.metrics.rate.reference = 100\n" in done.stdout
    slurm("run", "rate", "--partition", "gpu", "--nodes", "n3")
    assert 'on."test:gpu".metrics.rate.reference = 100\n' in slurm("pin").stdout
