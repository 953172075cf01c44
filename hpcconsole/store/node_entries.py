"""Works out what a run holds about each of its nodes.

Every run does so as it ends, so what only some need is imported where it is used.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from msgspec.structs import replace

from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.metrics import Series
from hpcconsole.store import node_index
from hpcconsole.store.model import Attempt, CaseRun
from hpcconsole.store.node_index import Contents, Entry, Figure, Head, Trouble
from hpcconsole.store.state import Run

_MOST_TROUBLES = 5
_RAN = (Status.PASSED, Status.FAILED)


def parts_of(run: Run) -> list[object]:
    """Those of its index."""
    entries: dict[str, Entry] = defaultdict(Entry, {node: Entry() for node in run.hardware})
    diagnosis = _diagnosis(run)
    _add_verdicts(entries, diagnosis)
    figures = _add_cases(entries, run)
    if run.sheets:
        _add_facts(entries, run)
    findings = [*diagnosis.findings, *diagnosis.cleared]
    head = Head(
        cluster=run.cluster,
        created=run.created,
        finished=run.finished,
        judged_anew=run.judged_anew,
        entry_parts=node_index.entry_parts(len(entries)),
        findings=len(findings),
        sheets=len(run.sheets),
        first_id=run.options.origin.id if run.options.origin else run.id,
    )
    return node_index.parts_of(head, Contents(entries, findings, run.sheets, figures))


def _diagnosis(run: Run) -> Diagnosis:
    if not run.hardware:
        return Diagnosis()
    from hpcconsole.store import fleet

    return fleet.diagnosis_of(run) or Diagnosis()


def _add_verdicts(entries: dict[str, Entry], diagnosis: Diagnosis) -> None:
    for standing in diagnosis.standings:
        own = replace(standing, nodes=(), finding=None if standing.finding is None else 0)
        for node in standing.nodes:
            entries[node].standing = own
            if standing.finding is not None:
                entries[node].findings.append(standing.finding)
    for number, finding in enumerate(diagnosis.findings):
        for node in finding.nodes:
            if number not in entries[node].findings:
                entries[node].findings.append(number)
    for number, finding in enumerate(diagnosis.cleared, len(diagnosis.findings)):
        for node in finding.nodes:
            entries[node].cleared.append(number)


def _add_facts(entries: dict[str, Entry], run: Run) -> None:
    from hpcconsole.store import facts

    sheets = {sheet: number for number, sheet in enumerate(run.sheets)}
    for test, nodes in facts.by_test(run).items():
        for node, read in nodes.items():
            if node != facts.NO_NODE:
                entries[node].facts[test] = (sheets[read.sheet], dict(read.own))


def _add_cases(entries: dict[str, Entry], run: Run) -> list[tuple[Figure, ...]]:
    """Returns the lists of figures that the entries refer to. Retests are only evidence."""
    measured: dict[str, dict[Figure, list[float]]] = defaultdict(dict)
    for case in run.cases:
        if case.retest:
            continue
        test = case_id(case.test, case.params)
        for attempt, nodes in _last_on_each_node(case):
            status, figures = attempt.shown.status, _figures(test, attempt)
            is_trouble = attempt.went_wrong and not attempt.finding
            for node in nodes:
                entry, values = entries[node], measured[node]
                entry.counts[status] = entry.counts.get(status, 0) + 1
                if is_trouble and len(entry.troubles) < _MOST_TROUBLES:
                    entry.troubles.append(Trouble(case.id, attempt.shown))
                if case.nodes and status in _RAN and test not in entry.tests:
                    entry.tests.append(test)
                for figure, value in figures:
                    values.setdefault(figure, []).append(value)
    lists: dict[tuple[Figure, ...], int] = {(): 0}
    for node, values in measured.items():
        entries[node].figures = lists.setdefault(tuple(values), len(lists))
        entries[node].values = list(map(_median, values.values()))
    return list(lists)


def _last_on_each_node(case: CaseRun) -> Iterable[tuple[Attempt, Sequence[str]]]:
    """Attempts, each with its nodes. A case that failed here and was rerun still failed here."""
    if len(case.attempts) == 1:
        return [(case.last, case.nodes or case.last.nodes)]
    last_on = {node: each for each in case.attempts for node in case.nodes or each.nodes}
    nodes: dict[Attempt, list[str]] = defaultdict(list)
    for node, attempt in last_on.items():
        nodes[attempt].append(node)
    return nodes.items()


def _figures(test: str, attempt: Attempt) -> list[tuple[Figure, float]]:
    """A curve has two: at its smallest size and at its largest."""
    figures = []
    for series in attempt.metrics:
        if series.void:
            continue
        for size, values in _at_its_ends(series):
            if finite := list(filter(math.isfinite, values)):
                name = Figure(test, series.metric, series.series, size, series.unit, series.better)
                figures.append((name, _median(finite)))
    return figures


def _at_its_ends(series: Series) -> Iterator[tuple[int | None, Iterable[float]]]:
    if not series.sizes:
        yield None, series.values
        return
    for size, places in _ends(tuple(series.sizes[: len(series.values)])):
        yield size, map(series.values.__getitem__, places)


@lru_cache(maxsize=16)
def _ends(sizes: tuple[int, ...]) -> list[tuple[int, list[int]]]:
    """The smallest size and the largest, each with its places. Most curves have the same."""
    ends = dict.fromkeys([min(sizes), max(sizes)]) if sizes else ()
    return [(end, [place for place, size in enumerate(sizes) if size == end]) for end in ends]


def _median(values: list[float]) -> float:
    if len(values) == 1:
        return values[0]
    from hpcconsole.diagnosis.medians import middle_of

    return middle_of(values)
