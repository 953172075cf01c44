"""Every command on a small run, and those that look at many runs or files."""

import os
import random
import shutil
from unittest import mock

from benchmarks.bench import HERE, HPCCONSOLE, line
from benchmarks.screen import Screen
from hpcconsole.readers.metrics import Series
from hpcconsole.store import folders
from tests.support import stored
from tests.support.nights import store_night

OSU_OUTPUT = HERE.parent / "tests/data/osu/latency.txt"


def small_run(bench):
    bench.each_of("run smoke", "label --baseline", "run smoke", "rerun --case smoke.job")
    bench.each_of("list", "wait", "cancel", "runs", "show", "logs smoke.job", "plot")
    bench.each_of("doctor --no-jobs", "compare", "export", "export --format html")
    bench.each_of("queue", "nodes", "undo", "schema", "completion bash", "init --cluster new")


def many_runs(bench):
    bench.ours("run", "smoke")
    (first,) = bench.user.runs()
    node = bench.user.rows()[0]["nodes"].partition(",")[0]
    for total in (500, 5_000):
        for number in range(len(bench.user.runs()), total):
            copy = shutil.copytree(first, first.with_name(f"20200101-000000-{number:04x}"))
            summary = copy / "summary.json"
            summary.write_text(summary.read_text().replace(first.name, copy.name))
        print(f"{total:,} stored runs")
        bench.each_of("runs", "show", "plot --trend", "prune --older-than 0s --dry-run")
        bench.each_of(
            "compare previous --quiet", f"show --node {node}", f"show --node {node} --json"
        )
        bench.each_of(f"label 20200101-000000-0001 --baseline --name n{total}", "compare")
        with Screen(bench, HPCCONSOLE, "--screen", "history") as screen:
            line("  console: History, from its start", screen.wait_for("smoke.job"))


def nightly(bench):
    """`compare` with a history to fit to. The first one makes the indexes, as a run's end does."""
    chance, sizes = random.Random(1), [1 << power for power in range(25)]
    for cases, nights in ((5_000, 31), (40_000, 13)):
        with mock.patch.dict(os.environ, bench.env()):
            shutil.rmtree(folders.root(), ignore_errors=True)
            for _ in range(nights):
                store_night({f"curve:i={case}": [_curve(chance, sizes)] for case in range(cases)})
        print(f"{nights} nights of {cases:,} curves")
        line("  compare previous, with no index", bench.ours("compare", "previous").wall)
        timing, memory = bench.ours_with_memory("compare", "previous")
        line("  compare previous", timing.wall)
        line("    memory", memory, "MB")


def _curve(chance, sizes):
    values = [round(chance.gauss(100, 1), 1) for _ in sizes]
    return Series.of("rate", values, better="higher", sizes=sizes, step=0.1)


def node_past(bench):
    """Each run is a sweep of 2,000 nodes in pairs. They are hard links to one, to save room."""
    with mock.patch.dict(os.environ, bench.env()):
        first = folders.root() / stored.sweep(2_000).id
    line("a sweep of 2,000 nodes: show --node, with no index", bench.ours("show", "--node=n7").wall)
    for number in range(1, 5_000):
        copy = first.with_name(f"20200101-000000-{number:04x}")
        shutil.copytree(first, copy, copy_function=os.link)
    print("5,000 such sweeps")
    bench.each_of("show --node n1", "show --node n7", "show --node n1 --json")


def imports(bench):
    text = OSU_OUTPUT.read_text()
    for total in (500, 5_000):
        files = [bench.user.write(f"osu/{number}.txt", text) for number in range(total)]
        line(f"import of {total:,} OSU files", bench.ours("import", *files).wall)
