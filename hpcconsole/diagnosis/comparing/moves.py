"""Which metrics moved from one run to another by more than their noise, or have drifted."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.comparing import limits, own_noise, tracks
from hpcconsole.diagnosis.comparing.changes import CaseResult, Change, ChangeKind, Night, RunResults
from hpcconsole.diagnosis.comparing.drift import Drifts
from hpcconsole.diagnosis.comparing.kinds import Kinds
from hpcconsole.diagnosis.comparing.limits import Held, Terms
from hpcconsole.diagnosis.comparing.lineup import Lineup, passed
from hpcconsole.diagnosis.comparing.points import Points, effects, may_be_rounding, shares
from hpcconsole.diagnosis.comparing.values import Flags, Floats, Indexes


class _Judged(NamedTuple):
    points: Points
    held: Held
    drifts: Drifts


class Moves:
    """Judges the medians of like cases first, and then each case beside those."""

    def __init__(
        self,
        old: RunResults,
        new: RunResults,
        partners: Indexes,
        threshold: float | None,
        history: Iterable[Night],
    ) -> None:
        """`partners` has each new case's index among the old ones, or ABSENT."""
        self._old, self._new, self._partners = old, new, partners
        self._lineup = lineup = Lineup(old, new, partners, history)
        points = lineup.points
        self.metrics = int(np.count_nonzero(points.lengths))
        normal = own_noise.certainty(self.metrics)
        terms = self._terms_alone(threshold)
        self._kinds = kinds = Kinds(new, points, terms)
        held = limits.hold(kinds.medians, kinds.terms, normal)
        drifts = limits.drifts_of(kinds.medians, kinds.terms, normal)
        self._medians = _Judged(kinds.medians, held, drifts)
        terms = kinds.terms_of_members(held.beyond)
        held = limits.hold(points, terms, normal)
        drifts = limits.drifts_of(kinds.members_without(drifts.nights > 0), terms, normal)
        self._cases = _Judged(points, held, drifts)
        self.fitted = int(np.count_nonzero(np.bincount(points.track[held.fitted])))

    def _terms_alone(self, threshold: float | None) -> Terms:
        """Those of a point that has no like cases beside it."""
        new, lineup = self._new, self._lineup
        share = np.full(len(lineup.signs), np.nan if threshold is None else threshold)
        if new.thresholds:
            rows = new.values.tracks[["case", "heading"]].tolist()
            for track, (case, heading) in enumerate(rows):
                key = (new.cases[case].test, new.values.headings[heading].metric)
                share[track] = new.thresholds.get(key, share[track])
        given = effects(share, lineup.signs)
        unknown_noise = effects(noise.UNKNOWN_NOISE_CHANGE, lineup.signs)
        limit = np.maximum(np.where(np.isnan(given), unknown_noise, given), lineup.scatter)
        track_of = lineup.points.track
        common, listed = np.zeros(len(track_of)), np.zeros(len(track_of), bool)
        return Terms(limit[track_of], given[track_of], common, listed)

    @property
    def limits(self) -> tuple[float, float] | None:
        """The least and the most that a metric had to move, as shares. A curve has its mean."""
        points, limit = self._cases.points, self._cases.held.limit
        known = np.flatnonzero(~np.isnan(limit))
        if not len(known):
            return None
        counts = np.bincount(points.track[known])
        sums = np.bincount(points.track[known], limit[known])
        some = np.flatnonzero(counts)
        found = shares(sums[some] / counts[some], self._lineup.signs[some])
        return float(found.min()), float(found.max())

    def changes(self) -> Iterator[Change]:
        yield from self._losses()
        yield from self._strays()
        kinds, new = self._kinds, self._new
        found = list(self._of(self._medians, kinds.first_tracks, kinds.subjects, of_median=True))
        own = [new.cases[case] for case in new.values.tracks["case"].tolist()]
        found += self._of(self._cases, np.arange(len(own)), own, of_median=False)
        # The worst of several values is news only if their median has stayed.
        plain = {each.label: each.plain_label for each in new.values.headings if each.worst}
        if plain:
            moved = {(change.case, change.nodes, change.metric) for change in found}
            found = [c for c in found if (c.case, c.nodes, plain.get(c.metric)) not in moved]
        yield from found

    def _strays(self) -> Iterator[Change]:
        values = self._new.values
        for track, old, new in self._lineup.strays:
            case = self._new.cases[values.tracks["case"][track]]
            heading = values.headings[values.tracks["heading"][track]]
            about = (ChangeKind.MOVED, case.test, case.id, case.nodes, heading.label)
            yield Change(*about, old=old, new=new, unit=heading.unit)

    def _losses(self) -> Iterator[Change]:
        old, new, partners = self._old, self._new, self._partners
        both = np.flatnonzero(passed(old.cases)[partners] & passed(new.cases)[:-1])
        passed_again = np.full(len(old.cases), tracks.ABSENT)
        passed_again[partners[both]] = both
        return tracks.losses(old.values, new.values, passed_again, new.cases)

    def _of(
        self, judged: _Judged, like: Indexes, subjects: Sequence[CaseResult], *, of_median: bool
    ) -> Iterator[Change]:
        """`like` has a track of the run for each judged one, and `subjects` its case."""
        points, values = judged.points, self._new.values
        cleared = np.array([subject.cleared for subject in subjects], bool)
        headings = [values.headings[each] for each in values.tracks["heading"][like].tolist()]
        labels = {heading: heading.label for heading in values.headings}
        from_earlier_run = self._lineup.from_earlier_run[like].tolist()
        sizes = self._lineup.sizes
        for kind, at, old in _moved(judged, cleared, self._lineup.steps[like]):
            drifted = kind is ChangeKind.DRIFT
            runs = judged.drifts.nights[at] if drifted else np.zeros(len(at), np.intp)
            columns = (points.track[at], points.size[at], old, points.new[at], runs)
            rows = zip(*(column.tolist() for column in columns), strict=True)
            for track, size, before, now, nights in rows:
                subject, heading = subjects[track], headings[track]
                yield Change(
                    kind,
                    subject.test,
                    subject.id,
                    subject.nodes,
                    labels[heading],
                    sizes[size],
                    before,
                    now,
                    heading.unit,
                    of_median,
                    nights,
                    from_earlier_run[track] and not drifted,
                )


