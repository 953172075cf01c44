"""A run as JUnit XML, for CI systems."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TextIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from hpcconsole.base import hostlist
from hpcconsole.base.text import clean
from hpcconsole.diagnosis.results import NodeVerdict
from hpcconsole.diagnosis.status import Status, none_tested
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.reports import reasons, summary
from hpcconsole.reports.findings import layout, of_run
from hpcconsole.reports.findings.actions import action
from hpcconsole.reports.findings.standings import because_of, why
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing, passed
from hpcconsole.reports.tables import iso
from hpcconsole.store.model import Attempt, CaseRun
from hpcconsole.store.state import Run

_OUTCOMES = {Status.PASSED: "passed", Status.FAILED: "failure", Status.SKIPPED: "skipped"}


def _outcome(verdict: Verdict) -> str:
    """JUnit's word. What is cancelled or unfinished is an error, so CI cannot show it green."""
    return _OUTCOMES.get(verdict.status, "error")


def write_junit(shared: Shareable, attempts: Iterable[Attempt], out: TextIO) -> None:
    run, standing = shared.run, Standing(shared.run)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"hpcconsole {run.id}", hostname=clean(run.cluster))
    suite.set("timestamp", (iso(run.created) or "").removesuffix("+00:00"))  # JUnit has no zones
    seconds = 0.0
    cases, not_green = [], set()
    for attempt in attempts:
        verdict = standing.of(attempt)
        cases.append(_testcase(shared, attempt, verdict))
        seconds += attempt.duration or 0
        if _outcome(verdict) in ("failure", "error") and attempt is attempt.case.last:
            not_green.add(attempt.case)
    cases += _diagnosis_cases(shared, not_green)
    totals = Counter(child.tag for case in cases for child in case)
    if not (passed(run) or totals["failure"] or totals["error"]):
        cases.append(_whole_run(shared))
        totals["error"] += 1
    suite.extend([*_properties(run), *cases])
    if run.hardware:
        SubElement(suite, "system-out").text = _diagnosis_text(shared)
    for element in (root, suite):
        element.set("tests", str(len(cases)))
        element.set("failures", str(totals["failure"]))
        element.set("errors", str(totals["error"]))
        element.set("time", f"{seconds:.3f}")
    suite.set("skipped", str(totals["skipped"]))
    indent(root)
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    ElementTree(root).write(out, encoding="unicode")
    out.write("\n")


def _testcase(shared: Shareable, attempt: Attempt, verdict: Verdict) -> Element:
    case, name = attempt.case, shared.case_id(attempt.case)
    if attempt is not case.last:
        name += f" (attempt {attempt.number})"
    element = Element("testcase", name=clean(name), classname=case.test)
    element.set("time", f"{attempt.duration or 0:.3f}")
    outcome = _outcome(verdict)
    if outcome != "passed":
        reason = shared.sentence(reasons.reason(verdict))
        detail = SubElement(element, outcome, message=clean(reason or verdict.status))
        lines = [reason, f"nodes: {','.join(attempt.nodes)}", *map(shared.text, attempt.evidence)]
        detail.text = clean("\n".join(lines))
    if outcome in ("failure", "error"):
        for stream, tag in (("stdout", "system-out"), ("stderr", "system-err")):
            logs = (shared.log(step, stream) for step in attempt.steps)
            SubElement(element, tag).text = clean("".join(logs))
    elif attempt.mark:
        SubElement(element, "system-out").text = clean(shared.text(reasons.note(case)))
    return element


def _diagnosis_cases(shared: Shareable, not_green: set[CaseRun]) -> Iterator[Element]:
    """The findings and the untested nodes that no case of the run shows."""
    run = shared.run
    diagnosis = of_run.diagnosis(run)
    shown_cases = {case.id for case in not_green}
    for finding in diagnosis.findings:
        if shown_cases.isdisjoint(finding.cases):
            outcome = "failure" if finding.confirmed else "error"
            text = f"{because_of(finding)} {action(finding)}"
            name = " ".join(filter(None, [finding.kind, finding.name, finding.test]))
            yield _extra_case(shared, name, outcome, text)
    shown_nodes = {node for case in not_green for node in case.nodes}
    for each in diagnosis.standings:
        nodes = set(each.nodes) - shown_nodes
        if each.verdict is NodeVerdict.UNTESTED and nodes and run.finished:
            outcome = "skipped" if run.options.allow_untested else "error"
            name = f"untested {hostlist.fold(nodes)}"
            yield _extra_case(shared, name, outcome, why(diagnosis, each))


def _extra_case(shared: Shareable, name: str, outcome: str, message: str) -> Element:
    name = clean(shared.sentence(name))
    element = Element("testcase", name=name, classname="hpcconsole", time="0.000")
    SubElement(element, outcome, message=clean(shared.sentence(message)))
    return element


def _properties(run: Run) -> Iterator[Element]:
    """How many nodes have each verdict."""
    if run.hardware:
        counts, properties = of_run.diagnosis(run).counts(), Element("properties")
        for verdict in NodeVerdict:
            SubElement(properties, "property", name=f"nodes.{verdict}", value=str(counts[verdict]))
        yield properties


def _diagnosis_text(shared: Shareable) -> str:
    entries = of_run.entries(shared.run, brief=True)
    lines = [
        of_run.headline(shared.run),
        *(line.head + line.text for line in layout.lines(entries)),
    ]
    return clean("\n".join(map(shared.sentence, lines)))


def _whole_run(shared: Shareable) -> Element:
    """For a run that did not pass, though none of its cases says so."""
    run = shared.run
    if not run.finished:
        cause = "it has not ended"
    elif none_tested(of_run.diagnosis(run).counts()):
        cause = "every node is untested"
    else:
        cause = "no case passed"
    element = _extra_case(shared, "the run", "error", cause)
    lines = [summary.headline(run), *summary.conclusions(run)]
    element[0].text = clean(shared.text("\n".join(lines)))
    return element
