"""Runs the benchmarks named on the command line, or all of them."""

import argparse
import compileall
import tempfile
import time
from pathlib import Path

from benchmarks import (
    against_release,
    burn_in,
    console,
    fleet,
    history,
    large_runs,
    runs,
    suite,
    sweeps,
)
from benchmarks.bench import HERE, Bench, install_peers
from tests.support.lab import Lab

BENCHMARKS = {
    "jobs": runs.short_cases,
    "array": runs.beside_an_array,
    "sweep": sweeps.under_limits,
    "local": runs.local,
    "verdict": runs.verdict_delay,
    "list": runs.listing,
    "link": runs.slow_link,
    "frame": console.first_frame,
    "queue": console.huge_queue,
    "real-queue": console.real_queue,
    "log": console.huge_log,
    "idle": console.idle,
    "small-run": history.small_run,
    "large-run": large_runs.large_run,
    "client": large_runs.client_cpu,
    "client-large": large_runs.client_cpu_large,
    "start-up": against_release.small_run,
    "stored": against_release.plain_runs,
    "stored-sweep": against_release.sweeps,
    "stored-largest": against_release.largest_run,
    "compare": against_release.comparing,
    "patterns": against_release.patterns,
    "readers": against_release.readers,
    "watching": large_runs.watching,
    "output": large_runs.large_output,
    "many-runs": history.many_runs,
    "nightly": history.nightly,
    "node-past": history.node_past,
    "import": history.imports,
    "planning": fleet.planning,
    "check": fleet.check,
    "pairs": fleet.pairs,
    "burn-in": burn_in.burn_in,
    "layers": suite.layers,
    "scaling": suite.scaling,
}


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    if unknown := set(args.names) - BENCHMARKS.keys():
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    install_peers()
    compileall.compile_dir(HERE.parent / "hpcconsole", quiet=1)  # as pip did for the peers
    with Lab() as lab:
        for name in args.names or BENCHMARKS:
            print(f"\n== {name}", flush=True)
            began = time.perf_counter()
            with tempfile.TemporaryDirectory(prefix="bench-") as folder:
                BENCHMARKS[name](Bench(Path(folder), lab, args.repeats))
            lab.clear()
            print(f"({name} took {time.perf_counter() - began:.0f} s)", flush=True)


main()
