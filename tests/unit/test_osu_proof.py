"""Only a whole OSU output passes, whatever stands before its lines or after its end."""

import random
import re

import pytest

from hpcconsole.catalog.osu_sizes import SizeRange
from hpcconsole.readers.osu.expected import Expected
from hpcconsole.readers.osu.faults import assumption, find_fault
from tests.support.osu import OWN, read

LATENCY = (OWN / "latency.txt").read_text()
SHORT = LATENCY[: LATENCY.index("512 ")]
TO_1M = LATENCY[: LATENCY.index("2097152")]
OUTPUTS = sorted(path.name for path in OWN.glob("*.txt"))
HARMLESS = [
    "Job 4411 finished at Tue Mar  3 10:15:42 2026",
    "\nreal\t0m1.201s\nuser\t0m0.011s",
    "2 more processes have sent help message",
    "[me@login1 ~]$ exit",
    "# done",
    "# Size of the job: 2 nodes",
    "# OSU benchmarks are over",
    "exit 0",
    "12 34",
    "Errors: 0",
    "=" * 40,
    "作业结束",
]
PREFIXES = [
    "Tue Mar {day:2} 10:15:{s:02} 2026<stdout>:",
    "Tue Mar {day:2} 10:15:{s:02} 2026[1,0]<stdout>:",
    "[Tue Mar {day:2} 10:15:{s:02} 2026][1,0][n1:77]<stdout>: ",
    "[Tue Mar {day:2} 10:15:{s:02} 2026]<stdout>: [prterun-n1-77@1,0]<stdout>: ",
    "  0: ",
    "P0 0: ",
    "[0] ",
    "n1.0> ",
    "gpu-a.example.org: ",
    "10.0.0.7: ",
    "{month} {day:02} 10:15:{s:02} ",
    "{month} {day:02} 10:15:{s:02} n1 osu[77]: ",
    "17725329{s:02} ",
    "{n:6}\t",
    "[{n:5}.250] ",
    "2026-03-{day:02}T10:15:{s:02}.123456Z ",
    "00:00:{s:02} | ",
    "> ",
]


def fault(text, asked=None):
    return find_fault(read(text), asked or Expected())


def any_text(chance):
    alphabet = chance.choice(["abcdefgh :.-", "0123456789 .x", "#[]()<>:*=\t$é", "OSU Size(us)/#"])
    made_up = "".join(chance.choices(alphabet, k=chance.randrange(30))) + "!"
    return chance.choice([made_up, made_up, *HARMLESS, "Connection to n2 closed."])


