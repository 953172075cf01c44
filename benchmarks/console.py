"""The console, beside turm and a bare Textual app."""

import sys
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks.bench import HERE, HPCCONSOLE, PEERS, line
from benchmarks.screen import Screen
from tests.support.tools import until

TURM = PEERS / "bin/turm"
BARE = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self):
        yield Static("Results")
Bare().run()
"""


class Seen(NamedTuple):
    visible: float
    megabytes: float = 0
    median_key: float = 0
    worst_key: float = 0


def watch(bench, argv, text, *, keys_for=0):
    with Screen(bench, *argv) as screen:
        visible = screen.wait_for(text)
        screen.rest(0.2)
        if keys_for:
            screen.press("jjjj")  # a move in the top rows would not count as a change
            screen.rest(0.2)
        keys = screen.key_times(keys_for) or [0]
        return Seen(visible, screen.megabytes, median(keys), max(keys))


def _bare_textual(bench):
    return watch(bench, [sys.executable, "-c", BARE], "Results")


def first_frame(bench):
    bench.user.stand_in("scontrol", "sleep 5")
    ours, bare, tests = bench.in_turns(
        3 * bench.repeats,
        ours=lambda: watch(bench, [HPCCONSOLE], "2 Results"),
        bare=lambda: _bare_textual(bench),
        tests=lambda: watch(bench, [HPCCONSOLE], "smoke.job"),
    )
    line("first frame, with a silent cluster", ours.visible, bare_Textual=bare.visible)
    line("  with its list of tests", tests.visible)


def _beside_turm(bench, what, text):
    """Keys are timed once, for 12 s, which spans a refresh of each."""
    viewers = {"ours": [HPCCONSOLE, "--screen", "queue"], "turm": [TURM]}
    ours, turm, bare = bench.in_turns(
        3 * bench.repeats,
        **{name: partial(watch, bench, argv, text) for name, argv in viewers.items()},
        bare=partial(_bare_textual, bench),
        clear=False,
    )
    line(f"{what}: visible", ours.visible, turm=turm.visible)
    line("  a bare Textual app's first frame", bare.visible, turm=turm.visible)
    ours, turm = (watch(bench, argv, text, keys_for=12) for argv in viewers.values())
    line("  median key", ours.median_key, turm=turm.median_key)
    line("  worst key", ours.worst_key, turm=turm.worst_key)
    line("  memory", ours.megabytes, "MB", turm=turm.megabytes)


def huge_queue(bench):
    # Each layout is made once and kept, so that neither viewer waits for the stand-in. Ours
    # draws a new delimiter at each start, which `tr` puts in.
    bench.user.stand_in(
        "squeue",
        rf"""
        words=("$@") swap=(cat) mark=${{words[-1]#--format=}} kept=HERE/turm
        if [[ ${{words[-1]}} == --format=* ]]; then
            mark=${{mark%%%i*}} kept=HERE/ours
            blank=QVWXYZ
            words[-1]=${{words[-1]//"$mark"/$blank}} swap=(env LC_ALL=C tr "$blank" "$mark")
        fi
        [[ -e $kept ]] ||
            {sys.executable} {HERE}/squeue.py 100000 "${{words[@]}}" >$kept
        exec "${{swap[@]}}" <$kept
        """,
    )
    for argv in ([HPCCONSOLE, "--screen", "queue"], [TURM]):
        watch(bench, argv, "1000005")
    _beside_turm(bench, "100,000 jobs", "1000005")
    with Screen(bench, HPCCONSOLE, "--screen", "queue") as screen:
        screen.wait_for("1000005")
        line("  sort", screen.press("S", "solver-99999"))
        line("  filter", screen.press("/solver-4242\r", "11 of"))
    line("  `queue --all`", bench.ours("queue", "--all").wall)


def real_queue(bench):
    submit = "seq 10000 | xargs -P4 -I. sbatch -Q -H -J solver -o /dev/null --wrap=true"
    bench.lab("bash", "-c", submit)
    _beside_turm(bench, "10,000 jobs on real Slurm", "solver")


def huge_log(bench):
    log = bench.folder / "huge.log"
    text = "step 1234 residual 0.000123456 time 0.5 and some more words to fill the line"
    bench.lab("bash", "-c", f"{{ yes {text} | head -c 1G; echo; echo THE-END; }} >{log}")
    bench.lab("sbatch", "-J", "solver", "-o", log, "--open-mode=append", "--wrap=sleep 900")
    until(lambda: bench.lab.jobs(states="R"))

    def ours(*flags):
        with Screen(bench, HPCCONSOLE, "--screen", "queue", *flags) as screen:
            screen.wait_for("solver")
            screen.rest(0.5)
            return Seen(screen.press("\r", "THE-END"), screen.megabytes)

    near, far, turm = bench.in_turns(
        min(bench.repeats, 3),
        near=ours,
        far=lambda: ours(*bench.over_ssh),
        turm=lambda: watch(bench, [TURM], "THE-END"),
        clear=False,
    )
    for where, seen in (("local", near), ("over SSH", far)):
        line(f"end of a 1 GB log, {where}", seen.visible, turm=turm.visible)
        line("  memory", seen.megabytes, "MB", turm=turm.megabytes)
    for where, flags in (("local", ()), ("over SSH", bench.over_ssh)):
        with Screen(bench, HPCCONSOLE, "--screen", "queue", *flags) as screen:
            screen.wait_for("solver")
            screen.press("\r", "THE-END")
            screen.press("g", "0%")
            screen.rest(0.5)
            line(f"  search through it, {where}", screen.press("/the-end\r", "THE-END"))


def idle(bench):
    """The two consoles are open at the same time."""
    bench.define(1, "sleep 60; echo hello")
    with Screen(bench, HPCCONSOLE) as resting, Screen(bench, HPCCONSOLE) as driving:
        screens = {"idle console": resting, "console driving a quiet run": driving}
        for screen in screens.values():
            screen.wait_for("connected")
            screen.rest(0.5)
        driving.press("\r", "1 running")
        driving.rest(8)
        before = {what: screen.cpu for what, screen in screens.items()}
        for _ in range(30):
            for screen in screens.values():
                screen.rest(0.5)
        for what, screen in screens.items():
            line(f"{what}, share of a core", (screen.cpu - before[what]) / 30 * 100, "%")
