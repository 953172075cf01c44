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

    machine.write(engineer.home / "n2", machine.sound(2))
    assert re.search("was bad +n2 ", engineer("rerun", status=1).stdout)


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
    engineer.write("odd", "hunter2hunter2\n")
    engineer.write("usual", "correct9horse\n")
    engineer("run", "firmware", status=1)
    found = findings(engineer)
    assert {name: row["basis"] for name, row in found.items()} == {"n2": "limit", "n3": "peers"}
    assert engineer.results()["firmware@n2"]["reason"] == "fact kernel is '5.14', not '6.1'"
    tables = [("--table", name) for name in ("facts", "findings", "nodes", "results")]
    for words in (*tables, ("--format", "html"), ("--format", "junit")):
        assert not re.search("hunter2|correct9", engineer("export", *words).stdout), words
    assert "hunter2" in engineer("export", "--table", "facts", "--keep-secrets").stdout
