"""How each metric of a run is spread over the machine, and how far off each node is.

These figures are for looking at. Only the diagnosis says that a node is bad.
"""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from hpcconsole.base.units import at_size
from hpcconsole.diagnosis.medians import middle_of
from hpcconsole.diagnosis.noise import worsening
from hpcconsole.diagnosis.results import Measure
from hpcconsole.readers.metrics import Series
from hpcconsole.reports.leaves import Leaves
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_LARGEST = 1e300  # beyond it, a difference of two values overflows
_MOST_FAMILIES = 16
_SAMPLE = 500
_ANY = "*"
_NARROWEST = 0.1  # of the median: a tight fleet should look tight


class Reading(Struct, gc=False):
    """One case's value of one series. Of a case that was retested, its middle run counts."""

    case: CaseRun
    nodes: tuple[str, ...]
    series: str
    value: float
    usual: float | None = None
    """The median of like hardware over as many switches, without what shows a finding.

    None if it has no like.
    """
    worse: float = 0
    """How much worse than `usual`, as a logarithm. Below 0 it is better."""

    @property
    def off(self) -> float | None:
        """From `usual`, as a share: -0.06 is 6% under it."""
        return self.value / self.usual - 1 if self.usual and self.usual > 0 else None


class Histogram(NamedTuple):
    low: float
    high: float
    counts: list[int]

    def bin_of(self, value: float) -> int:
        share = (value - self.low) / (self.high - self.low)
        return max(0, min(int(share * len(self.counts)), len(self.counts) - 1))


