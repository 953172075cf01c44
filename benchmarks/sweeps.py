"""Sweeps on a site with a prolog and a limit on running jobs, beside ReFrame's --distribute."""

import os
import pwd

from benchmarks.bench import Bench, line
from tests.support.lab import Lab

NODES, TESTS, PROLOG, MAX_JOBS = 32, 3, 2, 4


def under_limits(bench):
    prolog = bench.user.write("prolog", f"#!/bin/sh\nexec /bin/sleep {PROLOG}\n")
    prolog.chmod(0o755)
    extra = f"Prolog={prolog}\nAccountingStorageEnforce=limits"
    with Lab(nodes=NODES, extra=extra, accounting=True) as lab:
        me = pwd.getpwuid(os.getuid()).pw_name
        if me != "root":  # who has an association already
            lab("sacctmgr", "-i", "add", "user", me, "account=root")
        lab("sacctmgr", "-i", "modify", "user", me, "set", f"MaxJobs={MAX_JOBS}")
        _measure(Bench(bench.folder, lab, min(bench.repeats, 3)))


def _measure(bench):
    bench.define(TESTS)
    bench.user.write(
        "config/hpcconsole/tests/pair.toml",
        """
        [tests.pair]
        resources.time = "5m"
        command = "launch echo hello"
        expect.stdout = "^hello$"
        """,
    )
    sweep = ("run", "echo", "--each", "node")
    nodes, pairs, as_jobs, peer = bench.in_turns(
        nodes=lambda: bench.ours(*sweep),
        pairs=lambda: bench.ours("run", "pair", "--each", "pair"),
        as_jobs=lambda: bench.ours(*sweep, "--steps", "off"),
        peer=lambda: bench.reframe(TESTS, "--distribute=idle", "-r"),
    )
    line(f"{TESTS} tests on each of {NODES} nodes", nodes.wall, ReFrame=peer.wall)
    line("  with --steps off", as_jobs.wall)
    line("48 pairs", pairs.wall, node_sweep=nodes.wall)
