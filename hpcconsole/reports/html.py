"""One offline page that a vendor can read: no scripts, and nothing fetched."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple, TextIO

import jinja2

from hpcconsole import __version__
from hpcconsole.base import hostlist
from hpcconsole.base.text import clean
from hpcconsole.base.units import format_duration
from hpcconsole.diagnosis.results import Diagnosis, Finding, NodeVerdict
from hpcconsole.diagnosis.status import BAD, Status
from hpcconsole.readers.reading import STREAMS
from hpcconsole.reports import drawings, reasons, summary
from hpcconsole.reports.findings import of_run, overview
from hpcconsole.reports.findings.actions import action
from hpcconsole.reports.findings.evidence import evidence
from hpcconsole.reports.findings.overview import Entry
from hpcconsole.reports.findings.standings import why
from hpcconsole.reports.recipe import recipe
from hpcconsole.reports.reproduce import Commands
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing
from hpcconsole.reports.tables import iso
from hpcconsole.store.definitions import Specs
from hpcconsole.store.model import Attempt, CaseRun
from hpcconsole.store.state import Run

_MOST_FAILURES = 200
_MOST_CASES = 6
_MOST_ROWS = 5000
_LONGEST_OPEN_LOG = 2000


class _Text(NamedTuple):
    """A log or a job's recipe, folded under its title."""

    title: str
    text: str
    is_open: bool = False


class _Failure(NamedTuple):
    case: CaseRun
    attempt: Attempt
    note: str
    remarks: list[str]
    command: str
    texts: list[_Text]


class _Row(NamedTuple):
    case: CaseRun
    status: Status
    remark: str


class _Finding(NamedTuple):
    entry: Entry
    evidence: str
    action: str
    basis: str
    command: str
    cases: list[CaseRun]


class _Sweep(NamedTuple):
    headline: str
    counts: list[tuple[NodeVerdict, int]]
    findings: list[_Finding]
    more_findings: int
    nodes: list[tuple[NodeVerdict, str, str]]
    """A verdict, a hostlist and the reason."""
    notes: list[Entry]
    drain_command: str


def write_html(shared: Shareable, out: TextIO) -> None:
    run, standing, specs = shared.run, Standing(shared.run), Specs()
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        # Every text on the page passes here, so a new field cannot leak by being forgotten.
        finalize=lambda value: clean(shared.sentence(value)) if type(value) is str else value,
    )
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    cases = [case for case in run.cases if not case.retest]
    cases.sort(key=lambda case: case.status not in BAD)
    failing = [case for case in cases if case.status in BAD or case.last.mark]
    counts = Counter(standing.of(case.last).status for case in cases)
    commands = Commands(run, shared)
    page = template.generate(
        run=run,
        shared=shared,
        version=__version__,
        started=iso(run.created),
        summary=summary,
        fold=hostlist.fold,
        duration=format_duration,
        counts=[(status, counts[status]) for status in Status if counts[status]],
        sweep=_sweep(run, commands) if run.hardware else None,
        rows=[_row(standing, case) for case in cases[:_MOST_ROWS]],
        more_cases=len(cases[_MOST_ROWS:]),
        failures=[_failure(shared, specs, commands, case) for case in failing[:_MOST_FAILURES]],
        more_failures=len(failing[_MOST_FAILURES:]),
        drawings=list(drawings.drawings_of(shared)),
        width=drawings.WIDTH,
        height=drawings.HEIGHT,
    )
    out.writelines(page)


def _sweep(run: Run, commands: Commands) -> _Sweep:
    diagnosis = of_run.diagnosis(run)
    counts, findings = diagnosis.counts(), overview.ordered(diagnosis.findings)
    return _Sweep(
        headline=of_run.headline(run),
        counts=[(verdict, counts[verdict]) for verdict in overview.GOOD_FIRST if counts[verdict]],
        findings=[_finding(run, commands, each) for each in findings[:_MOST_FAILURES]],
        more_findings=len(findings[_MOST_FAILURES:]),
        nodes=_nodes(diagnosis),
        notes=overview.note_entries(diagnosis) + of_run.closing_entries(run),
        drain_command=of_run.drain_command(run),
    )


def _finding(run: Run, commands: Commands, finding: Finding) -> _Finding:
    cases = [run.by_id[name] for name in finding.cases[:_MOST_CASES] if name in run.by_id]
    return _Finding(
        entry=overview.finding_entry(finding),
        evidence=evidence(finding),
        action=action(finding),
        basis=finding.basis or "",
        command=commands.for_finding(finding),
        cases=cases,
    )


def _nodes(diagnosis: Diagnosis) -> list[tuple[NodeVerdict, str, str]]:
    alike: dict[tuple[NodeVerdict, str], list[str]] = defaultdict(list)
    for each in diagnosis.standings:
        reason = "See the findings." if each.finding is not None else why(diagnosis, each)
        alike[each.verdict, reason] += each.nodes
    return [(verdict, hostlist.fold(nodes), reason) for (verdict, reason), nodes in alike.items()]


def _row(standing: Standing, case: CaseRun) -> _Row:
    verdict = standing.of(case.last)
    if verdict.status is case.status:
        return _Row(case, case.status, summary.remark(case))
    return _Row(case, verdict.status, reasons.reason(verdict))


def _failure(shared: Shareable, specs: Specs, commands: Commands, case: CaseRun) -> _Failure:
    """Of a case that passed in the end, the last attempt that failed."""
    attempt = case.failures(before=case.last.number)[-1] if case.last.mark else case.last
    texts = []
    for step in attempt.steps:
        stage = f" of {step.name}" if step.name else ""
        for stream in STREAMS:
            log = shared.log(step, stream)
            texts.append(_Text(f"{stream}{stage}", log, is_open=len(log) < _LONGEST_OPEN_LOG))
        texts.append(_Text(f"job{stage}", recipe(shared, specs, step)))
    return _Failure(
        case=case,
        attempt=attempt,
        note=reasons.note(case),
        remarks=[line for kind, line in summary.explanation(shared.run, attempt) if kind != "log"],
        command=commands.for_case(case),
        texts=[each for each in texts if each.text],
    )
