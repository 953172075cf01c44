"""Each way in which a benchmark fails without its exit code showing it."""

import json
import re

import pytest

from tests.support.readers import OWN, read


def changed(file, old="", new="", stderr="", **asked):
    name, _, stem = file.partition("/")
    text = (OWN / name / f"{stem or 'made-up'}.txt").read_text()
    assert re.search(old, text)
    return read(name, re.sub(old, new, text) if old else text, stderr, **asked)


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("hpl/hpcc", r"\.\.\. PASSED", "... FAILED", "FAILED"),
        ("hpl/hpcc", r".*\.\.\. PASSED", "", "did not check its residual"),
        ("hpl/hpcc", r"\S+( \.+ PASSED)", r"nan\1", "residual nan"),
        ("hpl/hpcc", "Success=1", "Success=0", "Success=0"),
        ("hpl/hpcc", "0 tests skipped", "2 tests skipped", "2 tests skipped"),
        ("hpcg", "is VALID.*", "is=INVALID.", "INVALID"),
        ("hpcg", "21.5", "-nan", "gave nan for gflops"),
        ("stream", "counted = 16", "counted = 1", "ran 1 of the 16 threads"),
        ("stream", "Scale:.*", "", "no rate for scale"),
        ("stream", "111000.0", "inf", "gave inf for triad"),
        ("babelstream", "Add.*", "", "stopped before"),
        ("ior", "write     1024.*", "", "1 of 2 write results"),
        ("ior", "read .*", "", "0 of 2 read results"),
        ("ior", "Summary", "WARNING: Incorrect data on read (4 errors found).\n", "Incorrect data"),
        ("ior", "Summary", "WARNING: incorrect data on read.\n", "incorrect data"),
        ("ior", "Summary", "WARNING: read(3, 0x1, 8) returned EOF prematurely\n", "EOF"),
        (
            "ior",
            "api ",
            "WARNING: More tasks requested (16) than available (8),\napi ",
            "More tasks",
        ),
        ("mdtest", "SUMMARY", "WARNING: unable to mknode file f.1\nSUMMARY", "mknode"),
        (
            "mdtest",
            "SUMMARY",
            "WARNING: unable to verify write (read/back) file f\nSUMMARY",
            "verify",
        ),
        ("mdtest", "SUMMARY", "V-1: Rank 1 verification error in file: f\nSUMMARY", "verification"),
        (
            "imb/mpi1",
            "# All",
            "# !! Benchmark Stencil2D is invalid for 3 processes !!\n# All",
            "invalid",
        ),
        ("mdtest", "8000.000", "0.000", "no rate for the stat"),
        ("fio/two-groups", "Starting 3", "Starting 4", "3 of 4 jobs"),
        ("fio/two-groups", "err= 0", "err= 5 (file:io_u.c:1, func=io_u error)", "err= 5"),
        ("fio/json", '"error" : 0', '"error" : 28', "error 28"),
        ("fio/json", '"runtime" : "1"', '"time_based" : "", "runtime" : "1m"', "of the 60 s"),
        ("fio/json", '"jobs" : ', '"jobs" : 3, "x" : ', "JSON that cannot be read"),
        ("nccl", r".* 32768 .*\n", "", "2 of 3 sizes"),
        ("nccl", r"10.00      0\n", "10.00      7\n", "7 wrong values at 1M"),
        ("nccl", "3.68333", "0", "measured nothing"),
        ("nccl", ".*Rank  1.*", "", "one GPU alone"),
        ("imb/mpi1", "bytes:   16", "bytes:   64", "stopped PingPong at 16"),
        ("imb/mpi1", "# Barrier", "# Barrier\n# Bcast", "did not run bcast"),
        ("imb/mpi1", r"(?m)^ +8 .*", "", "lacks the row before 16"),
        ("perftest", r"4.00\n-", "4.00\n Completion with error at client\n-", "(on mlx5_0)"),
        ("iperf3/udp", r"\S+ Mbits/sec(.*receiver)", r"0.00 bits/sec\1", "measured nothing"),
        ("iperf3/json", r'"duration":\s+1', '"duration": 30', "of the 30 s"),
        ("gpu-burn", r"- \d+ \(\d+ G", "- 0 (0 G", "did no work (on gpu1)"),
        ("gpu-burn", r"- [3-9]\d\d \(", "- 270 (", "stopped working at 30% of the time (on gpu1)"),
        ("gpu-burn", "0 - 0   temps: 63", "9  (WARNING!)- 0   temps: 63", "results (on gpu0)"),
        ("gpu-burn", "0 - 0   temps: 70", "0 - 0  (DIED!)  temps: 70", "died (on gpu1)"),
        ("nvbandwidth", " 1    195.*", "", "no whole matrix"),
        ("nvbandwidth", "195.00", "0.00", "measured 0 (on gpu1)"),
        ("nvbandwidth", "(?s)Running.*", "Waived: \n", "stopped before"),
        ("nvbandwidth/made-up-json", "Passed", "Waived", "measured nothing"),
        ("dcgmi", r"(?s)(memory.*)GPU1: Pass", r"\1GPU1: Fail", "memory failed (on gpu1)"),
        ("dcgmi", r"(memory +\| )Pass", r"\1Fail", "memory failed"),
        ("dcgmi", "Pass", "Skip", "passed no test"),
        ("dcgmi", r"software( +\| )Pass", r"Persistence Mode\1Fail", "a setting"),
        ("dcgmi/made-up-json", r'(1,\s+"status" : ")Pass', r"\1Fail", "failed (on gpu1)"),
        ("stress/stress-ng", "successful", "unsuccessful", "unsuccessful"),
        ("stress/stress-ng", "a 1 second run", "a 2 mins, 0 secs run", "of the 120 s"),
        ("stress/memtester", r"want 0MB \(\d+", "want 9MB (9437184", "only 0 of the 9 MiB"),
        ("stress/memtester", "(Compare XOR +: )ok", r"\1", 'no "ok" for Compare XOR'),
        ("stress/stressapptest", "16M, 1 seconds", "16M, 600 seconds", "of the 600 s"),
    ],
)
def test_a_silent_failure_is_found(file, old, new, reason):
    assert reason in changed(file, old, new).reason


