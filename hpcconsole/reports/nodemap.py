"""What the map says of each node: a character that reads without colour, and a sentence."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from statistics import median
from typing import NamedTuple

from hpcconsole.backends.model import Node
from hpcconsole.base.units import format_moment
from hpcconsole.diagnosis.medians import points_of
from hpcconsole.diagnosis.noise import worsening
from hpcconsole.diagnosis.status import BAD, LIVE, Status, tally
from hpcconsole.reports import summary
from hpcconsole.store import fleet, history
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run


class Mark(NamedTuple):
    tone: str
    symbol: str
    meaning: str
    note: str = ""


ABSENT = Mark("muted", "-", "no result")


def by_state(nodes: Iterable[Node]) -> dict[str, Mark]:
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
    """Diagnosis has the last word. Until it has spoken, a node is as its own cases are."""
    found, good = run.findings, set(run.findings.good)
    linked = {node: link for link in found.bad_links for node in link.split(",")}
    marks = {}
    for node, cases in (nodes or _cases_by_node(run)).items():
        statuses = {case.status for case in cases}
        if node in found.bad_nodes:
            marks[node] = Mark("bad", "X", "bad", found.bad_nodes[node][0])
        elif node in linked:
            marks[node] = Mark("bad", "L", "bad link", found.bad_links[linked[node]][0])
        elif Status.RUNNING in statuses:
            marks[node] = Mark("primary", "o", "running")
        elif statuses & LIVE:
            marks[node] = Mark("muted", ":", "to come")
        elif node in found.untested:
            marks[node] = Mark("warning", "?", "untested", found.untested[node])
        elif node not in good and (failed := next((c for c in cases if c.status in BAD), None)):
            marks[node] = Mark(
                "warning", "!", "a case did not pass", f"{failed.id}: {failed.reason}"
            )
        elif node not in good and node in run.hardware and run.undiagnosed:
            marks[node] = Mark("muted", ":", "not judged yet")
        elif node in good or Status.PASSED in statuses:
            marks[node] = Mark("good", ".", "good")
    return marks


def metrics_of(run: Run) -> list[tuple[str, str]]:
    """Each test and metric that has a direction."""
    return list(
        dict.fromkeys(
            (fleet.unplaced(case), series.label)
            for case in run.cases
            for series in case.last.metrics
            if series.better and case.last.nodes
        )
    )


def by_metric(run: Run, test: str, label: str) -> dict[str, Mark]:
    """Against the median of its like: the middle size of a curve, and a node's best pair."""
    groups = defaultdict(list)
    for case in run.cases:
        for series in case.last.metrics if fleet.unplaced(case) == test else ():
            if series.label == label and not case.retest:
                kind = fleet.hardware_of(run, case.last.nodes)
                groups[kind].append((case.last.nodes, series.better, points_of(series)))
    worse: dict[str, float] = {}
    for group in groups.values():
        sizes = {size for _, _, points in group for size in points}
        usual = {s: median([p[s] for _, _, p in group if s in p]) for s in sizes}
        for nodes, better, points in group:
            changes = [worsening(v, usual[s], better) for s, v in points.items()]
            for node in nodes if changes else ():
                worse[node] = min(worse.get(node, math.inf), median(changes))
    return {
        node: _graded(1 - math.exp(-change))
        for node, change in worse.items()
        if math.isfinite(change)
    }


def _graded(loss: float) -> Mark:
    note = f"{abs(loss):.1%} {'worse' if loss > 0 else 'better'} than the median of like nodes"
    if loss >= 0.1:
        return Mark("bad", str(min(int(loss * 10), 9)), "tens of % worse", note)
    return (
        Mark("primary", "+", "better", note)
        if loss < -0.1
        else Mark("good", ".", "within 10%", note)
    )


def story(run: Run, node: str) -> Iterator[tuple[str, str]]:
    """A node's cases in this run."""
    found = run.findings
    if node in found.untested:
        yield "advice", f"Untested: {found.untested[node]}"
    cases = cases_on(run, node)
    for case in sorted(cases, key=lambda case: (case.retest, case.status not in BAD))[:200]:
        yield case.status, f"{case.status:<9} {case.id}  {summary.remark(case)}"
    if not cases:
        yield "fact", "No case of this run was on it."


def past(run: Run, node: str) -> Iterator[tuple[str, str]]:
    """How it fared in the runs before, newest first. Each line costs the reading of a run."""
    told = False
    for earlier in history.earlier_runs(run):
        cases = cases_on(earlier, node)
        if own := [case for case in cases if not case.retest]:
            told = True
            verdict = by_verdict(earlier, {node: cases}).get(node, ABSENT)
            counts = tally(Counter(case.status for case in own))
            when = format_moment(earlier.created)
            yield verdict.tone, f"{when}  {verdict.meaning}: {counts}  {summary.remark(own[0])}"
    if not told:
        yield "fact", f"It was in none of the last {history.MOST_RUNS}."
