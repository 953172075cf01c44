"""The state of a node as a case saw it: texts by name, and how each is to be judged."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

UNREADABLE = "unreadable"
"""A value that begins with this word is no value. Why it could not be read may follow."""
HIGHEST = "highest"


class Compare(StrEnum):
    SAME = "same"
    NEVER = "never"
    """It differs by nature, and is only shown."""
    KIND = "kind"
    """Nodes that share another value are other hardware."""


class Rule(Struct, frozen=True, omit_defaults=True):
    compare: Compare = Compare.SAME
    equals: str | None = None
    tolerance: float = 0.0
    """The share by which the first number in two values may differ."""
    best: str = ""
    """The value that is never the odd one out, or HIGHEST."""
    of_device: bool = False
    action: str = ""

    def is_broken_by(self, value: str) -> bool:
        return self.equals is not None and value != self.equals and not is_unreadable(value)


class Sheet(Struct, frozen=True, eq=False):
    """One node's facts in full. Other nodes store only how they differ from it."""

    rules: dict[str, Rule]
    """By name."""
    values: dict[str, str]
    """By label."""


class Facts(Struct, frozen=True, eq=False, gc=False):
    sheet: Sheet
    own: Mapping[str, str | None] = {}
    """Where it differs from the sheet. None: it has no such fact."""

    def get(self, label: str) -> str | None:
        return self.own.get(label, self.sheet.values.get(label))

    def values(self) -> dict[str, str]:
        merged = {**self.sheet.values, **self.own}
        return {label: value for label, value in merged.items() if value is not None}


class Rise(NamedTuple):
    """Of one of a node's error counters."""

    label: str
    before: int
    after: int


def label_of(name: str, series: str) -> str:
    """As in `kernel`, or `gpu_ecc[gpu3]`."""
    return f"{name}[{series}]" if series else name


def split_label(label: str) -> tuple[str, str]:
    """Its name and its series."""
    name, _, rest = label.partition("[")
    return name, rest.removesuffix("]")


def is_unreadable(value: str) -> bool:
    return value.startswith(UNREADABLE)
