"""Finds the figures of the sound ones among all, however many are slow. Higher is worse."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis.measuring.table import Floats
from hpcconsole.diagnosis.noise import MAD_TO_SIGMA

_USUAL_SPREAD = 0.01  # real fleets spread from under 0.1% to 2%
_USUAL_BETWEEN_NODES = 0.006
_WORTH_OF_USUAL = 2  # in measurements
_MOST_CUTS = 5
_WIDE_GAP = math.log(1.15)
_VERY_WIDE_GAP = math.log(1.4)


class Mode(NamedTuple):
    centre: float
    spread: float
    members: int


class Cut(NamedTuple):
    """Between two clear modes."""

    at: float
    fast: Mode
    slow: Mode
    slow_share: float

    @property
    def gap(self) -> float:
        return self.slow.centre - self.fast.centre


def sound_mode(
    figures: Floats, least: float, repeats: float, harmless: Callable[[Cut], bool] | None = None
) -> Mode:
    """The best mode that has enough members to be believed.

    `least` is the least effect that matters, and `repeats` the spread between repeats, or 0.
    Where `harmless` explains two modes, the slower one is taken.
    """
    figures = np.sort(figures)
    if len(figures) == 2:
        return Mode(float(figures[0]), 0.0, 1)
    for _ in range(_MOST_CUTS):
        if not (cut := _find_cut(figures, least, repeats)):
            break
        place = int(np.searchsorted(figures, cut.at))
        if (harmless and harmless(cut)) or not _believable(cut, len(figures), repeats):
            figures = figures[place:]
        else:
            figures = figures[:place]
    return _fit(figures, least)


def likely_spread(mode: Mode, repeats: float) -> float:
    """A few figures may agree by chance, so they are weighed against what is usual."""
    usual = max(_USUAL_BETWEEN_NODES, repeats) if repeats else _USUAL_SPREAD
    freedom = mode.members - 1
    variance = (freedom * mode.spread**2 + _WORTH_OF_USUAL * usual**2) / (freedom + _WORTH_OF_USUAL)
    return math.sqrt(variance)


def _middle(ordered: Floats) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _fit(ordered: Floats, least: float) -> Mode:
    """The median finds the outliers. The standard deviation of the rest is the steadier figure."""
    centre = _middle(ordered)
    distances = np.abs(ordered - centre)
    reach = max(3.2 * MAD_TO_SIGMA * _middle(np.sort(distances)), least)
    core = ordered[distances <= reach]
    centre = _middle(core)
    spread = math.sqrt(float(np.square(core - centre).sum()) / max(len(core) - 1, 1))
    return Mode(centre, spread, len(core))


def _find_cut(ordered: Floats, least: float, repeats: float) -> Cut | None:
    """Among three modes or more, the best cut may leave two on its fast side. So try there too."""
    place = _best_place_to_cut(ordered)
    if place and (cut := _clear_cut(ordered, place, least, repeats)):
        return cut
    if place and (place := _best_place_to_cut(ordered[:place])):
        return _clear_cut(ordered, place, least, repeats)
    return None


def _best_place_to_cut(ordered: Floats) -> int | None:
    """Where the two sides differ most, for their sizes. The worst tenth gets no extra weight."""
    count = len(ordered)
    clipped = np.minimum(ordered, ordered[count - 1 - count // 10])
    if count < 2 or clipped[0] == clipped[-1]:
        return None
    sums = np.cumsum(clipped - clipped.mean())[:-1]
    sizes = np.arange(1, count)
    return int(np.argmax(sums**2 / (sizes * (count - sizes)))) + 1


def _clear_cut(ordered: Floats, place: int, least: float, repeats: float) -> Cut | None:
    if _middle(ordered[place:]) - _middle(ordered[:place]) <= least:
        return None
    fast, slow = _fit(ordered[:place], least), _fit(ordered[place:], least)
    cut = Cut(float(ordered[place]), fast, slow, 1 - place / len(ordered))
    # The halves of one bell curve lie 2.3 of their own spreads apart, and by chance more.
    both = fast.members + slow.members
    variance = (fast.members * fast.spread**2 + slow.members * slow.spread**2) / both
    pooled = likely_spread(Mode(0, math.sqrt(variance), both - 1), repeats)
    if cut.gap > (3.8 + 4 * min(1, 2 * cut.slow_share) ** 2 / math.sqrt(both)) * pooled:
        return cut
    # Slow nodes need not be equally slow.
    enough = cut.slow_share < 0.7 or fast.members > 3
    if enough and cut.at - fast.centre > 8 * likely_spread(fast, repeats):
        return cut
    return None


def _believable(cut: Cut, count: int, repeats: float) -> bool:
    """A few nodes a little faster than the rest are lucky, and do not make the rest slow."""
    fast = cut.fast.members
    if fast >= 2 and 3 * fast >= count:
        return True
    if fast == 1:
        least = _WIDE_GAP if count <= 3 else _VERY_WIDE_GAP
        return cut.slow_share <= 0.5 or (cut.gap >= least and count <= 16)
    wide = cut.gap >= min(_WIDE_GAP, 10 * likely_spread(cut.slow, repeats))
    return wide and (16 * fast >= count or fast >= 8)
