"""What the map says of each node: a character that reads without colour, and a sentence."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.base.text import count
from hpcconsole.diagnosis.results import Diagnosis, Finding, Kind, NodeVerdict, Standing, Why
from hpcconsole.diagnosis.status import BAD, LIVE, Status
from hpcconsole.reports import burn_in, reasons, summary
from hpcconsole.reports.findings import notes, of_run
from hpcconsole.reports.findings.actions import action
from hpcconsole.reports.findings.evidence import evidence, label
from hpcconsole.reports.findings.figures import short_hostlist
from hpcconsole.reports.findings.layout import Entry
from hpcconsole.reports.findings.standings import because_of, why
from hpcconsole.reports.spreads import Spread
from hpcconsole.reports.standing import shown
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

if TYPE_CHECKING:
    from hpcconsole.backends.model import Node


class Mark(NamedTuple):
    tone: str
    symbol: str
    meaning: str
    note: str = ""


ABSENT = Mark("muted", "-", "no result")
_NOTABLE = 0.04
_VERDICT_SYMBOLS = {
    NodeVerdict.GOOD: ("good", "."),
    NodeVerdict.BAD: ("bad", "X"),
    NodeVerdict.SUSPECT: ("warning", "S"),
    NodeVerdict.UNTESTED: ("warning", "?"),
    NodeVerdict.UNJUDGED: ("muted", "~"),
}


def by_state(nodes: Iterable["Node"]) -> dict[str, Mark]:
    marks = {}
    for node in nodes:
        kind = ("good", ".", "idle") if node.idle else ("primary", "o", "busy")
        kind = ("bad", "X", "not usable") if node.unusable else kind
        marks[node.name] = Mark(*kind, f"{node.unusable or node.state}; {node.hardware}")
    return marks


def _cases_by_node(run: Run) -> dict[str, list[CaseRun]]:
    cases = defaultdict(list)
    for case in run.cases:
        for node in case.nodes or case.last.nodes:
            cases[node].append(case)
    return cases


def cases_on(run: Run, node: str) -> list[CaseRun]:
    return [case for case in run.cases if node in (case.nodes or case.last.nodes)]


def by_verdict(run: Run, nodes: Mapping[str, list[CaseRun]] | None = None) -> dict[str, Mark]:
    """In a sweep the diagnosis has the last word. Elsewhere a node is as its own cases are."""
    diagnosis = of_run.diagnosis(run)
    judged: dict[str, Mark] = {}
    for standing in diagnosis.standings:
        if standing.why is not Why.PENDING:
            judged |= dict.fromkeys(standing.nodes, _of_standing(diagnosis, standing))
    for finding in diagnosis.findings:
        if finding.kind is Kind.LINK:
            ends = (node for node in finding.nodes if judged.get(node, ABSENT).tone != "bad")
            judged |= dict.fromkeys(ends, _of_link(finding))
    if nodes is None:
        nodes = {node: [] for node in run.hardware} | _cases_by_node(run)
    marks = {node: _of_node(run, node, cases, judged.get(node)) for node, cases in nodes.items()}
    return {node: mark for node, mark in marks.items() if mark is not ABSENT}


def _of_standing(diagnosis: Diagnosis, standing: Standing) -> Mark:
    note = why(diagnosis, standing)
    if standing.was_bad and standing.verdict is NodeVerdict.GOOD:
        return Mark("warning", "w", "was bad", "A rerun has cleared it, and it is good.")
    tone, symbol = _VERDICT_SYMBOLS[standing.verdict]
    return Mark(tone, symbol, standing.verdict, note)


def _of_link(finding: Finding) -> Mark:
    tone = "bad" if finding.confirmed else "warning"
    return Mark(tone, "L", f"{label(finding)} link", because_of(finding))


def _of_node(run: Run, node: str, cases: list[CaseRun], judged: Mark | None) -> Mark:
    statuses = {case.status for case in cases}
    if judged and judged.tone == "bad":
        return judged
    if Status.RUNNING in statuses:
        return Mark("primary", "o", "running")
    if statuses & LIVE:
        return Mark("muted", ":", "to come")
    if judged and not (run.undiagnosed and judged.tone == "good"):
        return judged
    if failed := next((case for case in cases if case.status in BAD), None):
        return Mark("warning", "!", "a case did not pass", f"{failed.id}: {reasons.note(failed)}")
    if node in run.hardware:
        return Mark("muted", ":", "not judged yet")
    return Mark("good", ".", "its cases passed") if Status.PASSED in statuses else ABSENT


def switch_tones(run: Run) -> dict[str, str]:
    """Of the switches that have a finding."""
    findings = sorted(of_run.diagnosis(run).findings, key=lambda finding: finding.confirmed)
    return {f.name: "bad" if f.confirmed else "warning" for f in findings if f.kind is Kind.SWITCH}


def failures_so_far(run: Run) -> list[Entry]:
    """While a sweep goes on, the failed cases that no finding speaks of yet, test by test."""
    if run.finished:
        return []
    explained = {case for finding in of_run.diagnosis(run).findings for case in finding.cases}
    failed = defaultdict(list)
    for case in run.cases:
        if case.status is Status.FAILED and not case.retest and case.id not in explained:
            failed[fleet.unplaced(case)].append(case)
    entries = []
    for test, cases in failed.items():
        nodes = list(dict.fromkeys(node for case in cases for node in case.last.nodes))
        reason = reasons.note(cases[0]).rstrip(".")
        text = f"{test} failed there: {reason}. That accuses no node until it is judged."
        entries.append(Entry("failed", short_hostlist(nodes), text, "warning", nodes, test))
    return entries


def tests_under_way(run: Run) -> list[Entry]:
    """The tests that have cases to come, and how far each is."""
    going = Counter(fleet.unplaced(attempt.case) for attempt in run.live)
    running = {fleet.unplaced(each.case) for each in run.live if each.status is Status.RUNNING}
    retests = Counter(fleet.unplaced(each.case) for each in run.live if each.case.retest)
    totals = Counter(fleet.unplaced(case) for case in run.cases if not case.retest) if going else {}
    entries = []
    for test, left in going.items():
        ended = totals.get(test, 0) - (left - retests[test])
        text = f"{ended:,} of {count(totals.get(test, 0), 'case')} ended"
        if retests[test]:
            text += f"; {count(retests[test], 'retest')} to come"
        entries.append(
            Entry("running" if test in running else "waiting", test, f"{text}.", "muted")
        )
    return entries


def by_metric(kinds: Iterable[Spread]) -> dict[str, Mark]:
    """Against the median of like nodes. `kinds` is one metric, on each kind of hardware."""
    return {
        node: _graded(reading.worse)
        for spread in kinds
        for node, reading in spread.by_node.items()
        if reading.usual is not None
    }


def _graded(change: float) -> Mark:
    loss = -math.expm1(-change)
    note = f"{abs(loss):.1%} {'worse' if loss > 0 else 'better'} than the median of like nodes"
    if loss >= 0.1:
        return Mark("bad", str(min(int(round(loss, 3) * 10), 9)), "tens of % worse", note)
    if loss >= _NOTABLE:
        return Mark("warning", "<", f"{_NOTABLE:.0%} worse", note)
    if loss <= -_NOTABLE:
        return Mark("primary", "+", "better", note)
    return Mark("good", ".", f"within {_NOTABLE:.0%}", note)


def story(run: Run, node: str) -> Iterator[tuple[str, str]]:
    """A node's verdict in this run, its findings and its cases."""
    yield from verdict_lines(run, node)
    cases = cases_on(run, node)
    for case in sorted(cases, key=lambda case: (case.retest, case.status not in BAD))[:200]:
        status = shown(run, case.last).status
        yield status, f"{status:<9} {case.id}  {case_remark(case)}"
    if not cases:
        yield "fact", "No case of this run was on it."


