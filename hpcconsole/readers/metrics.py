"""The numbers that a case measured."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple, Self

from hpcconsole.base.lazy_regex import lazy_regex

MOST_VALUES = 100_000
_PRINTED = lazy_regex(r"[-+]?\d*(?:\.(?P<decimals>\d*))?(?:[eE](?P<exponent>[-+]?\d{1,4}))?")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class Series(NamedTuple):
    """One metric's values. With sizes it is a curve."""

    series: str
    """Tells apart several devices, tables or stages in one output."""
    metric: str
    unit: str
    better: str
    """`higher`, `lower`, or empty for a metric that no node is to be judged by."""
    sizes: list[int]
    values: list[float]
    step: float = 0.0
    """The last printed digit: 0.01 for "1.00". 0 where that is not known."""
    void: str = ""
    """Why the values measure nothing, and how to mend the run. They are shown, and never judged."""
    dropped: int = 0
    """How many values of its metric came after the `MOST_VALUES` that are kept."""

    @classmethod
    def of(
        cls,
        metric: str,
        values: Iterable[float],
        *,
        unit: str = "",
        better: str = "",
        series: str = "",
        sizes: Iterable[int] = (),
        step: float = 0,
        void: str = "",
    ) -> Self:
        return cls(series, metric, unit, better, list(sizes), list(values), step, void)

    @property
    def label(self) -> str:
        return f"{self.metric} ({self.series})" if self.series else self.metric

    def points(self) -> Iterator[tuple[int | None, float]]:
        return zip(self.sizes or repeat(None), self.values, strict=False)


def step_of(number: str) -> float:
    """What the last digit of a printed number is worth: 0.01 for "1.00", and 0 for "nan"."""
    whole, _, decimals = number.partition(".")
    if whole.isdecimal() and decimals.isdecimal():  # as nearly all are
        return _power_of_ten(-len(decimals))
    found = _PRINTED.fullmatch(number.strip())
    if not found:
        return 0
    power = int(found["exponent"] or 0) - len(found["decimals"] or "")
    return _power_of_ten(power)


def finest_step(numbers: list[str]) -> float:
    """The least `step_of` that is known, since a format such as %g drops trailing zeros."""
    if len(numbers) == 1:
        return step_of(numbers[0])
    text = "\n".join(numbers).encode(errors="replace")  # bytes are far quicker to translate
    if b"e" not in text.lower():  # without an exponent only the shape counts, and shapes are few
        text = text.translate(_ZEROS)
    return _finest_step_in(text)


@lru_cache(maxsize=64)
def _finest_step_in(text: bytes) -> float:
    return min(filter(None, map(step_of, set(text.decode().split("\n")))), default=0)


@lru_cache
def _power_of_ten(power: int) -> float:
    return float(f"1e{min(power, 300)}")
