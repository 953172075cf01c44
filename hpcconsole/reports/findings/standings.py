"""Why a node has its verdict."""

from msgspec.structs import replace

from hpcconsole.base.text import count
from hpcconsole.diagnosis.results import Diagnosis, Finding, Kind, Standing, Why
from hpcconsole.reports.findings.evidence import evidence, label, subject
from hpcconsole.reports.findings.figures import amount, cause_text, metric_name, percent

# Each may use {test}, {metric}, {spread}, {value}, {expected}, {range}, {fact} and {reason}.
_REASONS = {
    Why.NO_PEERS: "In {test}, {metric} has no like node, limit or baseline to be held against.",
    Why.TOO_NOISY: "In {test}, {metric} is too noisy to judge: it spreads {spread}{range}.",
    Why.TOO_FEW: (
        "In {test}, {metric} has too few like figures to be judged to so small a threshold. "
        "Give a larger one, or test more nodes."
    ),
    Why.BEHIND_KIN: (
        "In {test}, {metric} is {value}, against {expected} on nodes that differ only in GPUs."
    ),
    Why.BEHIND_PARTNERS: (
        "In {test}, {metric} is {value} with nodes of another kind, which reach {expected} with "
        "each other. Nothing shows what its own kind reaches."
    ),
    Why.TOO_COARSE: "In {test}, {metric} is printed with too few digits to judge.",
    Why.VOID: "In {test}, {metric} is not a measurement: {reason}",
    Why.ODD_REMARK: "{test} passed with a remark that like nodes do not have: {reason}",
    Why.PENDING: "{test} has not ended.",
    Why.SKIPPED: "{test} was skipped: {reason}",
    Why.MISSING: "In {test}, {metric} is missing, which like nodes have.",
    Why.UNREADABLE: "In {test}, {fact}.",
    Why.NO_LIKE_NODE: "In {test}, its facts have no like node to be held against.",
    Why.FAILED_EVERYWHERE: "{test} failed everywhere, so it accuses no node.",
    Why.NO_FAIR_TRIAL: "{test} had no fair trial there: it never ran with sound partners only.",
}
_ERRATIC = "In {test}, {metric} is too noisy to judge: on the same nodes it jumps from run to run."


def why(diagnosis: Diagnosis, standing: Standing) -> str:
    """The reason for a verdict. It is empty for a node that is good and always was."""
    if standing.finding is not None:
        finding = diagnosis.findings[standing.finding]
        return evidence(finding) if finding.kind is Kind.NODE else because_of(finding)
    if standing.why is Why.PASSED:
        return "It was bad before a rerun." if standing.was_bad else ""
    reason = cause_text(standing.cause)
    if standing.why not in _REASONS:
        return reason or "No case ran there."
    measure = standing.measure
    if measure and standing.why is Why.NO_PEERS:  # that holds at every size
        measure = replace(measure, size=None)
    value, expected, span = "one figure", "another", ""
    if measure and measure.value is not None and measure.expected is not None:
        value, expected = (amount(each, measure.unit) for each in (measure.value, measure.expected))
        span = f", from {expected} at best to {value} at worst"
    has_no_spread = standing.why is Why.TOO_NOISY and not (measure and measure.spread)
    return (_ERRATIC if has_no_spread else _REASONS[standing.why]).format(
        value=value,
        expected=expected,
        range=span,
        test=standing.test or "A test",
        metric=metric_name(measure) if measure else "a metric",
        spread=percent(measure.spread) if measure and measure.spread else "widely",
        fact=f"{standing.fact.name} is {standing.fact.value}" if standing.fact else "",
        reason=reason or "it gave no reason",
    )


def because_of(finding: Finding) -> str:
    """The reason of a node or a case that has a part in a finding."""
    return f"{title(finding)}. {evidence(finding)}"


def title(finding: Finding) -> str:
    """As in "Switch leaf12 is slow", or "n7 gpu3 is bad"."""
    if finding.kind is Kind.GROUP:
        return f"A group of {count(len(finding.nodes), 'node')} is {label(finding)}"
    name = subject(finding)
    if finding.kind not in (Kind.NODE, Kind.DEVICE):
        name = name[0].upper() + name[1:]
    return f"{name} is {label(finding)}"
