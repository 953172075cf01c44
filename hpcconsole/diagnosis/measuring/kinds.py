"""What a kind of node reaches among itself, as a yardstick for pairs and groups of mixed kinds."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.measuring.norms import Norm
from hpcconsole.diagnosis.measuring.paths import FEW_SWITCHES, MOST_OVERSUBSCRIBED, allowance
from hpcconsole.diagnosis.measuring.peers import PeerKey
from hpcconsole.diagnosis.measuring.table import Floats, Table

_ByDistance = Mapping[int, Norm]


class Yardstick(NamedTuple):
    norm: Norm
    """The kind's own pairs or groups, which may have run at another distance."""
    usual: Floats
    """Theirs, with what another kind pays for the rest of the way."""
    slack: Floats
    """What the rest of the way may cost, where no kind shows that."""

    @property
    def worst(self) -> Floats:
        return self.usual + self.slack


class Yardsticks:
    """A kind that fills a switch never crosses it by itself, so other distances have to serve."""

    def __init__(self, norms: Mapping[PeerKey, Norm], table: Table, fleet: Fleet) -> None:
        self._pure: dict[int, dict[int, dict[int, Norm]]] = defaultdict(dict)
        """By width, kind and distance."""
        for key, norm in norms.items():
            if len(key.kinds) == 1:
                self._pure[key.width].setdefault(key.kinds[0], {})[key.distance] = norm
        self._knows_switches = bool(fleet.sweep.switches)
        self._is_a_time = np.array([column.better == "lower" for column in table.columns])
        self._most_cost = np.array([allowance(column.better) for column in table.columns])
        if len(fleet.switches) > FEW_SWITCHES:
            self._most_cost = np.maximum(self._most_cost, MOST_OVERSUBSCRIBED)

    def of(self, kind: int, key: PeerKey) -> Yardstick | None:
        """At the key's width and distance. None if the kind never ran by itself."""
        own = self._pure[key.width].get(kind)
        if not own:
            return None
        if norm := _at_least(own, key.distance):
            cost = np.zeros_like(self._most_cost)
            if key.width == 2 and len(key.kinds) > 1 and not self._knows_switches:
                cost = self._cost_of_unknown_hops(norm)
        else:
            norm = own[max(own)]
            cost = self._cost(key.width, max(own), key.distance)
        slack = np.where(np.isnan(cost), self._most_cost, 0)
        return Yardstick(norm, norm.usual + np.fmax(cost, 0), slack)

    def _cost_of_unknown_hops(self, norm: Norm) -> Floats:
        """A kind whose pairs show no tiers may hang on one switch. The tiers of others tell."""
        cost = np.where(self._is_a_time, np.nan, 0)
        for own in self._pure[2].values():
            for column, cut in own[0].tiers.items():
                cost[column] = np.fmax(cost[column], cut.gap)
        cost[list(norm.tiers)] = 0
        return cost

    def _cost(self, width: int, start: int, end: int) -> Floats:
        """The most that any kind loses from the one distance to the other, or NaN."""
        cost = np.full_like(self._most_cost, np.nan)
        for own in self._pure[width].values():
            near, far = _at_most(own, start), _at_least(own, end)
            if near and far:
                cost = np.fmax(cost, far.usual - near.usual)
        return cost


def _at_least(norms: _ByDistance, distance: int) -> Norm | None:
    return next((norms[each] for each in sorted(norms) if each >= distance), None)


def _at_most(norms: _ByDistance, distance: int) -> Norm | None:
    return next((norms[each] for each in sorted(norms, reverse=True) if each <= distance), None)
