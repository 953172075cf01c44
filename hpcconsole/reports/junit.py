"""A run as JUnit XML, for CI systems."""

from typing import TextIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from hpcconsole.base.text import clean, decode
from hpcconsole.reports.tables import attempts, iso
from hpcconsole.results.status import Status
from hpcconsole.runs.logs import stored_text
from hpcconsole.runs.store import Stored

# What is cancelled or unfinished is an error: a CI system must not show it green.
_TAGS = {Status.PASSED: "", Status.FAILED: "failure", Status.SKIPPED: "skipped"}


def write_junit(stored: Stored, every: bool, out: TextIO) -> None:
    run = stored.run
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=f"hpcconsole {run.id}", hostname=clean(run.cluster))
    suite.set("timestamp", (iso(run.created) or "")[:19])
    totals = dict.fromkeys(("", "failure", "error", "skipped"), 0)
    seconds = 0.0
    for attempt in attempts(run, every):
        case, (status, reason, _) = attempt.case, attempt.shown
        name = case.id if attempt is case.last else f"{case.id} (attempt {attempt.number})"
        element = SubElement(suite, "testcase", name=clean(name), classname=case.test)
        element.set("time", f"{attempt.duration or 0:.3f}")
        seconds += attempt.duration or 0
        tag = _TAGS.get(status, "error")
        totals[tag] += 1
        if tag:
            detail = SubElement(element, tag, message=clean(reason or status))
            lines = [reason, f"nodes: {','.join(attempt.nodes)}", *attempt.evidence]
            detail.text = clean("\n".join(lines))
        if tag in ("failure", "error"):
            for stream, wrapper in (("stdout", "system-out"), ("stderr", "system-err")):
                logs = (stored_text(stored.folder, step.logs.get(stream)) for step in attempt.steps)
                SubElement(element, wrapper).text = clean(decode(b"".join(logs)))
        elif attempt.mark:
            SubElement(element, "system-out").text = clean(case.note)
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
