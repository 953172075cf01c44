"""The figures of two runs, lined up by case, metric and size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from hpcconsole.diagnosis.comparing.changes import CaseResult, Change, ChangeKind
from hpcconsole.diagnosis.comparing.values import (
    MOST_DEVICES,
    Floats,
    Indexes,
    Shape,
    Values,
    by_size,
    distinct,
)
from hpcconsole.readers.metrics import Series

ABSENT = -1


def match_tracks(own: Values, other: Values, cases: Indexes) -> Indexes:
    """The index of each own track in the other run, where `cases` has that of each own case."""
    if not (own.track_bytes and other.track_bytes):
        return np.full(len(own.tracks), ABSENT)
    numbers = {heading.identity: number for number, heading in enumerate(other.headings)}

    def keys(values: Values, case: Indexes) -> Indexes:
        names = np.array([numbers.get(heading.identity, ABSENT) for heading in values.headings])
        name = names[values.tracks["heading"]]
        return np.where((name < 0) | (case < 0), ABSENT, case * len(other.headings) + name)

    theirs = keys(other, other.tracks["case"].astype(np.intp))
    wanted = keys(own, cases[own.tracks["case"]])
    order = np.argsort(theirs, kind="stable")
    nearest = order[np.searchsorted(theirs[order], wanted).clip(max=len(order) - 1)]
    return np.where(theirs[nearest] == wanted, nearest, ABSENT)


def figures_beside(own: Values, other: Values, matches: Indexes) -> Floats:
    """The other run's figure for each own one, or NaN. `matches` is from `match_tracks`."""
    if own.is_laid_out_like(other) and np.array_equal(matches, np.arange(len(matches))):
        return other.figures
    present = matches >= 0
    if not present.any():
        return np.full(len(own.figures), np.nan)
    own_shapes = own.tracks["shape"].astype(np.intp)
    other_shapes = other.tracks["shape"][matches]
    # Few pairs of shapes occur, so each pair's sizes are looked up once.
    keys = own_shapes * len(other.shapes) + other_shapes
    pairs = distinct(keys)
    pair_of = np.searchsorted(pairs, keys)
    places = [
        _places(own.shapes[mine], other.shapes[theirs])
        for mine, theirs in (divmod(pair, len(other.shapes)) for pair in pairs.tolist())
    ]
    firsts = np.cumsum([0, *map(len, places)])
    lengths = own.lengths()
    lookup = np.repeat(firsts[pair_of] - own.starts(), lengths) + np.arange(len(own.figures))
    place = np.concatenate(places)[lookup]
    figures = other.figures[np.repeat(other.starts()[matches], lengths) + place]
    return np.where(np.repeat(present, lengths) & (place >= 0), figures, np.nan)


def _places(own: Shape, other: Shape) -> list[int]:
    """Where each own size is among the other's."""
    places = {size: place for place, size in enumerate(other.sizes)}
    return [places.get(size, ABSENT) for size in own.sizes]


def losses(
    old: Values, new: Values, passed_again: Indexes, cases: Sequence[CaseResult]
) -> Iterator[Change]:
    """What cases that passed both times no longer measure.

    `passed_again` has, for each old case that did, its index among the new `cases`.
    """
    tracks, matches = old.tracks, match_tracks(old, new, passed_again)
    numbers = {shape: number for number, shape in enumerate(new.shapes)}
    unchanged = np.array([numbers.get(shape, ABSENT) for shape in old.shapes], np.intp)
    differs = matches < 0
    found = ~differs
    differs[found] = new.tracks["shape"][matches[found]] != unchanged[tracks["shape"][found]]
    for at in np.flatnonzero(differs & (passed_again[tracks["case"]] >= 0)):
        heading, case = old.headings[tracks["heading"][at]], cases[passed_again[tracks["case"][at]]]
        if heading.worst:
            continue
        if matches[at] < 0:
            yield Change(ChangeKind.NOT_MEASURED, case.test, case.id, case.nodes, heading.label)
        else:
            now = new.shapes[new.tracks["shape"][matches[at]]]
            yield from _sizes_lost(case, heading.label, old.shapes[tracks["shape"][at]], now)


def _sizes_lost(case: CaseResult, label: str, before: Shape, now: Shape) -> Iterator[Change]:
    """Where a size has fewer values, the change's `old` and `new` are how many there were."""
    about = (ChangeKind.NOT_MEASURED, case.test, case.id, case.nodes, label)
    counts = now.counts_by_size()
    for size, earlier in before.counts_by_size().items():
        if size not in counts:
            yield Change(*about, size=size)
        elif counts[size] < earlier <= MOST_DEVICES:
            yield Change(*about, size=size, old=earlier, new=counts[size])


def medians(cases: Sequence[Sequence[Series]]) -> list[Series]:
    """The metrics of several cases as one case's, with the median of their values."""
    columns: dict[tuple[str, str, str], dict[int | None, list[float]]] = {}
    headings: dict[tuple[str, str, str], Series] = {}
    for series in (series for metrics in cases for series in metrics):
        key = (series.series, series.metric, series.unit)
        headings[key] = series
        for size, values in by_size(series).items():
            columns.setdefault(key, defaultdict(list))[size] += values
    return [
        headings[key]._replace(
            sizes=[size for size in column if size is not None],
            values=[median(values) for values in column.values()],
        )
        for key, column in columns.items()
    ]
