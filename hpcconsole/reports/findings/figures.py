"""Numbers, metrics and lists of nodes, as the sentences about a sweep name them."""

from collections.abc import Collection, Sequence

from hpcconsole.base import hostlist
from hpcconsole.base.text import one_line, rounded
from hpcconsole.base.units import at_size
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.results import Measure
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.reports import wording

_LONGEST_HOSTLIST = 120


def percent(share: float) -> str:
    """With two digits that matter: 0.04%, 6.1% or 49%."""
    number = abs(share) * 100
    return f"{number:,.0f}%" if number >= 10 else f"{round(number, 2):.2g}%"


def signed_percent(share: float) -> str:
    text = percent(share)
    return text if text == "0%" else f"{'-' if share < 0 else '+'}{text}"


def amount(value: float, unit: str) -> str:
    return f"{rounded(value)} {unit}".strip()


def difference(value: float, expected: float) -> str:
    """What goes between "is" and the thing compared with: "6.1% under"."""
    side = "over" if value > expected else "under"
    if expected <= 0:
        return side
    if value >= 2 * expected:
        return f"{rounded(float(f'{value / expected:.2g}'))} times as high as"
    return f"{percent(value / expected - 1)} {side}"


def metric_name(measure: Measure) -> str:
    """The metric, with whatever tells this figure from its others."""
    parts = [measure.series] if measure.series else []
    if measure.position is not None:
        parts.append(f"value {measure.position + 1}")
    name = f"{measure.metric} ({', '.join(parts)})" if parts else measure.metric
    return name + at_size(measure.size)


def cause_text(cause: Verdict | None) -> str:
    """A case's reason, short enough for a sentence about its node."""
    if cause is None:
        return ""
    if isinstance(cause.cause, causes.Untested) and not cause.sentence:
        parts = filter(None, [cause.cause, cause.symptom])
        return one_line(": ".join(map(wording.words, parts)), 300)
    return one_line(wording.reason(cause), 300)


def listed(words: Sequence[str]) -> str:
    if len(words) <= 2:
        return " and ".join(words)
    return f"{', '.join(words[:-1])}, and {words[-1]}"


def is_or_are(number: int) -> str:
    return "is" if number == 1 else "are"


def short_hostlist(nodes: Collection[str], longest: int = _LONGEST_HOSTLIST) -> str:
    """A hostlist. Where that would be too long to read, the first nodes and a count."""
    folded = hostlist.fold(nodes)
    if len(folded) <= longest or len(nodes) <= 3:
        return folded
    first = sorted(nodes, key=hostlist.natural)[:3]
    return f"{','.join(first)} and {len(nodes) - len(first):,} more"
