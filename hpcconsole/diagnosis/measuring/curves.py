"""One size out of line is noise. Two in a row are not, nor is the largest, nor a deep dip."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from hpcconsole.diagnosis.measuring.table import Column, Floats

_SHORT = 3  # sizes so far apart say nothing about each other
_DEEP = 0.25


def curves(columns: Sequence[Column]) -> list[slice]:
    """The columns of each curve, or of each single figure."""
    found, start = [], 0
    for _, own in groupby(columns, key=lambda column: column._replace(size=None)):
        stop = start + len(list(own))
        found.append(slice(start, stop))
        start = stop
    return found


def sustained(excess: Floats, limits: Floats, columns: Sequence[Column]) -> Floats:
    """The excess, cut back at each size to what a neighbouring size bears out."""
    result = excess.copy()
    for curve in curves(columns):
        if curve.stop - curve.start <= _SHORT:
            continue
        own = excess[:, curve]
        beside = np.full_like(own, np.nan)
        beside[:, 1:] = own[:, :-1]
        last = np.ones(own.shape, dtype=bool)
        last[:, :-1] = np.isnan(own[:, 1:])
        beside[:, :-1] = np.fmax(beside[:, :-1], own[:, 1:])
        stands_alone = last | (own > np.maximum(_DEEP, 2 * limits[:, curve]))
        result[:, curve] = np.where(stands_alone, own, np.minimum(own, beside))
    return result