@pytest.mark.parametrize(
    ("file", "right", "wrong", "reason"),
    [
        ("hpl/hpcc", {"ranks": 1}, {"ranks": 4}, "1 rank, not the 4"),
        ("hpcg", {"ranks": 8}, {"command": "xhpcg --rt=1800"}, "of the 1800 s"),
        (
            "stream",
            {"env": {"OMP_NUM_THREADS": "16"}},
            {"env": {"OMP_NUM_THREADS": "64"}},
            "of the 64",
        ),
        ("ior", {"ranks": 8}, {"ranks": 16}, "8 ranks, not the 16"),
        ("mdtest", {"ranks": 8}, {"ranks": 16}, "8 ranks, not the 16"),
        ("imb/mpi1", {"ranks": 3}, {"ranks": 4}, "3 ranks, not the 4"),
        ("nccl", {"ranks": 2, "nodes": 2, "gpus": 1}, {"nodes": 2, "gpus": 4}, "2 GPUs of the 8"),
        ("gpu-burn", {"gpus": 2, "command": "gpu_burn -d 60"}, {"gpus": 4}, "2 GPUs of the 4"),
        ("gpu-burn", {"command": "gpu_burn -m 900"}, {"command": "gpu_burn 600"}, "of the 600 s"),
        ("dcgmi", {"gpus": 2}, {"gpus": 4}, "2 GPUs of the 4"),
        (
            "nvbandwidth",
            {"gpus": 2},
            {"command": "nvbandwidth -t host_to_device_memcpy_ce"},
            "not run",
        ),
        (
            "perftest",
            {"command": "ib_send_lat -s 2 n2"},
            {"command": "ib_send_lat -a n2"},
            "only 1",
        ),
        (
            "iperf3/udp",
            {"command": "t=1; iperf3 -s -1 & iperf3 -c n2 -t $t", "env": {"t": "9"}},
            {"command": 'iperf3 -s -1 & iperf3 -c n2 -t "$t"', "env": {"t": "9"}},
            "of the 9 s",
        ),
        (
            "fio/two-groups",
            {"command": "fio --name=a --runtime=9"},
            {"command": "fio --name=a --runtime=9 --time_based"},
            "of the 9 s",
        ),
        ("iperf3/udp", {}, {"command": "iperf3 -c n2 -P8"}, "1 of the 8 streams"),
    ],
)
def test_what_ran_is_held_against_what_was_asked(file, right, wrong, reason):
    assert changed(file, **right).reason == ""
    assert reason in changed(file, **wrong).reason


@pytest.mark.parametrize(
    ("file", "old", "new", "note"),
    [
        ("nccl", "#  Rank  0", "# Reducing maxBytes to 1048576\n#  Rank  0", "only up to 1M"),
        ("iperf3/udp", r"\(0%\)  receiver", "(12%)  receiver", "12% of the datagrams"),
    ],
)
def test_a_valid_run_that_may_mislead_says_so(file, old, new, note):
    assert changed(file).note == ""
    found = changed(file, old, new)
    assert not found.fault
    assert note in found.note
    assert not any(series.void for series in found.series)


def test_each_run_of_hpl_is_held_against_the_ranks():
    text = (OWN / "hpl/hpcc.txt").read_text()
    wide = re.sub(r"(?m)^(WR\w+ +\d+ +\d+) +1 +1", r"\1 2 2", text)
    assert not read("hpl", wide + wide, ranks=4).fault
    assert "1 rank, not the 4" in read("hpl", wide + text, ranks=4).reason


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("nccl", " time ", " cputime "),
        ("perftest", "Send Latency", "Send_imm Latency"),
        ("perftest", "Send Latency", "Send Latency Multicast"),
    ],
)
def test_other_options_of_a_program_read_alike(file, old, new):
    found = changed(file, old, new)
    assert (found.fault, found.series) == (None, changed(file).series)


