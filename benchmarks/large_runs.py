"""Every command and screen on a run of the usual size, and on one of ten times that."""

import os
import shutil
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks import release
from benchmarks.bench import HPCCONSOLE, line
from benchmarks.screen import Screen

SIZES = (4_000, 40_000)
CURVE = r"""
    [tests.curve]
    matrix.i = %s
    command = '''
    for ((s = 0; s < 25; s++)); do echo "$((1 << s)) $((RANDOM %% 9 + 100)).5"; done
    ((i %% 100))
    '''
    metrics.rate = { pattern = '^(?P<size>\d+) (?P<value>\S+)', better = "higher" }
"""


class _Cost(NamedTuple):
    wall: float
    cpu: float
    memory: float


def files_under(folder):
    return sum(len(folders) + len(names) for _, folders, names in os.walk(folder))


def large_run(bench):
    """25 numbers a case, so 40,000 cases hold a million. One case in a hundred fails."""
    user = bench.user
    for cases in SIZES:
        user.define(CURVE % list(range(cases)))
        line(f"{cases:,} cases: list", bench.ours("list", "curve").wall)
        ran, memory = bench.ours_with_memory("run", "curve", "--pack", status=1)
        line("  run --pack on Slurm", ran.wall)
        line("    client CPU", ran.cpu)
        line("    memory", memory, "MB")
        folder = user.runs()[-1]
        line("    files here", files_under(folder), "")
        line("    files on the cluster", files_under(user.workdir / folder.name), "")
        bench.each_of(
            "show",
            "show --json",
            "logs curve:i=7",
            "plot",
            "export",
            "export --format junit",
            "export --format html",
            "export --table metrics",
            "export --table metrics --format json",
        )
        line("  compare", bench.ours("compare", _changed_copy(folder), "latest", status=1).wall)
        line("  rerun of the failed", bench.ours("rerun", status=1).wall)
        _console(bench)
        bench.ours("cancel")


def client_cpu(bench):
    _beside_the_release(bench, SIZES[0], bench.repeats)


def client_cpu_large(bench):
    _beside_the_release(bench, SIZES[1], repeats=1)


def _beside_the_release(bench, cases, repeats):
    """The run of `large_run`, by today's code and by the last release."""
    release.install()
    bench.user.define(CURVE % list(range(cases)))

    def run(program, data):
        home = {"XDG_DATA_HOME": str(bench.folder / data)}
        words = ("run", "curve", "--pack")
        timing, memory = bench.time_with_memory(program, *words, status=1, **home)
        assert f"{cases - cases // 100:,} passed" in (bench.folder / "printed").read_text()
        return _Cost(*timing, memory)

    ours, theirs = bench.in_turns(
        repeats,
        ours=partial(run, HPCCONSOLE, "data"),
        theirs=partial(run, release.HPCCONSOLE, "old-data"),
    )
    line(f"{cases:,} packed cases: client CPU", ours.cpu, **{release.COMMIT: theirs.cpu})
    line("  wall time", ours.wall, **{release.COMMIT: theirs.wall})
    line("  memory", ours.memory, "MB", **{release.COMMIT: theirs.memory})


def _changed_copy(folder):
    """An older run with the same cases, in which one value in nine was 30% higher."""
    copy = shutil.copytree(folder, folder.with_name(f"2020{folder.name[4:]}"))
    (copy / "summary.json").unlink()
    for journal in copy.glob("journal-*"):
        journal.write_bytes(journal.read_bytes().replace(b",101.5", b",131.5"))
    return copy.name


def _console(bench):
    with Screen(bench, HPCCONSOLE) as screen:
        line("  console: Tests, from its start", screen.wait_for("curve:i=1"))
        screen.wait_for("run 2")
        line("    filter", screen.press("/i=3\r", "1,111 of "))
        line("    mark all", screen.press("a", "marked"))
    with Screen(bench, HPCCONSOLE, "--screen", "results") as screen:
        line("  console: Results, from its start", screen.wait_for("curve:i=1"))
        line("    Plots", screen.press("5", "at 16M"))
        line("    move the plot's cursor", screen.press("k"))
        line("    Logs", screen.press("4", "16777216"))
        screen.press("2", "curve:i=1")
        line("    failures only", screen.press("F", "curve:i=1000"))
        screen.press("F", "curve:i=11 ")
        line("    sort", screen.press("s", "curve:i=1000"))
        screen.press("s", "CASE^")
        line("    filter", screen.press("/i=3\r", "1,111 of "))
        screen.press("a", "marked")
        screen.press("r", "Please confirm")
        line("    rerun the marked", screen.press("y", "Rerunning"))
        keys = screen.key_times(12)
        line("    key, sorted and filtered while jobs end", median(keys))
        line("      worst", max(keys))


def watching(bench):
    """A job each, all held, so that following them brings no news."""
    words = ("run", "echo", "--extra-args=--hold")
    for cases in SIZES:
        bench.define(cases)
        trace = bench.folder / "trace"
        strace = ("strace", "-f", "-y", "-ttt", "-o", trace, "-e", "trace=%file,getdents64")
        bench.time(*strace, "timeout", "--foreground", "40", HPCCONSOLE, *words, status=124)
        calls = trace.read_text().splitlines()
        since = float(calls[-1].split()[1]) - 15
        calls = [text for text in calls if since < float(text.split()[1]) < since + 10]
        print(f"{cases:,} cases that wait")
        for where, folder in (("work directory", "work"), ("run's own folder", "data")):
            there = sum(f"{bench.folder}/{folder}/" in text for text in calls)
            line(f"  file calls in the {where}", there / 10, "/s")
        line("  cancel", bench.ours("cancel").wall)
        bench.lab.clear()


def large_output(bench):
    """The time that judging adds to writing the output."""
    for megabytes in (100, 1000):
        lines = f"(yes step 12 residual 0.001 and more words || true) | head -c {megabytes}M"
        bench.user.define(rf"""
            [tests.plain]
            command = "{lines}"
            [tests.judged]
            command = "{lines}; echo; echo rate 5"
            expect.not_stdout = 'ERROR'
            metrics.rate.pattern = '^rate (\d+)'
        """)
        plain = bench.ours("run", "plain")
        judged, memory = bench.ours_with_memory("run", "judged")
        line(f"{megabytes:,} MB of output: run", plain.wall)
        line("  with a pattern and a metric", judged.wall)
        line("    memory", memory, "MB")
        bench.each_of("logs judged --tail 10", "logs judged")
        shutil.rmtree(bench.user.workdir)
