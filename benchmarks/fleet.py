"""Whole machines. The nodes come from a stand-in sinfo, and the results are synthetic."""

import os
import time
from unittest import mock

from benchmarks.bench import HPCCONSOLE, line
from benchmarks.screen import Screen
from hpcconsole.store.fleet import judge_run
from tests.support import stored

SINFO = r"""
    layout=${*: -1}
    m=${layout:9:6}
    if [[ " $* " != *" --Node "* ]]; then
        echo "${m}debug*${m}up${m}infinite${m}1-infinite$m$NODES"
        exit
    fi
    awk -v m="$m" -v count="$NODES" 'BEGIN { for (n = 1; n <= count; n++) print \
        m "debug*" m "n" n m "idle" m 64 m 256000 m "(null)" m "(null)" m "none" }'
"""


def sweeps(bench):
    bench.user.stand_in("sinfo", SINFO)
    for count in (2_000, 20_000):
        bench.user.env["NODES"] = str(count)
        print(f"{count:,} nodes")
        bench.each_of("nodes", "run osu.bw --each pair --dry-run")
        with mock.patch.dict(os.environ, bench.user.env):
            old, new = stored.sweep(count), stored.sweep(count)
        began = time.perf_counter()
        judge_run(new, may_retest=True)
        line("  diagnose three rounds of curves", time.perf_counter() - began)
        bench.each_of("suspects", "export --format html", f"compare {old.id}")
        _console(bench)


def _console(bench):
    with Screen(bench, HPCCONSOLE, "--screen", "nodes") as screen:
        line("  console: the map, from its start", screen.wait_for("good:"))
        line("    worst key", max(screen.key_times(2)))
        screen.press("n")
        line("    open a bad node", screen.press("\r", "Earlier runs"))
        screen.wait_for("bad: 3 failed")
        screen.press("\x1b", "Verdicts")
        line("    by metric", screen.press("m", "against the median"))
        line("    by state", screen.press("v", "idle:"))
        line("    a pair's curve, with the median", screen.press("5", "median of like"))
