import random
import re

import pytest

from hpcconsole.catalog.osu_sizes import SizeRange
from hpcconsole.readers.osu import parser
from hpcconsole.readers.osu.expected import Expected
from hpcconsole.readers.osu.faults import find_fault
from tests.support.osu import OWN, read

LATENCY = (OWN / "latency.txt").read_text()
WHOLE = Expected("osu_latency", SizeRange(), 2)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("latency", ["latency"]),
        ("bw", ["bandwidth"]),
        ("barrier", ["latency", "min_latency", "max_latency", "iterations"]),
        ("allreduce-full-validated", ["latency", "min_latency", "max_latency", "iterations"]),
        ("init", ["init_time", "min_init_time", "max_init_time", "processes"]),
        ("types", [f"latency (MPI_{kind})" for kind in ("CHAR", "INT", "FLOAT", "DOUBLE")]),
        (
            "windows",
            [f"{m} (window={2**n})" for m in ("bandwidth", "message_rate") for n in range(8)],
        ),
    ],
)
def test_every_numeric_column_becomes_a_metric(name, labels):
    output = read((OWN / f"{name}.txt").read_bytes())
    assert [series.label for series in output.series()] == labels
    assert find_fault(output, Expected()) is None


@pytest.mark.parametrize(
    ("text", "exit_code", "reason", "rows"),
    [
        ("", 0, "OSU's output is empty", 0),
        (LATENCY[: LATENCY.index("\n1 ")], 0, "a header but no rows", 0),
        (LATENCY[: LATENCY.index("\n2048")], 0, "cut short at size 1K of 4M", 11),
        (LATENCY[: LATENCY.index("\n2048") + 12], 0, "cut short inside a row", 11),
        (LATENCY[:-2], 0, "cut short inside a row", 23),
        (LATENCY, 139, "printed its table and then failed", 23),
        (
            re.sub(r"(?m)^(64 +)\S+", r"\1-nan", LATENCY),
            0,
            r"nan for Avg Latency\(us\) at size 64",
            23,
        ),
        ("This test requires exactly two processes\n" * 2, 1, "each rank started alone", 0),
    ],
)
def test_each_way_of_going_wrong_has_its_reason_and_keeps_its_rows(text, exit_code, reason, rows):
    output = read(text)
    assert re.search(reason, find_fault(output, WHOLE, exit_code).reason)
    assert sum(len(series.values) for series in output.series()) == rows


def test_a_failed_validation_fails_although_the_exit_code_is_0():
    text = (OWN / "allreduce-full-validated.txt").read_text()
    fault = find_fault(read(re.sub(r"(?m)^(16 .*)Pass", r"\1Fail", text)), Expected(), 0)
    assert fault.reason == "OSU's data validation failed at size 16"


def test_a_build_that_ignores_gpu_buffers_does_not_pass_for_one_that_uses_them():
    assert "uses host buffers" in find_fault(read(LATENCY), WHOLE._replace(on_gpu=True), 0).reason


def test_ranks_that_did_not_find_each_other_fail_the_start_up_tests():
    output = read("# OSU MPI Hello World Test v7.5\nThis is a test with 1 processes\n" * 2)
    assert "1 of the 2 ranks" in find_fault(output, Expected("osu_hello", None, 2), 0).reason


def test_labels_warnings_and_line_ends_change_no_number():
    chance = random.Random(1)
    noise = ["", "UCX  WARN  12 34", "2 more processes have sent help message", "# note", "\0\0"]
    for path in sorted(OWN.glob("*.txt")) * 30:
        label = chance.choice(["", "0: ", " 0: ", "[0] ", "[1,0]<stdout>:", "x1000c0 0: "])
        lines = []
        for line in path.read_text().splitlines():
            line = chance.choice([line, re.sub(" +", " ", line), re.sub("  +", "\t", line)])
            line = line.replace(" ", chance.choice(" \xa0"))
            lines += [label + line, *chance.sample(noise, chance.randrange(2))]
        text = chance.choice(["", "\ufeff"]) + chance.choice(["\n", "\r\n"]).join(lines)
        output = read(text)
        assert output.series() == read(path.read_bytes()).series(), text
        up_to_4 = Expected(sizes=SizeRange(high=4), any_first_size=True)
        assert find_fault(output, up_to_4) is None, text


def test_a_row_that_a_warning_splits_is_put_together_again():
    split = re.sub(r"(?m)^(64 {5})", r"\1[n1:7] UCX WARN slow\n", LATENCY)
    assert read(split).series() == read(LATENCY).series()


def test_output_cut_anywhere_never_passes():
    for length in range(len(LATENCY) - 1):
        assert find_fault(read(LATENCY[:length]), WHOLE, 0), length


@pytest.mark.parametrize(
    ("title", "header", "row", "metrics"),
    [
        ("OSU MPI Latency Test (Version 2.1)", "Size\t\tLatency (us) ", "0.64", ["latency us"]),
        (
            "OSU MPI Bidirectional Bandwidth Test (Version 2.1)",
            "Size\t\tBi-Bandwidth (MB/s)",
            "0.425076",
            ["bandwidth MB/s"],
        ),
        (
            "OSU MPI Multiple Bandwidth / Message Rate Test v3.0",
            " Size    MB/sec    Messages/sec",
            "1.25 1250000.00",
            ["bandwidth MB/s", "message_rate Messages/s"],
        ),
        ("OMB Python MPI Latency Test", "Size (B)      Latency (us)", "0.64", ["latency us"]),
        ("OSU Bandwidth Test v7.4", "Size [B]\t\tBandwidth [MB/s]\t", "1.25", ["bandwidth MB/s"]),
        (
            "OSU Reduce Test",
            "Size\t\tLat Avg[us]\t\tLat Min[us]\t\tLat Max[us]",
            "2.00 1.00 3.00",
            ["latency us", "min_latency us", "max_latency us"],
        ),
        ("OSU MPI Latency Test", "Size  Latency (usec)", "0.64", ["latency us"]),
        ("OSU MPI-SYCL Latency Test v7.5", "Size  Avg Latency(µs)", "0.64", ["latency us"]),
    ],
)
def test_other_builds_give_the_same_metrics(title, header, row, metrics):
    output = read(f"# {title}\n# {header}\n1\t\t{row}\n2\t\t{row}\n")
    assert [f"{series.metric} {series.unit}" for series in output.series()] == metrics
    assert all(series.sizes == [1, 2] for series in output.series())
    assert output.series()[0].better
    assert find_fault(output, Expected()) is None


def test_more_rows_than_the_limit_never_pass(monkeypatch):
    monkeypatch.setattr(parser, "MOST_LINES", 30)
    assert find_fault(read(LATENCY * 2), WHOLE, 0).kind == "too_long"


def test_a_column_knows_its_last_printed_digit():
    assert [series.step for series in read(LATENCY).series()] == [0.01]