def case_remark(case: CaseRun) -> str:
    """For under a node's findings, where a case's own figure says more than they would again."""
    return summary.measured(case.last) if case.last.finding else summary.remark(case)


def verdict_lines(run: Run, node: str) -> Iterator[tuple[str, str]]:
    """Its verdict and its findings, and in a burn-in its failures by round and its drift."""
    yield from _diagnosis_lines(run, node)
    yield from (("fact", line) for line in burn_in.of_node(run, node))


def _diagnosis_lines(run: Run, node: str) -> Iterator[tuple[str, str]]:
    diagnosis = of_run.diagnosis(run)
    own = diagnosis.by_node().get(node)
    if not own or own.why is Why.PENDING:
        return
    yield _of_standing(diagnosis, own).tone, f"{node} is {own.verdict}.  {run.hardware[node]}"
    if own.finding is None and own.verdict is not NodeVerdict.GOOD:
        yield "", why(diagnosis, own)
    for finding in diagnosis.findings:
        if node in finding.nodes:
            yield "", evidence(finding) if finding.name == node else because_of(finding)
            yield "advice", action(finding)
    yield from (("advice", notes.cleared(each)) for each in diagnosis.cleared if node in each.nodes)
    yield from (("fact", notes.remark(note)) for note in diagnosis.notes if node in note.nodes)
