"""Pairs and groups are compared at equal distance. This holds the distances against each other."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.measuring.kinds import Yardstick, Yardsticks
from hpcconsole.diagnosis.measuring.norms import Norm
from hpcconsole.diagnosis.measuring.paths import FEW_SWITCHES, MOST_OVERSUBSCRIBED, allowance
from hpcconsole.diagnosis.measuring.peers import PeerKey
from hpcconsole.diagnosis.measuring.table import Flags, Floats, Table

_OTHER_KIND = 0.1
_NOISIER_WHEN_NEAR = 1.2


def reconcile(norms: Mapping[PeerKey, Norm], table: Table, fleet: Fleet) -> None:
    """Changes the norms that are too thin, or too much worse than another, to stand alone."""
    hops = np.array([allowance(column.better) for column in table.columns])
    alike = defaultdict(list)
    for key in sorted(norms):
        alike[key.width, key.kinds].append(key)
    steps = [step for keys in alike.values() for step in pairwise(keys)]
    costs = {(near, far): norms[far].usual - norms[near].usual for near, far in steps}
    for near, far in steps:
        _hold_near_against_far(norms[near], norms[far], hops)
        crossed = {s for trial in norms[far].members[:50] for s in fleet.crossed(trial.nodes)}
        few = len(crossed) <= FEW_SWITCHES
        elsewhere = [
            cost
            for (a, b), cost in costs.items()
            if b != far
            and (a.width, a.distance, b.distance) == (far.width, near.distance, far.distance)
        ]
        if few and elsewhere:
            _hold_against_cost(norms[far], norms[near], np.maximum(np.fmin.reduce(elsewhere), 0))
        most = hops if few else np.maximum(hops, MOST_OVERSUBSCRIBED)
        too_slow = norms[far].usual - norms[near].usual > most + norms[near].limit
        _borrow(norms[far], norms[near], too_slow, least=0.8 * hops)
        _vouch(norms[far], norms[near], hops)
    yardsticks = Yardsticks(norms, table, fleet)
    for key, norm in norms.items():
        pure = [yardsticks.of(kind, key) for kind in key.kinds]
        if len(pure) > 1 and all(pure):
            _hold_against_slower_kind(norm, list(filter(None, pure)), hops)


def _hold_near_against_far(near: Norm, far: Norm, hops: Floats) -> None:
    """Nothing is slower for being near, nor much noisier."""
    too_slow = near.usual - far.usual > np.maximum(far.limit, 0 if near.peerless else hops)
    _borrow(near, far, too_slow)
    _vouch(near, far, hops)
    if len(far.members) >= len(near.members):
        most = _NOISIER_WHEN_NEAR * far.limit + near.rounding
        near.screen = near.screen * np.fmin(1, most / near.limit)
        near.limit = np.fmin(near.limit, most)


def _hold_against_cost(far: Norm, near: Norm, cost: Floats) -> None:
    """Another kind of node shows what the distance costs."""
    too_slow = far.usual - near.usual - cost > _OTHER_KIND + near.limit
    _borrow(far, near, too_slow, least=_OTHER_KIND)
    far.usual = np.where(too_slow, far.usual + cost, far.usual)


def _hold_against_slower_kind(mixed: Norm, pure: list[Yardstick], hops: Floats) -> None:
    """Unlike nodes together should do as well as the slower of the two kinds."""
    slowest = np.fmax.reduce([each.worst for each in pure])
    for each in pure:
        too_slow = (each.worst == slowest) & (mixed.usual - slowest > _OTHER_KIND + each.norm.limit)
        least = np.maximum(_OTHER_KIND, 0.8 * np.minimum(hops, each.slack))
        _borrow(mixed, each.norm, too_slow, least=least)
        mixed.usual = np.where(too_slow, each.usual, mixed.usual)


def _borrow(norm: Norm, lender: Norm, columns: Flags, least: Floats | float = 0) -> None:
    """The lender may have run only once, so the borrower keeps the noise of its own repeats."""
    least = np.maximum(least, [noise.limit(each, 1, least=0, lasting=0) for each in norm.repeats])
    norm.usual = np.where(columns, lender.usual, norm.usual)
    norm.seen = np.where(columns, lender.seen, norm.seen)
    norm.limit = np.where(columns, np.maximum(lender.limit, least), norm.limit)
    norm.screen = np.where(columns, np.maximum(lender.screen, 0.75 * least), norm.screen)
    norm.counts = np.where(columns, lender.counts, norm.counts)


def _vouch(norm: Norm, lender: Norm, hops: Floats) -> None:
    """Trials with no peers at their own distance have been held against those at another."""
    if norm.peerless:
        close = norm.usual - lender.usual <= hops + lender.limit
        norm.judged = norm.judged | (close & ~lender.noisy & ~lender.coarse)
