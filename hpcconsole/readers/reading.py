"""Judges a case's output as it streams past: with its readers, its patterns and its metrics."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.readers.base import Asked, Fault
from hpcconsole.readers.checks import Checks
from hpcconsole.readers.lines import TOO_LONG, Lines
from hpcconsole.readers.metrics import Series
from hpcconsole.readers.output import STREAMS as STREAMS
from hpcconsole.readers.output import Output, ReaderFailed
from hpcconsole.readers.search import Searchable, TooSlow

if TYPE_CHECKING:
    from hpcconsole.catalog.spec import Program, Spec


class _Result(NamedTuple):
    """What a reader says, supposing that its program exited as expected."""

    fault: Fault | None
    series: list[Series]
    assumption: str


_NO_RESULT = _Result(fault=None, series=[], assumption="")


class Reading:
    """A test's own checks see every stage's output; a stage's checks see only its own.

    A test without stages has one, numbered 0.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._test_checks = Checks(spec)
        self._stage_checks = [Checks(stage) for stage in spec.stages]
        self._lines: dict[tuple[int, str], Lines] = {}
        self._obstacle = ""
        self._outputs: dict[int, Output] = {}
        """Of the stages that have a reader."""
        self._results: dict[int, _Result] = {}
        """What each of those has said, until it is fed again."""
        for stage, program in enumerate(spec.programs):
            if program.reader_name:
                with self._guarded():
                    self._outputs[stage] = Output(program.reader_name, _asked(program))

    @property
    def obstacle(self) -> str:
        """Why the output cannot be judged. With one, `faults` proves nothing."""
        for stage in self._outputs:
            self._result(stage)  # a reader may fail only when it is asked
        return self._obstacle

    def wants(self, stage: int, stream: str) -> bool:
        """False once nothing more in that stream could change the verdict."""
        if self._obstacle:
            return False
        return stage in self._outputs or any(each.wants(stream) for each in self._checks(stage))

    def feed(self, stage: int, stream: str, data: bytes, *, last: bool = False) -> None:
        if not self.wants(stage, stream):
            return
        splitter = self._lines.setdefault((stage, stream), Lines())
        lines = splitter.feed(data, last=last)
        searchable = Searchable(lines)
        try:
            for checks in self._checks(stage):
                checks.feed(stream, searchable)
        except TooSlow as error:
            self._obstacle = f"its {stream} could not be judged: {error}"
        if splitter.overflowed:
            self._obstacle = f"its {stream} could not be judged: it has {TOO_LONG}"
        if stage in self._outputs:
            self._results.pop(stage, None)
            with self._guarded():
                self._outputs[stage].feed(stream, lines)

    def series(self) -> list[Series]:
        if not self._spec.stages:
            return self._result(0).series + self._test_checks.series()
        found = []
        for index, stage in enumerate(self._spec.stages):
            for series in self._result(index).series + self._stage_checks[index].series():
                found.append(series._replace(series=f"{stage.name} {series.series}".strip()))
        return found + self._test_checks.series()

    def reader_fault(self, stage: int, exit_code: int) -> Fault | None:
        """What a stage's reader, if it has one, makes of a program that has failed."""
        if stage in self._outputs:
            with self._guarded():
                return self._outputs[stage].fault(exit_code)
        return None

    def printed_nothing(self, stage: int) -> bool:
        """Whether the stage's reader saw neither a result nor a complaint."""
        fault = self._result(stage).fault
        return fault is not None and fault.silent

    def faults(self) -> list[Fault]:
        """What is wrong with the output of a case that ran to its end."""
        spec, found, all_measured = self._spec, [], []
        program = "OSU" if any(each.osu for each in spec.programs) else "the program"
        for index in range(len(spec.programs)):
            fault, measured, _ = self._result(index)
            all_measured += measured
            faults = [fault] if fault else []
            if spec.stages:
                faults += self._stage_checks[index].faults(measured, program)
                prefix = f"stage {spec.stages[index].name}: "
                faults = [each._replace(reason=prefix + each.reason) for each in faults]
            found += faults
        return [*found, *self._test_checks.faults(all_measured, program)]

    def assumption(self) -> str:
        """What the readers took on trust, which is the reason of a pass."""
        return "; ".join(filter(None, (self._result(stage).assumption for stage in self._outputs)))

    def _checks(self, stage: int) -> list[Checks]:
        if self._stage_checks:
            return [self._test_checks, self._stage_checks[stage]]
        return [self._test_checks]

    def _result(self, stage: int) -> _Result:
        if stage in self._outputs and stage not in self._results:
            output = self._outputs[stage]
            self._results[stage] = _NO_RESULT
            with self._guarded():
                self._results[stage] = _Result(
                    output.fault(0), output.series(), output.assumption()
                )
        return self._results.get(stage, _NO_RESULT)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except ReaderFailed as error:
            self._obstacle = f"its output could not be judged. {error}"


def _asked(program: Program) -> Asked:
    parts = program.parts
    ranks = None
    if program.osu:
        ranks = program.resources.ranks
    elif re.search(r"\blaunch\b", program.command):
        ranks = sum(part.ranks for part in parts)
    return Asked(
        command=program.command,
        env=program.env,
        ranks=ranks,
        nodes=sum(part.node_count for part in parts),
        gpus=parts[0].gpus or None,
        osu=program.osu,
    )
