"""How often `compare` is right about simulated nightly histories.

It needs no scheduler. docs/accuracy.md has the results and the method.
"""

import argparse

from tests.sim import nights

HEADINGS = (
    "Noise",
    "Earlier runs",
    "Healthy nights with an alarm",
    "3% loss found",
    "The same, after a bad night",
    "30% loss of a noisy metric",
    "Drift found",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1_000_000, help="the first")
    parser.add_argument("--suites", type=int, default=300, help="healthy ones a row")
    args = parser.parse_args()
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    seed = args.seed
    for noise in nights.NOISES:
        for count in (5, 7, 10, 14, 30, 60) if noise == "normal" else (10, 30):
            seeds = range(seed, seed := seed + args.suites)
            few = seeds[: args.suites // 10]
            rates = (
                nights.false_alarms(seeds, count, noise),
                nights.losses_found(few, count, noise),
                nights.losses_found(few, count, noise, bad_night=True),
                nights.noisy_losses_found(few, count, noise),
                nights.drifts_found(few, count, noise),
            )
            cells = " | ".join(map(str, rates))
            print(f"| {noise} | {count} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