def with_prefix(text, *forms):
    lines = []
    for n, line in enumerate(text.splitlines()):
        values = {"n": n * 7, "s": n % 60, "day": 9 + n // 9, "month": ["Mar", "Apr"][n > 9]}
        lines.append("".join(form.format(**values) for form in forms) + line + "\n")
    return "".join(lines)


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_table_cut_at_any_byte_never_passes_whatever_follows(name):
    chance = random.Random(name)
    text = (OWN / name).read_text()
    whole = read(text)
    # An output that is cut between two tables is a whole one with fewer tables.
    ends = [(table.rows, table.columns) for table in whole.tables]
    known = Expected(sizes=SizeRange(high=max([0, *(max([0, *t.sizes]) for t in whole.tables)])))
    for length in range(len(text)):
        cut = text[:length]
        for ending, asked in [
            ("\n" + any_text(chance), Expected()),
            (" " + any_text(chance) + "\n", Expected()),
            ("x" + any_text(chance), Expected()),
            (chance.choice(["", "\n", "\n" + any_text(chance)]), known),
        ]:
            output = read(cut + ending)
            if find_fault(output, asked) is None:
                tables = [(table.rows, table.columns) for table in output.tables]
                assert tables == ends[: len(tables)], cut + ending
                assert output.messages.summary == whole.messages.summary, cut + ending
                assert tables or not ends


def test_a_table_cut_at_any_line_never_passes_behind_any_prefix():
    chance = random.Random(2)
    lines = LATENCY.splitlines(keepends=True)
    for form in PREFIXES:
        for kept in range(len(lines)):
            cut, ending = "".join(lines[:kept]), any_text(chance)
            assert fault(with_prefix(cut, form) + ending), (form, kept, ending)
            assert fault(with_prefix(cut + ending, form)), (form, kept, ending)


@pytest.mark.parametrize("ending", HARMLESS)
def test_a_whole_table_passes_with_harmless_text_after_it(ending):
    for text, asked in [
        (LATENCY, Expected()),
        ((OWN / "barrier.txt").read_text(), Expected()),
        ((OWN / "init.txt").read_text(), Expected()),
        (SHORT, Expected(sizes=SizeRange(high=256))),
        (SHORT, Expected(sizes=SizeRange(high=500))),
        ("+ srun -n 2 ./osu_latency -i 5 -m 1:256\n" + SHORT, Expected()),
        ("$ mpiexec -n 2 $OSU/osu_latency --message-size=2^8 | tee log\n" + SHORT, Expected()),
        ("Warning! Limiting max message size to: 300. Increase -M." + SHORT.lstrip(), Expected()),
    ]:
        output = read(text + ending + "\n")
        assert (find_fault(output, asked), assumption(output, asked)) == (None, ""), text
        assert output.series() == read(text).series()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (SHORT + "Bye", 'not at the default of 4M, and then comes "Bye".*--message-size 256$'),
        (SHORT + LATENCY, "another table goes on to 4M"),
        (LATENCY + SHORT, "another table goes on to 4M"),
        (SHORT + (OWN / "barrier.txt").read_text(), "another benchmark begins"),
        (TO_1M + TO_1M.replace("MPI Latency", "MPI Reduce Latency"), "another benchmark begins"),
        (SHORT + "timeout\n" + SHORT, 'then comes "timeout"'),
        (LATENCY + "8388608               900.00\nBye", "ends at size 8M"),
        ("+ mpirun -n 2 osu_latency\n" + SHORT, "cut short at size 256 of 4M"),
        ("+ mpirun -n 2 osu_latency -m :4096\n" + SHORT, "cut short at size 256 of 4K"),
        ("mpirun -n 2 osu_latency -m $sizes\n" + SHORT + "Bye", "may be cut short"),
        (SHORT + "4194304               431.60\n", "lacks the rows between 256 and 4M"),
        (re.sub(r"(?m)^2 .*\n", "", LATENCY), "lacks the rows between 1 and 4"),
        (LATENCY + "# OSU MPI Bandwidth Test v7.5\n", "Bandwidth Test. lacks a result"),
        ("# OSU MPI Bandwidth Test v7.5\n" + LATENCY, "Bandwidth Test. lacks a result"),
        (LATENCY + "srun: error: n1: task 1: Exited with exit code 1", "and then failed"),
        (LATENCY + "srun: error: n1: tasks 0-1: Killed", "and then failed"),
        (LATENCY + "job.sh: line 3:  77 Killed    mpirun osu_latency", "and then failed"),
        (LATENCY + "x1000c0: rank 1 died from signal 11", "and then failed"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_doubt_names_its_cause(text, reason):
    assert re.search(reason, fault(text).reason)


def test_a_short_table_with_nothing_after_it_passes_and_says_what_was_assumed():
    for text in (SHORT, SHORT + "\n\n", SHORT + SHORT.replace("Latency Test", "Multi Test")):
        assert fault(text) is None
        assert "taken as its -m" in assumption(read(text), Expected())
    assert "cut short at size 256 of 4M" in fault(SHORT, Expected(sizes=SizeRange())).reason


def test_each_family_is_held_to_its_own_default():
    to_1m = TO_1M + "Bye\n"
    for title, whole in [
        ("MPI Latency", False),
        ("MPI_Accumulate latency", False),
        ("OpenSHMEM Put Message Rate", False),
        ("OpenSHMEM Put", True),
        ("MPI Non-blocking All-to-Allv Latency", True),
        ("MPI-CUDA Broadcast Latency", True),
        ("MPI_Fetch_and_op latency", True),
    ]:
        assert (fault(to_1m.replace("MPI Latency", title)) is None) == whole, title


def test_a_table_of_atomic_operations_needs_them_all():
    names = ["fadd", "finc", "add", "inc", "cswap", "swap", "set", "fetch"]
    rows = [f"shmem_{kind}_{name}  31.25  0.03\n" for kind in ("int", "longlong") for name in names]
    head = "# OSU OpenSHMEM Atomic Operation Rate Test v7.4\n"
    head += "# Operation   Million ops/s   Latency (us)\n"
    assert [n for n in range(17) if not fault(head + "".join(rows[:n]))] == [16]


@pytest.mark.parametrize("form", PREFIXES)
def test_prefixes_alone_and_combined_change_nothing(form):
    chance = random.Random(form)
    for name in OUTPUTS:
        text = (OWN / name).read_text()
        for forms in ([form], [chance.choice(PREFIXES), form]):
            output = read(with_prefix(text, *forms))
            assert output.series() == read(text).series(), (name, forms)
            assert find_fault(output, Expected()) is None, (name, forms)


@pytest.mark.parametrize("label", ["[0] ", "n1.0> ", "Tue Mar  3 10:15:42 2026[1,0]<stdout>:"])
def test_a_label_inside_a_row_changes_nothing(label):
    text = with_prefix(re.sub(r"(?m)^(64 {8})(.*)", rf"\1{label}\2{label}", LATENCY), label)
    assert read(text).series() == read(LATENCY).series()
    assert fault(text) is None


@pytest.mark.parametrize("path", sorted(OWN.glob("launchers/*.txt")), ids=lambda path: path.stem)
def test_what_real_launchers_wrote_is_read(path):
    output = read(path.read_bytes())
    assert [(series.metric, series.sizes) for series in output.series()] == [("latency", [1, 2, 4])]
    assert find_fault(output, Expected()) is None


def test_hosts_that_pdsh_interleaves_are_judged_apart():
    def interleaved(second):
        chance = random.Random(3)
        queues = [with_prefix(LATENCY, "alpha: "), with_prefix(second, "b-2: ")]
        queues = [text.splitlines(keepends=True) for text in queues]
        lines = []
        while queues := [queue for queue in queues if queue]:
            lines.append(chance.choice(queues).pop(0))
        return "".join(lines)

    output = read(interleaved(LATENCY))
    assert {series.series: len(series.values) for series in output.series()} == {
        "alpha": 23,
        "b-2": 23,
    }
    assert find_fault(output, Expected()) is None
    assert "ends at size 256" in fault(interleaved(SHORT)).reason


def test_import_says_how_to_settle_a_doubt_and_takes_the_answer(user):
    followed, bare = user.write("a.txt", SHORT + "Job done\n"), user.write("b.txt", SHORT)
    assert "--message-size 256" in user("import", followed, status=1).stdout
    user("import", followed, "--message-size", "256")
    user("import", bare)
    assert "taken as its -m" in user.rows()[0]["reason"]
    user("import", bare, "--message-size", "1:4M", status=1)
    assert "is not a size range" in user("import", bare, "--message-size", "big", status=2).stderr


def test_a_table_that_lacks_its_first_rows_fails_where_its_range_is_known():
    lines = LATENCY.splitlines(keepends=True)
    first_row = next(index for index, line in enumerate(lines) if line.startswith("1 "))
    for lost in range(1, 20):
        text = "".join(lines[:first_row] + lines[first_row + lost :])
        assert "lacks its first rows" in fault(text, Expected(sizes=SizeRange(1, 4 << 20))).reason
        assert "lacks its first rows" in fault("+ srun osu_latency\n" + text).reason
        assert fault(text, Expected(sizes=SizeRange(2**lost, 4 << 20))) is None


@pytest.mark.parametrize(
    "title", ["# OSU MPI Bandwidth Test v7.5", "# OSU MPI_Get_accumulate latency Test v7.5"]
)
def test_a_second_title_that_is_torn_anywhere_fails(title):
    for length in range(3, len(title) + 1):
        assert fault(f"{LATENCY}\n{title[:length]}"), title[:length]
    assert fault(LATENCY + "# OSU MPI results of the new rack") is None


@pytest.mark.parametrize(
    "ending",
    [
        "+ srun osu_bw",
        "srun: error: Unable to create step for job 12: Job/step already completing",
        "slurmstepd: error: execve(): osu_bw: No such file or directory",
        "job.sh: line 4: ./osu_bw: No such file or directory",
        "There are not enough slots available in the system to satisfy the 2",
    ],
)
def test_a_second_benchmark_that_never_started_fails(ending):
    assert fault(f"+ srun osu_latency\n{LATENCY}{ending}\n")


def test_a_trace_that_was_put_after_the_output_owes_nothing():
    assert fault(f"{LATENCY}+ srun osu_latency\n") is None


def test_each_table_names_the_gpu_if_its_command_line_asks_for_one():
    on_gpu = "+ srun osu_latency -d cuda D D\n" + LATENCY.replace("MPI Lat", "MPI-CUDA Lat")
    assert fault(on_gpu + "+ srun osu_latency H H\n" + LATENCY) is None
    for options in ("-d cuda D D", "H D", "--accelerator=rocm"):
        assert (
            "no sign of the GPU" in fault(f"{on_gpu}+ srun osu_latency {options}\n{LATENCY}").reason
        )
    assert fault("+ srun osu_multi_lat -d cuda D D\n" + LATENCY) is None
