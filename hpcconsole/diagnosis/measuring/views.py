"""The figures as each basis sees them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.evidence import Expected
from hpcconsole.diagnosis.measuring.norms import Norm, Terms
from hpcconsole.diagnosis.measuring.repeats import column_medians
from hpcconsole.diagnosis.measuring.table import Flags, Floats, Table
from hpcconsole.diagnosis.results import Basis

_ENOUGH_FOR_A_SPREAD = 5
_LUCKY = 2.5  # spreads


@dataclass
class View:
    """Each array has a row a trial and a column a figure, on the table's log scale."""

    basis: Basis
    expected: Floats
    """NaN where this basis has nothing to say."""
    limit: Floats
    screen: Floats
    holds: Flags
    """Where it is sharp enough to vouch for the figure."""

    @classmethod
    def empty(cls, basis: Basis, shape: tuple[int, int]) -> "View":
        nothing = np.full(shape, np.nan)
        return cls(basis, nothing, np.ones(shape), np.ones(shape), np.zeros(shape, dtype=bool))

    def see_peers(self, table: Table, rows: Sequence[int], norm: Norm) -> None:
        self.expected[rows], self.holds[rows] = norm.expected_of(table.logs[rows]), norm.judged
        self.limit[rows], self.screen[rows] = norm.limit, norm.screen

    def see_history(
        self, terms: Terms, rows: Sequence[int], norm: Norm, past: Norm, *, one_will_do: bool
    ) -> None:
        """The same nodes in the baseline. What they all lost since is the machine's matter."""
        trials = terms.table.trials
        place = {frozenset(trial.nodes): index for index, trial in enumerate(past.members)}
        # A node that was ahead of its like by luck has lost nothing by falling in line.
        before = np.maximum(past.figures, past.usual - _LUCKY * past.spread)
        # One that was out of line, or absent, is held against what the others reached.
        judged = past.judged
        if one_will_do and len(past.members) == 1:
            judged = (past.counts > 0) & ~past.noisy & ~past.coarse
        others = np.where(judged | (past.noisy & (not past.peerless)), past.usual, np.nan)
        before = np.vstack([np.where(before > others + past.limit, others, before), others])
        places = np.array([place.get(frozenset(t.nodes), -1) for t in norm.members])
        changes = np.where((places < 0)[:, None], np.nan, norm.figures - before[places])
        counts = (~np.isnan(changes)).sum(0)
        common = np.nan_to_num(column_medians(changes, lower=True)) * (not norm.peerless)
        spread = noise.MAD_TO_SIGMA * np.nan_to_num(column_medians(np.abs(changes - common)))
        known = counts >= _ENOUGH_FOR_A_SPREAD
        # A spread from few changes may be too small by chance.
        spread = np.where(known, spread * (1 + 4 / np.maximum(counts, 1)), 0)
        spread = np.maximum(spread, math.sqrt(2) * np.maximum(norm.repeats, past.repeats))
        least = np.where(known, noise.LEAST_CHANGE, noise.UNKNOWN_NOISE_CHANGE)
        each = list(zip(spread, least, terms.given, strict=True))
        limit = [noise.limit(s, int(counts.sum()), least=low, given=g) for s, low, g in each]
        sharp = np.array([not noise.too_noisy(s / math.sqrt(2), g) for s, _, g in each], dtype=bool)
        places = np.array([place.get(frozenset(trials[row].nodes), -1) for row in rows])
        own = before[places]
        limits = np.where((places < 0)[:, None], np.maximum(limit, past.limit), limit)
        # Where the baseline's nodes lay far apart, only many changes show that this was no noise.
        unsure = past.noisy & ~known & (not past.peerless)
        limits = np.where(unsure, np.maximum(limits, past.limit), limits)
        erratic = np.maximum(norm.erratic, past.erratic)
        limits = np.maximum(limits, erratic)
        vouches = ((places >= 0)[:, None] | judged) & (erratic == 0) & ~unsure
        self.expected[rows] = own + np.maximum(common, 0)
        self.limit[rows] = limits + norm.rounding
        self.screen[rows] = 0.75 * limits + norm.rounding
        self.holds[rows] = ~np.isnan(own) & vouches & sharp & ~norm.coarse

    def see_hardware(self, table: Table, rows: Sequence[int], norm: Norm) -> None:
        promised: dict[Expected, list[int]] = defaultdict(list)
        for row in rows:
            for expected in table.trials[row].expected:
                promised[expected].append(row)
        for expected, own in promised.items():
            log = table.logs_of(np.full(len(table.columns), expected.value))
            for columns in _curves_of(table, norm, expected):
                best = columns[int(np.argmin(norm.usual[columns]))]
                limit = max(noise.effect_of(expected.tolerance, table.columns[best].better), 1e-6)
                self.expected[own, best] = log[best]
                self.limit[own, best] = self.screen[own, best] = limit
                self.holds[np.ix_(own, columns)] = True


def _curves_of(table: Table, norm: Norm, expected: Expected) -> list[list[int]]:
    found = defaultdict(list)
    for index, column in enumerate(table.columns):
        meant = column.metric == expected.metric and expected.series in ("", column.series)
        if meant and norm.counts[index] and not column.worst:
            found[column.series, column.position].append(index)
    return list(found.values())
