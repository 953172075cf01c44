"""Facts on the lab, whose nodes each read a made-up /sys."""

import json
import re

import pytest

from tests.support import machine
from tests.support.lab import Lab

NODES = [f"n{number}" for number in range(1, 9)]


@pytest.fixture(scope="module")
def lab():
    with Lab(nodes=len(NODES)) as running:
        yield running


@pytest.fixture
def engineer(slurm):
    for number, node in enumerate(NODES, 1):
        machine.write(slurm.home / node, machine.sound(number) | machine.gpus(2))
        slurm.write(f"{node}/smi", machine.smi_report({}, {}))
    slurm.stand_in("nvidia-smi", '[[ $1 != -q ]] || cat "$HPCCONSOLE_SYSROOT/smi"')
    slurm.configure(setup=f"export HPCCONSOLE_SYSROOT={slurm.home}/${{HPCCONSOLE_NODES%%,*}}")
    return slurm


def findings(user):
    return {row["name"]: row for row in user.rows("--table", "findings")}


def test_what_differs_by_nature_is_no_finding_and_what_is_wrong_is_named(engineer):
    assert "8 of 8 nodes are good." in engineer("run", "node.facts", "--each", "node").stdout
    engineer("label", "--baseline")
    machine.write(engineer.home / "n2", {"sys/class/dmi/id/bios_version": "1.9.0"})
    machine.write(engineer.home / "n3", {f"{machine.PORT}/state": "1: DOWN"})
    engineer.write("n4/smi", machine.smi_report({}, {"pending": "Yes"}))
    engineer.write("n5/smi", "Failed to initialize NVML: Insufficient Permissions\n")
    summary = engineer("run", "node.facts", "--each", "node", status=1).stdout
    assert "4 of 8 nodes are good. 3 are bad and 1 is untested." in summary
    assert re.search("untested n5 .*gpu_state is unreadable .*NVML", summary)
    found = findings(engineer)
    assert list(found) == ["n2", "n3/mlx5_0:1", "n4/gpu1"]
    assert re.match(
        "It alone has bios '1.9.0', where . like nodes have '2.1.5'", found["n2"]["evidence"]
    )
    assert "cable" in found["n3/mlx5_0:1"]["action"] and "Reset" in found["n4/gpu1"]["action"]
    assert engineer("suspects").stdout == "n[2-4]\n"

    listing = engineer("facts").stdout
    assert re.search(r"\nbios +n\[1,3-8\] \(7\) +2.1.5\n +n2 +1.9.0\n", listing)
    assert listing.index("port_state[mlx5_0:1]") < listing.index("kernel ")
    assert "kernel" not in engineer("facts", "--differing").stdout
    as_json = json.loads(engineer("facts", "--fact", "bios", "--json").stdout)
    assert as_json == {"bios": {"2.1.5": "n[1,3-8]", "1.9.0": "n2"}}
    rows = engineer.rows("--table", "facts")
    assert list(rows[0]) == ["run", "node", "fact", "value"]
    assert [row["node"] for row in rows if row["fact"] == "kernel"] == NODES

    changes = engineer("compare", status=1).stdout
    assert "On n2, bios changed: 2.1.5 -> 1.9.0" in changes and "free[" not in changes

    machine.write(engineer.home / "n2", machine.sound(2))
    assert re.search("was bad +n2 ", engineer("rerun", status=1).stdout)


def test_gpus_that_answer_on_no_node_leave_all_untested(engineer):
    engineer.stand_in("nvidia-smi", "echo 'NVIDIA-SMI has failed'; exit 9")
    summary = engineer("run", "node.facts", "--each", "node", "--nodes", "n[1-3]", status=1).stdout
    assert re.search(r"untested +n\[1-3\] .*gpu_state is unreadable .*has failed", summary)
    assert not findings(engineer)


