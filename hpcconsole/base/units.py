"""Times and sizes as people spell them."""

import re
import time
from functools import lru_cache

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 604800),
}
_PREFIXES = ("", "k", "m", "g", "t", "p")
_AMOUNT = r"(\d{1,15}(?:\.\d+)?) *"


def parse_duration(text: str) -> int:
    """Seconds in `90s`, `1h30m`, `5 min`, `MM:SS`, `HH:MM:SS` or `D-HH[:MM[:SS]]`."""
    spelled = text.strip().lower()
    if match := re.fullmatch(r"(\d+)-(\d+)(?::(\d+))?(?::(\d+))?", spelled):
        days, hours, minutes, seconds = map(int, match.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    if match := re.fullmatch(r"(?:(\d+):)?(\d+):(\d\d?)", spelled):
        hours, minutes, seconds = map(int, match.groups("0"))
        return (hours * 60 + minutes) * 60 + seconds
    if re.fullmatch(rf"(?:{_AMOUNT}[a-z]+ *)+", spelled):
        parts = re.findall(rf"{_AMOUNT}([a-z]+)", spelled)
        if all(unit in _SECONDS for _, unit in parts):
            return round(sum(float(amount) * _SECONDS[unit] for amount, unit in parts))
    if spelled.isdecimal():
        raise ValueError(f'{spelled} has no unit; write "{spelled}s" or "{spelled}m"')
    raise ValueError(f'"{text}" is not a time; write "90s", "5m", "1h30m" or "01:30:00"')


def parse_size(text: str, *, bare_is_bytes: bool = False) -> int:
    """Bytes in `2G`, `2gb` or `1.5 GiB`. Units are powers of 1024, as on Slurm and PBS."""
    match = re.fullmatch(rf"{_AMOUNT}(?:([kmgtp])i?)?(b)?", text.strip().lower())
    if not match:
        raise ValueError(f'"{text}" is not a size; write "512M" or "2G"')
    amount, prefix, byte = match.groups("")
    if not (prefix or byte or bare_is_bytes or float(amount) == 0):
        raise ValueError(f'{amount} has no unit; write "{amount}M" or "{amount}G"')
    factor: int = 1024 ** _PREFIXES.index(prefix)
    return round(float(amount) * factor)


@lru_cache(maxsize=256)
def format_size(size: int) -> str:
    """`1K`, `4M`; a size that no unit divides stays in bytes, so that it stays exact."""
    power = 0
    while size and size % 1024 == 0 and power < len(_PREFIXES) - 1:
        size //= 1024
        power += 1
    return f"{size}{_PREFIXES[power].upper()}"


def whole_mebibytes(size: int) -> int:
    """Rounded up."""
    return divided_up(size, 2**20)


def divided_up(amount: int, parts: int) -> int:
    return (amount + parts - 1) // parts


def at_size(size: int | None) -> str:
    """For the end of a sentence about a value that may be a point of a curve."""
    return "" if size is None else f" at size {format_size(size)}"


def format_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    words = [f"{amount}{unit}" for amount, unit in parts if amount]
    return "".join(words[:2])


def format_clock(seconds: int) -> str:
    """HH:MM:SS, the one spelling that Slurm and PBS both take."""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def format_moment(epoch: float, pattern: str = "%Y-%m-%d %H:%M") -> str:
    return time.strftime(pattern, time.localtime(epoch))
