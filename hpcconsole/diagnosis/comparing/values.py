"""All the figures of a run in arrays, which is the form in which runs are compared.

A track is one metric of one case, and has a figure for each of its sizes.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from hpcconsole.diagnosis import noise
from hpcconsole.readers.metrics import Series

Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indexes = NDArray[np.intp]

MOST_DEVICES = 16
"""So few values in one output may be one a device. More are samples over time."""
_TRACK = np.dtype(
    [("case", "<i4"), ("heading", "<i4"), ("shape", "<i4"), ("step", "<f8"), ("scatter", "<f8")]
)
"""`scatter` is how far the worst of several values may move by their own spread."""
_FIGURE = np.dtype("<f8")


class Heading(NamedTuple):
    series: str
    metric: str
    unit: str
    better: str
    worst: bool = False
    """It follows the worst of several values, beside the track of their median."""

    @property
    def plain_label(self) -> str:
        return f"{self.metric} ({self.series})" if self.series else self.metric

    @property
    def label(self) -> str:
        return f"worst {self.plain_label}" if self.worst else self.plain_label

    @property
    def identity(self) -> tuple[str, str, str, bool]:
        """What must be equal for two runs to have measured the same thing."""
        return self.series, self.metric, self.unit, self.worst


class Shape(NamedTuple):
    sizes: tuple[int | None, ...]
    counts: tuple[int, ...] = ()
    """How many values each figure stands for. Empty if each is just one."""

    def counts_by_size(self) -> dict[int | None, int]:
        return dict(zip(self.sizes, self.counts or [1] * len(self.sizes), strict=True))


class Values(Struct, frozen=True):
    """The arrays are held as bytes, so that it can be stored and read back as it is."""

    headings: list[Heading] = []
    shapes: list[Shape] = []
    track_bytes: bytes = b""
    figure_bytes: bytes = b""

    @classmethod
    def of(cls, metrics: Iterable[Sequence[Series]]) -> "Values":
        """From the metrics of each case."""
        return cls().extended(enumerate(metrics))

    def extended(self, more: Iterable[tuple[int, Sequence[Series]]]) -> Self:
        """With the metrics of further cases, each after its index."""
        builder = _Builder(self)
        for case, metrics in more:
            for series in _sound(metrics):
                builder.add(case, series)
        return type(self)(
            list(builder.headings),
            list(builder.shapes),
            self.track_bytes + np.array(builder.tracks, _TRACK).tobytes(),
            self.figure_bytes + np.asarray(builder.figures, _FIGURE).tobytes(),
        )

    @property
    def tracks(self) -> NDArray[np.void]:
        """In the order of their cases."""
        return np.frombuffer(self.track_bytes, _TRACK)

    @property
    def figures(self) -> Floats:
        """Track after track. All are finite."""
        return np.frombuffer(self.figure_bytes, _FIGURE)

    def is_laid_out_like(self, other: Self) -> bool:
        """Whether each figure is of the same case number, metric and size in both."""
        if self.headings != other.headings or self.shapes != other.shapes:
            return False
        fields = ("case", "heading", "shape")
        return all(np.array_equal(self.tracks[field], other.tracks[field]) for field in fields)

    def lengths(self) -> Indexes:
        """How many figures each track has."""
        lengths = np.array([len(shape.sizes) for shape in self.shapes], np.intp)
        return lengths.take(self.tracks["shape"])

    def starts(self) -> Indexes:
        lengths = self.lengths()
        starts: Indexes = np.cumsum(lengths) - lengths
        return starts

    def metrics_of(self, cases: Sequence[int]) -> dict[int, list[Series]]:
        """Those cases' metrics again, with repeats as their median."""
        found: dict[int, list[Series]] = {case: [] for case in cases}
        chosen = np.array([case in found for case in self.tracks["case"].tolist()], bool)
        rows = zip(self.tracks[chosen].tolist(), self.starts()[chosen].tolist(), strict=True)
        for (case, heading_number, shape, step, _), start in rows:
            heading, sizes = self.headings[heading_number], self.shapes[shape].sizes
            if not heading.worst:
                series = Series.of(
                    heading.metric,
                    self.figures[start : start + len(sizes)].tolist(),
                    unit=heading.unit,
                    better=heading.better,
                    series=heading.series,
                    sizes=[size for size in sizes if size is not None],
                    step=step,
                )
                found[case].append(series)
        return found


def _sound(metrics: Sequence[Series]) -> Iterator[Series]:
    """Leaves out the void ones. Two of one name become one, with the values of both."""
    by_name: dict[tuple[str, str, str], Series] = {}
    for series in metrics:
        if series.void:
            continue
        name = (series.series, series.metric, series.unit)
        first = by_name.get(name)
        if first and bool(first.sizes) == bool(series.sizes):
            sizes, values = first.sizes + series.sizes, first.values + series.values
            series = first._replace(sizes=sizes, values=values)
        by_name[name] = series
    return iter(by_name.values())


def distinct(numbers: Indexes) -> Indexes:
    """In order. `np.unique` would first spend 20 ms importing masked arrays."""
    ordered = np.sort(numbers)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) > 0]


def by_size(series: Series) -> dict[int | None, list[float]]:
    """Its finite values."""
    values = defaultdict(list)
    for size, value in series.points():
        if math.isfinite(value):
            values[size].append(value)
    return values


class _Builder:
    def __init__(self, first: Values) -> None:
        self.headings = {heading: number for number, heading in enumerate(first.headings)}
        self.shapes = {shape: number for number, shape in enumerate(first.shapes)}
        self.tracks: list[tuple[int, int, int, float, float]] = []
        self.figures = array("d")

    def add(self, case: int, series: Series) -> None:
        heading = Heading(series.series, series.metric, series.unit, series.better)
        sizes = tuple(series.sizes) or (None,)
        one_a_size = len(series.values) == len(sizes) == len(set(sizes))
        if one_a_size and math.isfinite(sum(series.values)):
            self._track(case, heading, Shape(sizes), series.step)
            self.figures.extend(series.values)
        elif repeats := by_size(series):
            self._add_repeats(case, heading, repeats, noise.step_of(series))

    def _add_repeats(
        self, case: int, heading: Heading, repeats: dict[int | None, list[float]], step: float
    ) -> None:
        """They go by their median, and by their worst too: it may be one GPU of eight."""
        shape = Shape(tuple(repeats), tuple(map(len, repeats.values())))
        self._track(case, heading, shape, step)
        self.figures.extend(map(median, repeats.values()))
        last = repeats[shape.sizes[-1]]
        if heading.better and 1 < len(last) <= MOST_DEVICES:
            self._track(case, heading._replace(worst=True), shape, step, _scatter(last))
            worst = min if heading.better == "higher" else max
            self.figures.extend(map(worst, repeats.values()))

    def _track(
        self, case: int, heading: Heading, shape: Shape, step: float, scatter: float = 0
    ) -> None:
        heading_number = self.headings.setdefault(heading, len(self.headings))
        shape_number = self.shapes.setdefault(shape, len(self.shapes))
        self.tracks.append((case, heading_number, shape_number, step, scatter))


def _scatter(repeats: list[float]) -> float:
    if len(repeats) < 3:
        return 0
    usual = median(repeats)
    spread = noise.spread([noise.worsening(value, usual, "") for value in repeats])
    return noise.limit(spread, len(repeats), least=0)
