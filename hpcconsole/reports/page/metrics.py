"""The least, median and most of each metric, with its distribution."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hpcconsole.catalog.ids import split_id
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports.curves import finite
from hpcconsole.reports.findings.figures import short_hostlist
from hpcconsole.reports.page.capping import Capped, of_each_kind
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.spreads import Reading, Spread
from hpcconsole.store import fleet
from hpcconsole.store.state import Run

BINS, HEIGHT = 40, 24
_MOST_ROWS = 200
_LOWEST_BAR = 3
_LONGEST_PLACE = 24


class Bar(NamedTuple):
    bin: int
    height: float
    count_of_values: int
    has_failure: bool


class MetricRow(NamedTuple):
    spread: Spread
    least_at: str
    most_at: str
    bars: list[Bar]
    median_at: float
    """In bins, from the left."""


def rows_of(shared: Shareable, of_fleet: Sequence[Spread]) -> Capped[MetricRow]:
    swept = [spread for spread in of_fleet if spread.readings[0].case.nodes]
    spreads = [*swept, *_other_spreads(shared.run)]
    chosen = of_each_kind(spreads, _MOST_ROWS, lambda spread: spread.test)
    rows = [_row(shared, spreads[index]) for index in chosen]
    return Capped(rows, len(spreads) - len(rows))


def _other_spreads(run: Run) -> Iterator[Spread]:
    """Over a test's cases: the metrics outside a sweep, and those that no node is judged by."""
    readings: dict[tuple[str, str, str, str, int | None], list[Reading]] = defaultdict(list)
    for case in run.cases:
        for series in () if case.retest else case.last.metrics:
            if series.void or (case.nodes and series.better) or not (points := finite(series)):
                continue
            size = (min if series.better == "lower" else max)(points)
            test = fleet.unplaced(case) if case.nodes else case.test
            key = (test, series.metric, series.unit, series.better, size if series.sizes else None)
            readings[key].append(Reading(case, case.last.nodes, series.series, points[size]))
    for (test, metric, unit, better, at), own in readings.items():
        own.sort(key=lambda reading: reading.value)
        yield Spread(
            test=test,
            metric=metric,
            family="",
            unit=unit,
            better=better,
            size=at,
            hardware="",
            readings=own,
        )


def _row(shared: Shareable, spread: Spread) -> MetricRow:
    histogram = spread.histogram(BINS)
    failing = {histogram.bin_of(each.value) for each in _failing(shared.run, spread)}
    # By square roots, or one slow node among thousands would not show.
    tallest = math.sqrt(max(histogram.counts))
    bars = [
        Bar(n, round(max(_LOWEST_BAR, HEIGHT * math.sqrt(count) / tallest), 1), count, n in failing)
        for n, count in enumerate(histogram.counts)
        if count
    ]
    return MetricRow(
        spread=spread,
        least_at=_place(shared, spread.readings[0]),
        most_at=_place(shared, spread.readings[-1]),
        bars=bars,
        median_at=histogram.bin_of(spread.median) + 0.5,
    )


def _failing(run: Run, spread: Spread) -> list[Reading]:
    """Of each case that failed, or shows a finding about this metric, the worst device's value."""
    showing = {
        case
        for finding in (run.diagnosis.findings if run.diagnosis else ())
        if finding.test == spread.test and finding.measure and spread.holds(finding.measure)
        for case in finding.cases
    }
    worst: dict[int, Reading] = {}
    for reading in spread.readings:
        if reading.case.id in showing or reading.case.last.status is Status.FAILED:
            index = reading.case.index
            if index not in worst or reading.worse > worst[index].worse:
                worst[index] = reading
    return list(worst.values())


def _place(shared: Shareable, reading: Reading) -> str:
    """Its nodes, or outside a sweep its parameters."""
    case = reading.case
    if case.nodes:
        where = short_hostlist(case.nodes, _LONGEST_PLACE)
    else:
        where = " ".join(f"{k}={v}" for k, v in split_id(shared.case_id(case))[1].items())
    return f"{where} {reading.series}".strip()
