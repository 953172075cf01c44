"""A chart's value axis, and its ticks."""

import math

from hpcconsole.reports.curves import Chart

_SUFFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
_ROUND_FACTORS = (1, 2, 5)


class Scale:
    """On a log scale, what is not positive has no place."""

    def __init__(self, chart: Chart, *, most_ticks: int, log: bool) -> None:
        values = [y for curve in chart.curves for y in curve.points.values()]
        values += [y for ideal in chart.drawn_ideals for y in ideal.values()]
        self.log = log and any(y > 0 for y in values)
        values = [y for y in values if self.shows(y)] or [1]
        if self.log:
            self.ticks = _log_ticks(min(values), max(values), most_ticks)
        else:
            self.ticks = _linear_ticks(min(*values, 0), max(values), most_ticks)
        self.low, self.high = self.position(self.ticks[0]), self.position(self.ticks[-1])

    def shows(self, value: float) -> bool:
        return value > 0 or not self.log

    def position(self, value: float) -> float:
        return math.log10(value) if self.log else value

    @staticmethod
    def label(value: float) -> str:
        for unit, suffix in _SUFFIXES:
            if unit <= abs(value) < 1e15:  # from there on, an exponent is shorter
                return f"{value / unit:g}{suffix}"
        return f"{value:g}"


def _linear_ticks(low: float, high: float, most: int) -> list[float]:
    """Round numbers that take in `low`, `high` and zero."""
    high = high + 1 if high == low else max(high, 0)
    half_span = high / 2 - low / 2  # the whole span could overflow
    least_step = max(half_span / max(most - 1, 1) * 2, 1e-300)
    decade = 10.0 ** math.floor(math.log10(least_step))
    steps = (decade * factor for factor in (*_ROUND_FACTORS, 10))
    step = next(step for step in steps if step >= least_step * 0.999)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    # Through text, so that 3 * 0.1 is 0.3.
    return [float(f"{multiple * step:.10g}") for multiple in range(first, last + 1)]


def _log_ticks(low: float, high: float, most: int) -> list[float]:
    """1, 2, 5, 10... if there is room, and else powers of ten."""
    first_power, last_power = math.floor(math.log10(low)), math.floor(math.log10(high)) + 1
    powers = range(first_power, last_power + 1)
    fine = [factor * 10.0**power for power in powers for factor in _ROUND_FACTORS]
    start = max((index for index, tick in enumerate(fine) if tick <= low * 1.0001), default=0)
    end = next(index for index, tick in enumerate(fine) if tick >= high and index > start)
    if end - start < most:
        return fine[start : end + 1]
    stride = math.ceil((last_power - first_power) / max(most - 1, 1))
    return [10.0**power for power in range(first_power, last_power + stride, stride)]