@dataclass(frozen=True, eq=False)
class Spread:
    """One metric of one test, on one kind of hardware. A node's devices are pooled."""

    test: str
    metric: str
    family: str
    """Of its series: `gpu*` for `gpu0` and `gpu1`."""
    unit: str
    better: str
    size: int | None
    """A curve is taken at this size."""
    hardware: str
    """Empty where the metric was measured on one kind only."""
    readings: list[Reading]
    """From the least value to the most. There is at least one."""

    @property
    def label(self) -> str:
        name = f"{self.metric} ({self.family})" if self.family else self.metric
        return name + at_size(self.size)

    def holds(self, measure: Measure) -> bool:
        return self.metric == measure.metric and self.family in (_ANY, _family(measure.series))

    @property
    def least(self) -> float:
        return self.readings[0].value

    @property
    def most(self) -> float:
        return self.readings[-1].value

    @property
    def median(self) -> float:
        count = len(self.readings)
        return middle_of(each.value for each in self.readings[(count - 1) // 2 : count // 2 + 1])

    @cached_property
    def by_case(self) -> dict[int, Reading]:
        """Each case's worst device, by the case's index."""
        worst: dict[int, Reading] = {}
        for reading in self.readings:
            other = worst.get(reading.case.index)
            if other is None or reading.worse > other.worse:
                worst[reading.case.index] = reading
        return worst

    @cached_property
    def by_node(self) -> dict[str, Reading]:
        """A node's worst device, in its best pair or group: a bad partner spoils only one."""
        best: dict[str, Reading] = {}
        for reading in self.by_case.values():
            for node in reading.nodes:
                if node not in best or reading.worse < best[node].worse:
                    best[node] = reading
        return best

    def showing(self, cases: Iterable[CaseRun]) -> Reading | None:
        """The worst reading of these cases."""
        own = (self.by_case[case.index] for case in cases if case.index in self.by_case)
        return max(own, key=lambda reading: reading.worse, default=None)

    def beside(self, node: str, steps: int) -> str:
        """The node whose value is so many places above this one's, or below it."""
        by_node = self.by_node
        nodes = sorted(by_node, key=lambda each: by_node[each].value)
        place = nodes.index(node) + steps if node in by_node else 0
        return nodes[max(0, min(place, len(nodes) - 1))]

    def histogram(self, bins: int) -> Histogram:
        """Bins of equal width that hold every reading."""
        lacking = max(0, (_NARROWEST * abs(self.median) or 1) - (self.most - self.least))
        low = self.least - lacking / 2
        if self.least >= 0:
            low = max(low, 0)
        histogram = Histogram(low, self.most + lacking / 2, [0] * bins)
        edges = [
            bisect_left(self.readings, index, key=lambda each: histogram.bin_of(each.value))
            for index in range(bins + 1)
        ]
        return histogram._replace(counts=[end - start for start, end in pairwise(edges)])


class _Column(NamedTuple):
    test: str
    metric: str
    family: str
    unit: str
    better: str


_Measured = list[tuple[CaseRun, Series]]


def spreads_of(run: Run) -> list[Spread]:
    """Every metric that has a direction, in the order of the run's cases."""
    leaves, found = Leaves(run.topology), []
    kinds = fleet.kinds_of(run)
    commonness = Counter(kinds.values())
    for column, measured in _columns(run).items():
        size = _size_of_findings(run, column)
        if size is None:
            size = _telling_size(measured, column.better)
        by_kinds: dict[frozenset[str | None], list[Reading]] = defaultdict(list)
        for reading in _readings(measured, size, column.better):
            own = frozenset(map(kinds.get, reading.nodes)) if len(commonness) > 1 else frozenset()
            by_kinds[own].append(reading)
        by_kind: dict[str, list[Reading]] = defaultdict(list)
        for own, readings in by_kinds.items():
            _compare(readings, column.better, leaves)
            # Pairs of two kinds are compared with each other, and shown with the commoner kind.
            names = sorted(filter(None, own))
            by_kind[max(names, key=commonness.__getitem__, default="")] += readings
        for kind, readings in by_kind.items():
            readings.sort(key=attrgetter("value"))
            spread = Spread(
                test=column.test,
                metric=column.metric,
                family=column.family,
                unit=column.unit,
                better=column.better,
                size=size,
                hardware=kind if len(by_kind) > 1 else "",
                readings=readings,
            )
            found.append(spread)
    return found


def _columns(run: Run) -> dict[_Column, _Measured]:
    columns: dict[tuple[str, str, str, str, str], _Measured] = defaultdict(list)
    for case in run.cases:
        metrics = case.last.metrics
        if not metrics or case.control or case.past or not (case.nodes or case.last.nodes):
            continue
        test = fleet.unplaced(case)
        for series in metrics:
            if series.better and series.values and not series.void:
                key = (test, series.metric, _family(series.series), series.unit, series.better)
                columns[key].append((case, series))
    return _pooled({_Column(*key): measured for key, measured in columns.items()})


def _pooled(columns: dict[_Column, _Measured]) -> dict[_Column, _Measured]:
    """Series that are named for a serial number would each make a spread of one value."""
    families = Counter(column._replace(family=_ANY) for column in columns)
    pooled: dict[_Column, _Measured] = defaultdict(list)
    for column, measured in columns.items():
        whole = column._replace(family=_ANY)
        pooled[whole if families[whole] > _MOST_FAMILIES else column] += measured
    return pooled


@lru_cache(1024)
def _family(series: str) -> str:
    """`gpu*` for `gpu3`."""
    return re.sub(r"(?<=[A-Za-z_])\d+\b", "*", series)


def _size_of_findings(run: Run, column: _Column) -> int | None:
    findings = run.diagnosis.findings if run.diagnosis else ()
    sizes = Counter(
        finding.measure.size
        for finding in findings
        if finding.test == column.test
        and finding.measure
        and finding.measure.metric == column.metric
    )
    return sizes.most_common(1)[0][0] if sizes else None


def _telling_size(measured: _Measured, better: str) -> int | None:
    """A rate shows at the largest size, and a time at the smallest."""
    end = max if better == "higher" else min
    sample = measured[:: 1 + len(measured) // _SAMPLE]
    sizes = Counter(end(series.sizes, default=None) for _, series in sample)
    return sizes.most_common(1)[0][0]


def _readings(measured: _Measured, size: int | None, better: str) -> Iterator[Reading]:
    repeats: dict[tuple[tuple[str, ...], str], list[float]] = defaultdict(list)
    for case, series in measured:
        if case.retest and (value := _value_at(series, size, better)) is not None:
            repeats[case.nodes, series.series].append(value)
    for case, series in measured:
        if case.retest or (value := _value_at(series, size, better)) is None:
            continue
        if repeats and (again := repeats.get((case.nodes, series.series))):
            value = middle_of([value, *again])
        yield Reading(case, case.nodes or case.last.nodes, series.series, value)


def _value_at(series: Series, size: int | None, better: str) -> float | None:
    """Several values at one size may be one a GPU, so the worst stands for them."""
    values: Sequence[float] = series.values
    if series.sizes:
        values = [value for at, value in zip(series.sizes, values, strict=False) if at == size]
    if len(values) == 1:
        return values[0] if abs(values[0]) < _LARGEST else None
    worst = min if better == "higher" else max
    return worst((value for value in values if abs(value) < _LARGEST), default=None)


def _compare(readings: list[Reading], better: str, leaves: Leaves) -> None:
    """Series by series. Those whose name no other case has are compared with each other."""
    named = Counter(reading.series for reading in readings)
    alike: dict[tuple[str, int, int], list[Reading]] = defaultdict(list)
    for reading in readings:
        nodes = reading.nodes
        series = reading.series if named[reading.series] > 1 else _ANY
        size = len(nodes)
        alike[series, size, leaves.height(nodes) if size > 1 else 0].append(reading)
    for group in alike.values():
        if len(group) > 1:
            sound = [each.value for each in group if not each.case.attempts[-1].finding]
            usual = median(sound or [each.value for each in group])
            for reading in group:
                reading.usual, reading.worse = usual, worsening(reading.value, usual, better)


def signed(share: float) -> str:
    """As a table has it: -6.1%, +12% or 3.4x."""
    if share >= 1:
        return f"{share + 1:.1f}x" if share < 99 else ">99x"
    if math.isclose(share, 0, abs_tol=0.0005):
        return "0.0%"
    return f"{share:+.0%}" if abs(share) >= 0.0995 else f"{share:+.1%}"
