"""How often sound nodes are slow once, and so how many runs it takes to rule that out."""

import math

import numpy as np

from hpcconsole.diagnosis.measuring.scores import Scores
from hpcconsole.diagnosis.measuring.table import Flags

FEWEST_RUNS = 3
_CHANCE_IN_A_SWEEP = 0.002
_CHANCE_FOR_A_NODE = 0.00002


class Hiccups:
    def __init__(self, scores: Scores) -> None:
        self._scores = scores
        self._sound: dict[int, tuple[Flags, Flags]] = {}
        self._rates: dict[tuple[int, int], float] = {}
        numbers: dict[str, int] = {}
        trials = scores.trials
        self._firsts = np.array([numbers.setdefault(t.nodes[0], len(numbers)) for t in trials])
        self._lasts = np.array([numbers.setdefault(t.nodes[-1], len(numbers)) for t in trials])
        self._nodes = len(numbers)
        self._retests = np.array([trial.ticket is not None for trial in trials], dtype=bool)
        # The sizes of a curve mostly dip together, and devices do not.
        figures = len({column._replace(size=None) for column in scores.table.columns})
        self._chance = min(_CHANCE_IN_A_SWEEP / max(1, self._nodes * figures), _CHANCE_FOR_A_NODE)

    def rate(self, figure: int, own_rows: list[int]) -> float:
        """Among the runs of other nodes that are mostly fine. It errs high."""
        sound, dips = self._of_sound_nodes(figure)
        own = int(dips[own_rows].sum())
        if (figure, own) not in self._rates:
            overall = _estimate(int(dips.sum()) - own, int(sound.sum()))
            # A stall during the sweep is no measure of the retests, which have controls.
            again = max(0, int((dips & self._retests).sum()) - own)
            later = _estimate(again + 1, int((sound & self._retests).sum()))
            self._rates[figure, own] = min(overall, later)
        return self._rates[figure, own]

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

    def _of_sound_nodes(self, figure: int) -> tuple[Flags, Flags]:
        if figure not in self._sound:
            scores = self._scores.scores[:, figure]
            fine = scores < 0.6
            sound = np.ones(len(fine), dtype=bool)
            for ends in (self._firsts, self._lasts):
                sound &= (2 * np.bincount(ends, fine) > np.bincount(ends))[ends]
            self._sound[figure] = sound, sound & (scores > 1)
        return self._sound[figure]


def _estimate(dips: int, runs: int) -> float:
    """With little to go by, about 2.5%. On a real cloud it was 4%."""
    return min(0.9, (dips + math.sqrt(dips) + 0.5) / (runs + 20))