def test_only_the_last_of_fios_interim_reports_counts():
    def report(seconds, iops):
        job = {
            "jobname": "a",
            "error": 0,
            "read": {"iops": iops, "bw": 4, "runtime": seconds * 1000},
        }
        return json.dumps({"fio version": "fio-3.33", "jobs": [job]}, indent=2) + "\n"

    command = "fio --name=a --time_based --runtime=9 --status-interval=1"
    whole = read("fio", report(1, 0) + report(2, 5) + report(9, 70), command=command)
    assert (whole.fault, whole.values("read_iops")) == (None, {"": [70]})
    assert "2 s of the 9 s" in read("fio", report(1, 3) + report(2, 5), command=command).reason


@pytest.mark.parametrize("rate", ["1000MiB/s", "1048.576MB/s", "8388.608Mbit/s", "8000Mibit/s"])
def test_fios_rate_is_read_in_any_base(rate):
    found = changed("fio/two-groups", r"BW=\S+", f"BW={rate}")
    assert found.values("read_bandwidth")["b"] == [pytest.approx(1000)]


def test_iperf_3_1_has_one_row_for_udp():
    text = (
        "Connecting to host n2, port 5201\n"
        "[  4]   0.00-1.00   sec   119 MBytes  1.00 Gbits/sec  15200\n"
        "[  4]   0.00-10.00  sec  1.16 GBytes  1.00 Gbits/sec  0.020 ms  38000/152000 (25%)  \n"
        "[  4] Sent 152000 datagrams\niperf Done.\n"
    )
    found = read("iperf3", text, command="iperf3 -c n2 -u -t 10")
    assert (found.fault, found.values("bandwidth")) == (None, {"": [0.75]})
    assert read("iperf3", text.replace("(25%)", "(1e+02%)")).fault


def test_ior_2_has_only_a_summary():
    text = (
        "IOR-2.10.3: MPI Coordinated Test of Parallel I/O\n"
        "Command line used: IOR -B -F\nSummary:\n\tapi                = POSIX\n"
        "\tclients            = 8 (4 per node)\n\trepetitions        = 2\n"
        "Operation  Max (MiB)  Min (MiB)  Mean (MiB)   Std Dev  Max (OPs)  Mean (s)\n"
        "write         200.00     100.00      150.00     50.00     200.00   1.00000   EXCEL\n"
        "read          400.00     400.00      400.00      0.00     400.00   1.00000   EXCEL\n"
        "Max Write: 200.00 MiB/sec (209.72 MB/sec)\nRun finished: Fri Jan  1 00:00:16 2027\n"
    )
    found = read("ior", text, ranks=8)
    assert (found.fault, found.note, found.values("write")) == (None, "", {"": [200]})
    assert read("ior", re.sub("read .*", "", text)).fault


def test_nccl_blames_the_host_that_failed_and_not_those_that_lost_it():
    found = changed(
        "nccl",
        stderr="n1: Test NCCL failure common.cu:1 'remote process exited or there was a network "
        "error'\nn2: Test CUDA failure common.cu:2 'uncorrectable ECC error encountered'",
    )
    assert found.fault.hosts == ("n2",)


@pytest.mark.parametrize(
    ("file", "metric", "values"),
    [
        ("babelstream", "copy", {"": [1048.576]}),
        ("mdtest", "file_creation", {"": [4000]}),
        ("mdtest", "file_read", {}),
        ("fio/two-groups", "read_iops", {"a": [10741], "b": [12800]}),
        ("iperf3/parallel-bidir", "bandwidth", {"forward": [0.0413], "reverse": [0.0413]}),
        ("nccl", "busbw", {"": [0.05, 1, 10]}),
        ("perftest", "latency", {"mlx5_0": [1.2]}),
        ("gpu-burn", "gflops", {"gpu0": [9000], "gpu1": [8000]}),
        ("nvbandwidth", "device_to_device_memcpy_read_ce", {"gpu0": [390], "gpu1": [195]}),
    ],
)
def test_the_right_figure_is_taken(file, metric, values):
    assert changed(file).values(metric) == values


def test_outputs_that_pdsh_interleaved_get_a_series_each():
    lines = (OWN / "stream/made-up.txt").read_text().splitlines()
    both = "".join(f"n1: {line}\nn2: {line.replace('111000', '55000')}\n" for line in lines)
    found = read("stream", both)
    assert (found.fault, found.values("triad")) == (None, {"n1": [111000], "n2": [55000]})
    assert read("stream", both.replace("n2: Solution", "")).fault
