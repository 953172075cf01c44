"""Pairs and groups are compared at equal distance. This holds the distances against each other."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.measuring.norms import Norm
from hpcconsole.diagnosis.measuring.paths import allowance
from hpcconsole.diagnosis.measuring.peers import PeerKey
from hpcconsole.diagnosis.measuring.table import Flags, Floats, Table

_FEW = 3
_MOST_OVERSUBSCRIBED = math.log(4.5)


def reconcile(norms: Mapping[PeerKey, Norm], table: Table, fleet: Fleet) -> None:
    """Changes the norms that are too thin, or too much worse than a nearer one, to stand alone."""
    hops = np.array([allowance(column.better) for column in table.columns])
    alike = defaultdict(list)
    for key in sorted(norms):
        alike[key.width, key.kinds].append(norms[key])
    for by_distance in alike.values():
        nearest = by_distance[0]
        for place, norm in enumerate(by_distance[1:], 1):
            nearer = by_distance[place - 1]
            # With so few switches, one or two slow uplinks would slow every pair that crosses.
            switches = {name for trial in norm.members[:50] for name in fleet.crossed(trial.nodes)}
            most = hops if len(switches) <= _FEW else np.maximum(hops, _MOST_OVERSUBSCRIBED)
            too_slow = norm.usual - nearer.usual > most + nearer.limit
            _borrow(norm, nearer, too_slow, hops)
            if norm.peerless:
                _vouch(norm, nearer, hops)
        if len(by_distance) > 1:
            # Nothing is slower for being near.
            further = by_distance[1]
            too_slow = nearest.usual - further.usual > np.maximum(hops, further.limit)
            if nearest.peerless:
                too_slow = nearest.usual - further.usual > further.limit
                _vouch(nearest, further, hops)
            _borrow(nearest, further, too_slow, np.zeros_like(hops))


def _borrow(norm: Norm, lender: Norm, columns: Flags, extra: Floats) -> None:
    norm.usual = np.where(columns, lender.usual, norm.usual)
    norm.seen = np.where(columns, lender.seen, norm.seen)
    norm.limit = np.where(columns, np.maximum(lender.limit, extra), norm.limit)
    norm.screen = np.where(columns, np.maximum(lender.screen, 0.75 * extra), norm.screen)
    norm.counts = np.where(columns, lender.counts, norm.counts)


def _vouch(norm: Norm, lender: Norm, hops: Floats) -> None:
    """Trials with no peers at their own distance have been held against those at another."""
    norm.judged = norm.judged | (lender.judged & (norm.usual - lender.usual <= hops + lender.limit))
