"""What changed between two runs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import median
from typing import NamedTuple

from hpcconsole.base.text import rounded
from hpcconsole.diagnosis import outliers
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.metrics import Series

_SPREADS = 4.5  # thousands of nodes are looked at, and none should stand out by chance


class Kind(StrEnum):
    NEW_FAILURE = "new failure"
    WORSE = "worse"
    FIXED = "fixed"
    BETTER = "better"
    NOT_RUN = "not run now"
    ADDED = "new case"
    ISOLATED = "isolated"
    """A curve moved at fewer sizes in a row than count."""


class Outcome(NamedTuple):
    test: str
    """The case's id without its nodes."""
    nodes: tuple[str, ...]
    status: Status
    reason: str
    metrics: Sequence[Series]


@dataclass(frozen=True)
class Change:
    kind: Kind
    case: str
    nodes: str = ""
    metric: str = ""
    size: int | None = None
    old: float | None = None
    new: float | None = None
    unit: str = ""
    reason: str = ""

    @property
    def is_regression(self) -> bool:
        return self.kind in (Kind.NEW_FAILURE, Kind.WORSE)

    @property
    def detail(self) -> str:
        if self.old is None or self.new is None:
            return self.reason
        amounts = f"{rounded(self.old)} -> {rounded(self.new)} {self.unit}".strip()
        return f"{amounts} ({self.new / self.old - 1:+.0%})" if self.old > 0 else amounts


class _Pair(NamedTuple):
    """One metric of one case, in both runs."""

    case: str
    nodes: str
    series: Series
    points: list[tuple[int | None, float, float]]


def compare(
    old: Mapping[str, Outcome], new: Mapping[str, Outcome], threshold: float = outliers.MIN_EFFECT
) -> list[Change]:
    changes = [Change(Kind.NOT_RUN, key) for key in old if key not in new]
    groups: dict[tuple[str, str], list[_Pair]] = defaultdict(list)
    wrong = (Status.FAILED, Status.ERROR)
    for key, now in new.items():
        before, nodes = old.get(key), ",".join(now.nodes)
        if now.status in wrong and (not before or before.status not in wrong):
            changes.append(Change(Kind.NEW_FAILURE, key, nodes, reason=now.reason))
        elif not before:
            changes.append(Change(Kind.ADDED, key, nodes, reason=now.status))
        elif now.status is Status.PASSED and before.status in wrong:
            changes.append(Change(Kind.FIXED, key, nodes, reason=f"was: {before.reason}"))
        elif before.status is Status.PASSED and now.status is not Status.PASSED:
            changes.append(Change(Kind.NOT_RUN, key, nodes, reason=f"{now.status}: {now.reason}"))
        for pair in _pairs(key, before, now) if before else ():
            groups[now.test, pair.series.label].append(pair)
    for (test, _), group in groups.items():
        changes += _group_changes(test, group, math.log1p(threshold))
    order = list(Kind)
    return sorted(changes, key=lambda change: order.index(change.kind))


def _pairs(key: str, before: Outcome, now: Outcome) -> Iterator[_Pair]:
    earlier = {(series.label, series.unit): series for series in before.metrics}
    for series in now.metrics:
        if series.better and (past := earlier.get((series.label, series.unit))):
            then = outliers.points_of(past)
            points = [
                (size, then[size], value)
                for size, value in outliers.points_of(series).items()
                if math.isfinite(then.get(size, math.nan)) and math.isfinite(value)
            ]
            if points:
                yield _Pair(key, ",".join(now.nodes), series, points)


def _group_changes(test: str, group: list[_Pair], least: float) -> Iterator[Change]:
    """In a sweep, the machine as a whole, and then the nodes that moved apart from it."""
    bands: dict[int | None, tuple[float, float]] = {}
    if len(group) >= outliers.MIN_GROUP:
        columns = defaultdict(list)
        for size, old, new in (point for pair in group for point in pair.points):
            columns[size].append((old, new))
        fleet = []
        for size, values in columns.items():
            moves = [outliers.worsening(new, old, group[0].series.better) for old, new in values]
            bands[size] = (median(moves), _SPREADS * outliers.spread(moves))
            fleet.append((size, median(v[0] for v in values), median(v[1] for v in values)))
        yield from _changes(_Pair(test, "median of all", group[0].series, fleet), least, {})
    for pair in group:
        yield from _changes(pair, least, bands)


def _changes(
    pair: _Pair, least: float, bands: Mapping[int | None, tuple[float, float]]
) -> Iterator[Change]:
    series = pair.series
    moves = [outliers.worsening(new, old, series.better) for _, old, new in pair.points]
    furthest = {(Kind.WORSE, 1): max(moves), (Kind.BETTER, -1): -min(moves)}
    if not (directions := [way for way, move in furthest.items() if move >= least]):
        return
    step = outliers.last_digit(value for point in pair.points for value in point[1:])
    for kind, sign in directions:
        scores = []
        for (size, old, new), move in zip(pair.points, moves, strict=True):
            common, noise = bands.get(size, (0, 0))
            apart = sign * (move - common) / max(least, noise)
            scores.append(min(sign * move / least, apart) if abs(new - old) > 1.5 * step else 0)
        found = kind if outliers.sustained(scores)[0] >= 1 else Kind.ISOLATED
        for (size, old, new), score in zip(pair.points, scores, strict=True):
            if score >= 1:
                yield Change(
                    found, pair.case, pair.nodes, series.label, size, old, new, series.unit
                )