def _moved(
    judged: _Judged, cleared: Flags, steps: Floats
) -> Iterator[tuple[ChangeKind, Indexes, Floats]]:
    """Each kind of change, the points that made it, and the figures that they came from."""
    points = judged.points
    beyond = np.flatnonzero(judged.held.beyond)
    beyond = beyond[~cleared[points.track[beyond]]]
    rounding = may_be_rounding(points.old[beyond], points.new[beyond], points.steps(beyond, steps))
    beyond = beyond[~rounding]
    worse, better = beyond[points.move[beyond] > 0], beyond[points.move[beyond] < 0]
    isolated = []
    for kind, side in ((ChangeKind.WORSE, worse), (ChangeKind.BETTER, better)):
        counts = _of_tracks(points, side[points.in_a_row(side)])[points.track[side]]
        isolated.append(side[~counts])
        yield kind, side[counts], points.old[side[counts]]
    at = np.sort(np.concatenate(isolated))
    yield ChangeKind.ISOLATED, at, points.old[at]
    at = np.flatnonzero(judged.drifts.nights)
    told = _of_tracks(points, worse[points.in_a_row(worse)])
    at = at[~told[points.track[at]]]
    start = points.new[at] * np.exp(judged.drifts.start[at] * points.sign[at])
    real = ~may_be_rounding(start, points.new[at], points.steps(at, steps))
    yield ChangeKind.DRIFT, at[real], start[real]


def _of_tracks(points: Points, chosen: Indexes) -> Flags:
    """For each track, whether it has one of these points."""
    return np.bincount(points.track[chosen], minlength=len(points.lengths)) > 0
