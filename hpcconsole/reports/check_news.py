"""What is worth saying while a check runs: each phase as it begins, and each finding once sure."""

from hpcconsole.base.text import count
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.reports.findings import overview
from hpcconsole.reports.findings.figures import listed
from hpcconsole.reports.findings.layout import Entry
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_MOST_FINDINGS = 24
_MOST_TESTS = 4


class News:
    """Each call returns what is new since the last."""

    def __init__(self, run: Run, *, is_rerun: bool) -> None:
        self._cases = len(run.cases)
        self._diagnosis: Diagnosis | None = run.diagnosis
        self._told: set[tuple[str, str]] = set()
        if is_rerun and run.diagnosis:  # they stand until it has ended, and are no news
            self._told = {(each.name, each.test) for each in run.diagnosis.findings}

    def findings(self, run: Run) -> list[Entry]:
        """None at the end, where the whole answer follows."""
        if run.diagnosis is self._diagnosis or run.diagnosis is None or run.finished:
            return []
        self._diagnosis = run.diagnosis
        entries = []
        for finding in overview.ordered(run.diagnosis.findings):
            key = (finding.name, finding.test)
            if finding.confirmed and key not in self._told and len(self._told) < _MOST_FINDINGS:
                self._told.add(key)
                entries.append(overview.finding_entry(finding))
        return entries

    def progress(self, run: Run) -> str:
        added, self._cases = run.cases[self._cases :], len(run.cases)
        if not added:
            return ""
        names = list(dict.fromkeys(case.test for case in added))
        tests = listed(names) if len(names) <= _MOST_TESTS else count(len(names), "test")
        if all(case.retest for case in added):
            return f"Making sure, with {count(len(added), 'retest')} of {tests}."
        return f"Next, {tests} on {_places([case for case in added if not case.retest])}."


def _places(cases: list[CaseRun]) -> str:
    places = {case.nodes for case in cases}
    nodes = count(len({node for place in places for node in place}), "node")
    width = max(map(len, places))
    if width < 2:
        return nodes
    if len(places) == 1:
        return f"{nodes} at once"
    return f"{nodes}, in {count(len(places), 'pair' if width == 2 else 'group')}"
