"""Checks a case's output as it streams past: patterns, metrics and OSU tables."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from hpcconsole.base.pattern import compiled
from hpcconsole.base.text import exact, one_line
from hpcconsole.base.units import at_size, format_size, parse_size
from hpcconsole.readers.lines import TOO_LONG, Lines
from hpcconsole.readers.metrics import Series
from hpcconsole.readers.osu.faults import Asked, find_fault
from hpcconsole.readers.osu.reader import OsuReader
from hpcconsole.readers.stretch import Stretch, TooSlow

if TYPE_CHECKING:
    from hpcconsole.catalog.checks import Metric
    from hpcconsole.catalog.spec import Program, Spec

STREAMS = ("stdout", "stderr")
MOST_VALUES = 100_000
_size = lru_cache(maxsize=1024)(partial(parse_size, bare_is_bytes=True))


class _Measure:
    """One metric: the values to keep, and the first one out of bounds among all of them."""

    def __init__(self, name: str, metric: Metric) -> None:
        self.metric = metric
        self.found = Series("", name, metric.unit, metric.better, [], [])
        self.kept = {"": self.found}
        """By the text of the pattern's `series` group."""
        self.fault = ""
        self._bounds, self._only_at = metric.bounds, metric.size
        self._judged = False
        self._count = 0

    def scan(self, lines: Stretch) -> None:
        pattern = self.metric.pattern or ""
        groups = compiled(pattern).groupindex
        group = "value" if "value" in groups else 1
        curve, several = "size" in groups, "series" in groups
        for match in lines.matches(pattern):
            try:
                value = float(match[group] or "")
                size = _size(match["size"] or "") if curve else None
            except ValueError:
                fault = f'{self.found.metric} is not a number in "{one_line(match[0], 80)}"'
                self.fault = self.fault or fault
                continue
            name = one_line(match["series"] or "", 200) if several else ""
            self.judge(size, value, self.metric.unit, name)
            if self._count < MOST_VALUES:
                self._count += 1
                if not (kept := self.kept.get(name)):
                    kept = self.kept[name] = self.found._replace(series=name, sizes=[], values=[])
                kept.values.append(value)
                if size is not None:
                    kept.sizes.append(size)

    def judge(self, size: int | None, value: float, unit: str, series: str = "") -> None:
        low = high = None
        if self._only_at is None or self._only_at == size:
            (low, high), self._judged = self._bounds, True
        if not math.isfinite(value):
            how = "not finite"
        elif low is not None and value < low:
            how = f"below the minimum of {exact(low)}"
        elif high is not None and value > high:
            how = f"above the maximum of {exact(high)}"
        else:
            return
        amount = f"{exact(value)} {unit}".strip()
        label = self.found._replace(series=series).label
        self.fault = self.fault or f"{label} is {amount}{at_size(size)}, {how}"

    def verdict(self) -> str:
        if self.fault or self._judged:
            return self.fault
        missing = f"metric {self.found.metric} is missing"
        if self.metric.size is not None:
            return f"{missing} at size {format_size(self.metric.size)}"
        if self.metric.pattern is None:
            return f"{missing}: OSU printed no such column"
        return f"{missing}: no {self.metric.stream} line matches '{self.metric.pattern}'"


class _Checks:
    """One `expect` table and its metrics."""

    def __init__(self, program: Program) -> None:
        expect = program.expect
        self._unseen = {"stdout": list(expect.stdout), "stderr": list(expect.stderr)}
        self._banned = {"stdout": expect.not_stdout, "stderr": expect.not_stderr}
        self._offence = ""
        self._measures = [_Measure(name, metric) for name, metric in program.metrics.items()]

    def wants(self, stream: str) -> bool:
        return bool(self._unseen[stream] or self._banned[stream] or self._patterned(stream))

    def feed(self, stream: str, lines: Stretch) -> None:
        self._unseen[stream] = [p for p in self._unseen[stream] if lines.first(p) is None]
        for pattern in self._banned[stream]:
            if not self._offence and (line := lines.first(pattern)) is not None:
                self._offence = f"{stream} has a line that matches '{pattern}': "
                self._offence += one_line(line, 200)
        for measure in self._patterned(stream):
            measure.scan(lines)

    def series(self) -> list[Series]:
        return [each for measure in self._measures for each in measure.kept.values() if each.values]

    def faults(self, osu: list[Series]) -> Iterator[str]:
        yield self._offence
        for stream, patterns in self._unseen.items():
            yield from (f"no {stream} line matches '{pattern}'" for pattern in patterns)
        for measure in self._measures:
            for series in osu if measure.metric.pattern is None else ():
                for size, value in series.points() if series.metric == measure.found.metric else ():
                    measure.judge(size, value, series.unit)
            yield measure.verdict()

    def _patterned(self, stream: str) -> list[_Measure]:
        return [m for m in self._measures if m.metric.pattern and m.metric.stream == stream]


