"""Which metrics moved from one run to another by more than their noise."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import pairwise, repeat
from statistics import median
from typing import NamedTuple

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.changes import CaseResult, Change, ChangeKind
from hpcconsole.diagnosis.tracks import Track

SIZES_IN_A_ROW = 3
_ENOUGH_TO_SHOW_NOISE = 5
_NEARLY_ALL = 0.8
_IQR_TO_SIGMA = 1.349
_MEDIAN_ERROR = 1.25  # times the spread, over the root of the number of values
_FLOAT_SLACK = 1 + 1e-9  # a loss of just the threshold counts

Member = tuple[CaseResult, Track]


class Band(NamedTuple):
    """What like cases did at one size."""

    limit: float
    """How far one of them must move to count."""
    common: float = 0
    """The move that nearly all made."""


class Moves:
    """Takes each case's tracks, and then judges them, by test, metric and kind of hardware."""

    def __init__(self, threshold: float | None, own: Mapping[tuple[str, str], float]) -> None:
        self._threshold, self._own_thresholds = threshold, own
        self._groups: dict[tuple[str, str, str, Hashable], list[Member]] = defaultdict(list)
        self._limits: set[float] = set()

    def add(self, case: CaseResult, tracks: Sequence[Track]) -> None:
        for track in tracks:
            self._groups[case.test, track.label, track.now.unit, case.hardware].append(
                (case, track)
            )

    @property
    def limits(self) -> tuple[float, float] | None:
        """After `changes`, the least and the most that a metric had to move, as shares."""
        return (min(self._limits), max(self._limits)) if self._limits else None

    def changes(self) -> Iterator[Change]:
        moved: set[tuple[str, str, tuple[str, ...]]] = set()
        for members in self._groups.values():
            track = members[0][1]
            for change in self._of_group(members):
                # The worst of several values is news only if their median has stayed.
                key = (change.case, track.now.label, change.nodes)
                if not track.repeats:
                    moved.add(key)
                elif key in moved:
                    continue
                yield change

    def _of_group(self, members: list[Member]) -> Iterator[Change]:
        case, track = members[0]
        better = track.now.better
        share = self._own_thresholds.get((case.test, track.now.metric), self._threshold)
        given = None if share is None else noise.effect_of(share, better)
        alone = noise.effect_of(noise.UNKNOWN_NOISE_CHANGE, better) if given is None else given
        bands: dict[int | None, Band] = {}
        if len(members) >= _ENOUGH_TO_SHOW_NOISE:
            bands, of_medians = _as_a_whole(members, given, alone)
            yield from of_medians
        widest = median(band.limit for band in bands.values()) if bands else alone
        self._limits.add(-math.expm1(-widest) if better == "higher" else math.expm1(widest))
        least = min([alone, *(band.limit for band in bands.values())]) / _FLOAT_SLACK
        for case, track in members:
            if case.cleared or track.old == track.new:
                continue
            moves = _worsenings(track.old, track.new, better)
            if max(moves) >= least or min(moves) <= -least:
                about = Change(ChangeKind.ISOLATED, case.test, case.id, case.nodes, track.label)
                yield from _changes(about, track, _scores(track, moves, bands, alone))


def _worsenings(old: Sequence[float], new: Sequence[float], better: str) -> list[float]:
    if min(old) > 0 and min(new) > 0:  # the same as below, and several times as fast
        over, under = (old, new) if better == "higher" else (new, old)
        return [math.log(a / b) for a, b in zip(over, under, strict=True)]
    return list(map(noise.worsening, new, old, repeat(better)))


def _scores(
    track: Track, moves: Sequence[float], bands: Mapping[int | None, Band], alone: float
) -> list[float]:
    """Each move over its limit. Among like cases, it must also have moved apart from the rest."""
    if bands:
        own = (bands.get(size) or Band(alone) for size in track.sizes)
        return [
            _nearer_zero(move, move - band.common) / band.limit
            for move, band in zip(moves, own, strict=True)
        ]
    if len(track.repeats) > 2:
        usual = median(track.repeats)
        scatter = noise.spread([noise.worsening(value, usual, "") for value in track.repeats])
        alone = noise.limit(scatter, len(track.repeats), least=alone)
    return [move / alone for move in moves]


def _nearer_zero(one: float, other: float) -> float:
    if one > 0:
        return max(0, min(one, other))
    return min(0, max(one, other))


