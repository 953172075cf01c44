"""How far a figure must move to count, by what it did in earlier runs, here called nights."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis.comparing.values import Flags, Floats, Indexes, distinct

FEWEST_NIGHTS = 5
LEAST_CHANGE = 0.02
"""However steady a figure has been, a smaller change is worth nobody's morning."""
_NOISE_NIGHTS = 30
_LEVEL_NIGHTS = 12
_FALSE_ALARMS = 0.001
"""The chance that a test takes noise for a loss, in any of a comparison's metrics.

It is set low, since real noise has heavier tails than the normal distribution.
"""
RARE = 3.3
"""The standard deviations that one figure passes once in 2,000 nights."""
_STEADY_LIMIT = 0.023
"""It catches a loss of 3%. A figure for which it is RARE gets it, among however many others."""
_MOST_SPREADS = 7
_FAMILY = 20
"""So many figures of one metric show how much their spreads differ."""
_LEAST_BORROWED, _MOST_BORROWED = 3, 30
"""Degrees of freedom. A family that is worth fewer is too mixed to say anything."""
_MEDIAN_VARIANCE = 1.57  # times that of a mean
_ROWS_AT_A_TIME = 8192  # they stay in the CPU's cache


class Noise(NamedTuple):
    """An item a figure."""

    level: Floats
    """The median of its last nights."""
    spread: Floats
    """Its standard deviation from night to night."""
    freedom: Floats
    """The degrees of freedom of that. The fewer, the more spreads a limit must be."""
    nights: int
    normal: float
    """The spreads that it would take, were they known exactly."""

    def from_level(self, least: Floats, unfitted: Floats) -> Floats:
        """How far a night must be from the level to count."""
        uncertain_level = (1 + _MEDIAN_VARIANCE / min(self.nights, _LEVEL_NIGHTS)) ** 0.5
        return self._limit(self.spread * uncertain_level, least, unfitted)

    def between_nights(self, least: Floats, unfitted: Floats) -> Floats:
        """How far two nights must be apart to count."""
        return self._limit(self.spread * 2**0.5, least, unfitted)

    def _limit(self, spread: Floats, least: Floats, unfitted: Floats) -> Floats:
        # Only noise may raise a limit over the unfitted one. A mere lack of nights may not.
        most = np.maximum(unfitted, _MOST_SPREADS * spread)
        steady = student(RARE, self.freedom) * spread <= _STEADY_LIMIT
        most = np.where(steady, _STEADY_LIMIT, most)
        limit = np.minimum(student(self.normal, self.freedom) * spread, most)
        return np.maximum(least, limit)


class Families(NamedTuple):
    """An item a figure."""

    number: Indexes
    """Equal for the same metric at the same size, in whichever case."""
    typical: Flags
    """It was not picked for having moved, and so can speak for its family."""


def certainty(metrics: int) -> float:
    """The standard deviations that keep a comparison of so many metrics from crying wolf."""
    return max(RARE, -NormalDist().inv_cdf(_FALSE_ALARMS / max(metrics, 1)))


def student(normal: float | Floats, freedom: Floats | Indexes) -> Floats:
    """The quantile of Student's t that is as rare as this one of the normal, approximately."""
    degrees = np.maximum(freedom, 2.0)
    quantile: Floats = np.sqrt(degrees * np.expm1(normal**2 * (degrees - 1.5) / (degrees - 1) ** 2))
    return quantile


def histories(past: Floats, nights: Indexes, chosen: Indexes) -> Iterator[tuple[Indexes, Floats]]:
    """The chosen points in batches with as many nights. Each point is a row, without its gaps."""
    counts = nights[chosen]
    for count in distinct(counts):
        alike = chosen[counts == count]
        for start in range(0, len(alike), _ROWS_AT_A_TIME):
            points = alike[start : start + _ROWS_AT_A_TIME]
            rows = np.ascontiguousarray(past[:, points].T)
            yield points, rows[~np.isnan(rows)].reshape(len(points), count)


