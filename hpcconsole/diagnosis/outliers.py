"""How far one case's numbers lie from those of its like. No reference values are needed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from hpcconsole.base.text import rounded
from hpcconsole.base.units import at_size
from hpcconsole.readers.metrics import Series

MIN_GROUP = 5
MIN_EFFECT = 0.10
SIZES_IN_A_ROW = 3  # one size out of line is a hiccup
_SPREADS = 3
_MAD_TO_SIGMA = 1.4826

Key = tuple[str, str]
Points = dict[int | None, float]


def points_of(series: Series) -> Points:
    """A value for each size. Repeats are taken by their median."""
    if len(series.values) == 1 or len(set(series.sizes)) == len(series.values):
        return dict(series.points())
    repeats = defaultdict(list)
    for size, value in series.points():
        repeats[size].append(value)
    return {size: middle_of(values) for size, values in repeats.items()}


def middle_of(values: Iterable[float]) -> float:
    """A median to show: halfway between 0.1 and 0.2 is 0.15, not 0.15000000000000002."""
    return float(f"{median(values):.15g}")


def worsening(value: float, usual: float, better: str, step: float = 1) -> float:
    """On a log scale, so that twice as slow counts the same in a time as in a rate.

    From 0, as for a count of errors, the change is measured in steps of the last digit.
    """
    if usual > 0:
        change = math.log(max(value, usual * 1e-9) / usual)
    else:
        change = math.copysign(math.log1p(abs(value - usual) / max(-usual, step)), value - usual)
    return -change if better == "higher" else change


def spread(changes: Sequence[float]) -> float:
    """Like a standard deviation, but unmoved by the outliers themselves."""
    middle = median(changes)
    return _MAD_TO_SIGMA * median([abs(change - middle) for change in changes])


def sustained(scores: Sequence[float]) -> tuple[float, int]:
    """The highest score that holds over several sizes in a row, and where the first of those is."""
    width = min(SIZES_IN_A_ROW, len(scores))
    lows = list(map(min, zip(*(scores[step:] for step in range(width)), strict=False)))
    best = max(lows)
    return best, lows.index(best)


def last_digit(values: Iterable[float]) -> float:
    """The step in which the program printed its numbers."""
    texts = [repr(value).removesuffix(".0") for value in values]
    return 10.0 ** -max(15 if "e" in text else len(text.partition(".")[2]) for text in texts)


class Deviation(NamedTuple):
    key: Key
    score: float
    """1 is the edge of what is normal."""
    figures: str


class _Usual(NamedTuple):
    value: float
    limit: float
    members: int
    step: float


class Norm:
    def __init__(self, members: Iterable[Sequence[Series]]) -> None:
        samples: dict[Key, dict[int | None, list[float]]] = defaultdict(lambda: defaultdict(list))
        for series in (each for member in members for each in member if each.better):
            column = samples[series.series, series.metric]
            for size, value in points_of(series).items():
                column[size].append(value)
        self.has_metrics = bool(samples)
        self._usual: dict[Key, dict[int | None, _Usual]] = defaultdict(dict)
        for key, column in samples.items():
            for size, values in column.items():
                if len(values) >= MIN_GROUP:
                    middle = median(values)
                    step = last_digit(values[:20] if middle else set(values))
                    noise = spread([worsening(value, middle, "", step) for value in values])
                    # 0.11 against 0.10 may be rounding alone.
                    rounding = math.log1p(1.5 * step / max(abs(middle), step))
                    limit = max(math.log1p(MIN_EFFECT), _SPREADS * noise, rounding)
                    self._usual[key][size] = _Usual(middle, limit, len(values), step)

    @property
    def compares(self) -> bool:
        return bool(self._usual)

    def deviations(self, metrics: Sequence[Series], least: float = 1) -> list[Deviation]:
        """The metrics that score at least so much, worst first."""
        found = []
        for series in metrics:
            usual = self._usual.get((series.series, series.metric), {})
            points = [(s, v, usual[s]) for s, v in points_of(series).items() if s in usual]
            scores = [worsening(v, u.value, series.better, u.step) / u.limit for _, v, u in points]
            if scores and max(scores) >= least:
                score, start = sustained(scores)
                if score >= least:
                    figures = _figures(series, *points[start])
                    found.append(Deviation((series.series, series.metric), score, figures))
        return sorted(found, key=lambda deviation: -deviation.score)


def _figures(series: Series, size: int | None, value: float, usual: _Usual) -> str:
    share = f"{abs(value / usual.value - 1):.0%} " if usual.value else ""
    side = "above" if value > usual.value else "below"
    amount = f"{rounded(value)} {series.unit}".strip()
    return (
        f"{series.label}{at_size(size)} is {amount}, {share}{side} "
        f"the median of {rounded(usual.value)} among {usual.members:,} alike"
    )
