"""A stored run's facts, by test and node."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.facts.columns import Column, columns_of
from hpcconsole.readers.facts import Facts, split_label

if TYPE_CHECKING:
    from hpcconsole.store.state import Run

NO_NODE = "-"


def by_test(run: Run) -> dict[str, dict[str, Facts]]:
    """The latest that each test read on each node. A case's are those of its first node."""
    found: dict[str, dict[str, Facts]] = defaultdict(dict)
    if run.sheets:
        for attempt in run.concluded:
            if attempt.facts and not attempt.case.retest:
                case = attempt.case
                node = (case.nodes or attempt.nodes or (NO_NODE,))[0]
                found[case_id(case.test, case.params)][node] = attempt.facts
    return found


class Table:
    """With a name for each fact that is its own in the run."""

    def __init__(self, tests: dict[str, dict[str, Facts]]) -> None:
        """`tests` is from `by_test`."""
        self.tests = tests
        self._tests_with = Counter(
            name
            for nodes in self.tests.values()
            for name in {
                name for sheet in {f.sheet for f in nodes.values()} for name in sheet.rules
            }
        )

    def name(self, test: str, label: str) -> str:
        return f"{test} {label}" if self._tests_with[split_label(label)[0]] > 1 else label

    def columns(self) -> Iterator[tuple[str, Column]]:
        """Each with its test."""
        for test, nodes in self.tests.items():
            yield from ((test, column) for column in columns_of(nodes))
