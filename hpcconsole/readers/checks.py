"""Holds output against a test's `expect` table and its metrics."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import groupby, islice, zip_longest
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from hpcconsole.base.pattern import compiled
from hpcconsole.base.text import count, exact, one_line
from hpcconsole.base.units import at_size, format_size, parse_size
from hpcconsole.readers.base import Fault, Kind
from hpcconsole.readers.fact_checks import FactCheck
from hpcconsole.readers.metrics import MOST_VALUES, Series, finest_step
from hpcconsole.readers.search import Searchable

if TYPE_CHECKING:
    from regex import Match

    from hpcconsole.catalog.checks import Bounds, Metric
    from hpcconsole.catalog.facts import Fact
    from hpcconsole.catalog.spec import Program

_VALUES_FOR_STEP = 30
_MATCHES_AT_ONCE = 200
_SPELLINGS = (
    (r"\s", ""),
    (r"\N{MICRO SIGN}|\N{GREEK SMALL LETTER MU}|micro", "u"),
    (r"sec(?:ond)?s?", "s"),
    (r"bits?", "b"),
    (r"flops?(?:/s)?", "flops"),
    (r"(?:(?<=b)|(?<=byte))ps", "/s"),
)
_parse_size = lru_cache(maxsize=1024)(partial(parse_size, bare_is_bytes=True))


def file_source(name: str) -> str:
    return f"./{name}"


def source_of(search: Metric | Fact) -> str:
    return file_source(search.file) if search.file else search.stream


def _spelling(unit: str) -> str:
    """Equal for ways to write one unit, such as Gb/sec and Gbit/s. Bits stay apart from bytes."""
    unit = re.sub(r"(?i:bytes?)|B", "byte", unit).lower()
    for pattern, usual in _SPELLINGS:
        unit = re.sub(pattern, usual, unit)
    return unit


class _Groups(NamedTuple):
    """The numbers of a pattern's groups: `regex` is slow to find one by its name. 0 for none."""

    value: int
    size: int
    series: int


@lru_cache(maxsize=1024)
def _groups_of(pattern: str) -> _Groups:
    numbers = compiled(pattern).groupindex
    return _Groups(numbers.get("value", 1), numbers.get("size", 0), numbers.get("series", 0))


def _column(matches: list[Match[str]], group: int) -> list[str]:
    return [match[group] or "" for match in matches]


class _Values(Struct):
    """Some values of one metric, as a list a field."""

    values: list[float]
    sizes: list[int]
    """Empty if the pattern has no `size` group."""
    printed: list[str]
    """As the output has them."""

    def part(self, start: int, end: int) -> _Values:
        return _Values(self.values[start:end], self.sizes[start:end], self.printed[start:end])

    def extend(self, more: _Values) -> None:
        self.values += more.values
        self.sizes += more.sizes
        if len(self.printed) < _VALUES_FOR_STEP:
            self.printed += more.printed


class _MetricCheck:
    """One metric: the values to keep, and the first one out of bounds among all of them."""

    def __init__(self, name: str, metric: Metric) -> None:
        self.name = name
        self.metric = metric
        self._kept: dict[str, _Values] = {}
        """By the text of the pattern's `series` group."""
        self._fault = ""
        self.void = ""
        """Why its bounds cannot be applied."""
        self._better = ""
        self._unmet = dict.fromkeys(metric.references_by_point)
        """What its references name and the output has not shown."""
        self._only_at_size = metric.size
        self._any_value_will_do = metric.takes_any_value
        self._was_seen = False
        self._found = 0

    def scan(self, lines: Searchable) -> None:
        matches = lines.matches(self.metric.pattern or "")
        while some := list(islice(matches, _MATCHES_AT_ONCE)):
            self._take_matches(some)

    def _take_matches(self, matches: list[Match[str]]) -> None:
        """A column at a time, which is three times as fast as a match at a time."""
        groups = _groups_of(self.metric.pattern or "")
        printed = _column(matches, groups.value)
        try:
            values = list(map(float, printed))
            sizes = list(map(_parse_size, _column(matches, groups.size))) if groups.size else []
        except ValueError:
            self._take_singly(matches)
            return
        found = _Values(values, sizes, printed)
        if not groups.series:
            self._take_values("", found)
            return
        end = 0
        for name, same in groupby(_column(matches, groups.series)):
            start, end = end, end + len(list(same))
            self._take_values(one_line(name, 200), found.part(start, end))

    def _take_singly(self, matches: list[Match[str]]) -> None:
        """One of them is no number."""
        if len(matches) == 1:
            self._fail(f'{self.name} is not a number in "{one_line(matches[0][0], 80)}"')
        else:
            for match in matches:
                self._take_matches([match])

    def _take_values(self, series: str, found: _Values) -> None:
        if self._any_value_will_do and math.isfinite(sum(found.values)):
            self._was_seen = True
        else:
            for value, size in zip_longest(found.values, found.sizes):
                self._judge(series, size, value, self.metric.unit)
        room = MOST_VALUES - self._found
        self._found += len(found.values)
        if room <= 0:
            return
        if room < len(found.values):
            found = found.part(0, room)
        if series in self._kept:
            self._kept[series].extend(found)
        else:
            self._kept[series] = found

    def series(self) -> list[Series]:
        """The one without a name first."""
        unit, better = self.metric.unit, self.metric.better
        dropped = max(0, self._found - MOST_VALUES)
        found = []
        for name in sorted(self._kept, key=bool):
            kept = self._kept[name]
            step = finest_step(kept.printed[:_VALUES_FOR_STEP])
            found.append(
                Series(name, self.name, unit, better, kept.sizes, kept.values, step, "", dropped)
            )
        return found

    def judge_series(self, measured: list[Series]) -> None:
        """For a metric with no pattern, whose values a reader has found."""
        for series in measured:
            if series.metric != self.name:
                continue
            self._better = series.better
            void = series.void or self._other_unit(series.unit)
            if series.dropped:
                void = f"the output has more than the {MOST_VALUES:,} values that are kept"
            for size, value in series.points():
                if not void:
                    self._judge(series.series, size, value, series.unit)
                elif self._bounds_of(series.series, size) != (None, None) and not self.void:
                    self.void = f"{series.label} cannot be held to its bounds: {void}"

    def _bounds_of(self, series: str, size: int | None) -> Bounds:
        """Also notes that the value was there."""
        if self._only_at_size in (None, size):
            self._was_seen = True
        if self._unmet:
            for point in self.metric.points_holding(series, size):
                self._unmet.pop(point, None)
        return self.metric.bounds_at(series, size, self._better)

    def _other_unit(self, printed: str) -> str:
        given = self.metric.unit
        if not (given and printed) or _spelling(given) == _spelling(printed):
            return ""
        return f"they are in {given}, and it is in {printed}; give them in {printed}"

    def fault(self, program: str) -> str:
        if self._fault or self.metric.optional:
            return self._fault
        if self._was_seen:
            for series, size in self._unmet:
                label = self._label(series or "")
                return f"metric {label} is missing{at_size(size)}, where it has a reference"
            return ""
        missing = f"metric {self.name} is missing"
        if self.metric.size is not None:
            return f"{missing} at size {format_size(self.metric.size)}"
        if self.metric.pattern is None:
            return f"{missing}: {program} printed no such column"
        if self.metric.file:
            return f"{missing}: no line of {self.metric.file} matches '{self.metric.pattern}'"
        return f"{missing}: no {self.metric.stream} line matches '{self.metric.pattern}'"

    def _label(self, series: str) -> str:
        return Series.of(self.name, (), series=series).label

    def _judge(self, series: str, size: int | None, value: float, unit: str) -> None:
        low, high = self._bounds_of(series, size)
        if not math.isfinite(value):
            how = "not finite"
        elif low is not None and value < low:
            how = f"below the minimum of {exact(low)}"
        elif high is not None and value > high:
            how = f"above the maximum of {exact(high)}"
        else:
            return
        amount = f"{exact(value)} {unit}".strip()
        self._fail(f"{self._label(series)} is {amount}{at_size(size)}, {how}")

    def _fail(self, fault: str) -> None:
        if not self._fault:
            self._fault = fault