def noise_of(history: Floats, normal: float, families: Families | None = None) -> Noise:
    """Measured in two ways, of which the narrower holds.

    Distances from the median make the most of few nights. Steps from night to night are not
    widened by an upgrade or a drift that has moved the level.
    """
    history = history[:, -_NOISE_NIGHTS:]
    nights = history.shape[1]
    bad_nights = max(1, nights // 5)
    squares, kept = _sum_of_squares(history - row_medians(history)[:, None], bad_nights)
    freedom: Floats = kept - 1.0
    variance: Floats = squares / freedom
    if families:
        variance, freedom = _with_family(variance, freedom, families)
    spread = np.sqrt(variance)
    # A bad night makes two steps. Neighbouring steps share a night, so each tells less.
    squares, kept = _sum_of_squares(np.diff(history), min(2 * bad_nights, (nights - 1) // 3))
    step_spread, step_freedom = np.sqrt(squares / kept / 2), kept * 2 / 3
    by_steps = step_spread * student(normal, step_freedom) < spread * student(normal, freedom)
    return Noise(
        level=row_medians(history[:, -_LEVEL_NIGHTS:]),
        spread=np.where(by_steps, step_spread, spread),
        freedom=np.where(by_steps, step_freedom, freedom),
        nights=nights,
        normal=normal,
    )


def _with_family(variance: Floats, freedom: Floats, families: Families) -> tuple[Floats, Floats]:
    """Where a family's variances differ no more than chance explains, each is known more surely.

    That adds degrees of freedom. It never lowers a variance: one figure may be the noisy one.
    """
    family = np.searchsorted(distinct(families.number), families.number)
    speaks = families.typical & (variance > 0)
    members = np.bincount(family, speaks)

    def mean(values: Floats) -> Floats:
        means: Floats = (np.bincount(family, np.where(speaks, values, 0)) / members)[family]
        return means

    logs = np.log(variance) + 1 / freedom  # the logarithm of an estimate is low by so much
    usual = mean(logs)
    by_chance = mean(2 / (freedom - 1))
    unexplained = mean((logs - usual) ** 2) - by_chance * (1 - 1 / np.sqrt(members[family]))
    borrowed = 2 / np.maximum(unexplained, 2 / _MOST_BORROWED)
    known = (members[family] >= _FAMILY) & (borrowed >= _LEAST_BORROWED)
    blend = (borrowed * np.exp(usual) + freedom * variance) / (borrowed + freedom)
    return (
        np.where(known, np.maximum(variance, blend), variance),
        np.where(known, freedom + borrowed, freedom),
    )


def row_medians(rows: Floats) -> Floats:
    ordered, length = np.sort(rows), rows.shape[-1]
    medians: Floats = (ordered[..., length // 2] + ordered[..., (length - 1) // 2]) / 2
    return medians


def _sum_of_squares(distances: Floats, most_left_out: int) -> tuple[Floats, Indexes]:
    """Each row's sum and its number of terms, without those that lie far beyond all smaller."""
    squares = np.sort(distances**2)
    sums, length = np.cumsum(squares, axis=1), squares.shape[1]
    smaller = np.arange(length - most_left_out, length)
    bound = sums[:, smaller - 1] / (smaller - 1) * student(RARE, smaller - 1) ** 2
    far = squares[:, smaller] > bound
    kept = np.where(far.any(axis=1), smaller[far.argmax(axis=1)], length)
    return sums[np.arange(len(sums)), kept - 1], kept


def may_stand_out(past: Floats, move: Floats, normal: float) -> Flags:
    """A quick sieve: False where most steps between nights are too near the size of the move."""
    reach = (abs(move) / (0.35 * normal)).astype(np.float32)
    past = past[-_NOISE_NIGHTS:]
    balance = np.zeros(len(move), np.int8)
    for earlier, later in pairwise(past):
        step = abs(later - earlier)
        balance += step <= reach
        balance -= step > reach
    return balance >= -1
