"""Generic resources with their amounts, as in `gpu:a100:2` or `tmp:3T`."""

import re

_FACTORS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40, "p": 2**50}
_AMOUNT = re.compile(r"(\d{1,30})(?:([kmgtp])(?:i?b)?)?", re.IGNORECASE | re.ASCII)


def parse_amount(text: str) -> int | None:
    """A count with or without a suffix, which is a power of 1024. None for any other text."""
    found = _AMOUNT.fullmatch(text.strip())
    if not found:
        return None
    number, suffix = found.groups("")
    if not suffix:
        return int(number)
    return int(number) * _FACTORS[suffix.lower()]


def split_amount(entry: str) -> tuple[str, int]:
    """A resource's name, with its type if it has one, and its amount, which is 1 if left out."""
    name, _, last = entry.rpartition(":")
    amount = parse_amount(last)
    if name and amount is not None:
        return name, amount
    return entry, 1
