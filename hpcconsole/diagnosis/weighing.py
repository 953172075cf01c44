"""Weighs the runs of one node, link or group: is it slow, and if unclear, how many more to make."""

import math
from collections.abc import Sequence
from statistics import fmean, median

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.measuring.erratic import LEAST_JUMP
from hpcconsole.diagnosis.measuring.hiccups import FEWEST_RUNS, Hiccups
from hpcconsole.diagnosis.measuring.scores import Scores
from hpcconsole.diagnosis.results import Basis, Symptom

RETESTS = 2
MOST_RUNS = 14
_RUNS_IN_DOUBT = 8
_RUNS_AMID_JUMPS = 7
_MOST_MASKED = 4
_TOO_MANY_HICCUPS = 0.3


class Weight(Struct, frozen=True):
    runs: Sequence[Trial]
    symptom: Symptom | None = None
    shown: Sequence[Trial] = ()
    """The runs that were out of line. With no symptom, they were hiccups."""
    confirmed: bool = False
    more: int = 0
    """How many further runs it takes."""
    figure: int | None = None

    @property
    def cleared(self) -> bool:
        return not self.symptom and not self.more


def weigh(
    scores: Scores, hiccups: Hiccups, runs: Sequence[Trial], *, may_ask: bool, excused: bool
) -> Weight:
    """`runs` all passed. It goes by the figure that is most steadily out of line.

    Beside controls that have slowed too, a run that is still slow proves nothing, unless the first
    run is `excused` by the same slowdown.
    """
    if not excused and (hidden := masked(scores, runs)):
        runs = [run for run in runs if run not in hidden]
        may_ask = may_ask and len(hidden) < _MOST_MASKED
    missing_retests = RETESTS - sum(1 for run in runs if run.ticket)
    block = scores.scores[[scores.row[run] for run in runs]]
    missing = np.isnan(block)
    if missing.all():
        return Weight(runs, more=max(0, missing_retests) if may_ask else 0)
    # Capped, so that one deep dip counts for less than being out of line each time.
    capped = np.where(missing, 0, np.minimum(block, 1.5 + block / 1000))
    figure = int(np.where(missing.all(0), -np.inf, capped.sum(0)).argmax())
    own = {r: s for r, s in zip(runs, block[:, figure].tolist(), strict=True) if not math.isnan(s)}
    series = _Runs(scores, hiccups, figure, own)
    weight = series.as_it_stands(cut_short=not may_ask)
    more = series.more_runs()
    if weight.symptom:
        more = max(more, missing_retests)
    if may_ask and more > 0:
        return replace(weight, more=more)
    steady = weight.symptom is Symptom.SLOW and series.is_beyond_doubt()
    return replace(weight, confirmed=steady and missing_retests <= 0)


def masked(scores: Scores, runs: Sequence[Trial]) -> set[Trial]:
    """The retests that are in line only because their controls have fallen to their level."""
    firsts = [scores.row[run] for run in runs if not run.ticket]
    if not firsts or len(firsts) == len(runs):
        return set()
    was_off = (scores.scores[firsts] > 1).any(0)
    found = set()
    for run in runs:
        row = scores.row[run]
        if run.ticket and scores.shifts[row].any():
            own, excused = scores.scores[row], scores.shift_as_scores(row)
            if (was_off & (excused > 1) & (own + excused > 1) & (own < 1)).any():
                found.add(run)
    return found


