"""Which trials are compared with each other."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.measuring.repeats import column_medians
from hpcconsole.diagnosis.measuring.table import Floats, Table
from hpcconsole.diagnosis.noise import LEAST_EFFECT, MAD_TO_SIGMA

_MOST_LABELS = 32
_SAMPLE = 200


class PeerKey(NamedTuple):
    width: int
    kinds: tuple[int, ...]
    distance: int
    """For a pair, the switches that it leaves or enters. For a group, 1 if there are any."""


class Peers:
    """Like hardware, split further by the labels that this test's figures bear out."""

    def __init__(self, fleet: Fleet, table: Table, first_rows: Sequence[int]) -> None:
        self._fleet, self._table, self._first_rows = fleet, table, first_rows
        self.kind = dict(fleet.kind)
        self.splits: dict[str, list[str]] = {}
        self._keys: dict[tuple[int, ...], PeerKey] = {}
        self._rows_of: dict[str, list[int]] = defaultdict(list)
        if table.columns:
            self._split()
        self.kind |= {node: self.kind[like] for node, like in fleet.stand_ins.items()}

    def key(self, nodes: tuple[str, ...]) -> PeerKey:
        if len(nodes) > 2:
            own = {self.kind.get(node, -1) for node in nodes}
            # Beside nodes that have none, GPUs play no part.
            kinds = tuple(sorted(k for k in own if self._fleet.without_gpus.get(k) not in own))
            return PeerKey(len(nodes), kinds, int(len(set(map(self._fleet.leaf.get, nodes))) > 1))
        distance = self._fleet.distance(*nodes) if len(nodes) == 2 else 0
        ends = len(nodes), self.kind.get(nodes[0], -1), self.kind.get(nodes[-1], -1), distance
        if not (key := self._keys.get(ends)):
            key = self._keys[ends] = PeerKey(len(nodes), tuple(sorted(set(ends[1:3]))), distance)
        return key

    def _split(self) -> None:
        labels = sorted(self._fleet.labels.items(), key=lambda item: (-len(item[1]), item[0]))
        labels = [(name, nodes) for name, nodes in labels if 1 < len(nodes) < len(self.kind) - 1]
        sizes = Counter(self.kind.values())
        for name, nodes in labels[:_MOST_LABELS]:
            for kind, count in Counter(self.kind[node] for node in nodes).items():
                fewer = min(count, sizes[kind] - count)
                if fewer < 2 or (fewer == 2 and sizes[kind] > 8):
                    continue
                members = [node for node, own in self.kind.items() if own == kind]
                inside = [node for node in members if node in nodes]
                if self._measure_apart(inside, [node for node in members if node not in nodes]):
                    new = len(sizes)
                    sizes[new], sizes[kind] = count, sizes[kind] - count
                    self.kind |= dict.fromkeys(inside, new)
                    self.splits.setdefault(name, []).extend(inside)

    def _measure_apart(self, some: list[str], others: list[str]) -> bool:
        """In some figure the two lie apart, and nearly every node is on its own side."""
        one, other = self._figures(some), self._figures(others)
        if len(one) < 2 or len(other) < 2:
            return False
        centres = column_medians(one), column_medians(other)
        gap = centres[0] - centres[1]
        spread = MAD_TO_SIGMA * column_medians(
            np.abs(np.vstack([one - centres[0], other - centres[1]]))
        )
        middle = (centres[0] + centres[1]) / 2
        pure = np.minimum(((one - middle) * gap > 0).mean(0), ((other - middle) * gap < 0).mean(0))
        return bool(((np.abs(gap) > np.maximum(LEAST_EFFECT, 3 * spread)) & (pure >= 0.75)).any())

    def _figures(self, nodes: list[str]) -> Floats:
        """Each node's best, since a partner can only make it worse."""
        if not self._rows_of:
            for row in self._first_rows:
                for node in self._table.trials[row].nodes:
                    self._rows_of[node].append(row)
        sample = [node for node in nodes[:: 1 + len(nodes) // _SAMPLE] if node in self._rows_of]
        return np.array([np.fmin.reduce(self._table.logs[self._rows_of[n]]) for n in sample])
