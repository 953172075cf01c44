"""Slow losses over many nights, of which no two neighbouring nights show enough."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hpcconsole.diagnosis.comparing.own_noise import RARE, row_medians, student
from hpcconsole.diagnosis.comparing.values import Flags, Floats, Indexes, distinct

LEAST_DRIFT = 0.03
WINDOWS = (8, 12, 20, 35, 60)
"""Numbers of nights, with the newest run. A drift may have begun at any time."""
_LEAST_CORRELATION, _MOST_CORRELATION = 0.5, 0.75
_STEADY = 0.006
"""A figure that keeps so close to its line seldom wanders far enough to count."""
_STILL_GOING = 0.25
"""The share of a window's slope that its later half must have."""


class Drifts(NamedTuple):
    nights: Indexes
    """Over how many each figure has drifted. 0 if it has not."""
    start: Floats
    """Where it began, as a worsening from the newest run."""


def may_drift(past: Floats, least: Floats) -> Flags:
    """A quick sieve: True where the last nights are worse than most of some window, by enough."""
    # The median of the last three, of which the newest is 0. A gap counts as that too.
    one, other = np.nan_to_num(past[-1]), np.nan_to_num(past[-2])
    lately = np.clip(0, np.minimum(one, other), np.maximum(one, other))
    better, known = np.zeros(len(lately), np.int16), np.zeros(len(lately), np.int16)
    found = np.zeros(len(lately), bool)
    for nights, row in enumerate(past[-3::-1], 4):
        better += row < lately
        known += row == row
        if nights in WINDOWS or nights == len(past) + 1:
            found |= 4 * better >= 3 * known
    enough: Flags = lately - np.fmin.reduce(past) >= least / 2
    return found & enough


def drifts(history: Floats, jump: Floats, least: Floats, normal: float) -> Drifts:
    """`history` has a row a figure. A step of `jump` between two nights is a change of its own."""
    nights = np.pad(history[:, 1 - WINDOWS[-1] :], ((0, 0), (0, 1)))
    nights = _without_bad_nights(nights, jump)
    length = nights.shape[1]
    jumps = abs(np.diff(nights)) >= jump[:, None]
    since_jump = np.where(jumps.any(axis=1), jumps[:, ::-1].argmax(axis=1) + 1, length)
    found = Drifts(np.zeros(len(nights), np.intp), np.zeros(len(nights)))
    clearest = np.ones(len(nights))
    for window in sorted({min(window, length) for window in WINDOWS}):
        counts = np.minimum(since_jump, window)
        for count in distinct(counts[counts >= WINDOWS[0]]):
            rows = np.flatnonzero(counts == count)
            recent = nights[rows, -count:]
            clearness, start = _trend(recent, least[rows], normal)
            clearer = clearness > clearest[rows]
            rows = rows[clearer]
            clearest[rows] = clearness[clearer]
            found.nights[rows], found.start[rows] = count, start[clearer]
    return found


def _without_bad_nights(nights: Floats, jump: Floats) -> Floats:
    """One or two nights that stand out from their neighbours become their median."""
    padded = np.pad(nights, ((0, 0), (2, 2)), mode="reflect")
    around = row_medians(sliding_window_view(padded, 5, axis=1))
    return np.where(abs(nights - around) >= jump[:, None] / 2, around, nights)


def _trend(nights: Floats, least: Floats, normal: float) -> tuple[Floats, Floats]:
    """How clear each row's loss is, where over 1 counts, and the level at which it began."""
    count = nights.shape[1]
    time, slope = _line(nights)
    residuals = nights - nights.mean(axis=1, keepdims=True) - slope[:, None] * time
    squares = (residuals**2).sum(axis=1) + 1e-12
    # A figure that wanders for days at a time has fewer independent nights than it seems.
    correlation = (residuals[:, 1:] * residuals[:, :-1]).sum(axis=1) / squares
    correlation += (2 + 4 * correlation) / count  # few nights around a fitted line understate it
    correlation = correlation.clip(_LEAST_CORRELATION, _MOST_CORRELATION)
    variance = squares / (count - 2) * (1 + correlation) / (1 - correlation)
    steady = squares / (count - 2) <= _STEADY**2
    needed = student(np.where(steady, RARE, normal), np.array(count - 2))
    clearness = slope / np.sqrt(variance / (time @ time)) / needed
    start, end = row_medians(nights[:, :3]), row_medians(nights[:, -3:])
    large = (slope * (count - 1) >= least) & (np.minimum(end, 0) - start >= least * 2 / 3)
    going_on = _line(nights[:, count // 2 :])[1] >= _STILL_GOING * slope
    return np.where(large & going_on, clearness, 0), start


def _line(nights: Floats) -> tuple[Floats, Floats]:
    """The nights' times around their middle, and each row's slope by least squares."""
    time = np.arange(nights.shape[1], dtype=np.float32) - (nights.shape[1] - 1) / 2
    return time, (nights * time).sum(axis=1) / (time @ time)
