"""Each node's own effect on its pairs. A slow node spoils all of them, and with them the median."""

from collections.abc import Sequence

import numpy as np

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.measuring.table import Flags, Floats
from hpcconsole.diagnosis.noise import MAD_TO_SIGMA

_SPREADS = 5
_FEWEST_PAIRS = 3
_OFTEN = 0.2


class Effects:
    def __init__(self, pairs: Sequence[Trial]) -> None:
        numbers: dict[str, int] = {}
        ends = [numbers.setdefault(node, len(numbers)) for pair in pairs for node in pair.nodes]
        self._firsts, self._seconds = np.array(ends).reshape(-1, 2).T
        self._nodes = len(numbers)

    def between_sound_nodes(self, figures: Floats, least: float) -> Flags:
        """Which pairs to take the usual figure from.

        A node's effect is its best pair, since a slow partner can only make a pair worse. While
        most nodes are sound, the median of the effects is too, even where that of the pairs is not.
        """
        present: Flags = ~np.isnan(figures)
        effects = np.full(self._nodes, np.inf)
        for ends in (self._firsts, self._seconds):
            np.minimum.at(effects, ends[present], figures[present])
        known = effects[np.isfinite(effects)]
        middle = np.median(known)
        spread = MAD_TO_SIGMA * np.median(np.abs(known - middle))
        limit = middle + max(least, _SPREADS * spread)
        slow = effects > limit
        sound: Flags = present & ~slow[self._firsts] & ~slow[self._seconds]
        # If the others' pairs are often as slow, these nodes only happened to have no fast one.
        explains = sound.sum() >= _FEWEST_PAIRS and (figures[sound] > limit).mean() < _OFTEN
        return sound if explains else present
