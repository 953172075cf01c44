"""The report's command for a finding fails while the fault is there, and then passes."""

import html
import re
import shlex

import pytest

from tests.support.lab import Lab

# All of the lab's nodes share one machine, so each test takes its figures from the file `fault`.
TESTS = """
    [tests.rate]
    command = '''
    rate=1000 nodes=,$HPCCONSOLE_NODES,
    . HERE/fault
    for size in 1 16 256 4096; do echo "$size $((size * (rate + RANDOM % 5)))"; done
    '''
    metrics.rate = { pattern = '^(?P<size>\\d+) (?P<value>\\d+)', better = "higher" }

    [tests.gpus]
    command = '''
    for gpu in 0 1 2 3; do
        time=100 nodes=,$HPCCONSOLE_NODES,
        . HERE/fault
        echo "gpu$gpu $time.$((RANDOM % 10))"
    done
    '''
    metrics.time = { pattern = '^(?P<series>gpu\\d) (?P<value>\\S+)', better = "lower" }

    [tests.rated]
    command = 'rate=1000 nodes=,$HPCCONSOLE_NODES,; . HERE/fault; echo "$((rate + RANDOM % 5))"'
    metrics.rate = { pattern = '^(\\d+)', better = "higher", reference = 900, tolerance = "50%" }
"""
ACROSS_LEAF_1 = "[[ $(tr , '\\n' <<<$nodes | grep -cx 'n[1-4]') != 1 ]] || rate=600"


@pytest.fixture(scope="module")
def lab():
    with Lab(nodes=16, leaf=4) as running:
        yield running


@pytest.fixture
def engineer(slurm):
    slurm.define(TESTS)
    slurm.write("fault", "")
    return slurm


def reproduces(engineer, kind, fault, *words):
    engineer.write("fault", f"{fault}\n")
    engineer("run", *words, status=1)
    assert [row["kind"] for row in engineer.rows("--table", "findings")] == [kind]
    report = engineer("export", "--format", "html").stdout
    (command,) = set(re.findall(r'<pre class="command">hpcconsole (run .*?)</pre>', report)[:1])
    assert html.unescape(command) in engineer("suspects", status=None).stderr
    engineer(*shlex.split(html.unescape(command)), status=1)
    engineer.write("fault", "")
    engineer(*shlex.split(html.unescape(command)), status=0)


@pytest.mark.parametrize(
    ("kind", "test", "each", "fault"),
    [
        ("node", "rate", "node", "[[ $nodes != *,n3,* ]] || rate=930"),
        ("node", "rated", "node", "[[ $nodes != *,n3,* ]] || rate=800"),
        ("node", "rate", "pair", "[[ $nodes != ,n7,* ]] || rate=500"),
        ("node", "rate", "all", "[[ $nodes != *,n7,* ]] || exit 1"),
        ("device", "gpus", "node", "[[ $nodes$gpu != ,n3,2 ]] || time=200"),
        ("switch", "rate", "pair", ACROSS_LEAF_1),
        ("group", "rate", "node", "[[ $nodes != ,n*[13579], || $nodes == ,n15, ]] || rate=700"),
    ],
    ids=["slow", "has a reference", "slow to send", "fails a job", "device", "switch", "group"],
)
def test_a_finding_among_peers(engineer, kind, test, each, fault):
    reproduces(engineer, kind, fault, test, "--each", each)


def test_a_node_that_is_slow_in_two_runs_of_three(engineer):
    count = engineer.home / "count"
    lucky = f"echo >>{count} && (($(wc -l <{count}) % 3 == 0))"
    fault = f"[[ $nodes != ,n3, ]] || {{ {lucky}; }} || rate=500"
    reproduces(engineer, "node", fault, "rate", "--each", "node", "--nodes", "n[1-8]")


def test_a_node_that_hangs(engineer):
    fault = "[[ $nodes != ,n3, ]] || sleep 600"
    reproduces(engineer, "node", fault, "rate", "--each=node", "--nodes=n[1-4]", "--set=time=8s")


def test_a_slow_link(engineer):
    planned = engineer("run", "rate", "--each", "pair", "--dry-run").stdout
    one, other = re.findall(r"rate@(n\d+),(n\d+)", planned)[0]
    fault = f"[[ $nodes != *,{one},* || $nodes != *,{other},* ]] || rate=600"
    reproduces(engineer, "link", fault, "rate", "--each", "pair")


def test_a_machine_that_is_slower_than_its_baseline(engineer):
    words = ("rate", "--each", "node", "--nodes", "n[1-6]")
    engineer("run", *words)
    engineer("label", "--baseline")
    reproduces(engineer, "machine", "rate=700", *words)