def test_a_tests_own_facts_come_from_output_and_files_and_hide_secrets(engineer):
    engineer.define("""
        [tests.firmware]
        each = "node"
        command = '''
        [[ $HPCCONSOLE_NODES == n2 ]] && echo 5.14 >kernel.txt || echo 6.1 >kernel.txt
        [[ $HPCCONSOLE_NODES == n3 ]] && cat HERE/odd || cat HERE/usual
        '''
        facts.kernel = { pattern = '^(.+)$', file = "kernel.txt", equals = "6.1" }
        facts.bmc_password = { pattern = '^(.+)$' }
    """)
    engineer.write("odd", "hunter2" * 20)
    engineer.write("usual", "correct9horse\n")
    engineer("run", "firmware", status=1)
    found = findings(engineer)
    assert {name: row["basis"] for name, row in found.items()} == {"n2": "limit", "n3": "peers"}
    assert engineer.results()["firmware@n2"]["reason"] == "fact kernel is '5.14', not '6.1'"
    tables = [("--table", name) for name in ("facts", "findings", "nodes", "results")]
    for words in (*tables, ("--format", "html"), ("--format", "junit")):
        assert not re.search("hunter2|correct9", engineer("export", *words).stdout), words
    assert "hunter2" in engineer("export", "--table", "facts", "--keep-secrets").stdout


def test_a_fact_explains_a_slow_node_in_the_same_finding(engineer):
    engineer.define("""
        [tests.rate]
        command = '[[ $HPCCONSOLE_NODES == n3 ]] && echo 500 || echo $((1000 + RANDOM % 5))'
        metrics.rate = { pattern = '^(\\d+)', better = "higher" }
    """)
    governor = f"{machine.CPUS}/cpu1/cpufreq/scaling_governor"
    machine.write(engineer.home / "n3", {governor: "powersave"})
    engineer("run", "rate", "node.facts", "--each", "node", "--nodes", "n[1-6]", status=1)
    (row,) = engineer.rows("--table", "findings")
    assert (row["name"], row["metric"]) == ("n3", "rate")
    assert "It alone has governor 'performance, powersave', where 5 like nodes" in row["evidence"]


def test_bandwidth_far_under_the_ports_rate_is_found_though_all_pairs_agree(engineer):
    engineer.write("speed", "1150")
    engineer.stand_in(
        "osu_bw",
        """
        [[ $SLURM_PROCID == 0 ]] || exit 0
        printf '# OSU MPI Bandwidth Test v7.4\\n# Size      Bandwidth (MB/s)\\n'
        for ((size = 1; size <= 4194304; size *= 2)); do
            echo "$size $((100 + $(<HERE/speed) * size / (size + 9000))).$((RANDOM % 90 + 10))"
        done
        """,
    )
    engineer.define("""
        [tests.bw]
        each = "pair"
        osu = { benchmark = "bw", benchmarks_dir = "HERE/bin" }
    """)
    words = ("run", "bw", "node.facts", "--each", "pair", "--nodes", "n[1-4]", "--rounds", "1")
    engineer(*words, status=1)
    (row,) = engineer.rows("--table", "findings")
    assert (row["kind"], row["basis"], round(float(row["expected"]))) == (
        "machine",
        "hardware",
        25000,
    )
    engineer.write("speed", "12000")
    assert "4 of 4 nodes are good." in engineer(*words).stdout


def test_an_error_counter_that_rises_during_a_nodes_tests_is_a_finding(engineer):
    # The runner reads them, and it sees the job's own environment, not what the setup exports.
    engineer.env["HPCCONSOLE_SYSROOT"] = str(engineer.home / "n1")
    engineer.define(f"""
        [tests.load]
        command = '[[ ! -e HERE/sick ]] || echo 4 >HERE/n1/{machine.PORT}/counters/link_downed'
        [tests.rest]
        command = 'true'
    """)
    words = ("run", "load", "rest", "--each", "node", "--nodes", "n1")
    engineer(*words)
    engineer.write("sick", "")
    engineer(*words, status=1)
    (row,) = engineer.rows("--table", "findings")
    assert (row["name"], row["basis"]) == ("n1/mlx5_0:1", "hardware")
    assert row["evidence"] == "During its tests, link_downed[mlx5_0:1] rose from 3 to 4."
    assert set(engineer.statuses().values()) == {"failed"}
    assert "was bad" in engineer("rerun").stdout
