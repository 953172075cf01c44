"""Finds a test's facts in its output."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hpcconsole.base.pattern import compiled
from hpcconsole.base.text import one_line
from hpcconsole.readers.base import Fault, Kind
from hpcconsole.readers.facts import Compare, Rule, Sheet, is_unreadable, label_of
from hpcconsole.readers.search import Searchable

if TYPE_CHECKING:
    from hpcconsole.catalog.facts import Fact

_MOST_SERIES = 256
_MOST_VALUES = 16
_LONGEST_VALUE = 1000


class FactCheck:
    def __init__(self, name: str, fact: Fact) -> None:
        self.name = name
        self.fact = fact
        self._groups = compiled(fact.pattern).groupindex
        self._seen: dict[str, dict[str, None]] = {}
        """The distinct values under each label."""
        self._overflowed = False
        self.rule = Rule(
            compare=Compare(fact.compare),
            equals=fact.equals,
            tolerance=fact.tolerance,
            best=fact.best,
            of_device="device" in self._groups,
            action=fact.action,
        )

    def scan(self, lines: Searchable) -> None:
        value_group = "value" if "value" in self._groups else 1
        series_group = next((name for name in ("device", "series") if name in self._groups), None)
        for match in lines.matches(self.fact.pattern):
            series = one_line(match[series_group] or "", 200) if series_group else ""
            label = label_of(self.name, series.strip())
            value = one_line(match[value_group] or "", _LONGEST_VALUE).strip()
            if label not in self._seen and len(self._seen) >= _MOST_SERIES:
                self._overflowed = True
                continue
            values = self._seen.setdefault(label, {})
            if value in values or len(values) < _MOST_VALUES:
                values[value] = None
            else:
                self._overflowed = True

    def values(self) -> dict[str, str]:
        """Several lines that disagree make one value that lists them."""
        return {label: ", ".join(sorted(values)) for label, values in self._seen.items()}

    def gaps(self) -> Iterator[Fault]:
        if self._overflowed:
            yield Fault(Kind.CHECK_FAILED, f"fact {self.name} has too many values to compare")
        if not self._seen and not self.fact.optional:
            lines = f"line of {self.fact.file}" if self.fact.file else f"{self.fact.stream} line"
            why = f"no {lines} matches '{self.fact.pattern}'"
            yield Fault(Kind.CHECK_FAILED, f"fact {self.name} is missing: {why}")

    def wrongs(self) -> Iterator[Fault]:
        for label, value in self.values().items():
            if self.rule.is_broken_by(value):
                reason = f"fact {label} is '{value}', not '{self.rule.equals}'"
                yield Fault(Kind.WRONG_FACT, reason)
            elif self.rule.equals not in (None, value) and is_unreadable(value):
                yield Fault(Kind.UNREAD_FACT, f"fact {label} is {value}")


def sheet_of(checks: list[FactCheck]) -> Sheet | None:
    if not checks:
        return None
    values = {label: value for check in checks for label, value in check.values().items()}
    return Sheet({check.name: check.rule for check in checks}, values)