class Reading:
    """A test's own checks see every stage's output; a stage's checks see only its own."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._whole = _Checks(spec)
        self._own = {index: _Checks(stage) for index, stage in enumerate(spec.stages)}
        self._osu = {index: OsuReader() for index, p in enumerate(spec.programs) if p.osu}
        self._lines: dict[tuple[int, str], Lines] = {}
        self.obstacle = ""
        """Why the output cannot be judged. With one, `faults` proves nothing."""

    def wants(self, stage: int, stream: str) -> bool:
        """False once nothing more in that stream could change the verdict."""
        checked = stage in self._osu or any(c.wants(stream) for c in self._checks(stage))
        return checked and not self.obstacle

    def feed(self, stage: int, stream: str, data: bytes, *, last: bool = False) -> None:
        if not self.wants(stage, stream):
            return
        splitter = self._lines.setdefault((stage, stream), Lines())
        lines = splitter.feed(data, last=last)
        stretch = Stretch(lines)
        try:
            for checks in self._checks(stage):
                checks.feed(stream, stretch)
        except TooSlow as error:
            self.obstacle = f"its {stream} could not be judged: {error}"
        if splitter.overflowed:
            self.obstacle = f"its {stream} could not be judged: it has {TOO_LONG}"
        if stage in self._osu and stream == "stdout":
            self._osu[stage].feed(lines)
        elif stage in self._osu:
            self._osu[stage].feed_stderr(lines)

    def series(self) -> list[Series]:
        found = []
        for index in range(len(self._spec.programs)):
            own = self._osu_series(index) + (self._own[index].series() if self._own else [])
            if self._own:
                name = self._spec.stages[index].name
                own = [s._replace(series=f"{name} {s.series}".strip()) for s in own]
            found += own
        return found + self._whole.series()

    def osu_fault(self, stage: int, exit_code: int | None) -> str:
        program = self._spec.programs[stage]
        if not (osu := program.osu):
            return ""
        ranks = program.resources.ranks
        asked = Asked(
            benchmark=osu.benchmark,
            sizes=osu.expected_sizes(ranks),
            ranks=ranks,
            on_gpu=osu.on_gpu,
            gpu_unmarked=osu.gpu_unmarked,
            validates=osu.validates,
            quiet_limit=osu.quiet_limit(ranks),
        )
        fault = find_fault(self._osu[stage], asked, exit_code)
        return fault.reason if fault else ""

    def printed_nothing(self, stage: int) -> bool:
        """Whether the stage has a reader, which saw neither a result nor a complaint."""
        reader = self._osu.get(stage)
        return reader is not None and not (reader.printed or reader.messages.complaint)

    def faults(self) -> list[str]:
        """What is wrong with the output of a case that ran to its end."""
        found = []
        for index in range(len(self._spec.programs)):
            own = [self.osu_fault(index, 0)]
            if self._own:
                own += self._own[index].faults(self._osu_series(index))
            prefix = f"stage {self._spec.stages[index].name}: " if self._own else ""
            found += [prefix + fault for fault in own if fault]
        measured = [series for index in self._osu for series in self._osu_series(index)]
        return found + list(filter(None, self._whole.faults(measured)))

    def _checks(self, stage: int) -> list[_Checks]:
        return [self._whole, self._own[stage]] if self._own else [self._whole]

    def _osu_series(self, stage: int) -> list[Series]:
        return self._osu[stage].series() if stage in self._osu else []
