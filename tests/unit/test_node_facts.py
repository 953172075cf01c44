"""node.facts on made-up machines, read through its own patterns."""

import os
import signal
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

import hpcconsole.catalog
from hpcconsole.catalog.spec import Spec
from hpcconsole.diagnosis.verdict import of_output
from hpcconsole.readers.reading import Reading
from tests.support import machine
from tests.support.tools import shared

BUILTIN = Path(hpcconsole.catalog.__file__).parent / "builtin"
SPEC = Spec.model_validate(
    tomllib.loads((BUILTIN / "facts.toml").read_text())["tests"]["node.facts"]
)


@pytest.fixture
def read(tmp_path):
    """Gives the facts, and the reasons for which the case fails."""
    groups = []

    def read(files, patience=60, **tools):
        root = machine.write(tmp_path / "root", files)
        for name, body in ({"nvidia_smi": "exit 9"} | tools).items():
            path = machine.write(
                tmp_path, {f"bin/{name.replace('_', '-')}": f"#!/bin/bash\n{body}"}
            )
            (path / "bin" / name.replace("_", "-")).chmod(0o755)
        env = {"HPCCONSOLE_SYSROOT": str(root), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        process = subprocess.Popen(
            ["bash", BUILTIN / "facts/facts.sh", str(patience)],
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        groups.append(process.pid)
        out, err = process.communicate(timeout=120)
        assert err == b""
        reading = Reading(SPEC)
        reading.feed(0, "stdout", out, last=True)
        facts = reading.facts().values
        printed = {line.partition(": ")[0] for line in out.decode().splitlines()[:-1]}
        assert printed == set(facts), "every line needs a pattern"
        return facts, [fault.reason for fault in reading.faults()]

    yield read
    for group in groups:
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


def test_a_sound_node(read):
    facts, faults = read(machine.sound())
    wanted = {
        "os": "Rocky Linux 9.4",
        "kernel_options": "iommu=pt nosmt",
        "microcode": "0x2b",
        "cpus_online": "64",
        "smt": "off",
        "governor": "performance",
        "memory": "503.55 GiB",
        "numa_memory[node1]": "250.81 GiB",
        "transparent_huge_pages": "always",
        "mount[/home]": "nfs4 rw",
        "port_rate[mlx5_0:1]": "200 Gb/sec (4X HDR)",
        "port_state[mlx5_0:2]": "down",
        "pcie_width[mlx5_0]": "x16 of x16",
    }
    assert not faults and {name: facts[name] for name in wanted} == wanted
    assert [name for name in facts if name.startswith("mount")] == ["mount[/]", "mount[/home]"]
    assert "port_rate[mlx5_0:2]" not in facts


def test_what_is_not_there_is_unreadable(read):
    facts, faults = read({"empty": ""} | machine.gpus(1))
    for name in ("kernel", "kernel_options", "bios", "memory", "smt", "memory_errors", "gpu_state"):
        assert facts[name].startswith("unreadable"), name
    assert [fault.split()[1] for fault in faults] == ["gpu_state"]


@pytest.mark.slow
def test_nothing_that_hangs_holds_it_up(read, tmp_path):
    files = machine.sound() | machine.gpus(1)
    del files[f"{machine.PORT}/state"]
    machine.write(tmp_path / "root", files)
    os.mkfifo(tmp_path / "root" / machine.PORT / "state")
    hang = "trap '' TERM; sleep 1000"
    facts, _ = read(files, patience=5, stat=hang, nvidia_smi=hang)
    assert facts["room[/home]"] == "unreadable (the mount hangs)"
    assert facts["gpu_state"] == "unreadable (nvidia-smi hangs)"
    assert facts["probe[ports]"] == "unreadable (no answer in time)"


def test_a_full_disk_and_a_stale_mount(read):
    stat = """[[ $* != */home ]] && echo 10 9000000 4096 || echo 'stat: x: Stale file handle'"""
    facts, _ = read(machine.sound(), stat=stat)
    assert (facts["room[/]"], facts["room[/home]"]) == ("full", "unreadable (Stale file handle)")


def test_each_gpu_is_read_by_itself(read):
    report = machine.smi_report({"width": 8}, {"brake": "Active"})
    files = machine.gpus(3) | {"smi": report}
    facts, faults = read(files, nvidia_smi='[[ $1 != -q ]] || cat "$HPCCONSOLE_SYSROOT/smi"')
    assert (facts["pcie_width[gpu0]"], facts["pcie_width[gpu1]"]) == ("x8 of x16", "x16 of x16")
    assert facts["gpu_state"] == "unreadable (the job sees 2 of 3 GPUs)"
    assert faults == [
        "fact gpu_state is unreadable (the job sees 2 of 3 GPUs)",
        "fact gpu_power_brake[gpu1] is 'active', not 'not active'",
    ]


@pytest.mark.parametrize(
    ("lines", "status"),
    [
        ("gpu_state: answers", "passed"),
        ("gpu_state: unreadable (no driver)", "error"),
        ("gpu_state: unreadable (no driver)\nmemory_uncorrected: 1", "failed"),
    ],
)
def test_a_fact_with_a_right_value_that_cannot_be_read_is_no_pass(lines, status):
    reading = Reading(SPEC)
    reading.feed(0, "stdout", f"{lines}\nend of facts\n".encode(), last=True)
    assert of_output(reading.faults()).status == status


@pytest.mark.parametrize(
    ("lines", "fact"),
    [
        ("Clocks Event Reasons\n        HW Slowdown : Active", "gpu_slowdown"),
        ("ECC Errors\n        Channel Repair Pending : Yes", "gpu_channel_repair_pending"),
        ("ECC Errors\n        TPC Repair Pending : Yes", "gpu_tpc_repair_pending"),
        ("ECC Errors\n        Unrepairable Memory : Yes", "gpu_unrepairable"),
        (
            "ECC Errors\n        Aggregate\n            SRAM Threshold Exceeded : Yes",
            "gpu_sram_threshold_exceeded",
        ),
    ],
)
def test_what_a_gpu_says_against_itself(read, lines, fact):
    files = machine.gpus(1) | {"smi": f"GPU 00000000:10:00.0\n    {lines}"}
    _, faults = read(files, nvidia_smi='[[ $1 != -q ]] || cat "$HPCCONSOLE_SYSROOT/smi"')
    assert [fault.split()[1] for fault in faults] == [f"{fact}[gpu0]"]


def test_a_slowdown_of_a_moment_is_no_fault(read):
    files = {"smi": machine.smi_report({"brake": "Active"}), "next": machine.smi_report({})}
    smi = 'cd "$HPCCONSOLE_SYSROOT"; [[ $1 != -q ]] || { cat smi; cp next smi; }'
    assert read(machine.gpus(1) | files, nvidia_smi=smi)[1] == []


def test_ports_in_init_are_wrong_unless_another_works(read):
    spare = {f"{machine.PORT[:-1]}2/state": "2: INIT"}
    assert read(machine.sound() | spare)[1] == []
    assert read(machine.sound() | {f"{machine.PORT}/state": "2: INIT"})[1] == [
        "fact subnet_manager is 'missing', not 'found'"
    ]


def test_an_amd_gpu_that_counts_no_errors_is_no_fault(read):
    assert read(machine.gpus(1, "0x1002"))[1] == []


@pytest.mark.parametrize(
    ("event", "rises"),
    [
        ("true", ""),
        ("rm -r sys/class/infiniband/mlx5_9", ""),
        ("rm -r sys/class/infiniband/mlx5_0", "adapters_lost[mlx5_0],0,1"),
        ("echo '0, 0, 2' >smi", "gpu_uncorrected[gpu0],0,2"),
        ("echo 'Unable to determine the device handle for GPU0: Unknown' >smi", "gpus_lost,0,1"),
    ],
)
def test_a_device_that_vanishes_counts_as_a_rise(tmp_path, event, rises):
    virtual = {"sys/class/infiniband/mlx5_9/device/physfn": ""}
    machine.write(tmp_path, machine.sound() | virtual | {"smi": "0, 0, 0", "nvidia-smi": "cat smi"})
    (tmp_path / "nvidia-smi").chmod(0o755)
    script = f"""
        source "$1"; exec {{hc_wake}}</dev/null
        hc_read_counters; {event}; hc_read_counters; echo "$hc_rises"
    """
    done = subprocess.run(
        ["bash", "-c", script, "-", BUILTIN.parents[1] / "engine/job/runner/counters.sh"],
        cwd=tmp_path,
        env={"HPCCONSOLE_SYSROOT": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert (done.stdout.strip(), done.stderr) == (rises, "")


def test_a_gpu_that_fell_off_the_bus(read):
    lost = (
        "echo 'Unable to determine the device handle for GPU0000:10:00.0: Unknown Error'; exit 15"
    )
    assert read(machine.gpus(1), nvidia_smi=lost)[1] == [
        "fact gpu_state is 'a GPU is lost', not 'answers'"
    ]


def test_amd_gpus_need_no_tool(read):
    card = "sys/bus/pci/devices/0000:10:00.0"
    files = machine.gpus(1, "0x1002") | {
        f"{card}/product_name": "AMD Instinct MI300X",
        f"{card}/hwmon/hwmon3/power1_cap": 750_000_000,
        f"{card}/ras/umc_err_count": "ue: 2\nce: 7",
    }
    facts, faults = read(files)
    assert facts["gpu_power_limit[gpu0]"] == "750 W"
    assert faults == ["fact gpu_uncorrected[gpu0] is '2', not '0'"]


@pytest.mark.parametrize(
    ("report", "wrong"),
    [
        ("a10-remap-pending", ["gpu_remap_pending[gpu0]"]),
        ("a100-ecc-excerpt", ["gpu_remap_pending[gpu0]"]),
        ("h100-power-brake", ["gpu_power_brake[gpu0]", "gpu_power_brake[gpu1]"]),
        ("h100-590", []),
        ("560", []),
        ("unknown-error", []),
    ],
)
def test_recorded_reports(read, report, wrong):
    samples = shared("samples/bench/facts")
    smi = f"[[ $1 == -q ]] && cat {samples}/smi-q-{report}.txt || cat {samples}/nvlink-h100.txt"
    facts, faults = read(machine.gpus(1), nvidia_smi=smi)
    assert [fault.split()[1] for fault in faults] == wrong
    assert facts["gpu_nvlinks[gpu0]"] == "18 up" and facts["gpu_model[gpu0]"].startswith("NVIDIA")
    if "excerpt" not in report:
        assert facts["gpu_power_limit[gpu0]"].endswith(" W")
