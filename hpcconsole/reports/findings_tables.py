"""The tables `nodes` and `findings`, and the JSON document of a sweep."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.results import Diagnosis, Finding, Kind, NodeVerdict
from hpcconsole.reports.findings import notes, of_run, overview
from hpcconsole.reports.findings.actions import action
from hpcconsole.reports.findings.evidence import accuses_a_node, evidence
from hpcconsole.reports.findings.standings import why
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store import fleet
from hpcconsole.store.state import Run


class NodeRow(NamedTuple):
    run: str
    node: str
    verdict: NodeVerdict
    reason: str
    hardware: str


class FindingRow(NamedTuple):
    run: str
    kind: Kind
    name: str
    nodes: str
    test: str
    metric: str
    value: float | None
    expected: float | None
    basis: str
    evidence: str
    action: str


def node_rows(shared: Shareable) -> Iterator[NodeRow]:
    run = shared.run
    diagnosis = of_run.diagnosis(run)
    rows = {}
    for standing in diagnosis.standings:
        reason = shared.sentence(why(diagnosis, standing))
        for node in standing.nodes:
            rows[node] = NodeRow(run.id, node, standing.verdict, reason, run.hardware.get(node, ""))
    return (rows[node] for node in sorted(rows, key=hostlist.natural))


def finding_rows(shared: Shareable) -> Iterator[FindingRow]:
    for finding in overview.ordered(of_run.diagnosis(shared.run).findings):
        metric, value, expected = _figures(finding)
        yield FindingRow(
            run=shared.run.id,
            kind=finding.kind,
            name=shared.text(finding.name) if finding.kind is Kind.DEVICE else finding.name,
            nodes=hostlist.fold(finding.nodes),
            test=shared.sentence(finding.test),
            metric=metric,
            value=value,
            expected=expected,
            basis=finding.basis or "",
            evidence=shared.sentence(evidence(finding)),
            action=shared.sentence(action(finding)),
        )


def _figures(finding: Finding) -> tuple[str, float | None, float | None]:
    """Its metric, or else what is odd about its hardware, with the value and the usual one."""
    if measure := finding.measure:
        return measure.metric, _finite(measure.value), _finite(measure.expected)
    if not finding.oddities:
        return "", None, None
    oddity = finding.oddities[0]
    if oddity.value.isdecimal() and oddity.usual.isdecimal():
        return oddity.name, int(oddity.value), int(oddity.usual)
    return oddity.name, None, None


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def document(shared: Shareable) -> dict[str, Any]:
    """What `suspects --json` prints. docs/sweep.schema.json describes it."""
    run = shared.run
    diagnosis = of_run.diagnosis(run)
    reasons: dict[NodeVerdict, dict[str, str]] = {verdict: {} for verdict in NodeVerdict}
    for row in node_rows(shared):
        reasons[row.verdict][row.node] = row.reason
    bad_nodes = {node: list[str]() for node in reasons[NodeVerdict.BAD]}
    for finding in filter(accuses_a_node, diagnosis.findings):
        for node in finding.nodes:
            bad_nodes.setdefault(node, []).append(evidence(finding))
    return {
        "finished": run.finished,
        "judged_anew": fleet.judged_anew(run),
        "good": list(reasons[NodeVerdict.GOOD]),
        "bad_nodes": bad_nodes,
        "suspect": reasons[NodeVerdict.SUSPECT],
        "unjudged": reasons[NodeVerdict.UNJUDGED],
        "untested": reasons[NodeVerdict.UNTESTED],
        "was_bad": [node for each in diagnosis.standings if each.was_bad for node in each.nodes],
        "bad_links": _bad_links(diagnosis),
        "findings": [row._asdict() for row in finding_rows(shared)],
        "switches": [
            {
                "test": coverage.test,
                "leaves": coverage.leaves,
                "not_inside": coverage.not_inside,
                "not_across": coverage.not_across,
            }
            for coverage in diagnosis.coverage
        ],
        "notes": list(_notes(run, diagnosis)),
    }


def _bad_links(diagnosis: Diagnosis) -> dict[str, list[str]]:
    links: dict[str, list[str]] = {}
    for finding in diagnosis.findings:
        if finding.kind is Kind.LINK and finding.confirmed:
            links.setdefault(finding.name, []).append(evidence(finding))
    return links


def _notes(run: Run, diagnosis: Diagnosis) -> Iterator[str]:
    for finding in diagnosis.cleared:
        yield f"{finding.name}: {notes.cleared(finding)}"
    for note in diagnosis.notes:
        yield f"{hostlist.fold(note.nodes)}: {notes.remark(note)}"
    if fleet.judged_anew(run):
        yield notes.JUDGED_ANEW
