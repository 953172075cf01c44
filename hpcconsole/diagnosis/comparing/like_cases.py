"""What like cases of a sweep did together from one run to another, at one size."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.comparing.values import Floats

ENOUGH_TO_SHOW_NOISE = 5
_NEARLY_ALL = 0.8
_IQR_TO_SIGMA = 1.349
_MEDIAN_ERROR = 1.25  # times the spread, over the root of the number of values


class Band(NamedTuple):
    limit: float
    """How far one of them must move to count."""
    common: float
    """The move that nearly all made, or else 0."""
    common_limit: float
    """How far they must move together to count."""


def band_of(moves: Floats, old: Floats, *, least: float, given: float | None) -> Band:
    moves = np.sort(moves)
    modes = _modes(moves)
    spread = min(_spread_within(modes), _most_noise(np.sort(old))) * _allowance(len(moves))
    together = max(map(len, modes)) >= _NEARLY_ALL * len(moves)
    error = _MEDIAN_ERROR * spread / math.sqrt(len(moves))
    return Band(
        limit=noise.limit(spread, len(moves), least=least, given=given),
        common=middle(moves) if together else 0.0,
        common_limit=noise.limit(error, 1, least=least),
    )


def middle(ordered: Floats) -> float:
    """The median of sorted values."""
    return float(ordered[len(ordered) // 2]) / 2 + float(ordered[(len(ordered) - 1) // 2]) / 2


def median_past(past: Floats) -> Floats:
    """The median of each earlier run that has at least half of the cases, and else NaN."""
    ordered = np.sort(past, axis=1)
    present = past.shape[1] - np.isnan(past).sum(axis=1)
    runs = np.arange(len(past))
    medians = (ordered[runs, present // 2] + ordered[runs, (present - 1) // 2]) / 2
    return np.where(2 * present >= past.shape[1], medians, np.nan)


def _allowance(count: int) -> float:
    """The spread of a few values is often far under the true one."""
    return 1 + 8 / count


def _modes(moves: Floats) -> list[Floats]:
    """Sorted moves, cut where clear gaps part them. Half a fleet that moved is not noise."""
    gaps = np.flatnonzero(moves[1:] - moves[:-1] >= noise.LEAST_CHANGE) + 1
    if not len(gaps):
        return [moves]
    modes = np.split(moves, gaps)
    crowded = [mode for mode in modes if len(mode) > 1]
    if len(crowded) < 2 or sum(map(len, crowded)) < _NEARLY_ALL * len(moves):
        return [moves]
    clear = noise.limit(_spread_within(crowded) * _allowance(len(moves)), len(moves))
    apart = min(middle(high) - middle(low) for low, high in pairwise(crowded))
    return modes if apart >= clear else [moves]


def _spread_within(modes: list[Floats]) -> float:
    return noise.MAD_TO_SIGMA * max(middle(np.sort(abs(mode - middle(mode)))) for mode in modes)


def _most_noise(old: Floats) -> float:
    """A bound on the noise of a move, from how far apart like cases were before any change."""
    low, high = float(old[len(old) // 4]), float(old[-1 - len(old) // 4])
    return math.sqrt(2) * math.log(high / low) / _IQR_TO_SIGMA if low > 0 else math.inf
