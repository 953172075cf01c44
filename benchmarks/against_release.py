"""Reading stored runs and judging output, side by side with the last release."""

import random
import re
import shutil
import subprocess
import sys
from functools import partial

from benchmarks import release
from benchmarks.bench import HERE, HPCCONSOLE, line
from benchmarks.growth import storing_afresh
from hpcconsole.api.prepared import prepare
from hpcconsole.store import folders
from tests.support import stored

OSU_TABLE = HERE.parent / "tests/data/osu/latency.txt"
SIZES = (5_000, 40_000)
MEGABYTES = 20
PATTERNS = {
    "alternatives in any case": ["(?i)error|fail"],
    "a number first": [r"\d+ errors"],
    "a class first": [r"\b[Nn]a[Nn]\b"],
    "a row of numbers": [r"^\s*\d+\s+[0-9.]+$"],
    "no word at all": [r"\w+=\w+;\w+"],
    "five at once": [r"(?i)fatal", r"\d+ errors", r"\b[Nn]a[Nn]\b", r"\S+ GB/s", r"^\s*Killed"],
}


def _old_home(bench):
    return {"XDG_DATA_HOME": str(bench.folder / "old-data")}


def _side_by_side(bench, *commands, repeats=None, status=0):
    old_home = _old_home(bench)
    for command in commands:
        words = command.split()
        ours, theirs = bench.in_turns(
            repeats,
            clear=False,
            ours=partial(bench.time, HPCCONSOLE, *words, status=status),
            theirs=partial(bench.time, release.HPCCONSOLE, *words, status=status, **old_home),
        )
        what = re.sub(r" \S*[:@]\S*", " CASE", command)
        line(f"  {what}", ours.wall, **{release.COMMIT: theirs.wall})


def _store(bench, make):
    """The only runs, of both versions, as they are once ended. Returns the id of a case."""
    release.install()
    shutil.rmtree(bench.folder / "old-data", ignore_errors=True)
    with storing_afresh(bench):
        make()
        for run_id in folders.ids():
            ended = folders.Stored(folders.root() / run_id)
            ended.save_summary()
            prepare(ended)
            release.copy_run(ended.folder, bench.folder / "old-data")
    bench.time(release.HPCCONSOLE, "runs", **_old_home(bench))  # which stores its summaries
    return ended.run.cases[7].id


def small_run(bench):
    release.install()
    bench.ours("run", "smoke")
    bench.time(release.HPCCONSOLE, "run", "smoke", **_old_home(bench))
    commands = ("--version", "runs", "show", "show --json", "logs smoke.job", "plot", "wait")
    exports = ("export", "export --format junit", "export --format html")
    _side_by_side(bench, *commands, *exports, "list", repeats=2 * bench.repeats)


def plain_runs(bench):
    """A curve of 23 sizes a case. One case in a hundred fails."""
    for cases in SIZES:
        print(f"{cases:,} cases")
        case = _store(bench, partial(stored.plain, cases))
        _side_by_side(bench, "show", f"show {case}", f"logs {case}", "plot")


def sweeps(bench):
    """Three rounds of pairs, with a curve each."""
    for cases in SIZES:
        print(f"{cases:,} cases")
        case = _store(bench, partial(stored.sweep, cases * 2 // 3, with_jobs=True))
        _side_by_side(bench, "show", f"logs {case}", "plot", "suspects")


def largest_run(bench):
    print("200,000 cases")
    case = _store(bench, partial(stored.plain, 200_000))
    _side_by_side(bench, "show", f"logs {case}", "plot", repeats=1)


def comparing(bench):
    """Curves of 25 sizes, in which one value in nine was 30% higher in the baseline."""
    for cases in SIZES:
        print(f"{cases:,} curves, {cases * 25:,} values")
        _store(bench, partial(_two_runs, cases))
        repeats = None if cases == SIZES[0] else 1
        _side_by_side(bench, "compare", repeats=repeats, status=1)


def _two_runs(cases):
    later = stored.plain(cases, sizes=[1 << power for power in range(25)])
    earlier = shutil.copytree(later, later.with_name("20200101-000000-0000"))
    journal = earlier / "journal-1.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b",101.5", b",131.5"))
    folders.label(earlier.name, baseline=True)


def _judging(bench, test, output, repeats=1):
    """The CPU seconds that today's code and the release take."""
    release.install()
    file = bench.user.write("judged.toml", f"[tests.judged]\n{test}\n")
    argv = ("-P", HERE / "judging.py", file, output, str(repeats))
    return [
        float(subprocess.check_output([python, *argv], env=bench.env()))
        for python in (sys.executable, release.PYTHON)
    ]


def _write_log(path):
    chance = random.Random(1)
    words = ("step", "Rank", "residual", "norm", "of", "solver", "iteration", "took", "and", "mesh")
    lines = (
        f"{' '.join(chance.choices(words, k=3))} {number} {chance.random():.4e}\n"
        for number in range(100_000)
    )
    block = "".join(lines).encode()
    path.write_bytes(block * round(MEGABYTES * 1e6 / len(block)))


def patterns(bench):
    """Lines of words and numbers, none of which matches."""
    output = bench.folder / "output"
    _write_log(output)
    a_gigabyte = 1e9 / output.stat().st_size
    for name, banned in PATTERNS.items():
        listed = ", ".join(f"'{pattern}'" for pattern in banned)
        ours, theirs = _judging(bench, f'command = "true"\nexpect.not_stdout = [{listed}]', output)
        grep = bench.time("grep", "-Ec", *_for_grep(banned), output, status=1).cpu
        peers = {release.COMMIT: theirs * a_gigabyte, "grep": grep * a_gigabyte}
        line(f"{name}, CPU a GB", ours * a_gigabyte, **peers)


def _for_grep(banned):
    for pattern in banned:
        if pattern.startswith("(?i)"):
            letters = pattern.removeprefix("(?i)")
            pattern = "".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in letters)
        yield from ("-e", pattern.replace(r"\d", "[0-9]"))


def readers(bench):
    osu = 'osu = { benchmark = "osu_latency" }\nresources.nodes = 2'
    metric = "command = 'true'\nmetrics.rate.pattern = '%s'"
    curve = "".join(f"{1 << power} 105.5\n" for power in range(25))
    for name, test, text in (
        ("one OSU table", osu, OSU_TABLE.read_text()),
        ("a case with one metric", metric % r"^rate (\S+)", "rate 105.5\n"),
        ("a case with a curve of 25", metric % r"^(?P<size>\d+) (?P<value>\S+)", curve),
    ):
        ours, theirs = _judging(bench, test, bench.user.write("output", text), repeats=100)
        line(f"{name}, CPU", ours * 1e6, "us", **{release.COMMIT: theirs * 1e6})
    noise = "# step 12 of the solver, and more words\n" * 500_000
    output = bench.user.write("output", noise + OSU_TABLE.read_text() + noise)
    ours, theirs = _judging(bench, osu, output)
    line("an OSU table in 40 MB of comments, CPU", ours, **{release.COMMIT: theirs})
