"""How large a difference must be to count. Differences are logarithms of ratios."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from hpcconsole.readers.metrics import Series

LEAST_EFFECT = 0.035
"""Sound nodes fall into tiers 2% apart, and a lost DIMM costs 5% or more."""
LEAST_CHANGE = 0.05
"""From one run to another, when the whole machine's state has moved too."""
UNKNOWN_NOISE_CHANGE = 0.10
"""The same, for a figure whose noise nothing shows."""
TOO_NOISY = 0.08
"""With a larger spread, a node could lose a third of its speed unseen."""
MAD_TO_SIGMA = 1.4826
_SPREADS_UNDER_A_THRESHOLD = 3


def worsening(value: float, usual: float, better: str, step: float = 1) -> float:
    """On a log scale, so that twice as slow counts the same in a time as in a rate.

    From 0, as for a count of errors, the change is measured in steps of the last digit.
    """
    if usual > 0:
        change = math.log(max(value, usual * 1e-9) / usual)
    else:
        change = math.copysign(math.log1p(abs(value - usual) / max(-usual, step)), value - usual)
    return -change if better == "higher" else change


def effect_of(share: float, better: str) -> float:
    """The worsening of a figure that is worse by this share."""
    return -math.log(max(1 - share, 1e-6)) if better == "higher" else math.log1p(share)


def spread(changes: Sequence[float]) -> float:
    """Like a standard deviation, but unmoved by the outliers themselves."""
    middle = median(changes)
    return MAD_TO_SIGMA * median([abs(change - middle) for change in changes])


def step_of(*found: Series) -> float:
    """The last digit that the program printed. Where no reader kept it, the values tell."""
    if steps := [series.step for series in found if series.step]:
        return min(steps)
    return last_digit(value for series in found for value in series.values)


def last_digit(values: Iterable[float]) -> float:
    texts = [repr(float(value)).removesuffix(".0") for value in values]
    digits = (15 if "e" in text else len(text.partition(".")[2]) for text in texts)
    return 10.0 ** -max(digits, default=0)


def rounding(usual: float, step: float) -> float:
    """The worsening that the last printed digit alone can make: 0.11 against 0.10."""
    return math.log1p(1.5 * step / max(abs(usual), step)) if step else 0.0


def limit(
    spread: float,
    compared: int,
    *,
    least: float = LEAST_EFFECT,
    given: float | None = None,
    lasting: float = 1.0,
) -> float:
    """The worsening beyond which one of so many compared figures is out of line.

    `given` is the user's threshold, as an effect. `lasting` is the share of the variance that
    stays with a node: repeats average the rest away, so they allow a tighter limit.
    """
    if given is not None:
        return max(given, _SPREADS_UNDER_A_THRESHOLD * spread)
    spreads = 3.35 + lasting**2 * (0.45 + 0.11 * math.log(max(compared, 2)))
    return max(least, spreads * spread)


def too_noisy(spread: float, given: float | None = None) -> bool:
    if given is None:
        return spread > TOO_NOISY
    return _SPREADS_UNDER_A_THRESHOLD * spread > 1.5 * given
