"""What holds for all the benchmarks' readers."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hpcconsole.base.plugins import READERS
from hpcconsole.readers.base import Asked
from hpcconsole.readers.output import Output
from tests.support.reader_checks import check_cuts, check_dresses
from tests.support.readers import OWN, format_of, lines_of, read

FILES = sorted(OWN.glob("*/*.txt"))
NAMES = [name for name in READERS.built_in if name != "osu"]
every_output = pytest.mark.parametrize("file", FILES, ids=lambda f: f"{f.parent.name}/{f.stem}")


def test_every_reader_has_an_output_here():
    assert {file.parent.name for file in FILES} == set(NAMES)


@every_output
def test_a_whole_run_passes_with_no_reader_named(file):
    assert format_of(file.read_bytes()) == file.parent.name
    found = read(file.parent.name, file.read_bytes())
    assert not found.fault
    assert all(series.unit for series in found.series if series.better)


@every_output
def test_cut_before_its_proof_it_does_not_pass(file):
    check_cuts(file.parent.name, file.read_bytes())


@every_output
def test_prefixes_and_noise_change_nothing(file):
    check_dresses(file.parent.name, file.read_bytes())


@every_output
def test_no_other_reader_passes_it(file):
    passing = [name for name in NAMES if not read(name, file.read_bytes()).fault]
    inside = ["stream"] if file.stem == "hpcc" else []
    assert passing == [file.parent.name, *inside]


@every_output
def test_a_crash_after_the_results_fails(file):
    found = read(file.parent.name, file.read_bytes(), "srun: error: n2: task 1: Bus error")
    assert "Bus error" in found.reason


@every_output
def test_noise_around_it_never_reaches_the_reader(file, monkeypatch):
    output, noise, seen = Output(file.parent.name, Asked()), ["step 1 of 2: 0.5"] * 100, []
    original = output.reader.read
    monkeypatch.setattr(output.reader, "read", lambda line: (seen.append(line), original(line)))
    output.feed("stdout", [*noise, *lines_of(file.read_bytes()), *noise])
    assert not output.fault(None)
    assert noise[0] not in {line.raw for line in seen}


@settings(max_examples=500, deadline=None)
@given(st.sampled_from(FILES), st.randoms(use_true_random=True))
def test_a_garbled_output_is_judged_and_trips_no_reader(file, random):
    lines = lines_of(file.read_bytes())
    for _ in range(random.randint(1, 6)):
        place = random.randrange(len(lines))
        words = lines[place].split(" ")
        words[random.randrange(len(words))] = random.choice(["", "nan", "-1", "9" * 400, "0", "{"])
        lines[place] = random.choice([" ".join(words), "", random.choice(lines)])
    found = read(file.parent.name, "\n".join(lines))
    assert found.fault or all(value >= 0 for series in found.series for value in series.values)


def test_telling_the_format_loads_only_the_likely_readers():
    script = (
        "import sys; from hpcconsole.readers.detect import detect\n"
        "print(detect([['# OSU MPI Latency Test v7.4', '# Size  Latency (us)']]).reader)\n"
        "print(*[name for name in sys.modules if '.programs' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["osu"]


def test_an_imported_failure_is_laid_on_the_gpu_that_it_names(user):
    whole = (OWN / "gpu-burn/made-up.txt").read_text()
    files = [user.write(f"n{number}.out", whole) for number in range(1, 9)]
    user.write("n3.out", whole.replace("GPU 1: OK", "GPU 1: FAULTY"))
    assert "n3 gpu1" in user("import", "--each", "node", *files, status=1).stdout
    found = user.rows("--table", "findings")
    assert [(each["kind"], each["name"]) for each in found] == [("device", "n3/gpu1")]
