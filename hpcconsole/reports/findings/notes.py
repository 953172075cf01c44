"""What is worth saying about a sweep, and is no finding."""

from collections.abc import Sequence

from hpcconsole.base.text import count
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.results import Coverage, Finding, Note, Remark
from hpcconsole.reports.findings.evidence import evidence
from hpcconsole.reports.findings.figures import (
    amount,
    cause_text,
    listed,
    metric_name,
    short_hostlist,
)

JUDGED_ANEW = (
    "An earlier release stored this run. It was judged anew by today's rules, with no new retests."
)

# Each may use {test}, {metric}, {value}, {expected}, {runs}, {rounds}, {label} and {reason}.
_REMARKS = {
    Remark.HICCUP: "In {test}, {metric} was off in {runs}, which chance explains.",
    Remark.FAILED_ONCE: "{test} failed once, and passed when it was repeated. No node is to blame.",
    Remark.MOMENT: "{test} failed on all these at one moment, and not again. No node is to blame.",
    Remark.SHIFTED: (
        "In {test}, {metric} of good nodes was {value} during the retests, and {expected} before. "
        "Something that they share had changed."
    ),
    Remark.SPLIT: (
        "In {test}, the nodes with {label} measure apart from the rest, "
        "so they were compared only with each other."
    ),
    Remark.PATHS: (
        "In {test}, {metric} falls into tiers, {expected} and {value}, as it does with more hops. "
        "No node is the cause."
    ),
    Remark.UNREADABLE: "{test} could not read these, so it says nothing of them: {label}.",
    Remark.OWN_VALUES: "In {test}, these differ on every node, which accuses none: {label}.",
    Remark.OUTDONE: (
        "In {test}, a like node does better than these in {label}. "
        "If they were built the same, these are at fault: see `hpcconsole facts --differing`."
    ),
    Remark.PASSING: (
        "{test} was off on these in {rounds}, and fine in the later ones. "
        "Noise or the site's trouble explains that, and no node is to blame."
    ),
    Remark.MISSED: "These were not tested in {rounds}, through no fault of theirs.",
    Remark.NOT_MEANT: "{test} was not tested: {reason}",
}
_OTHER_HARDWARE = "{test} does not apply: {reason}"


def remark(note: Note) -> str:
    measure = note.measure
    figures = {"metric": "a metric", "value": "one figure", "expected": "another"}
    if measure:
        figures["metric"] = metric_name(measure)
        if measure.value is not None and measure.expected is not None:
            figures["value"] = amount(measure.value, measure.unit)
            figures["expected"] = amount(measure.expected, measure.unit)
    words = _REMARKS[note.remark]
    cause = note.cause.cause if note.cause else None
    if note.remark is Remark.NOT_MEANT and isinstance(cause, causes.NodeLacks):
        words = _OTHER_HARDWARE
    return words.format(
        test=note.test,
        runs=f"{note.shown:,} of {count(note.runs, 'run')}",
        rounds=f"{note.shown:,} of {count(note.runs, 'round')}",
        label=note.label,
        reason=cause_text(note.cause),
        **figures,
    )


def is_a_gap(note: Note) -> bool:
    """Whether a test could not run on nodes that have the hardware for it, or on any."""
    lacked_hardware = note.cause is not None and isinstance(note.cause.cause, causes.NodeLacks)
    return note.remark is Remark.NOT_MEANT and not lacked_hardware


def gap(alike: Sequence[Note]) -> str:
    """For tests that did not run for one reason."""
    if len(alike) == 1:
        return remark(alike[0])
    tests = listed([note.test for note in alike])
    return f"{tests} were not tested: {cause_text(alike[0].cause)}"


def cleared(finding: Finding) -> str:
    return f"A rerun has cleared this. Before it: {evidence(finding)}"


def switch_coverage(coverage: Coverage) -> str:
    leaves = "the one leaf switch" if coverage.leaves == 1 else f"{coverage.leaves:,} leaf switches"
    if coverage.leaves == 1 and not coverage.not_inside:
        return f"{coverage.test} ran inside {leaves}."
    gaps = []
    if coverage.not_inside:
        gaps.append(f"inside {short_hostlist(coverage.not_inside)}")
    if coverage.not_across:
        gaps.append(f"from {short_hostlist(coverage.not_across)} to another leaf")
    if gaps:
        return f"Of {leaves}, {coverage.test} did not run {', nor '.join(gaps)}."
    return f"{coverage.test} ran inside and across each of {leaves}."
