"""Message sizes: as a test writes them, and as OSU's own command line does."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.base.units import parse_size

# OSU takes the leading digits of each part, so its 1K is 1. Since 7.5 it knows 2^20 too.
_NUMBER = lazy_regex(r"(\d{1,20})(?:\^(\d{1,2}))?")
_OPTION = lazy_regex(r"(?:^| )(?:-[cfIlV]*m ?|--mes[a-z-]*[ =])(\S+)")


class SizeRange(NamedTuple):
    """An end that is None is OSU's default."""

    low: int | None = None
    high: int | None = None
    factor: int = 2


def size_range(value: Any) -> SizeRange:
    """Reads 128 (a maximum), 2:128, 2: or 1K:4M."""
    low, _, high = str(value).rpartition(":")
    try:
        least, most = _end(low), _end(high)
    except ValueError:
        raise ValueError(f'"{value}" is not a size range; write 128, "2:128" or "1K:4M"') from None
    if least is not None and most is not None and least > most:
        raise ValueError(f'"{value}" runs backwards; write "{high}:{low}"')
    return SizeRange(least, most)


def _end(text: str) -> int | None:
    return parse_size(text, bare_is_bytes=True) if text.strip() else None


def in_arguments(arguments: Sequence[str]) -> SizeRange | None:
    """What OSU makes of its -m options, of which later ones win. None if there is none."""
    found = None
    for value in _OPTION.findall(" ".join(arguments)):
        text = value.strip("'\"")
        if ":" not in text:
            text = f":{text}"  # one number alone is the maximum
        low, high, factor, *_ = map(_number, f"{text}:".split(":"))
        before = found or SizeRange()
        found = SizeRange(
            before.low if low is None else low,
            before.high if high is None else high,
            factor or before.factor,
        )
    return found


def _number(text: str) -> int | None:
    if not (found := _NUMBER.match(text)):
        return None
    return int(int(found[1]) ** int(found[2] or 1))