class Checks:
    """One `expect` table and its metrics. A `stream` is stdout, stderr, or from `file_source`."""

    def __init__(self, program: Program) -> None:
        expect = program.expect
        self._unseen = {"stdout": list(expect.stdout), "stderr": list(expect.stderr)}
        self._banned = {"stdout": expect.not_stdout, "stderr": expect.not_stderr}
        self._banned_line = ""
        self._wanted_counts = expect.count
        self._counts = dict.fromkeys(expect.count, 0)
        self._metrics = [_MetricCheck(name, metric) for name, metric in program.metrics.items()]
        self.facts = [FactCheck(name, fact) for name, fact in program.facts.items()]
        self._scans: dict[str, list[_MetricCheck | FactCheck]] = {}
        """By the stream that they look at."""
        for check in self._metrics:
            if check.metric.pattern:
                self._scans.setdefault(source_of(check.metric), []).append(check)
        for fact in self.facts:
            self._scans.setdefault(source_of(fact.fact), []).append(fact)

    def wants(self, stream: str) -> bool:
        if stream == "stdout" and self._counts:
            return True
        return bool(stream in self._scans or self._unseen.get(stream) or self._banned.get(stream))

    def feed(self, stream: str, lines: Searchable) -> None:
        if unseen := self._unseen.get(stream):
            self._unseen[stream] = [pattern for pattern in unseen if lines.first(pattern) is None]
        for pattern in self._banned.get(stream, ()):
            if not self._banned_line and (line := lines.first(pattern)) is not None:
                shown = one_line(line, 200)
                self._banned_line = f"{stream} has a line that matches '{pattern}': {shown}"
        if stream == "stdout":
            for pattern in self._counts:
                self._counts[pattern] += sum(1 for _ in lines.matches(pattern))
        for check in self._scans.get(stream, ()):
            check.scan(lines)

    def series(self) -> list[Series]:
        return [each for check in self._metrics for each in check.series()]

    def _unmet_patterns(self) -> Iterator[str]:
        for stream, patterns in self._unseen.items():
            for pattern in patterns:
                yield f"no {stream} line matches '{pattern}'"
        for pattern, wanted in self._wanted_counts.items():
            if (found := self._counts[pattern]) != wanted:
                yield f"stdout matches '{pattern}' {count(found, 'time')}, not {wanted:,}"

    def faults(self, measured: list[Series], program: str) -> Iterator[Fault]:
        """`measured` is what readers have found, and `program` what to call its source."""
        if self._banned_line:
            yield Fault(Kind.CHECK_FAILED, self._banned_line)
        for reason in self._unmet_patterns():
            yield Fault(Kind.CHECK_FAILED, reason)
        for check in self._metrics:
            if check.metric.pattern is None:
                check.judge_series(measured)
            if reason := check.fault(program):
                yield Fault(Kind.CHECK_FAILED, reason, metric=check.name)
            elif check.void:
                yield Fault(Kind.VOID_METRIC, check.void, metric=check.name)
        for fact in self.facts:
            yield from fact.gaps()
