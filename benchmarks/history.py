"""Every command on a small run, and those that look at many runs or files."""

import shutil

from benchmarks.bench import HERE, HPCCONSOLE, line
from benchmarks.screen import Screen

OSU_OUTPUT = HERE.parent / "tests/data/osu/latency.txt"


def small_run(bench):
    bench.each_of("run smoke", "label --baseline", "run smoke", "rerun --case smoke.job")
    bench.each_of("list", "wait", "cancel", "runs", "show", "logs smoke.job", "plot")
    bench.each_of("doctor --no-jobs", "compare", "export", "export --format html")
    bench.each_of("queue", "nodes", "undo", "schema", "completion bash", "init --cluster new")


def many_runs(bench):
    bench.ours("run", "smoke")
    (first,) = bench.user.runs()
    for total in (500, 5_000):
        for number in range(len(bench.user.runs()), total):
            copy = shutil.copytree(first, first.with_name(f"20200101-000000-{number:04x}"))
            summary = copy / "summary.json"
            summary.write_text(summary.read_text().replace(first.name, copy.name))
        print(f"{total:,} stored runs")
        bench.each_of("runs", "show", "plot --trend", "prune --older-than 0s --dry-run")
        bench.each_of(f"label 20200101-000000-0001 --baseline --name n{total}", "compare")
        with Screen(bench, HPCCONSOLE, "--screen", "history") as screen:
            line("  console: History, from its start", screen.wait_for("smoke.job"))


def imports(bench):
    text = OSU_OUTPUT.read_text()
    for total in (500, 5_000):
        files = [bench.user.write(f"osu/{number}.txt", text) for number in range(total)]
        line(f"import of {total:,} OSU files", bench.ours("import", *files).wall)
