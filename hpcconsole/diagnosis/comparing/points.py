"""The figures that two runs both have, each with its own past."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcconsole.diagnosis.comparing.values import Flags, Floats, Indexes

SIZES_IN_A_ROW = 3
_MOST_DECIMALS = 15
SLACK = 1 + 1e-9
"""So that a loss of just the threshold counts."""


@dataclass(frozen=True)
class Points:
    """Each array has an item a point. The points of a track lie together, by size."""

    track: Indexes
    size: Indexes
    """An index into the comparison's list of sizes."""
    sign: Floats
    """1 where a higher figure is worse, and -1 where a lower one is."""
    old: Floats
    new: Floats
    move: Floats
    """The worsening from old to new."""
    past: Floats
    """A row an earlier run, oldest first: its worsening from `new`, or NaN if it has none."""

    heading: Indexes
    """Unlike the others, it has an item a track: the number of its heading."""

    @cached_property
    def lengths(self) -> Indexes:
        """How many points each track has."""
        return np.bincount(self.track)

    @cached_property
    def nights(self) -> Indexes:
        """How many earlier runs have each point."""
        missing: Indexes = np.isnan(self.past).sum(axis=0, dtype=np.int16)
        return len(self.past) - missing

    def in_a_row(self, chosen: Indexes) -> Flags:
        """Which of these points, in order, lie in a row of enough sizes, or of all there are."""
        tracks = self.track[chosen]
        begins = np.ones(len(chosen), bool)
        begins[1:] = (np.diff(chosen) > 1) | (np.diff(tracks) > 0)
        row = np.cumsum(begins) - 1
        long: Flags = np.bincount(row)[row] >= np.minimum(self.lengths[tracks], SIZES_IN_A_ROW)
        return long

    def steps(self, chosen: Indexes, printed: Floats) -> Floats:
        """The last digit of these points. Where `printed` has 0 for a track, its figures tell."""
        tracks = self.track[chosen]
        unknown = np.zeros(len(printed), bool)
        unknown[tracks] = printed[tracks] == 0
        steps = np.where(unknown, 1.0, printed)
        left = np.flatnonzero(unknown[self.track])
        for decimals in range(_MOST_DECIMALS):
            old, new = self.old[left], self.new[left]
            left = left[(old.round(decimals) != old) | (new.round(decimals) != new)]
            steps[self.track[left]] = 10.0 ** -(decimals + 1)
        return steps[tracks]


def worsenings(old: Floats, new: Floats, sign: Floats) -> Floats:
    """`noise.worsening` for arrays."""
    change = np.log(np.maximum(new / old, 1e-9))
    from_zero = np.flatnonzero(old <= 0)
    difference = new[from_zero] - old[from_zero]
    steps = np.abs(difference) / np.maximum(-old[from_zero], 1)
    change[from_zero] = np.copysign(np.log1p(steps), difference)
    worsening: Floats = change * sign
    return worsening


def past_of(newest_first: Iterable[Floats], new: Floats, sign: Floats) -> Floats:
    """The rows of `Points.past`. A figure that is not over 0 has no ratio, and so no past."""
    divisor, signs = np.where(new > 0, new, np.nan).astype(np.float32), sign.astype(np.float32)
    rows = []
    for figures in newest_first:
        row = figures.astype(np.float32)
        row /= divisor
        np.log(row, out=row)
        row *= signs
        finite = np.isfinite(row)
        if not finite.all():
            row[~finite] = np.nan
        if finite.any():
            rows.append(row)
    return np.array(rows[::-1], np.float32).reshape(len(rows), len(new))


def may_be_rounding(old: Floats, new: Floats, step: Floats) -> Flags:
    """One step of the last digit is no change, unless it is half of the figure or more."""
    low, high = np.minimum(abs(old), abs(new)), np.maximum(abs(old), abs(new))
    small: Flags = (abs(new - old) <= 1.5 * step) & ((low == 0) | (high * SLACK < 1.5 * low))
    return small


def effects(share: Floats | float, sign: Floats) -> Floats:
    """`noise.effect_of` for arrays."""
    return np.where(sign < 0, -np.log(np.maximum(1 - share, 1e-6)), np.log1p(share))


def shares(effect: Floats, sign: Floats) -> Floats:
    """The reverse of `effects`."""
    return abs(np.expm1(effect * sign))
