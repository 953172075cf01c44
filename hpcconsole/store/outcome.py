"""All that a comparison needs of a run."""

from typing import NamedTuple, Self

from msgspec import Struct

from hpcconsole.diagnosis.comparing.changes import CaseResult, RunResults
from hpcconsole.diagnosis.comparing.values import Values
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.readers.facts import Facts, Sheet


class About(Struct, frozen=True):
    finished: bool
    partition: str
    swept_nodes: int
    underneath: dict[str, str]
    """What it stood on, such as the kernel."""
    thresholds: list[tuple[str, str, float]]
    """The test, the metric and the share."""


class FactsRead(Struct, frozen=True):
    sheets: list[Sheet]
    by_test: dict[str, dict[str, tuple[int, dict[str, str | None]]]]
    """For each test and node, its sheet's number and where it differs from that."""

    @classmethod
    def of(cls, sheets: list[Sheet], read: dict[str, dict[str, Facts]]) -> Self:
        numbers = {sheet: number for number, sheet in enumerate(sheets)}
        by_test = {
            test: {node: (numbers[facts.sheet], dict(facts.own)) for node, facts in nodes.items()}
            for test, nodes in read.items()
        }
        return cls(sheets, by_test)

    def unpacked(self) -> dict[str, dict[str, Facts]]:
        return {
            test: {node: Facts(self.sheets[sheet], own) for node, (sheet, own) in nodes.items()}
            for test, nodes in self.by_test.items()
        }


class Outcome(NamedTuple):
    """Each field is a part of the index."""

    about: About
    values: Values
    ids: str
    """Of its cases, a line each."""
    cases: list[CaseResult]
    diagnosis: Diagnosis | None
    facts: FactsRead

    @property
    def results(self) -> RunResults:
        thresholds = {(test, metric): share for test, metric, share in self.about.thresholds}
        return RunResults(self.cases, self.values, self.diagnosis, thresholds)