class _Runs:
    """The scores of one figure, run after run."""

    def __init__(
        self, scores: Scores, hiccups: Hiccups, figure: int, own: dict[Trial, float]
    ) -> None:
        self._scores, self._hiccups, self._figure, self._own = scores, hiccups, figure, own
        self._ordered = sorted(own.values())
        self._overall_rate, self.rate = hiccups.rates(figure, [scores.row[run] for run in own])
        first = next(iter(own))
        repeats = float(scores.norm_of(first).repeats[scores.column(figure)])
        self._noise = min(0.3, max(0.1, repeats / scores.limit(first, figure)))
        """Between repeats, as a score."""
        self._is_erratic = bool(scores.norm_of(first).erratic[scores.column(figure)])
        self._limit = scores.limit(first, figure)
        # A node just under the limit crosses it now and then, and that is no dip.
        floor = max(0.0, median(self._ordered[: (len(own) + 2) // 3]))
        self._dips = [run for run, score in own.items() if score > 1 + min(floor, 1)]

    def as_it_stands(self, *, cut_short: bool) -> Weight:
        runs, dips = list(self._own), self._dips
        slow = not self._is_clearly_fine() and self._level() > 1
        exceptions = self._runs_in_line()
        often = 2 * len(dips) >= len(runs) and (cut_short or len(runs) >= MOST_RUNS)
        sometimes = len(dips) > 1 and (often or not self._could_be_chance())
        if self._is_erratic:  # only being beyond all that in every run is no chance
            slow, sometimes = slow and self._ordered[0] > 0.75, False
        if slow and (not exceptions or (not sometimes and 4 * exceptions < len(runs))):
            shown = [run for run, score in self._own.items() if score > 0.5]
            return Weight(runs, Symptom.SLOW, shown, figure=self._figure)
        if sometimes:
            return Weight(runs, Symptom.SOMETIMES_SLOW, dips, figure=self._figure)
        return Weight(runs, None, dips, figure=self._figure)

    def more_runs(self) -> int:
        count = len(self._ordered)
        if count < FEWEST_RUNS:
            return FEWEST_RUNS - count
        if self._is_clearly_fine():
            return 0
        if self._is_erratic:
            return _RUNS_AMID_JUMPS - count if self._ordered[0] > 0.75 else 0
        if self._ordered[0] > 1 + self._noise:
            wanted = self._hiccups.runs_to_confirm(self.rate)
            if self._unsteadiness() > LEAST_JUMP:
                wanted = max(wanted, _RUNS_AMID_JUMPS)
            return min(wanted, MOST_RUNS) - count
        if count < _RUNS_IN_DOUBT:
            return _RUNS_IN_DOUBT - count
        undecided = len(self._dips) > 2 and self._could_be_chance()
        return MOST_RUNS - count if undecided else 0

    def _unsteadiness(self) -> float:
        """How far its middle run lies behind its best. A part that is broken is steadily so."""
        return (self._ordered[len(self._ordered) // 2] - self._ordered[0]) * self._limit

    def _is_clearly_fine(self) -> bool:
        return len(self._ordered) >= FEWEST_RUNS and self._ordered[-2] < 1 - self._noise

    def is_beyond_doubt(self) -> bool:
        """Whether sound nodes could not differ so much, given how few peers show that."""
        first, scores = next(iter(self._own)), self._scores
        if self.rate >= _TOO_MANY_HICCUPS:
            return False
        if self._unsteadiness() > max(LEAST_JUMP, self._ordered[0] * self._limit):
            return False
        if scores.basis(self._figure) is not Basis.PEERS:
            return True
        sure = float(scores.norm_of(first).sure[scores.column(self._figure)])
        return self._level() * scores.limit(first, self._figure) >= sure

    def _level(self) -> float:
        """The mean of the runs, without those that lie apart."""
        middle = self._ordered[(len(self._ordered) - 1) // 2]
        return fmean(score for score in self._ordered if abs(score - middle) <= 3 * self._noise)

    def _could_be_chance(self) -> bool:
        by_chance = self._hiccups.could_be_chance
        retests, dips = ([run for run in runs if run.ticket] for runs in (self._own, self._dips))
        in_all = by_chance(len(self._dips), len(self._own), self._overall_rate)
        return in_all and by_chance(len(dips), len(retests), self.rate)

    def _runs_in_line(self) -> int:
        """How many lie apart from the rest, and with the sound nodes."""
        in_line = min(0.6, self._level() - max(0.6, 3 * self._noise))
        return sum(self._unshifted(run) <= 1 for run, score in self._own.items() if score < in_line)

    def _unshifted(self, run: Trial) -> float:
        """A control can hiccup too, which would make a slow run beside it look fine."""
        scores = self._scores
        shift = float(scores.shifts[scores.row[run], scores.column(self._figure)])
        return self._own[run] + shift / scores.limit(run, self._figure)
