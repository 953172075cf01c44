"""The points of a comparison: the figures of the newer run that can be held against something."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.comparing import tracks
from hpcconsole.diagnosis.comparing.changes import CaseResult, Night, RunResults
from hpcconsole.diagnosis.comparing.points import Points, past_of, worsenings
from hpcconsole.diagnosis.comparing.values import Flags, Floats, Indexes, Values
from hpcconsole.diagnosis.status import Status

_SIGNS = {"higher": -1.0, "lower": 1.0}
_STEADY_NIGHTS, _RECENT_NIGHTS = 5, 10
_TIMES_ITS_SWING = 5


class Stray(NamedTuple):
    """A plain value with no direction, which was steady and has moved far."""

    track: int
    old: float
    new: float


class Lineup:
    """A point's `track` is an index into the newer run's tracks."""

    def __init__(
        self, old: RunResults, new: RunResults, partners: Indexes, history: Iterable[Night]
    ) -> None:
        """`partners` has each new case's index among the old ones, or ABSENT."""
        values = new.values
        matches = tracks.match_tracks(values, old.values, partners)
        self.steps = _known_steps(values.tracks["step"], _of_old(old.values, "step", matches))
        """Each track's last printed digit, or 0."""
        self.scatter = _of_old(old.values, "scatter", matches)
        lengths = values.lengths()
        track = np.repeat(np.arange(len(lengths)), lengths)
        signs = np.array([_SIGNS.get(heading.better, 0.0) for heading in values.headings])
        self.signs: Floats = signs[values.tracks["heading"]]
        sign = np.repeat(self.signs, lengths)
        ids = "\n".join([case.id for case in new.cases])
        before = tracks.figures_beside(values, old.values, matches)
        aimless = sign == 0
        nights = (_figures_in(night, values, ids) for night in history)
        past = past_of(nights, np.where(aimless, before, values.figures), sign + aimless)
        plain = np.flatnonzero(aimless & (lengths[track] == 1) & ~np.isnan(before))
        at = plain[_left_its_level(before[plain], values.figures[plain], past[:, plain])]
        self.strays = [Stray(int(track[n]), float(before[n]), float(values.figures[n])) for n in at]
        # A group that the older run lacks is compared by its nodes instead.
        followed = (partners >= 0) | np.array([len(case.nodes) < 2 for case in new.cases], bool)
        broke = followed & ~passed(old.cases)[partners]
        self.from_earlier_run: Flags = (matches < 0) & broke[values.tracks["case"]]
        """The tracks of cases that the older run lacks, or did not get as far as measuring."""
        if len(past) and self.from_earlier_run.any():
            before, gaps = before.copy(), np.flatnonzero(self.from_earlier_run[track])
            before[gaps] = values.figures[gaps] * np.exp(_last_known(past[:, gaps]) * sign[gaps])
        self.sizes, size = _sizes(values)
        usable = ~aimless & ~np.isnan(before)
        kept = slice(None) if usable.all() else usable
        before, now, sign = before[kept], values.figures[kept], sign[kept]
        self.points = Points(
            track=track[kept],
            size=size[kept],
            sign=sign,
            old=before,
            new=now,
            move=worsenings(before, now, sign),
            past=past[:, kept],
            heading=values.tracks["heading"].astype(np.intp),
        )


def passed(cases: Sequence[CaseResult]) -> Flags:
    """With one more that is False, which is what an index of ABSENT gets."""
    status = Status.PASSED
    return np.array([*(case.status is status for case in cases), False])


def _left_its_level(old: Floats, new: Floats, past: Floats) -> Flags:
    """Here `past` is measured from `old`, so that a fall to zero counts too."""
    known = ~np.isnan(past)
    recent = known & (np.cumsum(known[::-1], axis=0)[::-1] <= _RECENT_NIGHTS)
    swing = np.abs(np.where(recent, past, 0)).max(axis=0, initial=0)
    limit = np.maximum(_TIMES_ITS_SWING * swing, noise.UNKNOWN_NOISE_CHANGE)
    left: Flags = (recent.sum(axis=0) >= _STEADY_NIGHTS) & (np.abs(new / old - 1) >= limit)
    return left


def _of_old(old: Values, field: str, matches: Indexes) -> Floats:
    return np.append(old.tracks[field], 0.0)[matches]


def _known_steps(one: Floats, other: Floats) -> Floats:
    return np.where((one > 0) & (other > 0), np.minimum(one, other), np.maximum(one, other))


def _figures_in(night: Night, values: Values, ids: str) -> Floats:
    if night.ids == ids:
        if values.is_laid_out_like(night.values):
            return night.values.figures
        cases = np.arange(ids.count("\n") + 1)
    else:
        index = {case: at for at, case in enumerate(night.ids.split("\n"))}
        cases = np.array([index.get(case, tracks.ABSENT) for case in ids.split("\n")], np.intp)
    matches = tracks.match_tracks(values, night.values, cases)
    return tracks.figures_beside(values, night.values, matches)


def _last_known(past: Floats) -> Floats:
    newest_first = past[::-1]
    last: Floats = newest_first[np.isnan(newest_first).argmin(axis=0), np.arange(past.shape[1])]
    return last


def _sizes(values: Values) -> tuple[list[int | None], Indexes]:
    """Every size that occurs, and each figure's index into those."""
    numbers: dict[int | None, int] = {}
    of_shapes = [numbers.setdefault(size, len(numbers)) for s in values.shapes for size in s.sizes]
    firsts = np.cumsum([0, *(len(shape.sizes) for shape in values.shapes)])
    lookup = np.repeat(firsts[values.tracks["shape"]] - values.starts(), values.lengths())
    return list(numbers), np.array(of_shapes, np.intp)[lookup + np.arange(len(lookup))]
