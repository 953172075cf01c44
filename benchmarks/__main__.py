"""Runs the benchmarks named on the command line, or all of them."""

import argparse
import compileall
import tempfile
from pathlib import Path

from benchmarks import console, runs, scale
from benchmarks.bench import HERE, Bench, install_peers
from tests.support.lab import Lab

BENCHMARKS = {
    "jobs": runs.short_cases,
    "local": runs.local,
    "verdict": runs.verdict_delay,
    "list": runs.listing,
    "link": runs.slow_link,
    "frame": console.first_frame,
    "queue": console.huge_queue,
    "real-queue": console.real_queue,
    "log": console.huge_log,
    "idle": console.idle,
    "large-run": scale.large_run,
    "watching": scale.watching,
    "many-runs": scale.many_runs,
    "fleet": scale.fleet,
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
            with tempfile.TemporaryDirectory(prefix="bench-") as folder:
                BENCHMARKS[name](Bench(Path(folder), lab, args.repeats))
            lab.clear()


main()
