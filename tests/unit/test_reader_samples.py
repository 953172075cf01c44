"""Other people's benchmark outputs, where they lie beside the checkout."""

import json

import pytest

from tests.support.reader_checks import check_cuts, check_dresses
from tests.support.readers import format_of, read
from tests.support.tools import shared

SAMPLES = shared("samples/bench")
INDEX = json.loads((SAMPLES / "index.json").read_text())
LABELS = {label["file"]: label for label in INDEX if label["format"] != "facts"}
PASSING = [name for name, label in LABELS.items() if label["verdict"] == "passed"]


@pytest.mark.parametrize("name", LABELS)
def test_it_reads_as_labelled_with_no_reader_named(name):
    label, data = LABELS[name], (SAMPLES / name).read_bytes()
    assert format_of(data) == label["format"]
    found = read(label["format"], data)
    assert ("failed" if found.fault else "passed") == label["verdict"], found.reason
    for metric, value in label["values"].items():
        assert pytest.approx(value) in [v for each in found.values(metric).values() for v in each]


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("stream/5.10-array-too-small.txt", "cache"),
        ("ior/4.1-page-cache.txt", "page cache"),
        ("nccl/old-error-column-check-off.txt", "validation was off"),
    ],
)
def test_a_poor_measurement_says_so(name, note):
    assert note in read(LABELS[name]["format"], (SAMPLES / name).read_bytes()).note


@pytest.mark.slow
@pytest.mark.parametrize("name", PASSING)
def test_cut_before_its_proof_it_does_not_pass(name):
    check_cuts(LABELS[name]["format"], (SAMPLES / name).read_bytes())


@pytest.mark.parametrize("name", [name for name in LABELS if "labelled" not in name])
def test_prefixes_and_noise_change_nothing(name):
    check_dresses(LABELS[name]["format"], (SAMPLES / name).read_bytes())
