"""Which cases a case `needs`. In a sweep, those are only the ones on its own nodes."""

from collections import defaultdict

from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run


class Needs:
    def __init__(self, run: Run) -> None:
        self._by_test: dict[str, list[CaseRun]] = defaultdict(list)
        self._by_test_and_node: dict[tuple[str, str], list[CaseRun]] = defaultdict(list)
        for case in run.cases:
            if case.retest:
                continue
            self._by_test[case.test].append(case)
            for node in case.nodes:
                self._by_test_and_node[case.test, node].append(case)

    def of(self, tests: tuple[str, ...], nodes: tuple[str, ...]) -> list[CaseRun]:
        found = []
        for test in tests:
            nearby = [case for node in nodes for case in self._by_test_and_node[test, node]]
            found += nearby or self._by_test[test]
        return found
