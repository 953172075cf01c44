"""Reads a benchmark's output as an import or a run would."""

from pathlib import Path
from typing import NamedTuple

from hpcconsole.readers.base import Asked, Fault
from hpcconsole.readers.detect import detect
from hpcconsole.readers.lines import Lines
from hpcconsole.readers.output import Output

OWN = Path(__file__).parents[1] / "data/readers"


class Result(NamedTuple):
    fault: Fault | None
    series: list
    note: str

    @property
    def reason(self):
        return self.fault.reason if self.fault else ""

    def values(self, metric):
        return {each.series: each.values for each in self.series if each.metric == metric}


def lines_of(text):
    return Lines().feed(text if isinstance(text, bytes) else text.encode(), last=True)


def format_of(text):
    return detect([lines_of(text)]).reader


def read(name, text, stderr="", **asked):
    output = Output(name, Asked(**asked))
    output.feed("stdout", lines_of(text))
    output.feed("stderr", lines_of(stderr))
    return Result(output.fault(None), output.series(), output.assumption())
