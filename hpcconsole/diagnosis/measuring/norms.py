"""What is usual among one set of peers, and how far from it a sound one may lie."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.measuring.curves import curves
from hpcconsole.diagnosis.measuring.effects import Effects
from hpcconsole.diagnosis.measuring.erratic import LEAST_JUMP
from hpcconsole.diagnosis.measuring.modes import Cut, Mode, likely_spread, sound_mode
from hpcconsole.diagnosis.measuring.paths import Paths, allowance
from hpcconsole.diagnosis.measuring.repeats import between_repeats, column_medians
from hpcconsole.diagnosis.measuring.table import Flags, Floats, Table

_GPU = re.compile(r"gpu\W?\d+", re.IGNORECASE)
_WORST_OF_SEVERAL = 0.15
_FAR_SOCKET = 0.08  # µs that sound nodes add to a latency, as when the adapter is further off
_MICROSECONDS = ("us", "usec", "usecs", "µs", "μs", "microseconds")
_ROUNDED_UNITS = (*_MICROSECONDS, "ns", "ms", "s", "sec", "seconds", "min", "%")
_MANY = 8
_GUESSED_ROUNDING = 0.25  # "1.00" reads as 1, and a doubling must not pass for its last digit
_TOO_COARSE = 0.35
_WORTH_OF_SIBLINGS = 16  # in measurements
_SCREEN_SPREADS = 2.7


@dataclass(frozen=True)
class Terms:
    """What the norms of one test have in common."""

    table: Table
    given: Sequence[float | None]
    """The user's threshold for each column, as an effect."""
    may_ask: bool


