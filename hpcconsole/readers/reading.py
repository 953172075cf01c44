"""Judges a case's output as it streams past: with its readers, its patterns and its metrics."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.readers.base import Asked, Fault, Kind
from hpcconsole.readers.checks import Checks, file_source
from hpcconsole.readers.fact_checks import sheet_of
from hpcconsole.readers.facts import Sheet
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


def file_stream(number: int) -> str:
    """What to feed a stage's file as, by its place among `Spec.files_read`."""
    return f"file{number}"


class Reading:
    """A test's own checks see every stage's output; a stage's checks see only its own.

    A test without stages has one, numbered 0.
    """

    def __init__(self, spec: Spec, params: Mapping[str, str] | None = None) -> None:
        self._spec = spec
        self._files = {
            (stage, file_stream(number)): name
            for stage, names in enumerate(spec.files_read)
            for number, name in enumerate(names)
        }
        self._test_checks = Checks(spec)
        self._stage_checks = list(map(Checks, spec.stages))
        self._fact_checks = [
            each for checks in (*self._stage_checks, self._test_checks) for each in checks.facts
        ]
        self._lines: dict[tuple[int, str], Lines] = {}
        self._obstacle = ""
        self._outputs: dict[int, Output] = {}
        """Of the stages that have a reader."""
        self._results: dict[int, _Result] = {}
        """What each of those has said, until it is fed again."""
        for stage, program in enumerate(spec.programs):
            if program.reader_name:
                asked = _asked(program, {**spec.params, **(params or {})})
                with self._guarded():
                    self._outputs[stage] = Output(program.reader_name, asked)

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
        return (
            stage in self._outputs
            or stream not in STREAMS
            or any(each.wants(stream) for each in self._checks(stage))
        )

    def feed(self, stage: int, stream: str, data: bytes, *, last: bool = False) -> None:
        if not self.wants(stage, stream):
            return
        if (stage, stream) not in self._lines:
            self._lines[stage, stream] = Lines()
        splitter = self._lines[stage, stream]
        searchable = Searchable(splitter.feed_text(data, last=last))
        file = self._files.get((stage, stream), "")
        try:
            for checks in self._checks(stage, of_file=bool(file)):
                checks.feed(file_source(file) if file else stream, searchable)
        except TooSlow as error:
            self._obstacle = f"its {file or stream} could not be judged: {error}"
        if splitter.overflowed:
            self._obstacle = f"its {file or stream} could not be judged: it has {TOO_LONG}"
        if stage in self._outputs and (role := self._role(stage, stream, file)):
            self._results.pop(stage, None)
            with self._guarded():
                self._outputs[stage].feed(role, searchable.lines)

    def _role(self, stage: int, stream: str, file: str) -> str:
        """What it is to the stage's reader. Beside a file, all that is printed is messages."""
        reader = self._spec.programs[stage].reader
        if not (reader and reader.file):
            return "" if file else stream
        if file:
            return "stdout" if file == reader.file else ""
        return "stderr"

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
            faults = list(self._unwritten(index))
            if fault and not (faults and fault.silent):
                faults.insert(0, fault)
            if spec.stages:
                faults += self._stage_checks[index].faults(measured, program)
                prefix = f"stage {spec.stages[index].name}: "
                faults = [each._replace(reason=prefix + each.reason) for each in faults]
            found += faults
        found += self._test_checks.faults(all_measured, program)
        # These come last, so that a wrong fact is the cause only if nothing else is wrong.
        for check in self._fact_checks:
            found += check.wrongs()
        return found

    def facts(self) -> Sheet | None:
        return sheet_of(self._fact_checks)

    def assumption(self) -> str:
        """What the readers took on trust, which is the reason of a pass."""
        return "; ".join(filter(None, (self._result(stage).assumption for stage in self._outputs)))

    def _unwritten(self, stage: int) -> Iterator[Fault]:
        for (owner, stream), name in self._files.items():
            if owner == stage and (stage, stream) not in self._lines:
                yield Fault(Kind.NO_TABLE, f"the command wrote no {name}, or left it empty")

    def _checks(self, stage: int, *, of_file: bool = False) -> list[Checks]:
        if of_file and stage < len(self._stage_checks) - 1:
            return [self._stage_checks[stage]]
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


def _asked(program: Program, params: Mapping[str, str]) -> Asked:
    parts = program.parts
    ranks = None
    if program.osu:
        ranks = program.resources.ranks
    elif re.search(r"\blaunch\b", program.command):
        ranks = sum(part.ranks for part in parts)
    return Asked(
        command=program.command,
        env={**program.env, **params},
        ranks=ranks,
        nodes=sum(part.node_count for part in parts),
        gpus=parts[0].gpus or None,
        osu=program.osu,
    )
