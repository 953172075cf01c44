"""Nodes by tests: how each node did in each test, with the worst nodes first."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.noise import worsening
from hpcconsole.diagnosis.results import Finding, Kind, NodeVerdict, Symptom
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports.findings import of_run
from hpcconsole.reports.spreads import Reading, Spread, signed
from hpcconsole.store import fleet
from hpcconsole.store.later import unavailable
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run


class Cell(Struct, frozen=True, gc=False):
    """One node in one test. Only a finding or a failure gives it the tone `bad` or `warning`."""

    tone: str
    word: str
    off: float | None = None
    """Its worst metric against like nodes, as a share."""
    worse: float = 0
    """For sorting. A failure is infinitely worse."""
    spread: Spread | None = None
    """The metric that `off` is of."""
    reading: Reading | None = None

    @property
    def text(self) -> str:
        return self.word if self.off is None else signed(self.off)


class NodeLine(NamedTuple):
    node: str
    verdict: NodeVerdict | None
    """None until it has been judged."""
    cells: list[Cell]
    """One for each of the table's tests."""
    worst: int
    """The index of its worst cell."""


class NodeTable(NamedTuple):
    tests: list[str]
    """Those with trouble first."""
    lines: list[NodeLine]
    """By verdict, and then by how far off."""


NO_CASE = Cell("muted", "", worse=-math.inf)
_PASSED = Cell("muted", "ok")
# The first of these that a node's cases of a test have speaks for them. A pass comes before a
# failure, because one bad partner fails one of a sound node's pairs.
_BY_STATUS = {
    Status.RUNNING: Cell("primary", "runs", worse=-1e9),
    Status.QUEUED: Cell("muted", "waits", worse=-1e9),
    Status.WAITING: Cell("muted", "waits", worse=-1e9),
    Status.PASSED: _PASSED,
    Status.FAILED: Cell("warning", "failed", worse=math.inf),
    Status.ERROR: Cell("warning", "error", worse=1e9),
    Status.CANCELLED: Cell("warning", "ended", worse=1e9),
    Status.SKIPPED: Cell("muted", "skip", worse=-1e9),
}
_RANKS = {status: rank for rank, status in enumerate(_BY_STATUS)}
_WORDS = {Symptom.HUNG: "hangs", Symptom.DIFFERS: "differs", Symptom.ERRORS: "errors"}
_VERDICTS = (
    NodeVerdict.BAD,
    NodeVerdict.SUSPECT,
    None,
    NodeVerdict.UNTESTED,
    NodeVerdict.UNJUDGED,
    NodeVerdict.GOOD,
)


def table_of(run: Run, spreads: Iterable[Spread]) -> NodeTable:
    columns = _by_status(run)
    of_test = defaultdict(list)
    for spread in spreads:
        _add_figures(columns[spread.test], spread)
        of_test[spread.test].append(spread)
    diagnosis = of_run.diagnosis(run)
    for finding in sorted(diagnosis.findings, key=_weight):
        if finding.test in columns and finding.kind is not Kind.LINK:
            _add_finding(run, columns[finding.test], finding, of_test[finding.test])
    columns = dict(sorted(columns.items(), key=lambda item: _is_calm(item[1].values())))
    verdicts = {}
    if run.diagnosis:
        verdicts = {node: own.verdict for node, own in diagnosis.by_node().items()}
    nodes = set(run.hardware).union(*columns.values())
    lines = []
    for node in sorted(nodes, key=hostlist.natural) if columns else ():
        cells = [column.get(node, NO_CASE) for column in columns.values()]
        ranks = [severity(cell) for cell in cells]
        lines.append(NodeLine(node, verdicts.get(node), cells, ranks.index(max(ranks))))
    lines.sort(key=lambda line: severity(line.cells[line.worst]), reverse=True)
    lines.sort(key=lambda line: _VERDICTS.index(line.verdict))
    return NodeTable(list(columns), lines)


def _is_calm(cells: Iterable[Cell]) -> bool:
    return {cell.tone for cell in cells}.isdisjoint(("bad", "warning"))


def severity(cell: Cell) -> tuple[bool, bool, float]:
    """Sorts cells from the best to the worst."""
    return cell.tone == "bad", cell.tone == "warning", cell.worse


def _by_status(run: Run) -> dict[str, dict[str, Cell]]:
    statuses: dict[str, dict[str, Status]] = defaultdict(dict)
    for case in run.cases:
        if not (nodes := _spoken_for(case)):
            continue
        column, status = statuses[fleet.unplaced(case)], case.last.status
        for node in nodes:
            if node not in column or _RANKS[status] < _RANKS[column[node]]:
                column[node] = status
    return {
        test: {node: _BY_STATUS[status] for node, status in column.items()}
        for test, column in statuses.items()
    }


def _spoken_for(case: CaseRun) -> tuple[str, ...]:
    """The nodes of which its status says something."""
    if not case.retest:
        return unavailable(case.last) or case.nodes or case.last.nodes
    # A sound node's only group may have had a bad member. Then a retest speaks for it.
    return case.nodes if len(case.nodes) > 1 and case.last.status is Status.PASSED else ()


def _add_figures(column: dict[str, Cell], spread: Spread) -> None:
    for node, reading in spread.by_node.items():
        if len(reading.nodes) > 1 and reading.case.last.finding:
            continue  # the figure is the finding's, which has its own nodes
        cell = column[node]
        if cell is _PASSED or (cell.word == "ok" and reading.worse > cell.worse):
            column[node] = Cell("", "ok", reading.off, reading.worse, spread, reading)


def _weight(finding: Finding) -> tuple[bool, bool]:
    """A node's own confirmed finding is written last, over any other."""
    return finding.kind in (Kind.NODE, Kind.DEVICE), finding.confirmed


def _add_finding(
    run: Run, column: dict[str, Cell], finding: Finding, spreads: list[Spread]
) -> None:
    """The cell gives the finding's own figure, so that the two agree."""
    tone = "bad" if all(_weight(finding)) else "warning"
    measure, word, off, worse = finding.measure, "failed", None, math.inf
    if measure and measure.value is not None and measure.expected is not None:
        word, worse = "off", worsening(measure.value, measure.expected, measure.better)
        if measure.expected > 0 and math.isfinite(measure.value):
            off = measure.value / measure.expected - 1
    word = _WORDS.get(finding.symptom, word)
    spread, reading = showing(run, finding, spreads)
    column |= dict.fromkeys(finding.nodes, Cell(tone, word, off, worse, spread, reading))


def showing(
    run: Run, finding: Finding, spreads: Iterable[Spread]
) -> tuple[Spread | None, Reading | None]:
    """The spread of a finding's metric, and the reading in it that shows the finding best."""
    cases = [run.by_id[case] for case in finding.cases if case in run.by_id]
    for spread in spreads:
        if not (spread.test == finding.test and finding.measure and spread.holds(finding.measure)):
            continue
        if reading := spread.showing(cases) or spread.by_node.get(finding.nodes[0]):
            return spread, reading
    return None, None
