"""Tells pairs that are slower for having further to go from pairs with a slow node."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.measuring.modes import Cut
from hpcconsole.diagnosis.measuring.table import Flags, Floats

FEW_SWITCHES = 3
"""With no more, one or two slow uplinks would slow every pair that crosses."""
MOST_OVERSUBSCRIBED = math.log(4.5)
_MOST = 0.7
_MANY = 16
_SLIGHT = 0.08


def allowance(better: str) -> float:
    """How much worse a figure may be for more hops alone."""
    return math.log(2.2) if better == "lower" else -math.log(0.88)


class Paths:
    """For one figure of a set of pairs."""

    def __init__(
        self, pairs: Sequence[Trial], chosen: Flags, figures: Floats, better: str, *, may_ask: bool
    ) -> None:
        """`figures` are those of the `chosen` pairs."""
        self._pairs, self._chosen, self._figures = pairs, chosen, figures
        self._better, self._may_ask = better, may_ask
        self._floor = -math.inf
        self.tiers: Cut | None = None
        self.levels: list[float] = []
        """What a pair in each of the faster tiers can be expected to reach."""
        self.to_survey: list[Trial] = []
        """The fast pairs, if it takes new pairs among their nodes to tell."""

    def explain(self, cut: Cut) -> bool:
        """If nodes are the cause, those of the fast pairs are fast with each other too."""
        if not self._could_be_hops(cut):
            return False
        pairs = compress(self._pairs, self._chosen.tolist())
        measured = list(zip(pairs, (self._figures >= cut.at).tolist(), strict=True))
        fast = [pair for pair, slow in measured if not slow]
        if cut.slow_share > 0.55 and cut.gap < _SLIGHT and len(measured) >= _MANY:
            explained = True  # sound fabrics have such a tier of slightly faster pairs
        elif surveyed := [slow for pair, slow in measured if pair.ticket]:
            explained = 4 * sum(surveyed) >= len(surveyed)
        else:
            firsts, seconds = ({pair.nodes[end] for pair in fast} for end in (0, 1))
            among = sum(s and p.nodes[0] in firsts and p.nodes[1] in seconds for p, s in measured)
            explained = among >= max(3, len(fast) / 4) or not self._settled_without_survey(
                cut, fast
            )
        if explained:
            self.tiers = self.tiers or cut
            tier = self._figures[(self._figures >= self._floor) & (self._figures < cut.at)]
            self.levels.append(float(np.median(tier)))
            self._floor = cut.at
        return explained

    def explain_most(self, cut: Cut) -> bool:
        """Where the switches are known, a slow part is left for them to explain."""
        return cut.slow_share >= _MOST and self.explain(cut)

    def _settled_without_survey(self, cut: Cut, fast: list[Trial]) -> bool:
        """Whether to take the nodes for the cause, where nothing speaks against that so far."""
        if len(fast) >= 100 and cut.slow_share < 2 / 3:
            return True
        if self._may_ask:
            self.to_survey = self.to_survey or fast
            return True
        return cut.slow_share < 2 / 3 or self._better == "higher"

    def _could_be_hops(self, cut: Cut) -> bool:
        """Most pairs cross switches. Each hop adds to a time, and uplinks may be shared."""
        if cut.slow_share >= _MOST:
            return cut.gap < math.log(4)
        if self._better == "lower":
            # A third tier that few pairs are in is more likely one slow uplink.
            return cut.slow_share >= (0.45 if self.tiers else 0.25) and cut.gap < allowance("lower")
        return cut.slow_share >= 0.5 and cut.gap < math.log(1.15)
