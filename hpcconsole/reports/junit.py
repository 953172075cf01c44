"""A run as JUnit XML, for CI systems."""

from typing import TextIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from hpcconsole.base.text import clean
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.reports import reasons, summary
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing, passed
from hpcconsole.reports.tables import attempts, iso
from hpcconsole.store.model import Attempt

# What is cancelled or unfinished is an error: a CI system must not show it green.
_TAGS = {Status.PASSED: "", Status.FAILED: "failure", Status.SKIPPED: "skipped"}


def write_junit(shared: Shareable, all_attempts: bool, out: TextIO) -> None:
    run, standing = shared.run, Standing(shared.run)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"hpcconsole {run.id}", hostname=clean(run.cluster))
    suite.set("timestamp", (iso(run.created) or "")[:19])
    totals = dict.fromkeys(("", "failure", "error", "skipped"), 0)
    seconds = 0.0
    for attempt in attempts(run, all_attempts):
        verdict = standing.of(attempt)
        suite.append(_testcase(shared, attempt, verdict))
        seconds += attempt.duration or 0
        totals[_TAGS.get(verdict.status, "error")] += 1
    if not (passed(run) or totals["failure"] or totals["error"]):
        suite.append(_whole_run(shared))
        totals["error"] += 1
    for each in (root, suite):
        each.set("tests", str(sum(totals.values())))
        each.set("failures", str(totals["failure"]))
        each.set("errors", str(totals["error"]))
        each.set("time", f"{seconds:.3f}")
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
    tag = _TAGS.get(verdict.status, "error")
    if tag:
        reason = shared.text(reasons.reason(verdict))
        detail = SubElement(element, tag, message=clean(reason or verdict.status))
        lines = [reason, f"nodes: {','.join(attempt.nodes)}", *map(shared.text, attempt.evidence)]
        detail.text = clean("\n".join(lines))
    if tag in ("failure", "error"):
        for stream, wrapper in (("stdout", "system-out"), ("stderr", "system-err")):
            logs = (shared.log(step, stream) for step in attempt.steps)
            SubElement(element, wrapper).text = clean("".join(logs))
    elif attempt.mark:
        SubElement(element, "system-out").text = clean(shared.text(case.note))
    return element


def _whole_run(shared: Shareable) -> Element:
    """For a run that did not pass, though none of its cases says so."""
    run = shared.run
    element = Element("testcase", name="the run", classname="hpcconsole", time="0.000")
    why = "no case passed" if run.finished else "it has not ended"
    detail = SubElement(element, "error", message=why)
    detail.text = clean(shared.text("\n".join([summary.headline(run), *summary.conclusions(run)])))
    return element
