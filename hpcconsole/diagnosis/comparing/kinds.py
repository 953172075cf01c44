"""A sweep's points by test, metric and kind of hardware, with the median of each as a track."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.comparing.changes import CaseResult, RunResults
from hpcconsole.diagnosis.comparing.like_cases import (
    ENOUGH_TO_SHOW_NOISE,
    band_of,
    median_past,
    middle,
)
from hpcconsole.diagnosis.comparing.limits import Terms
from hpcconsole.diagnosis.comparing.points import Points, effects
from hpcconsole.diagnosis.comparing.values import Flags, Indexes, distinct
from hpcconsole.diagnosis.status import Status


class Kinds:
    """A column is the points of like cases at one size. Each makes one point of `medians`."""

    def __init__(self, run: RunResults, points: Points, alone: Terms) -> None:
        self._points, self._alone = points, alone
        self._columns: list[Indexes] = []
        self.subjects: list[CaseResult] = []
        """For each track of the medians, a case that stands for all of its kind."""
        first_tracks, track = [], []
        for members in _like_points(run, points):
            columns = [members[at] for at in _equal(points.size[members])]
            track += [len(self.subjects)] * len(columns)
            self._columns += sorted(columns, key=lambda column: column[0])
            first_tracks.append(points.track[members[0]])
            self.subjects.append(_subject(run, distinct(points.track[members])))
        self.first_tracks = np.array(first_tracks, np.intp)
        firsts = np.array([column[0] for column in self._columns], np.intp)
        sign, given = points.sign[firsts], alone.given[firsts]
        self._least = np.where(np.isnan(given), effects(noise.LEAST_CHANGE, sign), given)
        self._bands = [
            band_of(points.move[at], points.old[at], least=least, given=None if unset else least)
            for at, least, unset in zip(self._columns, self._least, np.isnan(given), strict=True)
        ]
        past = np.array([median_past(points.past[:, at]) for at in self._columns], np.float32)
        self.medians = Points(
            track=np.array(track, np.intp),
            size=points.size[firsts],
            sign=sign,
            old=np.array([middle(np.sort(points.old[at])) for at in self._columns]),
            new=np.array([middle(np.sort(points.new[at])) for at in self._columns]),
            move=np.array([band.common for band in self._bands]),
            past=past.reshape(len(firsts), len(points.past)).T,
            heading=points.heading[self.first_tracks],
        )
        most = np.where(np.isnan(given), effects(noise.UNKNOWN_NOISE_CHANGE, sign), given)
        limit = np.minimum(most, [band.common_limit for band in self._bands])
        self.terms = Terms(limit, given, np.zeros(len(firsts)), np.zeros(len(firsts), bool))
        """Of the medians."""

    def terms_of_members(self, listed: Flags) -> Terms:
        """The terms of all the run's points. `listed` says which medians moved enough to count."""
        if not self._columns:
            return self._alone
        alone = self._alone
        terms = Terms(
            alone.limit.copy(), alone.given, alone.common.copy(), alone.common_is_listed.copy()
        )
        for number, (at, band) in enumerate(zip(self._columns, self._bands, strict=True)):
            terms.limit[at], terms.common_is_listed[at] = band.limit, listed[number]
            # A move too small to list must not hide the node that it takes over the limit.
            if listed[number] or band.limit > self._least[number]:
                terms.common[at] = band.common
        return terms

    def members_without(self, drifting: Flags) -> Points:
        """The run's points, with the past of these medians taken out of their members' own."""
        if not drifting.any():
            return self._points
        past = self._points.past.copy()
        for number in np.flatnonzero(drifting):
            past[:, self._columns[number]] -= self.medians.past[:, [number]]
        return replace(self._points, past=past)


def _like_points(run: RunResults, points: Points) -> Iterator[Indexes]:
    """The points of each test, metric and kind of hardware that enough cases have."""
    numbers: dict[tuple[str, int], int] = {}
    kinds = [
        numbers.setdefault((case.test, case.hardware), len(numbers)) if case.swept else -1
        for case in run.cases
    ]
    if not numbers:
        return
    tracks = run.values.tracks
    kind = np.array(kinds)[tracks["case"]]
    swept = np.flatnonzero(kind[points.track] >= 0)
    keys = kind * len(run.values.headings) + tracks["heading"]
    for at in _equal(keys[points.track[swept]]):
        if np.bincount(points.size[swept[at]]).max() >= ENOUGH_TO_SHOW_NOISE:
            yield swept[at]


def _equal(keys: Indexes) -> list[Indexes]:
    """The places of each key that occurs often enough to show noise."""
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    return [group for group in groups if len(group) >= ENOUGH_TO_SHOW_NOISE]


def _subject(run: RunResults, tracks: Indexes) -> CaseResult:
    cases = [run.cases[at] for at in run.values.tracks["case"][tracks].tolist()]
    nodes = tuple(dict.fromkeys(node for case in cases for node in case.nodes))
    return CaseResult(cases[0].test, cases[0].test, nodes, Status.PASSED)
