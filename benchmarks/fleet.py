"""Whole machines. The nodes come from a stand-in sinfo, and the results are synthetic."""

import shutil
import time
from contextlib import contextmanager
from functools import partial

from benchmarks.bench import HPCCONSOLE
from benchmarks.growth import at_two_sizes, commands, storing_afresh
from benchmarks.screen import Screen
from hpcconsole.api.prepared import prepare
from hpcconsole.store import folders
from hpcconsole.store.fleet import judge_run
from tests.support import checked, stored
from tests.support.relay import Relay

NODES, LEAF = 2_000, 32
SINFO = r"""
    layout=${*: -1}
    m=${layout:9:6}
    count=$(<HERE/nodes)
    if [[ " $* " != *" --Node "* ]]; then
        echo "${m}debug*${m}up${m}infinite${m}1-infinite$m$count"
        exit
    fi
    awk -v m="$m" -v count="$count" 'BEGIN { for (n = 1; n <= count; n++) print \
        m "debug*" m "n" n m "idle" m 64 m 256000 m "(null)" m "(null)" m "none" }'
"""
SCONTROL = """
    [[ $* == *"show topology"* ]] && exec cat HERE/topology
    exec $real "$@"
"""


def planning(bench):
    """What asks the cluster, and waits for no job. 20,000 nodes are too many for one check."""
    bench.user.stand_in("sinfo", SINFO)
    bench.user.stand_in("scontrol", SCONTROL)
    with _stand_ins_over_ssh(bench), Relay(bench.lab.ssh_port, round_trip=0.04) as relay:
        far = ("--ssh", "lab", "--ssh-config", relay.ssh_config(bench.lab, bench.folder / "far"))
        links = {"login node": (), "SSH, loopback": bench.over_ssh, "SSH, 40 ms": far}
        for link, flags in links.items():
            at_two_sizes(bench, 1_000, f"{link}: nodes", _describe, partial(_ask, flags=flags))


@contextmanager
def _stand_ins_over_ssh(bench):
    path = bench.lab.folder / "ssh/sshd_config"
    before = path.read_text()
    with bench.lab.stopped("sshd"):
        path.write_text(before.replace("SetEnv ", f"SetEnv PATH={bench.user.env['PATH']} "))
    try:
        yield
    finally:
        with bench.lab.stopped("sshd"):
            path.write_text(before)


def _describe(bench, count):
    leaves = [
        f"SwitchName=leaf{number} Level=0 Nodes=n[{first}-{min(count, first + LEAF - 1)}]"
        for number, first in enumerate(range(1, count, LEAF), 1)
    ]
    spine = f"SwitchName=spine Level=1 Nodes=n[1-{count}]"
    bench.user.write("topology", "\n".join([*leaves, spine]))
    bench.user.write("nodes", str(count))


def _ask(bench, _, flags):
    if flags:
        yield "a bare `ssh HOST true`", bench.time("ssh", "-F", flags[-1], "lab", "true").wall
    for text in (
        "nodes",
        "queue",
        "doctor --no-jobs",
        "check --dry-run",
        "run osu.bw --each pair --dry-run",
    ):
        yield text, bench.ours(*text.split(), *flags).wall
    with Screen(bench, HPCCONSOLE, "--screen", "nodes", *flags) as screen:
        yield "console: the nodes' states, from its start", screen.wait_for("idle:")
        screen.press("C", "Check the machine")
        yield "console: the plan of a full check", screen.press("full\r", "Go ahead?")


def check(bench):
    """Five tests a node, one of them of 60 facts, and three rounds of pairs. Each has a job."""
    at_two_sizes(bench, NODES, "a stored check: nodes", _store_checks, _read_check)


def _store_checks(bench, count):
    with storing_afresh(bench):
        run = checked.machine(count, LEAF, ("compute", "disk"), in_full=True)
        folder = folders.root() / run.id
        prepare(folders.Stored(folder))
        shutil.copytree(folder, folder.with_name(f"2020{run.id[4:]}"))


def _read_check(bench, _):
    yield from commands(bench, "show", "suspects", "facts", "show --node n3", "compare previous")
    yield from commands(bench, "pin", "plot", "plot -o plot.svg", "plot -o plot.png")
    yield from commands(bench, "export --table nodes", "export --table facts")
    yield from _hand_over(bench)
    with Screen(bench, HPCCONSOLE, "--screen", "nodes") as screen:
        yield "console: the findings, from its start", screen.wait_for("triad is 20%")
        yield "console: the table", screen.press("v", "WORST")
        yield "console: its worst key", max(screen.key_times(0.5))
        screen.press("g")
        yield "console: a node's page, with its past", screen.press("d", "It was bad in")
        screen.press("\x1b", "WORST")
        yield "console: the map", screen.press("v", "good:")
        yield "console: the map by a metric", screen.press("m", "against the median")
        yield "console: the metrics", screen.press("v", "MEDIAN")
        yield "console: the switches", screen.press("v", "OUTWARD")
        yield "console: the facts", screen.press("i", "bios")
    yield from _hand_over_in_the_console(bench)


def _hand_over_in_the_console(bench):
    for from_the_end, name in ((2, "page.html"), (4, "whole.zip")):
        (bench.folder / name).unlink(missing_ok=True)
        with Screen(bench, HPCCONSOLE, "--screen", "nodes") as screen:
            screen.wait_for("triad is 20%")
            screen.press("e", "Export run")
            screen.press("k" * from_the_end + "\r", "Export to")
            screen.press(f"\x15{name}", name)
            yield f"console: export {name}", screen.press("\r", "Exported to")
    elsewhere = bench.folder / "elsewhere"
    words = ("env", f"XDG_DATA_HOME={elsewhere}", HPCCONSOLE, "--screen", "history")
    with Screen(bench, *words) as screen:
        screen.wait_for("History")
        screen.press("O", "Each node")
        screen.press("whole.zip", "whole.zip")
        yield "console: import whole.zip", screen.press("\r", "passed")
    shutil.rmtree(elsewhere)


def _hand_over(bench):
    yield from commands(bench, "export -o report.html", "export -o bundle.zip")
    elsewhere = bench.folder / "elsewhere"
    imported = bench.ours("import", "bundle.zip", status=1, XDG_DATA_HOME=elsewhere)
    yield "import bundle.zip", imported.wall
    shutil.rmtree(elsewhere)


def pairs(bench):
    """Three rounds of pairs, with a curve of 23 sizes each."""
    at_two_sizes(bench, NODES, "a stored sweep of pairs: nodes", _store_sweep, _read_sweep)


def _store_sweep(bench, count):
    with storing_afresh(bench):
        run = stored.sweep(count, with_jobs=True)
        prepare(folders.Stored(folders.root() / run.id))
    return run


def _read_sweep(bench, run):
    began = time.perf_counter()
    judge_run(run, may_retest=True)
    yield "diagnose it", time.perf_counter() - began
    yield from _hand_over(bench)
