"""How often the diagnosis is right, on simulated fleets: python -m benchmarks.verdicts

It needs no scheduler. docs/accuracy.md has the results and the method.
"""

import argparse
import time
from collections import Counter

from hpcconsole.diagnosis.judge import judge
from tests.sim import fleet_goals as goals
from tests.sim.fleet import Fleet
from tests.sim.fleet_noise import REAL

# The rules were tuned on seeds under 1,000 and on those of the tests, which begin at 500,000.
FIRST_SEED = 1_000_000
FLEETS = {
    "node": {2: 500, 4: 500, 8: 400, 16: 400, 64: 200, 512: 60, 4096: 16, 20_000: 6},
    "pair": {4: 250, 8: 200, 16: 200, 64: 100, 512: 24, 4096: 5, 20_000: 1},
}
UPLINKS = {(16, 4): 200, (64, 8): 100, (512, 32): 20}


def total(options, scenario, count, *arguments, **keywords):
    seeds = range(options.seed, options.seed + max(1, round(count * options.scale)))
    return sum((scenario(*arguments, seed, **keywords) for seed in seeds), Counter())


def row(*cells):
    print("|", " | ".join(f"{c:,}" if isinstance(c, int) else c for c in cells), "|", flush=True)


def share(counts, part, whole):
    return f"{counts[part]:,} of {counts[whole]:,}"


def nodes(options):
    row(
        "Each",
        "Nodes",
        "Healthy nodes called bad",
        "Healthy fleets with a finding",
        "Slow nodes found",
        "Of those, bad",
        "Retests a case",
    )
    overall = Counter()
    for each, sizes in FLEETS.items():
        for size, count in sizes.items():
            sound = total(options, goals.healthy, count, size, each)
            found = sound + total(options, goals.with_slow_nodes, count, size, each)
            overall += found
            _node_row(each, size, found)
    _node_row("all", "", overall)


def _node_row(each, size, found):
    row(
        each,
        size,
        share(found, "bad", "nodes"),
        share(found, "with_findings", "fleets"),
        f"{found['found'] / found['slow']:.1%} of {found['slow']:,}",
        f"{found['found_bad'] / max(1, found['found']):.1%}",
        f"{found['retests'] / found['cases']:.2f}",
    )


def uplinks(options):
    row("Nodes", "A leaf", "Topology", "Blamed rightly", "A node called bad", "No finding")
    for topology in (True, False):
        for (size, leaf), count in UPLINKS.items():
            count = count if topology else count / 2
            found = total(options, goals.with_slow_uplink, count, size, leaf, topology=topology)
            known = "known" if topology else "unknown"
            row(
                size,
                leaf,
                known,
                share(found, "blamed", "fleets"),
                found["accused"],
                found["missed"],
            )


def culprits(options):
    found = total(options, goals.with_culprits, 60, 1024)
    rounds = ", ".join(f"{found[key]} in {key}" for key in sorted(found) if "rounds" in key)
    print(f"Up to three culprits among 1,024 nodes: {share(found, 'named', 'fleets')}; {rounds}")


def speed(options):
    for each in ("node", "pair"):
        for name in ("cloud STREAM", "cloud STREAM, with dips"):
            fleet = Fleet(20_000, REAL[name], options.seed, leaf=32 if each == "pair" else 0)
            fleet.sizes, fleet.faults.slow = goals.CURVE, dict.fromkeys(fleet.nodes[::100], 0.8)
            fleet.run_cases(each)
            first = _seconds(fleet)
            fleet.settle()
            times = f"{first:.2f} s of CPU, and {_seconds(fleet):.2f} s with the retests"
            print(f"20,000 nodes, 23 sizes, each {each}, {name}: {times}", flush=True)


def _seconds(fleet):
    began = time.process_time()
    judge(fleet.evidence())
    return time.process_time() - began


def main():
    parts = {part.__name__: part for part in (nodes, uplinks, culprits, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seed", type=int, default=FIRST_SEED, help="the first of the seeds")
    parser.add_argument("--scale", type=float, default=1, help="so many times as many fleets")
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options)
            print()


if __name__ == "__main__":
    main()
