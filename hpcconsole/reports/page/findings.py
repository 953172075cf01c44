"""The findings: the first few in full, and the others as rows."""

from typing import NamedTuple

from hpcconsole.diagnosis.results import Basis, Finding
from hpcconsole.reports.findings import of_run, overview
from hpcconsole.reports.findings.actions import action
from hpcconsole.reports.findings.evidence import evidence
from hpcconsole.reports.findings.layout import Entry
from hpcconsole.reports.page.capping import Capped, of_each_kind
from hpcconsole.reports.reproduce import Commands
from hpcconsole.reports.shareable import Shareable

_MOST_IN_FULL = 20
_MOST_ROWS = 300
_MOST_CASES = 4
_BASES = {
    Basis.LIMIT: "the test's own limit",
    Basis.PEERS: "its peers in this run",
    Basis.HISTORY: "the baseline",
    Basis.HARDWARE: "what the hardware says that it can do",
}


class InFull(NamedTuple):
    entry: Entry
    evidence: str
    action: str
    basis: str
    command: str
    cases: list[str]


class Findings(NamedTuple):
    total: int
    in_full: list[InFull]
    others: Capped[Entry]
    drain_command: str


def findings_of(shared: Shareable, commands: Commands) -> Findings:
    findings = overview.ordered(of_run.diagnosis(shared.run).findings)
    in_full = of_each_kind(findings, _MOST_IN_FULL, _kind)
    listed = of_each_kind(findings, _MOST_IN_FULL + _MOST_ROWS, _kind)
    rows = [overview.finding_entry(findings[index]) for index in listed if index not in in_full]
    return Findings(
        total=len(findings),
        in_full=[_in_full(shared, commands, findings[index]) for index in in_full],
        others=Capped(rows, len(findings) - len(listed)),
        drain_command=of_run.drain_command(shared.run),
    )


def _kind(finding: Finding) -> object:
    return finding.kind, finding.test, finding.symptom, finding.confirmed


def _in_full(shared: Shareable, commands: Commands, finding: Finding) -> InFull:
    by_id = shared.run.by_id
    return InFull(
        entry=overview.finding_entry(finding),
        evidence=evidence(finding),
        action=action(finding),
        basis=_BASES[finding.basis] if finding.basis else "",
        command=commands.for_finding(finding),
        cases=[shared.case_id(by_id[id]) for id in finding.cases[:_MOST_CASES] if id in by_id],
    )
