"""A team's suite: many layered tests, and a study of scaling."""

import math

from benchmarks.bench import HPCCONSOLE
from benchmarks.growth import at_two_sizes, commands, storing_afresh
from benchmarks.screen import Screen
from hpcconsole.catalog.ids import case_id
from hpcconsole.readers.metrics import Series
from tests.support.nights import store_night

BASE = r"""
[tests.base]
command = './triad "$megabytes"'
params.megabytes = 1000
metrics.triad = { pattern = '^triad (\S+)', better = "higher" }
on.test.metrics.triad.reference = 410000
on."test:debug".env.OMP_PROC_BIND = "spread"
"""
EXTENDING = """
[tests.site-{number}]
extends = "base"
params.megabytes = {number}
on.test.resources.time = "{number}s"
"""
WIDTHS = [1 << power for power in range(10)]


def layers(bench):
    """Each test extends another, and has keys for its cluster and for a partition."""
    at_two_sizes(bench, 200, "layered tests", _define, _list)


def _define(bench, count):
    bench.user.define(BASE + "".join(EXTENDING.format(number=n + 60) for n in range(count)))


def _list(bench, _):
    yield from commands(bench, "list site-*", "list site-* --explain", "list site-* --json")
    yield from commands(bench, "run site-77 --dry-run", "run site-* --dry-run")
    with Screen(bench, HPCCONSOLE) as screen:
        yield "console: Tests, from its start", screen.wait_for("site-6")


def scaling(bench):
    at_two_sizes(bench, 2_000, "a study of scaling: cases", _store_study, _plot)


def _store_study(bench, count):
    results = {
        case_id("solver", {"mesh": str(mesh), "nodes": str(nodes)}): [
            Series.of("rate", [math.sqrt(nodes) * (mesh + 100)], unit="GFLOP/s", better="higher")
        ]
        for mesh in range(count // len(WIDTHS))
        for nodes in WIDTHS
    }
    with storing_afresh(bench):
        store_night(results)


def _plot(bench, _):
    yield from commands(bench, "plot --x nodes", "plot --x nodes -o plot.png", "pin")
    yield from commands(bench, "export --params", "export -o report.html")
    with Screen(bench, HPCCONSOLE, "--screen", "plots") as screen:
        yield "console: Plots, from its start", screen.wait_for("GFLOP/s")
        yield "console: by a parameter", screen.press("X", "by mesh")
