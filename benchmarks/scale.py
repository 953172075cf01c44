"""Every command and screen, at the usual size and at ten times that."""

import os
import shutil
import time
from statistics import median

from benchmarks.bench import HPCCONSOLE, line
from benchmarks.screen import Screen
from hpcconsole.results.diagnosis import diagnose
from hpcconsole.runs.sweep import pairs
from tests.support.fleet import Fleet

CURVE = r"""
    [tests.curve]
    matrix.i = %s
    command = '''
    for ((s = 0; s < 25; s++)); do echo "$((1 << s)) $((RANDOM %% 9 + 100)).5"; done
    ((i %% 100))
    '''
    metrics.rate = { pattern = '^(?P<size>\d+) (?P<value>\S+)', better = "higher" }
"""


def files_under(folder):
    return sum(len(folders) + len(names) for _, folders, names in os.walk(folder))


def large_run(bench):
    """25 numbers a case, so 40,000 cases hold a million. One case in a hundred fails."""
    user = bench.user
    for cases in (4_000, 40_000):
        user.define(CURVE % list(range(cases)))
        line(f"{cases:,} cases: list", bench.ours("list", "curve").wall)
        ran = bench.ours("run", "curve", "--pack", status=1)
        line("  run --pack on Slurm", ran.wall)
        line("    client CPU", ran.cpu)
        line("    memory", ran.megabytes, "MB")
        folder = user.runs()[-1]
        line("    files here", files_under(folder), "")
        line("    files on the cluster", files_under(user.workdir / folder.name), "")
        for words in (
            ("show",),
            ("logs", "curve:i=7"),
            ("plot",),
            ("export",),
            ("export", "--table", "metrics"),
            ("export", "--table", "metrics", "--format", "json"),
            ("export", "--format", "junit"),
            ("export", "--format", "html"),
            ("compare", "latest", "latest"),
        ):
            line(f"  {' '.join(words)}", bench.ours(*words).wall)
        with Screen(bench, HPCCONSOLE, "--screen", "results") as screen:
            line("  console: open the run", screen.wait_for("curve:i=1"))
            line("    plots", screen.press("5", "at 16M"))
            line("    move the plot's cursor", screen.press("k"))
            screen.press("2", "curve:i=1")
            line("    failures only", screen.press("F", "curve:i=1000"))
            screen.press("F", "passed  curve:i=1")
            line("    sort", screen.press("s", "curve:i=1000"))
            screen.press("s", "CASE^")
            line("    filter", screen.press("/i=3\r", " of "))
            screen.press("a", "marked")
            screen.press("r", "Rerunning")
            keys = screen.key_times(8)
            line("    key, sorted and filtered while jobs end", median(keys))
            line("      worst", max(keys))
        bench.ours("cancel")
        line("  rerun of the failed and cancelled", bench.ours("rerun", status=1).wall)


def watching(bench):
    """What following 40,000 cases, a job each, asks of the work directory while none has news."""
    bench.define(40_000)
    trace = bench.folder / "trace"
    strace = ("strace", "-f", "-y", "-ttt", "-o", trace, "-e", "trace=%file,getdents64")
    words = ("run", "echo", "--extra-args=--hold")
    bench.time(*strace, "timeout", "--foreground", "50", HPCCONSOLE, *words, status=124)
    calls = [
        text
        for text in trace.read_text().splitlines()
        if str(bench.user.workdir) in text or '"inbox"' in text
    ]
    times = [float(text.split()[1]) for text in calls]
    line("watching 40,000 cases: file calls", sum(t > times[-1] - 10 for t in times) / 10, "/s")


def many_runs(bench):
    bench.ours("run", "smoke")
    (first,) = bench.user.runs()
    for total in (500, 5_000):
        for number in range(len(bench.user.runs()), total):
            copy = shutil.copytree(first, first.with_name(f"20200101-000000-{number:04x}"))
            summary = copy / "summary.json"
            summary.write_text(summary.read_text().replace(first.name, copy.name))
        line(f"{total:,} stored runs: runs", bench.ours("runs").wall)
        line("  show", bench.ours("show").wall)
        line("  plot --trend", bench.ours("plot", "--trend").wall)
        line("  prune --dry-run", bench.ours("prune", "--older-than", "0s", "--dry-run").wall)
        with Screen(bench, HPCCONSOLE, "--screen", "history") as screen:
            line("  console: History", screen.wait_for("smoke.job"))


def fleet(bench):
    """The nodes come from a stand-in sinfo, and the results are synthetic."""
    bench.user.stand_in(
        "sinfo",
        r"""
        layout=${*: -1}
        awk -v m="${layout:9:6}" -v count="$NODES" 'BEGIN { for (n = 1; n <= count; n++) print \
            m "debug*" m "infinite" m "n" n m "idle" m 64 m 256000 m "(null)" m "(null)" m "none" }'
        """,
    )
    for count in (2_000, 20_000):
        bench.user.env["NODES"] = str(count)
        words = ("run", "osu.bw", "--each", "pair", "--dry-run")
        line(f"{count:,} nodes: plan pairs and write scripts", bench.ours(*words).wall)
        machine = Fleet(count, 1, curves=True)
        trials = [machine.trial(pair) for pair in pairs(machine.nodes, 3, 0)]
        began = time.perf_counter()
        diagnose(trials, machine.hardware, may_retest=True)
        line("  diagnose", time.perf_counter() - began)
        with Screen(bench, HPCCONSOLE, "--screen", "nodes") as screen:
            line("  console: the map", screen.wait_for("idle:"))
            line("    key", median(screen.key_times(2)))
