"""How often sound nodes are slow once, and so how many runs it takes to rule that out."""

import math
from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis.measuring.scores import Scores
from hpcconsole.diagnosis.measuring.table import Flags

FEWEST_RUNS = 3
_CHANCE_IN_A_SWEEP = 0.002
_CHANCE_FOR_A_NODE = 0.00002


class _Tally(NamedTuple):
    """Of one figure, among the runs of nodes that are mostly fine."""

    is_dip: Flags
    dips: int
    runs: int
    dips_in_retests: int
    retests: int


class Hiccups:
    def __init__(self, scores: Scores) -> None:
        self._scores = scores
        self._tallies: dict[int, _Tally] = {}
        numbers: dict[str, int] = {}
        trials = scores.trials
        self._firsts = np.array([numbers.setdefault(t.nodes[0], len(numbers)) for t in trials])
        self._lasts = np.array([numbers.setdefault(t.nodes[-1], len(numbers)) for t in trials])
        self._nodes = len(numbers)
        self._retests = np.array([trial.ticket is not None for trial in trials], dtype=bool)
        # The sizes of a curve mostly dip together, and devices do not.
        figures = len({column._replace(size=None) for column in scores.table.columns})
        self._chance = min(_CHANCE_IN_A_SWEEP / max(1, self._nodes * figures), _CHANCE_FOR_A_NODE)

    def rates(self, figure: int, own_rows: list[int]) -> tuple[float, float]:
        """Among other nodes that are mostly fine: in all runs, and in retests. They err high.

        A stall during the sweep raises the first. It is no measure of retests, which have controls.
        """
        if figure not in self._tallies:
            self._tallies[figure] = self._tally(figure)
        tally = self._tallies[figure]
        own = int(np.count_nonzero(tally.is_dip[own_rows]))
        overall = _estimate(tally.dips - own, tally.runs)
        later = _estimate(max(0, tally.dips_in_retests - own) + 1, tally.retests)
        return overall, min(overall, later)

    def runs_to_confirm(self, rate: float) -> int:
        return max(FEWEST_RUNS, math.ceil(math.log(self._chance) / math.log(min(rate, 0.5))))

    def could_be_chance(self, slow: int, runs: int, rate: float) -> bool:
        tail = range(slow, runs + 1)
        log_ways = (math.log(math.comb(runs, k)) for k in tail)
        logs = (
            ways + k * math.log(rate) + (runs - k) * math.log1p(-rate)
            for k, ways in zip(tail, log_ways, strict=True)
        )
        return sum(map(math.exp, logs)) > self._chance

    def _tally(self, figure: int) -> _Tally:
        scores = np.ascontiguousarray(self._scores.scores[:, figure])
        fine = scores < 0.6
        sound = np.ones(len(fine), dtype=bool)
        for ends in (self._firsts, self._lasts):
            sound &= (2 * np.bincount(ends, fine) > np.bincount(ends))[ends]
        is_dip = sound & (scores > 1)
        return _Tally(
            is_dip,
            dips=int(is_dip.sum()),
            runs=int(sound.sum()),
            dips_in_retests=int((is_dip & self._retests).sum()),
            retests=int((sound & self._retests).sum()),
        )


def _estimate(dips: int, runs: int) -> float:
    """With little to go by, about 2.5%. On a real cloud it was 4%."""
    return min(0.9, (dips + math.sqrt(dips) + 0.5) / (runs + 20))
