"""A run as JUnit XML, for CI systems."""

from collections import Counter
from collections.abc import Iterable
from typing import TextIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from hpcconsole.base.text import clean
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.reports import reasons, summary
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing, passed
from hpcconsole.reports.tables import iso
from hpcconsole.store.model import Attempt

_OUTCOMES = {Status.PASSED: "passed", Status.FAILED: "failure", Status.SKIPPED: "skipped"}


def _outcome(verdict: Verdict) -> str:
    """JUnit's word. What is cancelled or unfinished is an error, so CI cannot show it green."""
    return _OUTCOMES.get(verdict.status, "error")


def write_junit(shared: Shareable, attempts: Iterable[Attempt], out: TextIO) -> None:
    run, standing = shared.run, Standing(shared.run)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"hpcconsole {run.id}", hostname=clean(run.cluster))
    suite.set("timestamp", (iso(run.created) or "").removesuffix("+00:00"))  # JUnit has no zones
    totals: Counter[str] = Counter()
    seconds = 0.0
    for attempt in attempts:
        verdict = standing.of(attempt)
        suite.append(_testcase(shared, attempt, verdict))
        seconds += attempt.duration or 0
        totals[_outcome(verdict)] += 1
    if not (passed(run) or totals["failure"] or totals["error"]):
        suite.append(_whole_run(shared))
        totals["error"] += 1
    for element in (root, suite):
        element.set("tests", str(totals.total()))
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
        reason = shared.text(reasons.reason(verdict))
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


def _whole_run(shared: Shareable) -> Element:
    """For a run that did not pass, though none of its cases says so."""
    run = shared.run
    element = Element("testcase", name="the run", classname="hpcconsole", time="0.000")
    why = "no case passed" if run.finished else "it has not ended"
    detail = SubElement(element, "error", message=why)
    detail.text = clean(shared.text("\n".join([summary.headline(run), *summary.conclusions(run)])))
    return element
