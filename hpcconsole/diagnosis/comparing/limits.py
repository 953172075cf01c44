"""Holds points against their limits, which their own past sets where there is enough of it."""

from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis.comparing import drift, own_noise
from hpcconsole.diagnosis.comparing.points import SLACK, Points, effects
from hpcconsole.diagnosis.comparing.values import Flags, Floats

_SAMPLE = 4000
"""Of more points, only so many have their limit worked out just to report it."""


class Terms(NamedTuple):
    """What each point is held against, apart from its past."""

    limit: Floats
    given: Floats
    """The user's threshold, as an effect, or else NaN. It rules out a fitted limit."""
    common: Floats
    """The move that like cases made, from which the point must have moved apart too."""
    common_is_listed: Flags


class Held(NamedTuple):
    beyond: Flags
    limit: Floats
    """For the report. NaN where it was not worked out, since the point is far within it."""
    fitted: Flags


def hold(points: Points, terms: Terms, normal: float) -> Held:
    beyond = abs(_apart(points.move, terms.common)) * SLACK >= terms.limit
    fitted = (points.nights >= own_noise.FEWEST_NIGHTS) & np.isnan(terms.given)
    if not fitted.any():
        return Held(beyond, terms.limit, fitted)
    limits = np.where(fitted, np.nan, terms.limit)
    typical = np.zeros(len(fitted), bool)
    typical[:: len(fitted) // _SAMPLE | 1] = True
    chosen = np.flatnonzero(fitted & (typical | _worth_fitting(points, beyond, normal)))
    beyond_unfitted = beyond.copy()
    beyond &= ~fitted
    for at, history in own_noise.histories(points.past, points.nights, chosen):
        family = points.heading[points.track[at]] * len(fitted) + points.size[at]
        noise = own_noise.noise_of(history, normal, own_noise.Families(family, typical[at]))
        least = effects(own_noise.LEAST_CHANGE, points.sign[at])
        limits[at] = limit = noise.from_level(least, terms.limit[at])
        listed = terms.common_is_listed[at]
        move = _apart(points.move[at], np.where(listed, terms.common[at], 0))
        # The level is surer than the older run, which is just one night. It stands in for that
        # run unless that was out of line itself, when the loss is no news.
        off_level = -noise.level * np.sign(move) >= limit
        old_was_usual = abs(move + noise.level) < limit
        by_level = off_level & old_was_usual & ~listed & (abs(move) >= limit / 2)
        beyond[at] = by_level | (abs(move) * SLACK >= noise.between_nights(least, terms.limit[at]))
    # A curve has many sizes, and a fine limit would make one of them isolated every night.
    beyond &= beyond_unfitted | _in_rows(points, beyond)
    return Held(beyond, limits, fitted)


def _apart(move: Floats, common: Floats) -> Floats:
    """Of the move and what is left of it without the common one, that which is nearer to 0."""
    if not common.any():
        return move
    return np.clip(move - common, np.minimum(move, 0), np.maximum(move, 0))


def _in_rows(points: Points, flags: Flags) -> Flags:
    """The flags that lie in a row of enough sizes, all worse or all better."""
    kept = np.zeros(len(flags), bool)
    for side in (points.move > 0, points.move < 0):
        chosen = np.flatnonzero(flags & side)
        kept[chosen[points.in_a_row(chosen)]] = True
    return kept


def _worth_fitting(points: Points, beyond_unfitted: Flags, normal: float) -> Flags:
    moved = abs(points.move) >= own_noise.LEAST_CHANGE / 2.1
    moved &= own_noise.may_stand_out(points.past, points.move, normal)
    return _in_rows(points, moved) | beyond_unfitted


def drifts_of(points: Points, terms: Terms, normal: float) -> drift.Drifts:
    """For all the points. A curve drifts only at enough sizes in a row."""
    found = drift.Drifts(np.zeros(len(points.new), np.intp), np.zeros(len(points.new)))
    long_enough = points.nights >= drift.WINDOWS[0] - 1
    if not long_enough.any():
        return found
    least = np.where(np.isnan(terms.given), effects(drift.LEAST_DRIFT, points.sign), terms.given)
    chosen = np.flatnonzero(long_enough & drift.may_drift(points.past, least))
    chosen = chosen[points.in_a_row(chosen)]
    for at, history in own_noise.histories(points.past, points.nights, chosen):
        least_step = np.fmax(effects(own_noise.LEAST_CHANGE, points.sign[at]), terms.given[at])
        jump = own_noise.noise_of(history, normal).from_level(least_step, terms.limit[at])
        found.nights[at], found.start[at] = drift.drifts(history, jump, least[at], normal)
    drifting = np.flatnonzero(found.nights)
    found.nights[drifting[~points.in_a_row(drifting)]] = 0
    return found
