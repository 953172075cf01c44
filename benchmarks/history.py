"""Every command on a small run, and those that look at many runs or files."""

import os
import random
import shutil

from benchmarks.bench import HERE, HPCCONSOLE
from benchmarks.growth import at_two_sizes, commands, storing_afresh
from benchmarks.screen import Screen
from hpcconsole.api.prepared import prepare
from hpcconsole.readers.metrics import Series
from hpcconsole.store import folders
from tests.support import stored
from tests.support.nights import store_night

DATA = HERE.parent / "tests/data"
NIGHTS = 15


def small_run(bench):
    bench.each_of("run smoke", "label --baseline", "run smoke", "rerun --case smoke.job")
    bench.each_of("list", "wait", "cancel", "runs", "show", "logs smoke.job", "plot", "pin")
    bench.each_of("doctor --no-jobs", "compare", "export", "export --format html")
    bench.each_of("plot -o plot.svg", "export -o bundle.zip", "import bundle.zip")
    bench.each_of("run node.facts --each node", "facts", "suspects", "check --dry-run")
    bench.each_of("run smoke.job --repeat 3", "show", "export --table rounds")
    bench.each_of("queue", "nodes", "undo", "schema", "completion bash", "init --cluster new")


def many_runs(bench):
    bench.ours("run", "smoke")
    at_two_sizes(bench, 500, "stored runs", _copy_latest, _look_through)


def _copy_latest(bench, total):
    """The copies are older, and are hard links, to save time and room."""
    runs = bench.user.runs()
    for number in range(len(runs), total):
        copy = runs[-1].with_name(f"20200101-000000-{number:04x}")
        shutil.copytree(runs[-1], copy, copy_function=os.link)


def _look_through(bench, _):
    yield from commands(bench, "runs", "show", "plot --trend", "prune --older-than 0s --dry-run")
    yield from commands(bench, "compare previous", "label --name tonight")
    (bench.user.runs()[-1] / "labels.json").unlink()  # or the next copies would have its name
    with Screen(bench, HPCCONSOLE, "--screen", "history") as screen:
        yield "console: History, from its start", screen.wait_for("smoke.job")


def node_past(bench):
    with storing_afresh(bench):
        prepare(folders.Stored(folders.root() / stored.sweep(2_000).id))
    at_two_sizes(bench, 500, "stored sweeps of 2,000 nodes", _copy_latest, _look_up_nodes)


def _look_up_nodes(bench, _):
    for what, words in {
        "show --node, of a good one": "--node n1",
        "show --node, of one that is always bad": "--node n7",
        "show --node --json": "--node n1 --json",
    }.items():
        yield what, bench.ours("show", *words.split()).wall


def nightly(bench):
    """`compare` with a history to fit to."""
    at_two_sizes(bench, 500, f"{NIGHTS} nights: curves a night", _store_nights, _compare_nights)


def _store_nights(bench, cases):
    chance, sizes = random.Random(1), [1 << power for power in range(25)]
    curves = [_curve(chance, sizes) for _ in range(2_000)]
    with storing_afresh(bench):
        for _ in range(NIGHTS):
            night = store_night({f"curve:i={i}": [chance.choice(curves)] for i in range(cases)})
            prepare(folders.Stored(folders.root() / night))


def _curve(chance, sizes):
    values = [round(chance.gauss(100, 1), 1) for _ in sizes]
    return Series.of("rate", values, better="higher", sizes=sizes, step=0.1)


def _compare_nights(bench, _):
    yield from commands(bench, "compare previous", "plot --trend --case curve:i=7", "pin")
    with Screen(bench, HPCCONSOLE, "--screen", "history") as screen:
        screen.wait_for("nightly")
        yield "console: compare", screen.press("=", "no verdict changed")


def imports(bench):
    at_two_sizes(bench, 500, "files", _write_outputs, _import)


def _write_outputs(bench, count):
    """Returns their paths by program."""
    samples = {"OSU": "osu/latency.txt", "STREAM": "readers/stream/made-up.txt"}
    return {
        program: [bench.user.write(f"{program}/n{number}.txt", text) for number in range(count)]
        for program, sample in samples.items()
        for text in [(DATA / sample).read_text()]
    }


def _import(bench, files):
    yield "import of OSU's", bench.ours("import", *files["OSU"]).wall
    yield (
        "import --each node of STREAM's",
        bench.ours("import", "--each=node", *files["STREAM"]).wall,
    )
