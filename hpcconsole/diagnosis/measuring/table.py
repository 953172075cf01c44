"""The figures of one test, with a row a trial and a column a figure."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.results import Measure

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Rows = NDArray[np.intp]

_MOST_DEVICES = 256
_FEW_DEVICES = 16
_MOST_COLUMNS = 2000
_HUGE = 1e100  # leaves room for ratios


class Column(NamedTuple):
    metric: str
    series: str
    unit: str
    better: str
    size: int | None = None
    position: int | None = None
    worst: bool = False
    """It holds the worst of several values, for devices that report in no fixed order."""


class _Shape(NamedTuple):
    """A series without its values."""

    series: str
    metric: str
    unit: str
    better: str
    sizes: tuple[int, ...]
    length: int


_Layout = tuple[_Shape, ...]


class Table:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self.trials = trials
        layouts = _by_layout(trials)
        self._private = _privately_named(layouts, trials)
        self._uneven = _unevenly_repeated(layouts)
        sources = {layout: dict(self._sources(layout)) for layout in layouts}
        self.columns = _in_order(sources, {layout: len(layouts[layout][0]) for layout in layouts})
        self.has_devices = len({(c.series, c.position) for c in self.columns}) > 1
        place = {column: index for index, column in enumerate(self.columns)}
        self.values: Floats = np.full((len(trials), len(self.columns)), np.nan)
        for layout, (rows, flat) in layouts.items():
            block = np.fromiter(flat, float, len(flat)).reshape(len(rows), -1)
            kept = {
                place[c]: _reduced(block[:, at], c)
                for c, at in sources[layout].items()
                if c in place
            }
            if kept:
                self.values[np.ix_(rows, list(kept))] = np.column_stack(list(kept.values()))
        self.values[~np.isfinite(self.values)] = np.nan
        np.clip(self.values, -_HUGE, _HUGE, out=self.values)
        self.present: Flags = ~np.isnan(self.values)
        self.signs: Floats = np.array([-1.0 if c.better == "higher" else 1.0 for c in self.columns])
        self.counting: Flags = 4 * (self.values <= 0).sum(0) >= self.present.sum(0)
        """Columns that are often 0, as counts of errors are. They go by steps, not by ratios."""
        self.printed: Floats = self._printed_steps([rows[0] for rows, _ in layouts.values()])
        """The last digit of each column, where a reader kept it."""
        self.steps: Floats = np.array(list(map(self._step, range(len(self.columns)))))
        self.logs = self.logs_of(self.values)
        """On a log scale, on which higher is always worse."""

    def logs_of(self, values: Floats) -> Floats:
        logs = np.log(np.maximum(values, self.steps / 10))
        counts = values[..., self.counting] / self.steps[self.counting]
        logs[..., self.counting] = np.sign(counts) * np.log1p(np.abs(counts))
        return logs * self.signs

    def value_of(self, log: float, column: int) -> float:
        log = min(max(log * self.signs[column], -300), 300)
        value = np.exp(log)
        if self.counting[column]:
            value = np.sign(log) * np.expm1(abs(log)) * self.steps[column]
        return float(f"{value:.6g}")

    def column_of(self, measure: Measure) -> int | None:
        wanted = (measure.metric, measure.series, measure.size, measure.position)
        for index, column in enumerate(self.columns):
            if (column.metric, column.series, column.size, column.position) == wanted:
                return index
        return None

    def heading(self, index: int, trial: Trial | None = None) -> Measure:
        """Names a column, with the name that this trial has for its series."""
        column = self.columns[index]
        series, position = column.series, column.position
        if trial and position is not None and column.metric in self._private:
            names = [each.series for each in trial.metrics if each.metric == column.metric]
            if position < len(names):
                series, position = names[position], None
        return Measure(column.metric, series, column.unit, column.better, column.size, position)

    def _sources(self, layout: _Layout) -> Iterator[tuple[Column, list[int]]]:
        """Each column, and where a trial with this layout has its values."""
        offsets = defaultdict(list)
        start = 0
        for shape in layout:
            series = "" if shape.metric in self._private else shape.series
            for index in range(shape.length):
                size = shape.sizes[index] if index < len(shape.sizes) else None
                column = Column(shape.metric, series, shape.unit, shape.better, size)
                offsets[column].append(start + index)
            start += shape.length
        for column, own in offsets.items():
            if len(own) == 1 or len(own) > _MOST_DEVICES or column.metric in self._uneven:
                yield column, own
                continue
            for position, offset in enumerate(own):
                yield column._replace(position=position), [offset]
            if len(own) <= _FEW_DEVICES:
                yield column._replace(worst=True), own

    def _printed_steps(self, rows: list[int]) -> Floats:
        steps: dict[str, float] = {}
        for row in {*rows, *range(min(len(self.trials), 20))}:
            for series in self.trials[row].metrics:
                if series.step:
                    steps[series.metric] = min(series.step, steps.get(series.metric, series.step))
        return np.array([steps.get(column.metric, 0.0) for column in self.columns])

    def _step(self, column: int) -> float:
        if self.printed[column]:
            return float(self.printed[column])
        values = self.values[self.present[:, column], column]
        return noise.last_digit(values[values != 0][:20].tolist())


def _by_layout(trials: Sequence[Trial]) -> dict[_Layout, tuple[list[int], list[float]]]:
    """Nearly all trials print the same series and sizes, so their values can be taken in bulk."""
    found: dict[tuple[tuple[str, str, str, str, tuple[int, ...], int], ...], _Rows] = {}
    for row, trial in enumerate(trials):
        judged = [series for series in trial.metrics if series.better and not series.void]
        key = tuple(
            [(s.series, s.metric, s.unit, s.better, tuple(s.sizes), len(s.values)) for s in judged]
        )
        rows, flat = found.get(key) or found.setdefault(key, ([], []))
        rows.append(row)
        for series in judged:
            flat += series.values
    return {tuple(map(_Shape._make, key)): own for key, own in found.items()}


_Rows = tuple[list[int], list[float]]


def _privately_named(layouts: dict[_Layout, _Rows], trials: Sequence[Trial]) -> set[str]:
    """The metrics whose series have a host or a serial number for a name. They go by position."""
    owners: dict[str, dict[str, set[tuple[str, ...]]]] = defaultdict(lambda: defaultdict(set))
    most: Counter[str] = Counter()
    for layout, (rows, _) in layouts.items():
        most |= Counter(shape.metric for shape in layout)
        nodes = {trials[row].nodes for row in rows[:20]}
        for shape in layout:
            owners[shape.metric][shape.series] |= nodes
    return {
        metric
        for metric, names in owners.items()
        if len(names) > most[metric]
        and (len(names) > 3 * most[metric] or all(len(nodes) == 1 for nodes in names.values()))
    }


def _unevenly_repeated(layouts: dict[_Layout, _Rows]) -> set[str]:
    """The metrics with as many values as there was time for. Those are repeats, not devices."""
    counts = defaultdict(set)
    for layout in layouts:
        for shape in layout:
            counts[shape.metric].add(shape.length // max(1, len(set(shape.sizes))))
    return {metric for metric, seen in counts.items() if len(seen) > 3}


def _in_order(
    sources: dict[_Layout, dict[Column, list[int]]], rows: dict[_Layout, int]
) -> list[Column]:
    """The sizes of a curve come one after the other."""
    counts: Counter[Column] = Counter()
    for layout, columns in sources.items():
        counts.update(dict.fromkeys(columns, rows[layout]))
    # Sizes that differ in each trial would otherwise make the table grow as the square.
    room = max(_MOST_COLUMNS, max(map(len, sources.values()), default=0))
    kept = {column for column, _ in counts.most_common(room)}
    curves = defaultdict(list)
    for column in counts:
        if column in kept:
            curves[column._replace(size=None)].append(column)
    return [c for curve in curves.values() for c in sorted(curve, key=lambda c: c.size or 0)]


def _reduced(block: Floats, column: Column) -> Floats:
    if block.shape[1] == 1:
        return block[:, 0]
    if not column.worst:
        return np.asarray(np.median(block, axis=1))
    return np.asarray(block.min(axis=1) if column.better == "higher" else block.max(axis=1))
