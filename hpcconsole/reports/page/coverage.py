"""What each test reached, and what was not tested."""

from collections import Counter, defaultdict
from itertools import chain
from typing import NamedTuple

from hpcconsole.base.text import count
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import reasons
from hpcconsole.reports.findings import of_run, overview
from hpcconsole.reports.findings.figures import short_hostlist
from hpcconsole.reports.findings.layout import Entry
from hpcconsole.reports.page.capping import Capped, first
from hpcconsole.reports.page.verdict import Share
from hpcconsole.reports.standing import Standing
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_MOST_TESTS = 200
_MOST_ENTRIES = 60
_RAN = (Status.PASSED, Status.FAILED)


class TestRow(NamedTuple):
    name: str
    description: str
    shape: str
    nodes: int
    """On how many it ran to a result."""
    of_nodes: int
    """0 for a test that is in no sweep."""
    cases: list[Share]


class Coverage(NamedTuple):
    gaps: Capped[Entry]
    """What was not tested or not judged, and why."""
    tests: Capped[TestRow]
    notes: Capped[Entry]


def coverage_of(run: Run) -> Coverage:
    by_test: dict[str, list[CaseRun]] = defaultdict(list)
    for case in run.cases:
        if not case.retest:
            by_test[fleet.unplaced(case) if case.nodes else case.test].append(case)
    standing, names = Standing(run), first(list(by_test), _MOST_TESTS)
    rows = [_row(run, standing, name, by_test[name]) for name in names.rows]
    diagnosis = of_run.diagnosis(run)
    not_tested = overview.not_tested(diagnosis)
    gaps = [*not_tested, *overview.standing_entries(diagnosis)]
    gaps += [*_out_of_service(run, diagnosis), *_not_run(run)]
    notes = [entry for entry in overview.note_entries(diagnosis) if entry not in not_tested]
    if run.hardware:
        notes = of_run.closing_entries(run) + notes
    return Coverage(
        first(gaps, _MOST_ENTRIES), Capped(rows, names.more), first(notes, _MOST_ENTRIES)
    )


def _row(run: Run, standing: Standing, name: str, cases: list[CaseRun]) -> TestRow:
    statuses = Counter(standing.of(case.last).status for case in cases)
    nodes = {node for case in cases if case.last.status in _RAN for node in case.last.nodes}
    is_swept = bool(cases[0].nodes)
    return TestRow(
        name=name,
        description=str(cases[0].last.definition.table.get("description", "")),
        shape=_shape(cases),
        nodes=len(nodes & run.hardware.keys()) if is_swept else len(nodes),
        of_nodes=len(run.hardware) if is_swept else 0,
        cases=[Share(status, statuses[status]) for status in Status if statuses[status]],
    )


def _shape(cases: list[CaseRun]) -> str:
    size = max(len(case.nodes) for case in cases)
    if size > 2:
        return f"groups of {size:,}" if len(cases) > 1 else "all together"
    return ("", "each alone", "in pairs")[size]


def _out_of_service(run: Run, diagnosis: Diagnosis) -> list[Entry]:
    """Those that a finding about their switch or group has given another verdict."""
    named = (each.nodes for each in diagnosis.standings if each.finding is not None)
    nodes = run.unusable.keys() & chain.from_iterable(named)
    if nodes:  # some may have come back, and been tested after all
        nodes -= {node for case in run.cases if case.last.status in _RAN for node in case.nodes}
    alike = defaultdict(list)
    for node in sorted(nodes):
        alike[run.unusable[node]].append(node)
    return [Entry("not run", short_hostlist(own), why, "warning") for why, own in alike.items()]


def _not_run(run: Run) -> list[Entry]:
    """Of the cases that are about no node, those with no result. The diagnosis has the others."""
    alike: Counter[tuple[Status, str, str]] = Counter()
    for case in run.cases:
        if not case.nodes and case.status in (Status.SKIPPED, Status.ERROR, Status.CANCELLED):
            alike[case.status, case.test, reasons.reason(case.last.shown)] += 1
    return [
        Entry(status, f"{test} ({count(number, 'case')})" if number > 1 else test, why, "warning")
        for (status, test, why), number in alike.items()
    ]
