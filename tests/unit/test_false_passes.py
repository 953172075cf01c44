"""Outputs and tests that hold a good result, and must not pass on it."""

import pytest

from hpcconsole.base.errors import BadInput
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import of_output
from hpcconsole.readers.reading import Reading
from hpcconsole.store.definitions import freeze
from tests.support.readers import OWN, read
from tests.unit.test_reader_faults import changed

HPCC = (OWN / "hpl/hpcc.txt").read_text()
STREAM = (OWN / "stream/made-up.txt").read_text()
DCGMI = (OWN / "dcgmi/made-up.txt").read_text()
NCCL = (OWN / "nccl/made-up.txt").read_text()
OSU = "# OSU MPI Latency Test v7.3\n# Size Latency (us)\n" + "".join(
    f"{1 << power} 2.00\n" for power in range(23)
)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (HPCC, 0),
        (STREAM + HPCC + NCCL + DCGMI, 0),
        (NCCL + OSU, 0),
        (STREAM + "Loaded modules: fio-3.28\n# Size of the job\n", 0),
        (HPCC + STREAM.replace("Solution Validates", "Failed Validation"), 1),
        (STREAM + HPCC.replace("PASSED", "FAILED"), 1),
        (STREAM + NCCL + DCGMI.replace("Pass", "Fail"), 1),
        (NCCL + STREAM[: STREAM.index("Triad:")], 1),
    ],
    ids=range(8),
)
def test_an_import_fails_if_any_program_in_the_file_does(user, text, status):
    user("import", user.write("job.log", text), status=status)


def test_a_node_with_a_warning_that_its_like_lack_is_not_good(user):
    files = [user.write(f"n{n}.log", DCGMI) for n in range(1, 6)]
    user.write("n3.log", DCGMI.replace("GPU1: Pass", "GPU1: Warn", 1))
    user("import", "--each", "node", *files)
    rows = user.rows("--table", "nodes")
    assert {r["node"]: r["verdict"] for r in rows if r["verdict"] != "good"} == {"n3": "unjudged"}


@pytest.mark.parametrize(
    ("metric", "status"),
    [
        ("min = 1, unit = 'MBytes/sec'", Status.PASSED),
        ("min = 1, unit = 'GB/s'", Status.ERROR),
        ("min = 1, unit = 'Mb/s'", Status.ERROR),
        ("reference = 1000, tolerance = '5%'", Status.PASSED),
        ("reference = 1e9, tolerance = '5%'", Status.FAILED),
        ("reference = 1000, tolerance = '5%', better = 'lower'", Status.FAILED),
    ],
)
def test_bounds_take_the_readers_unit_and_direction(loaded, metric, status):
    table = f"[tests.a]\ncommand = 'x'\nreader = 'stream'\nmetrics.triad = {{ {metric} }}"
    reading = Reading(loaded(table).tests["a"].first)
    reading.feed(0, "stdout", STREAM.encode(), last=True)
    verdict = of_output(reading.faults())
    assert verdict.status is status
    if status is Status.ERROR:
        assert "/s, and it is in MB/s" in reading.faults()[0].reason


@pytest.mark.parametrize(
    ("files", "file", "is_refused"),
    [
        ("old/a.out", "old/a.out", True),
        ("old", "./old/*.out", True),
        ("*/*.out", "old/a.out", True),
        ("old", "*.out", False),
    ],
)
def test_a_file_that_is_copied_in_cannot_be_judged(loaded, tmp_path, files, file, is_refused):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/a.out").write_text(HPCC)
    reader = f"reader = {{ name = 'hpl', file = '{file}' }}"
    test = loaded(f"[tests.a]\ncommand = 'true'\nfiles = ['{files}']\n{reader}").tests["a"]
    if is_refused:
        with pytest.raises(BadInput, match=r"old/a\.out would be judged"):
            freeze(test, [{}], None)
    else:
        assert freeze(test, [{}], None).files


@pytest.mark.parametrize(("reader", "text"), [("stream", STREAM), ("osu", OSU)], ids=["s", "o"])
@pytest.mark.parametrize(
    "line",
    [
        "slurmstepd: error: Detected 1 oom_kill event in StepId=12.0.",
        "srun: error: Node failure on n3",
        "n3: rank 3 died from signal 9",
        "n3: rank 3 exited with code 1",
    ],
)
def test_a_launchers_report_after_the_results_fails_them(reader, text, line):
    assert not read(reader, text).fault
    assert read(reader, f"{text}{line}\n").fault


@pytest.mark.parametrize("file", ["stream/made-up", "stress/stress-ng"])
def test_each_rank_of_a_program_without_mpi_must_report(file):
    reader, text = file.partition("/")[0], (OWN / f"{file}.txt").read_text()
    assert "1 of the 2 ranks" in read(reader, text, ranks=2).reason
    assert not read(reader, text * 2, ranks=2).fault


def test_gpu_burn_must_test_the_gpus_that_it_lists_unless_some_were_chosen():
    listed = "".join(f"GPU {n}: A100 (UUID: GPU-{n})\n" for n in range(9))
    assert "of the 9 GPUs" in changed("gpu-burn", r"\A", listed).reason
    assert not changed("gpu-burn", r"\A", listed, env={"CUDA_VISIBLE_DEVICES": "0,1"}).fault


def test_a_stressor_must_do_some_work():
    row = "stress-ng: metrc: [7] vm   0   3.02   0.35   0.49   0.00   0.00\n"
    assert "no operation in vm" in changed("stress/stress-ng", r"\Z", row).reason


@pytest.mark.parametrize(
    ("options", "is_void"), [("--direct=1 --buffered=1", True), ("--buffered=1 --direct=1", False)]
)
def test_the_later_of_fios_direct_and_buffered_holds(options, is_void):
    text = (
        "a: (groupid=0, jobs=1): err= 0: pid=1\n"
        "  read: IOPS=512, BW=2048KiB/s (2097kB/s)(2048KiB/1000msec)\n"
        "Run status group 0 (all jobs):\n   READ: bw=2048KiB/s, run=1000-1000msec\n"
    )
    found = read("fio", text, command=f"fio --name=a {options}")
    assert [bool(series.void) for series in found.series] == [is_void] * 2
