"""How a run judges OSU's output, knowing what it asked for."""

import pytest

from hpcconsole.readers.reading import Reading
from tests.support.osu import OWN

LATENCY = (OWN / "latency.txt").read_text()
SHORT = LATENCY[: LATENCY.index("512 ")]
PAIRS = SHORT.replace("MPI Latency", "MPI Multi Latency")


@pytest.fixture
def judge(loaded):
    def faults(osu, stdout, resources="{}"):
        spec = loaded(f"[tests.a]\nosu = {{ {osu} }}\nresources = {resources}").tests["a"].first
        reading = Reading(spec)
        reading.feed(0, "stdout", stdout.encode(), last=True)
        return "; ".join(fault.reason for fault in reading.faults())

    return faults


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ("iterations = 1", "256 of 4M"),
        ("message_size = 256", ""),
        ("message_size = '1:512'", "256 of 512"),
        ("extra_args = '-m 1:256'", ""),
        ("extra_args = '-m1:4096'", "256 of 4K"),
        ("extra_args = '--message-size=2^10'", "256 of 1K"),
        ("extra_args = '-m 1:'", "256 of 4M"),
        ("message_size = 256, extra_args = '-m :1024'", "256 of 1K"),
        ("message_size = 256, extra_args = '-m 1:'", ""),
    ],
)
def test_a_table_must_reach_the_size_however_it_was_asked_for(judge, keys, fault):
    reason = judge(f"benchmark = 'latency', {keys}", SHORT + "Job done\n")
    assert reason.removeprefix("the OSU table is cut short at size ") == fault


def test_a_silent_hello_does_not_show_that_the_ranks_joined(judge):
    assert "use osu_init" in judge("benchmark = 'hello'", "")


def test_an_old_version_may_stop_silently_at_its_memory_limit(judge):
    table = LATENCY[: LATENCY.index("1048576")].replace("MPI Latency", "MPI Alltoall Latency")
    old = table.replace("v7.5", "v5.7")
    assert judge("benchmark = 'alltoall'", old, "{ tasks = 1024 }") == ""
    assert "512K of 1M" in judge("benchmark = 'alltoall'", old, "{ tasks = 512 }")
    assert "512K of 1M" in judge("benchmark = 'alltoall'", table, "{ tasks = 1024 }")


@pytest.mark.parametrize(
    ("keys", "stdout", "passes"),
    [
        ("benchmark = 'multi_lat', gpu = 'cuda'", PAIRS, True),
        ("benchmark = 'multi_lat', extra_args = '-d rocm D D'", PAIRS, True),
        ("benchmark = 'multi_lat', gpu = 'cuda'", PAIRS.replace("v7.5", "v5.3"), False),
        ("benchmark = 'multi_lat', extra_args = 'D D'", PAIRS, False),
        ("benchmark = 'multi_lat', extra_args = 'D D', gpu = 'cuda'", PAIRS, False),
        ("benchmark = 'latency', gpu = 'cuda'", SHORT, False),
        ("benchmark = 'allreduce', gpu = 'managed'", SHORT, True),
        ("benchmark = 'allreduce', gpu = 'cuda'", SHORT, False),
        ("benchmark = 'latency', extra_args = 'D H'", SHORT, False),
        ("benchmark = 'latency', extra_args = 'H H'", SHORT, True),
        ("benchmark = 'latency', gpu = 'sycl'", SHORT.replace("MPI L", "MPI-SYCL L"), True),
    ],
    ids=lambda value: value[13:] if isinstance(value, str) and "=" in value else "",
)
def test_a_gpu_run_passes_only_if_a_host_build_could_not_have_made_it(judge, keys, stdout, passes):
    reason = judge(f"{keys}, message_size = 256", stdout)
    assert (reason == "") if passes else ("no sign of the GPU" in reason)


@pytest.mark.parametrize(
    "name",
    ["latency_mt", "latency_mp", "neighbor_alltoall", "ineighbor_allgatherv"],
)
def test_a_benchmark_without_gpu_buffers_is_not_started_and_asks_for_no_gpu(loaded, name):
    text = f"[tests.a]\nosu = {{ benchmark = '{name}', gpu = 'cuda' }}"
    (program,) = loaded(text).tests["a"].first.programs
    assert (program.command.split()[0], bool(program.resources.gpus)) == ("skip", False)


@pytest.mark.parametrize(("version", "noted"), [("v5.7", True), ("v7.4", True), ("v7.5", False)])
def test_get_acc_on_a_gpu_passes_and_says_where_osu_may_have_used_the_host(loaded, version, noted):
    text = "[tests.a]\nosu = { benchmark = 'get_acc_latency', gpu = 'cuda', message_size = 256 }"
    spec = loaded(text).tests["a"].first
    assert spec.programs[0].command.endswith("-d cuda D D")
    reading = Reading(spec)
    reading.feed(0, "stdout", SHORT.replace("v7.5", version).encode(), last=True)
    assert reading.faults() == []
    assert ("buffers on the host" in reading.assumption()) == noted


@pytest.mark.parametrize(
    ("command", "fault", "noted"),
    [
        ("launch ./osu_latency -m 1:256", "", False),
        (
            "launch ./osu_latency | head -n 12",
            "the OSU table is cut short at size 256 of 4M",
            False,
        ),
        ("launch ./osu_latency -m $sizes", "", True),
        ("cat earlier.txt", "", True),
    ],
)
def test_a_command_of_ones_own_is_held_to_the_sizes_that_it_shows(loaded, command, fault, noted):
    reading = Reading(loaded(f"[tests.a]\nreader = 'OSU'\ncommand = '{command}'").tests["a"].first)
    reading.feed(0, "stdout", SHORT.encode(), last=True)
    assert ("".join(fault.reason for fault in reading.faults()), bool(reading.assumption())) == (
        fault,
        noted,
    )


def test_such_a_benchmark_is_skipped_with_the_reason(user):
    user.define("[tests.a]\nosu = { benchmark = 'latency_mt', gpu = 'cuda' }\nresources.nodes = 1")
    status, reason = user.verdict("a")
    assert (status, "osu_latency_mt has no GPU buffers" in reason) == ("skipped", True), reason


@pytest.mark.parametrize(
    ("name", "arguments"), [("mbw_mr", "-d cuda M M"), ("allreduce", "-f -d managed")]
)
def test_managed_memory_is_asked_for_in_the_way_that_osu_can_allocate(loaded, name, arguments):
    text = f"[tests.a]\nosu = {{ benchmark = '{name}', gpu = 'managed' }}"
    assert " ".join(loaded(text).tests["a"].first.osu.arguments(2)) == arguments


def test_partitioned_latency_is_point_to_point(loaded):
    text = "[tests.a]\nosu = { benchmark = 'partitioned_latency', gpu = 'sycl', validate = true }"
    (program,) = loaded(text + "\nresources.nodes = 4").tests["a"].first.programs
    assert (program.osu.arguments(2), program.resources.ranks) == (
        ["-c", "-d", "sycl", "D", "D"],
        2,
    )