def _changes(about: Change, track: Track, scores: Sequence[float]) -> Iterator[Change]:
    """A score of 1 is just worse, and one of -1 just better."""
    step = noise.step_of(track.before, track.now)
    width = min(SIZES_IN_A_ROW, len(scores))
    for kind, sign in ((ChangeKind.WORSE, _FLOAT_SLACK), (ChangeKind.BETTER, -_FLOAT_SLACK)):
        beyond = [
            at
            for at, score in enumerate(scores)
            if sign * score >= 1 and not _may_be_rounding(track.old[at], track.new[at], step)
        ]
        spans = (last - first + 1 for first, last in zip(beyond, beyond[width - 1 :], strict=False))
        found = kind if width in spans else ChangeKind.ISOLATED
        for at in beyond:
            size, old, new = track.sizes[at], track.old[at], track.new[at]
            yield about._replace(kind=found, size=size, old=old, new=new, unit=track.now.unit)


def _may_be_rounding(old: float, new: float, step: float) -> bool:
    """One step of the last digit is no change, unless it is half of the figure or more."""
    low, high = sorted((abs(old), abs(new)))
    return abs(new - old) <= 1.5 * step and (low == 0 or high * _FLOAT_SLACK < 1.5 * low)


def _as_a_whole(
    members: list[Member], given: float | None, alone: float
) -> tuple[dict[int | None, Band], list[Change]]:
    """The band at each size, and the changes of the medians where nearly all moved together."""
    case, first = members[0]
    least = noise.effect_of(noise.LEAST_CHANGE, first.now.better) if given is None else given
    bands, scores, sizes, olds, news = {}, [], [], [], []
    for size, (old, new) in _columns(members).items():
        if len(old) < _ENOUGH_TO_SHOW_NOISE:
            continue
        moves = sorted(_worsenings(old, new, first.now.better))
        old = sorted(old)
        modes = _modes(moves)
        spread = min(_spread_within(modes), _most_noise(old)) * _allowance(len(moves))
        together = max(map(len, modes)) >= _NEARLY_ALL * len(moves)
        common = median(moves) if together else 0.0
        error = _MEDIAN_ERROR * spread / math.sqrt(len(moves))
        scores.append(common / min(alone, noise.limit(error, 1, least=least)))
        # A drift too small to list must not hide the node that it takes over the limit.
        listed = abs(scores[-1]) >= 1
        limit = noise.limit(spread, len(moves), least=least, given=given)
        bands[size] = Band(limit, common if listed or limit > least else 0.0)
        sizes.append(size)
        olds.append(median(old))
        news.append(median(new))
    nodes = tuple(dict.fromkeys(node for case, _ in members for node in case.nodes))
    about = Change(ChangeKind.ISOLATED, case.test, case.test, nodes, first.label, of_median=True)
    medians = first._replace(sizes=sizes, old=olds, new=news)
    return bands, list(_changes(about, medians, scores)) if scores else []


def _columns(members: list[Member]) -> dict[int | None, tuple[Sequence[float], Sequence[float]]]:
    """For each size, the old and the new values of all the cases."""
    by_sizes = defaultdict(list)
    for _, track in members:
        by_sizes[tuple(track.sizes)].append(track)
    columns: dict[int | None, tuple[Sequence[float], Sequence[float]]] = {}
    for sizes, alike in by_sizes.items():
        olds = zip(*(track.old for track in alike), strict=True)
        news = zip(*(track.new for track in alike), strict=True)
        for size, old, new in zip(sizes, olds, news, strict=True):
            earlier_old, earlier_new = columns.get(size, ((), ()))
            columns[size] = ([*earlier_old, *old], [*earlier_new, *new])
    return columns


def _allowance(count: int) -> float:
    """The spread of a few values is often far under the true one."""
    return 1 + 8 / count


def _modes(moves: list[float]) -> list[list[float]]:
    """Sorted moves, cut where clear gaps part them. Half a fleet that moved is not noise."""
    gaps = {
        at: high - low
        for at, (low, high) in enumerate(pairwise(moves), 1)
        if high - low >= noise.LEAST_CHANGE
    }
    modes = [moves[start:end] for start, end in pairwise([0, *gaps, len(moves)])]
    crowded = [mode for mode in modes if len(mode) > 1]
    if len(crowded) < 2 or sum(map(len, crowded)) < _NEARLY_ALL * len(moves):
        return [moves]
    clear = noise.limit(_spread_within(crowded) * _allowance(len(moves)), len(moves))
    apart = min(median(high) - median(low) for low, high in pairwise(crowded))
    return modes if apart >= clear else [moves]


def _spread_within(modes: list[list[float]]) -> float:
    return max(noise.spread(mode) for mode in modes)


def _most_noise(old: list[float]) -> float:
    """A bound on the noise of a move, from how far apart like cases were before any change."""
    low, high = old[len(old) // 4], old[-1 - len(old) // 4]
    return math.sqrt(2) * math.log(high / low) / _IQR_TO_SIGMA if low > 0 else math.inf
