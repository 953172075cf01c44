"""A case's metrics in two runs, lined up size by size."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from hpcconsole.diagnosis.changes import CaseResult, Change, ChangeKind
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.metrics import Series

_MOST_DEVICES = 16
"""So few values in one output may be one a device. More are samples over time."""


class Track(NamedTuple):
    label: str
    before: Series
    now: Series
    sizes: Sequence[int | None]
    old: Sequence[float]
    new: Sequence[float]
    repeats: Sequence[float] = ()
    """If it follows the worst of several values: all those of the old run."""


def follow(before: CaseResult, now: CaseResult) -> tuple[list[Track], list[Change]]:
    """The metrics that both have, and what a case that passed no longer measures."""
    current = {(series.series, series.metric, series.unit): series for series in _sound(now)}
    found: list[Track] = []
    losses: list[Change] = []
    for past in _sound(before):
        series = current.get((past.series, past.metric, past.unit))
        if series and _line_up_as_they_are(past, series):
            sizes: Sequence[int | None] = series.sizes or (None,)
            found.append(Track(series.label, past, series, sizes, past.values, series.values))
            continue
        then, values = _by_size(past), _by_size(series) if series else {}
        if series:
            found += _tracks(past, series, then, values)
        if now.status is Status.PASSED and before.status is Status.PASSED:
            losses += _losses(now, past, then, values)
    return [track for track in found if track.now.better], losses


def _sound(case: CaseResult) -> list[Series]:
    return [series for series in case.metrics if not series.void]


def _line_up_as_they_are(past: Series, series: Series) -> bool:
    """The usual case: one finite value for each of the same sizes."""
    return (
        past.sizes == series.sizes
        and len(past.values) == len(series.values) == (len(set(series.sizes)) or 1)
        and math.isfinite(sum(past.values) + sum(series.values))
    )


def _by_size(series: Series) -> dict[int | None, list[float]]:
    values = defaultdict(list)
    for size, value in series.points():
        if math.isfinite(value):
            values[size].append(value)
    return values


def _tracks(
    past: Series,
    series: Series,
    then: dict[int | None, list[float]],
    values: dict[int | None, list[float]],
) -> Iterator[Track]:
    """Repeats go by their median, and by their worst too: it may be one GPU of eight."""
    sizes = [size for size in values if size in then]
    if not sizes:
        return
    old, new = ([median(run[size]) for size in sizes] for run in (then, values))
    yield Track(series.label, past, series, sizes, old, new)
    if 1 < len(values[sizes[-1]]) <= _MOST_DEVICES:
        worst = min if series.better == "higher" else max
        old, new = ([worst(run[size]) for size in sizes] for run in (then, values))
        yield Track(f"worst {series.label}", past, series, sizes, old, new, then[sizes[-1]])


def _losses(
    case: CaseResult,
    past: Series,
    then: dict[int | None, list[float]],
    values: dict[int | None, list[float]],
) -> Iterator[Change]:
    """`old` and `new` are how many values there were. A whole metric is one loss, of no size."""
    loss = Change(ChangeKind.NOT_MEASURED, case.test, case.id, case.nodes, past.label)
    if then and not values:
        yield loss
        return
    for size, earlier in then.items():
        if size not in values:
            yield loss._replace(size=size)
        elif len(values[size]) < len(earlier) <= _MOST_DEVICES:
            yield loss._replace(size=size, old=len(earlier), new=len(values[size]))


def of_node(node: str, cases: Sequence[CaseResult]) -> CaseResult:
    """The cases that a node had with several partners as one, with the median of their values."""
    columns: dict[tuple[str, str, str], dict[int | None, list[float]]] = {}
    headings: dict[tuple[str, str, str], Series] = {}
    for series in (series for case in cases for series in _sound(case)):
        key = (series.series, series.metric, series.unit)
        headings[key] = series
        for size, values in _by_size(series).items():
            columns.setdefault(key, defaultdict(list))[size] += values
    metrics = [
        headings[key]._replace(
            sizes=[size for size in column if size is not None],
            values=[median(values) for values in column.values()],
        )
        for key, column in columns.items()
    ]
    cleared = all(case.cleared for case in cases)
    case_id = f"{cases[0].test}@{node}"
    return cases[0]._replace(id=case_id, nodes=(node,), metrics=metrics, cleared=cleared)
