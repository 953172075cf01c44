"""The number in a fact's value, with its unit, and which of two values is the higher."""

import re
from typing import NamedTuple

from hpcconsole.readers.facts import is_unreadable

_AMOUNT = re.compile(r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(\.\d+)?\s*([A-Za-zµ%/]*)")
_SCALED = re.compile(r"([kKMGTP])(i?)(B|b|bit|Hz|W|T|FLOPS?|)(/s|/sec|ps|)")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3}
_DOTTED = re.compile(r"\d+(?:\.\d+)*")


class Amount(NamedTuple):
    unit: str
    """Without its prefix. Only amounts of one unit can be compared."""
    number: float


def amount_in(value: str) -> Amount | None:
    """The first, so that "3.8 TB" is 3.8e12 of "B"."""
    found = None if is_unreadable(value) else _AMOUNT.search(value)
    if not found:
        return None
    number, unit = float(found[1].replace(",", "") + (found[2] or "")), found[3]
    if scaled := _SCALED.fullmatch(unit):
        prefix, binary, base, rate = scaled.groups()
        # A bare prefix, as df and Slurm print it, is binary too.
        step = 1024 if binary or not base else 1000
        number *= step ** ("KMGTP".index(prefix.upper()) + 1)
        return Amount(base + ("/s" if rate else ""), number)
    if unit in _SECONDS:
        return Amount("s", number * _SECONDS[unit])
    is_word = len(unit) > 3 and unit.isalpha()
    return Amount(unit.removesuffix("s") if is_word else unit, number)


def is_higher(value: str, other: str, *, measured: bool) -> bool:
    """Whether it is known to be. What is `measured` is no version."""
    amount, others = amount_in(value), amount_in(other)
    if not (amount and others) or amount.unit != others.unit:
        return False
    if measured or amount.unit:
        return amount.number > others.number
    parts, other_parts = _parts(value), _parts(other)
    as_version = _digit_runs(value) > _digit_runs(other)
    if max(len(parts), len(other_parts)) > 2:
        return as_version
    if len(parts) == len(other_parts) == 2:
        short, long = sorted((parts[1], other_parts[1]), key=len)
        # No program prints one decimal as 2.9 and another as 2.10.
        is_version = len(long) > len(short) and long.endswith("0")
        # Nothing says whether 2.11 is over or under 2.9.
        return as_version and (is_version or amount.number >= others.number)
    return amount.number > others.number


def _parts(value: str) -> list[str]:
    found = _DOTTED.search(value)
    return found[0].split(".") if found else []


def _digit_runs(value: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", value)]