class Norm:
    """Each array has an entry a column, on the table's log scale."""

    def __init__(
        self, terms: Terms, first_rows: Sequence[int], rows: Sequence[int], *, far: bool
    ) -> None:
        """`first_rows` were run without regard to any result. `rows` are all of these peers'.

        `far` pairs cross known switches, so their paths are alike.
        """
        table = self._table = terms.table
        self._terms, self._far = terms, far
        self.members, self.figures = _by_member(table, first_rows)
        self.repeats = between_repeats(table.trials, table.logs, rows)
        self.tiers: dict[int, Cut] = {}
        self._levels: dict[int, list[float]] = {}
        self.to_survey: list[Trial] = []
        self.counts = (~np.isnan(self.figures)).sum(0)
        modes = [self._mode(column) for column in range(len(table.columns))]
        self.peerless = len(self.members) < 2 or _are_the_same_nodes(self.members)
        self._compared: Flags = (self.counts > 1) & (not self.peerless)
        if len(self.members) == 1:
            self._hold_gpus_against_each_other(modes)
        self.usual: Floats = np.array([mode.centre for mode in modes])
        self.seen: Floats = np.array([mode.spread for mode in modes])
        """The spread as it was measured."""
        if len(self.members) == len(first_rows) >= _MANY:
            # Single runs differ at least as much as repeats do, and there are more of them.
            self.repeats = np.minimum(self.repeats, np.maximum(self.seen, 1e-6))
        self.spread = self._steadied(modes)
        self.rounding = np.array([self._rounding(c, mode) for c, mode in enumerate(modes)])
        self.limit, self.screen = np.zeros((2, len(modes)))
        """Beyond `screen`, a figure is worth a retest."""
        for column, mode in enumerate(modes):
            self.limit[column], self.screen[column] = self._limits(column, mode.members)
        self.sure: Floats = np.maximum(self.limit, self._cautious())
        """Up to here a slow one is only a suspect: few peers may agree better than most would."""
        noisy = [noise.too_noisy(s, g) for s, g in zip(self.spread, terms.given, strict=True)]
        self.noisy: Flags = np.array(noisy, dtype=bool) & ~table.counting
        self.coarse: Flags = (self.rounding > _TOO_COARSE) & ~table.counting
        self.judged: Flags = self._compared & ~self.noisy & ~self.coarse
        self.required = self._required()
        self.erratic: Floats = np.zeros(len(modes))
        """The limit that jumps between runs call for, or 0 where there are none."""

    def allow_for(self, reach: Floats) -> None:
        """`reach` is how far sound runs lie from the same nodes' best, where they are erratic."""
        least = np.array([max(LEAST_JUMP, given or 0) for given in self._terms.given])
        self.erratic = np.where(reach > 0, reach + least, 0)
        # The spread counts besides only where nodes differ by more than their own runs do.
        lasting = (reach > 0) & (self.seen > reach)
        self.erratic = np.where(lasting, np.maximum(self.erratic, self.limit), self.erratic)
        self.limit, self.screen, self.sure = (
            np.where(reach > 0, self.erratic, each) for each in (self.limit, self.screen, self.sure)
        )
        self.noisy = self.noisy | (reach > 0)
        self.judged = self.judged & ~self.noisy

    def _mode(self, column: int) -> Mode:
        present = ~np.isnan(self.figures[:, column])
        figures = self.figures[present, column]
        if not len(figures):
            return Mode(math.nan, 0.0, 1)
        least = self._terms.given[column] or noise.LEAST_EFFECT
        middle = float(np.partition(figures, len(figures) // 2)[len(figures) // 2])
        varies = 2 * np.count_nonzero(figures != middle) > len(figures) - 1
        least += self._rounding(column, Mode(middle, float(varies), 1))
        repeats = float(self.repeats[column])
        if len(self.members[0].nodes) != 2:
            return sound_mode(figures, least, repeats)
        better = self._table.columns[column].better
        # A node may also be slow with all its partners because none of them is near.
        hops = allowance(better) if better == "lower" and not self._far else 0
        sound = self._effects.between_sound_nodes(self.figures[:, column], max(least, hops))
        figures = self.figures[sound, column]
        paths = Paths(self.members, sound, figures, better, may_ask=self._terms.may_ask)
        mode = sound_mode(
            figures, least, repeats, paths.explain_most if self._far else paths.explain
        )
        self.to_survey = self.to_survey or paths.to_survey
        if paths.tiers:
            self.tiers[column], self._levels[column] = paths.tiers, paths.levels
        return mode

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self.members)

    def expected_of(self, logs: Floats) -> Floats:
        """What is usual, or for a pair that is clearly better, what its own tier reaches."""
        expected = np.tile(self.usual, (len(logs), 1))
        for column, levels in self._levels.items():
            for level in reversed(levels):
                better = logs[:, column] < expected[:, column] - self.limit[column]
                expected[better, column] = level
        return expected

    def _hold_gpus_against_each_other(self, modes: list[Mode]) -> None:
        for own in _siblings(self._table):
            gpus = [
                c for c in own if self.counts[c] and _GPU.fullmatch(self._table.columns[c].series)
            ]
            if len(gpus) > 2:
                mode = sound_mode(self.figures[0, gpus], noise.LEAST_EFFECT, 0)
                self._compared[gpus], self.counts[gpus] = True, len(gpus)
                for column in gpus:
                    modes[column] = mode

    def _steadied(self, modes: list[Mode]) -> Floats:
        """Neighbouring sizes and other devices tell of a figure's spread too."""
        own = np.array([likely_spread(m, r) for m, r in zip(modes, self.repeats, strict=True)])
        others = own.copy()
        for curve in curves(self._table.columns):
            for column in range(curve.start, curve.stop):
                near = own[max(curve.start, column - 2) : min(curve.stop, column + 3)]
                others[column] = np.sort(near)[len(near) // 2]
        for columns in _siblings(self._table):
            others[columns] = np.median(others[columns])
        others = np.clip(others, own / 1.5, own * 2)
        weight = self.counts / (self.counts + _WORTH_OF_SIBLINGS)
        spread = np.sqrt(weight * own**2 + (1 - weight) * others**2)
        # Where each member has several runs, its median hides how much they differ.
        return np.asarray(np.maximum(spread, 0.9 * self.repeats))

    def _rounding(self, column: int, mode: Mode) -> float:
        table = self._table
        if math.isnan(mode.centre):
            return 0.0
        step, heading = float(table.steps[column]), table.columns[column]
        rounding = noise.rounding(table.value_of(mode.centre, column), step)
        if table.counting[column]:
            is_a_count = step == 1 and heading.unit not in _ROUNDED_UNITS
            return 0.0 if is_a_count else rounding
        if step == 1 and not heading.unit and heading.better == "higher" and not mode.spread:
            return 0.0  # a count of parts, such as 8 GPUs
        return rounding if table.printed[column] else min(rounding, _GUESSED_ROUNDING)

    def _limits(self, column: int, members: int) -> tuple[float, float]:
        given, rounding = self._terms.given[column], float(self.rounding[column])
        # What is usual is itself uncertain, among few.
        spread = float(self.spread[column]) * math.sqrt(1 + 1 / members**2)
        least = noise.LEAST_EFFECT
        if self._table.columns[column].worst:
            least = _WORST_OF_SEVERAL
        if self._table.columns[column].unit in _MICROSECONDS and len(self.members[0].nodes) > 1:
            usual = self._table.value_of(self.usual[column], column)
            least = max(least, math.log1p(_FAR_SOCKET / usual) if usual > 0 else 0)
        lasting = min(1, max(0.3, 1 - (self.repeats[column] / self.spread[column]) ** 2))
        compared = int(self.counts.sum())
        limit = noise.limit(spread, compared, least=least, given=given, lasting=lasting)
        screen = max(0.75 * (least if given is None else given), _SCREEN_SPREADS * spread)
        if given is not None:
            return max(limit, rounding), max(screen, rounding)
        return limit + rounding, screen + rounding

    def _cautious(self) -> Floats:
        fitted = np.array([given is None for given in self._terms.given])
        few = np.maximum(self.counts, 2)
        return np.asarray(
            np.maximum(3.3 * self.spread * (1 + 2.5 / few), self.limit * (1 + 1 / few)) * fitted
        )

    def is_blurred(self) -> bool:
        """Whether a slow member could be hiding in the spread, by widening it."""
        least = np.array([given or noise.LEAST_EFFECT for given in self._terms.given])
        wide = self.seen > (least + self.rounding) / 3
        return bool(2 * wide.sum() >= len(wide) or (wide.any() and len(wide) <= _MANY))

    def _required(self) -> Flags:
        """The figures that a trial lacks if it does not have them."""
        members, columns = len(self.members), self._table.columns
        common = (4 * self.counts >= members) & ((self.counts > 1) | (members == 2))
        numbered = np.array([column.position is not None for column in columns], dtype=bool)
        derived = np.array([column.worst for column in columns], dtype=bool)
        return np.asarray(np.where(numbered, 2 * self.counts >= members, common) & ~derived)


def _by_member(table: Table, rows: Sequence[int]) -> tuple[list[Trial], Floats]:
    """One trial for each node, pair or group, and the median of its figures."""
    own: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for row in rows:
        own[table.trials[row].nodes].append(row)
    firsts = [each[0] for each in own.values()]
    figures = table.logs[firsts]
    if len(firsts) < len(rows):
        for place, each in enumerate(own.values()):
            if len(each) > 1:
                figures[place] = column_medians(table.logs[each], lower=True)
    return [table.trials[row] for row in firsts], figures


def _are_the_same_nodes(trials: Sequence[Trial]) -> bool:
    """Pairs that all have one node, or groups that all have half of theirs, are no peers."""
    common = set(trials[0].nodes)
    for trial in trials:
        common.intersection_update(trial.nodes)
        if 2 * len(common) < len(trials[0].nodes):
            return False
    return True


def _siblings(table: Table) -> list[list[int]]:
    """The columns that hold one metric, at one size, for several devices."""
    found = defaultdict(list)
    for index, column in enumerate(table.columns):
        if not column.worst:
            found[column.metric, column.size].append(index)
    return [own for own in found.values() if len(own) > 1]
