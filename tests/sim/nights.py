"""Simulated nightly histories of many metrics, put through the real comparison."""

from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis.comparing.changes import CaseResult, ChangeKind, Night, RunResults
from hpcconsole.diagnosis.comparing.compare import compare
from hpcconsole.diagnosis.comparing.values import Values
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.metrics import Series

METRICS = 300
STEADY = 0.005
"""The largest spread of a metric that counts as steady."""
NOISES = ("normal", "heavy tails", "wandering", "alike")


class Suite:
    """Its metrics spread by 0.1% to 8%, evenly on a log scale. Half are rates and half times.

    With the noise `alike`, all spread by 0.5%, as one test does on like nodes.
    """

    def __init__(self, seed, nights, noise="normal"):
        chance = np.random.default_rng(seed)
        self.chance = chance
        self.spreads = np.exp(chance.uniform(np.log(0.001), np.log(0.08), METRICS))
        if noise == "alike":
            self.spreads[:] = STEADY
        self.higher = np.arange(METRICS) % 2 == 0
        draws = chance.normal(size=(nights, METRICS))
        if noise == "heavy tails":
            draws = chance.standard_t(8, draws.shape) * 0.75**0.5
        if noise == "wandering":  # each night keeps half of the one before
            for night in range(1, nights):
                draws[night] = 0.5 * draws[night - 1] + 0.75**0.5 * draws[night]
        self.figures = 10 ** chance.uniform(0, 5, METRICS) * np.exp(draws * self.spreads)

    def some(self, most_spread, least_spread=0.0):
        fitting = np.flatnonzero((self.spreads <= most_spread) & (self.spreads > least_spread))
        return self.chance.permutation(fitting)[:20]

    def worsen(self, metrics, nights, share):
        self.figures[nights, metrics] *= np.where(self.higher[metrics], 1 - share, 1 + share)

    def changes(self):
        """Of the last night against the one before, each with its metric's number."""
        better = ["higher" if higher else "lower" for higher in self.higher]
        first = Values.of([Series.of("m", [1], better=each, step=1e-9)] for each in better)
        nights = [
            Values(first.headings, first.shapes, first.track_bytes, row.tobytes())
            for row in self.figures
        ]
        ids = [str(number) for number in range(METRICS)]
        cases = [CaseResult(each, each, (), Status.PASSED) for each in ids]
        history = [Night("\n".join(ids), values) for values in reversed(nights[:-1])]
        old, new = (RunResults(cases, values) for values in nights[-2:])
        return [(each.kind, int(each.case)) for each in compare(old, new, None, history).changes]


class Rate(NamedTuple):
    hits: int
    tries: int

    @property
    def share(self):
        return self.hits / self.tries

    def __str__(self):
        return f"{self.share:.1%}" if self.tries else ""


def false_alarms(seeds, nights, noise="normal"):
    """The healthy nights on which `compare` would exit 1. `nights` come before that one."""
    found = (Suite(seed, nights + 1, noise).changes() for seed in seeds)
    return Rate(sum(any(kind.is_regression for kind, _ in each) for each in found), len(seeds))


def _found(seeds, nights, noise, fault, kinds):
    hits = tries = 0
    for seed in seeds:
        suite = Suite(seed, nights + 1, noise)
        faulty = set(fault(suite).tolist())
        hits += len(faulty & {metric for kind, metric in suite.changes() if kind in kinds})
        tries += len(faulty)
    return Rate(hits, tries)


def losses_found(seeds, nights, noise="normal", *, bad_night=False):
    """A steady metric loses 3% on the last night. It may have lost 30% for one night before."""

    def fault(suite):
        metrics = suite.some(STEADY)
        suite.worsen(metrics, -1, 0.03)
        if bad_night:
            suite.worsen(metrics, suite.chance.integers(0, nights - 1), 0.3)
        return metrics

    return _found(seeds, nights, noise, fault, {ChangeKind.WORSE})


def noisy_losses_found(seeds, nights, noise="normal"):
    """A metric that spreads by 2% to 4% loses 30% on the last night."""

    def fault(suite):
        metrics = suite.some(0.04, 0.02)
        suite.worsen(metrics, -1, 0.3)
        return metrics

    return _found(seeds, nights, noise, fault, {ChangeKind.WORSE})


def drifts_found(seeds, nights, noise="normal", *, a_night=0.004, lasting=20):
    """A steady metric has lost so much a night, for the last nights."""

    def fault(suite):
        metrics = suite.some(STEADY)
        for night in range(min(lasting, nights)):
            suite.worsen(metrics, slice(-1 - night, None), a_night)
        return metrics

    return _found(seeds, nights, noise, fault, {ChangeKind.DRIFT, ChangeKind.WORSE})
