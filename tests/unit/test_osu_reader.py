import json
import math
import random
import re
from pathlib import Path

import pytest

from hpcconsole.results.lines import Lines
from hpcconsole.results.osu_faults import Asked, find_fault
from hpcconsole.results.osu_reader import OsuReader

OWN = Path(__file__).parents[1] / "data/osu"
SAMPLES = Path(__file__).parents[3] / "shared/samples/osu"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text()) if SAMPLES.is_dir() else {}
LATENCY = (OWN / "latency.txt").read_text()
WHOLE = Asked("osu_latency", 4 << 20, 2)


def read(data):
    reader = OsuReader()
    reader.feed(Lines().feed(data if isinstance(data, bytes) else data.encode(), last=True))
    return reader


def plain(row):
    return [c if isinstance(c, str) or math.isfinite(c) else str(c) for c in row]


@pytest.mark.parametrize("name", EXPECTED)
def test_other_peoples_outputs_read_as_labelled(name):
    expected, output = EXPECTED[name], read((SAMPLES / name).read_bytes())
    assert [
        {
            "title": table.title,
            "version": table.version,
            "datatype": table.datatype or None,
            "columns": table.columns,
            "row_count": len(table.rows),
            "first_row": plain(table.rows[0]) if table.rows else None,
            "last_row": plain(table.rows[-1]) if table.rows else None,
        }
        | ({"section": table.section} if table.section else {})
        for table in output.tables
    ] == expected["tables"]
    assert output.summary.items() <= expected.get("summary", {}).items()
    command = expected["command"] or ""
    largest = re.search(r"-m \d*:?(\d+)", command)
    asked = Asked("osu_hello" * ("osu_hello" in command), largest and int(largest[1]))
    fault = find_fault(output, asked, expected["exit_code"])
    assert (fault.kind if fault else "ok") == expected["status"]
    if name not in (
        "v7.4-bibw-sigterm.txt",
        "v5.3-hello-empty.txt",
    ):  # the text alone is not enough
        assert (find_fault(output, Asked()) is None) == expected["valid"]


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
    assert find_fault(output, Asked()) is None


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
    fault = find_fault(read(re.sub(r"(?m)^(16 .*)Pass", r"\1Fail", text)), Asked(), 0)
    assert fault.reason == "OSU's data validation failed at size 16"


def test_a_build_that_ignores_gpu_buffers_does_not_pass_for_one_that_uses_them():
    assert "host buffers" in find_fault(read(LATENCY), WHOLE._replace(on_gpu=True), 0).reason


def test_ranks_that_did_not_find_each_other_fail_the_start_up_tests():
    output = read("# OSU MPI Hello World Test v7.5\nThis is a test with 1 processes\n" * 2)
    assert "1 of the 2 ranks" in find_fault(output, Asked("osu_hello", None, 2), 0).reason


def test_labels_warnings_and_line_ends_change_no_number():
    chance = random.Random(1)
    noise = ["", "UCX  WARN  12 34", "2 more processes have sent help message", "# note", "\0\0"]
    for path in sorted(OWN.iterdir()) * 30:
        label = chance.choice(["", "0: ", " 0: ", "[0] ", "[1,0]<stdout>:", "x1000c0 0: "])
        lines = []
        for line in path.read_text().splitlines():
            line = chance.choice([line, re.sub(" +", " ", line), re.sub("  +", "\t", line)])
            lines += [label + line, *chance.sample(noise, chance.randrange(2))]
        text = chance.choice(["", "\ufeff"]) + chance.choice(["\n", "\r\n"]).join(lines)
        output = read(text)
        assert output.series() == read(path.read_bytes()).series(), text
        assert find_fault(output, Asked()) is None


def test_a_row_that_a_warning_splits_is_put_together_again():
    split = re.sub(r"(?m)^(64 {5})", r"\1[n1:7] UCX WARN slow\n", LATENCY)
    assert read(split).series() == read(LATENCY).series()


def test_output_cut_anywhere_never_passes():
    for length in range(len(LATENCY) - 1):
        assert find_fault(read(LATENCY[:length]), WHOLE, 0), length
