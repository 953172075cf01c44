"""Noise is dropped before OSU's reader, and that changes nothing that it concludes."""

import random

import pytest

from hpcconsole.readers.base import Asked
from hpcconsole.readers.output import Output
from tests.support.osu import OWN
from tests.support.reader_checks import DRESSES
from tests.support.readers import lines_of

FILES = sorted(path for path in OWN.rglob("*") if path.suffix in (".txt", ".out"))
NOISE = [
    "step 1 of 2: 0.5",
    "2027-01-04 10:11:12 INFO still here",
    "n1:7:7 [0] NCCL INFO Channel 00 : 0 1",
    "3 more processes have sent help message",
    "info: all is well",
]
COMMENTS = [
    *("# step 1 of 2", "#", "## 3 (12 ms)", "# 1 2 4", "#8  1.00", "# O", "# Data", "# Time(us)"),
    *("# Send buffer on device", "# built with -Cuda", "# Segmentation fault", "# Datatype: x"),
]
MESSAGES = """\
nprocs: 2, min: 1 ms, max: 2 ms, avg: 1 ms
This is a test with 2 processes
Limiting max message size to: 1024
DATA VALIDATION ERROR
FAILED: 2
Signal: Segmentation violation (11)
Caught signal 11
KILLED BY SIGNAL: 9
rank 1 exiting improperly
BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES
Segmentation fault
stack smashing detected
Bus error
Illegal instruction
Trap (core dumped)
Killed
job.sh: line 3: 77 Terminated
MPI_ABORT was invoked
application called MPI_Abort
An error occurred in MPI_Send
Fatal error in PMPI_Init
1 process returned a non-zero exit code
srun: error: n1: task 0: Out Of Memory
JOB 1 CANCELLED AT noon
PBS: job killed: walltime
Detected 1 oom-kill event
rank 1 exited with code 2
execve(): x
mpirun was unable to find the specified executable
There are not enough slots available
osu_bw: command not found
This test requires exactly two processes
invalid option -- 'd'
Invalid Accel Type
CUDA Support Not Enabled
Error: none""".splitlines()


@pytest.fixture(autouse=True)
def sift_even_a_few_lines(monkeypatch):
    monkeypatch.setattr("hpcconsole.readers.output.FEW_LINES", 0)


def conclusions(lines, *, filtered, chunk=50, stream="stdout"):
    output = Output("osu", Asked())
    if not filtered:
        output.reader.keywords = ()
        output.reader.without_filler = list
    for start in range(0, len(lines), chunk):
        output.feed(stream, lines[start : start + chunk])
    return (
        output.fault(None),
        repr(output.series()),
        output.assumption(),
        output.reader.parser.messages,
        output.reader.parser.on_gpu,
    )


def garbled(data, chance):
    lines = lines_of(data)
    del lines[chance.randint(1, 3 * len(lines) + 1) :]
    for _ in range(chance.randint(0, 12)):
        place, noise = chance.randint(0, len(lines)), chance.choice(NOISE)
        lines.insert(place, chance.choice([noise, noise, noise, "", chance.choice(MESSAGES)]))
    if lines and chance.random() < 0.5:
        place = chance.randrange(len(lines))
        cut = chance.randint(0, len(lines[place]))
        lines[place : place + 1] = [lines[place][:cut], *NOISE[:2], lines[place][cut:]]
    return lines_of("".join(map(chance.choice(["{}\n", *DRESSES.values()]).format, lines)))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_it_concludes_the_same_as_from_every_line(file):
    chance = random.Random(file.name)
    for _ in range(5):
        lines = garbled(file.read_bytes(), chance)
        assert conclusions(lines, filtered=True) == conclusions(lines, filtered=False)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_comments_are_thinned_out_and_it_concludes_the_same(file):
    chance = random.Random(file.name)
    for _ in range(5):
        prefix = chance.choice(["", "", "", "#"])
        lines = [prefix + line for line in lines_of(file.read_bytes())]
        del lines[chance.randint(1, 3 * len(lines) + 1) :]
        for _ in range(chance.randint(1, 6)):
            place = chance.randint(0, len(lines))
            lines[place:place] = chance.choices(COMMENTS[: chance.randint(1, 12)] + NOISE[:1], k=4)
        assert conclusions(lines, filtered=True) == conclusions(lines, filtered=False)


def test_only_the_first_and_the_last_of_many_comments_are_read(monkeypatch):
    table = ["# OSU MPI Latency Test v7.3", "# Size    Latency (us)", "1    1.00"]
    output, seen = Output("osu", Asked()), []
    monkeypatch.setattr(output.reader, "read", seen.append)
    output.feed("stdout", COMMENTS[:4] * 50 + table + COMMENTS[:4] * 50)
    assert [line.text for line in seen] == [COMMENTS[0], *table, COMMENTS[3]]


@pytest.mark.parametrize("filtered", [True, False])
def test_a_sentence_that_starts_with_a_number_is_no_result(filtered):
    table = ["# OSU MPI Barrier Latency Test v7.4", "# Avg Latency(us)", NOISE[3], "    8.13"]
    fault, series, *_ = conclusions(table, filtered=filtered)
    assert not fault
    assert "[8.13]" in series


@pytest.mark.parametrize("message", MESSAGES)
def test_no_message_is_dropped(message):
    found = conclusions([message], filtered=True, stream="stderr")
    assert found == conclusions([message], filtered=False, stream="stderr")
    assert found != conclusions(NOISE, filtered=True, stream="stderr")


@pytest.mark.parametrize("dress", ["{}\n", *DRESSES.values()])
def test_only_the_first_line_of_a_stretch_of_noise_is_read(dress, monkeypatch):
    table = ["# OSU MPI Latency Test v7.3", "# Size    Latency (us)", "1    1.00"]
    output, seen = Output("osu", Asked()), []
    original = output.reader.read
    monkeypatch.setattr(output.reader, "read", lambda line: (seen.append(line), original(line)))
    output.feed("stdout", lines_of("".join(map(dress.format, NOISE * 50 + table + NOISE * 50))))
    assert len(seen) == len(table) + 2
