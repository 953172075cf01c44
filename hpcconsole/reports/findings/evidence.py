"""What a finding is called, and what shows it."""

from hpcconsole.base.text import count
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Measure, Oddity, Scope, Symptom
from hpcconsole.reports.findings.figures import (
    amount,
    cause_text,
    difference,
    listed,
    metric_name,
    percent,
    short_hostlist,
    signed_percent,
)
from hpcconsole.reports.wording import in_rounds

_OF_ONE_NODE = (Kind.NODE, Kind.DEVICE)
_LABELS = {
    Symptom.SLOW: "slow",
    Symptom.SOMETIMES_SLOW: "slow",
    Symptom.FAILED: "failing",
    Symptom.HUNG: "hanging",
    Symptom.DIFFERS: "different",
    Symptom.ERRORS: "erring",
}
_STANDARDS = {
    Basis.LIMIT: "the test's limit",
    Basis.HISTORY: "the baseline",
    Basis.HARDWARE: "what the hardware can do",
}
_MOST_ODDITIES = 5
_HARDWARE_NOUNS = {"cores": "CPU", "gpus": "GPU"}


def accuses_a_node(finding: Finding) -> bool:
    return finding.confirmed and finding.kind in _OF_ONE_NODE


def label(finding: Finding) -> str:
    """One word for it. Only what makes a node bad is called bad."""
    if not finding.confirmed:
        return "suspect"
    return "bad" if accuses_a_node(finding) else _LABELS[finding.symptom]


def subject(finding: Finding) -> str:
    """What it is about, such as "n7", "n7 gpu3" or "switch leaf12"."""
    if finding.kind is Kind.NODE:
        return finding.name
    if finding.kind is Kind.DEVICE:
        return finding.name.replace("/", " ", 1)
    if finding.kind is Kind.GROUP:
        return f"group {short_hostlist(finding.nodes)}"
    return f"{finding.kind} {finding.name}".strip()


def evidence(finding: Finding) -> str:
    """Whole sentences, which do not repeat the subject."""
    sentences = [_extent(finding), _symptom(finding), *_corroboration(finding)]
    if finding.symptom is Symptom.ERRORS:
        return " ".join([_rises(finding), *_in_a_burn_in(finding)])
    sentences += _in_a_burn_in(finding)
    sentences += [_oddity(finding, oddity) for oddity in finding.oddities[:_MOST_ODDITIES]]
    if more := finding.oddities[_MOST_ODDITIES:]:
        sentences.append(f"`hpcconsole facts` shows {len(more)} more.")
    return " ".join(filter(None, sentences))


def _in_a_burn_in(finding: Finding) -> list[str]:
    sentences = []
    if finding.rounds.count:
        sentences.append(f"It showed in {in_rounds(finding.rounds, finding.of_rounds)}.")
    if warming := finding.warming:
        own, usual = signed_percent(warming.own), signed_percent(warming.usual)
        sentences.append(f"From cold to warm it drifts {own}, where like nodes drift {usual}.")
    return sentences


def comparison(finding: Finding, measure: Measure) -> str:
    """As in "bw is 6.1% under its 1,479 peers (939 against 1,000 MB/s; they spread 0.4%)"."""
    name = metric_name(measure)
    if measure.value is None or measure.expected is None:
        return f"{name} is out of line"
    figures = f"{amount(measure.value, '')} against {amount(measure.expected, measure.unit)}"
    if finding.basis in _STANDARDS:
        standard = _STANDARDS[finding.basis]
    else:
        standard = _peers(finding, measure.peers)
        if measure.spread and measure.peers > 1:
            figures += f"; they spread {percent(measure.spread)}"
    return f"{name} is {difference(measure.value, measure.expected)} {standard} ({figures})"


def _peers(finding: Finding, number: int) -> str:
    if finding.kind is Kind.DEVICE:
        return count(number, "like device") if number else "like devices"
    whose = "its" if finding.kind in (Kind.NODE, Kind.LINK) else "their"
    if number <= 1:
        return f"{whose} one peer" if number else f"{whose} peers"
    return f"{whose} {number:,} peers"


def _extent(finding: Finding) -> str:
    """For a finding about many nodes, how they are involved."""
    nodes = count(len(finding.nodes), "node")
    if finding.scope is Scope.BETWEEN_LEAVES:
        return f"Its {nodes} are fine within each leaf, and from no leaf to another."
    if finding.scope is Scope.ACROSS:
        return f"Its {nodes} are fine with each other, and not with any other."
    if finding.kind in (*_OF_ONE_NODE, Kind.LINK) or finding.symptom is Symptom.DIFFERS:
        return ""
    if finding.scope is Scope.AT_SCALE or len(finding.nodes) < 2:
        return ""
    return f"Its {nodes} are off together."


def _symptom(finding: Finding) -> str:
    if finding.symptom is Symptom.DIFFERS:
        return ""
    when = _when(finding)
    if finding.symptom is Symptom.HUNG:
        return f"{finding.test} hangs{when}."
    if finding.symptom is Symptom.FAILED or not finding.measure:
        reason = f": {cause_text(finding.cause).rstrip('.')}" if finding.cause else ""
        return f"{finding.test} fails{when}{reason}."
    sentence = f"In {finding.test}, {comparison(finding, finding.measure)}{when}."
    if finding.symptom is Symptom.SOMETIMES_SLOW:
        sentence += " It comes and goes, more often than chance explains."
    return sentence


def _when(finding: Finding) -> str:
    words = ""
    if finding.scope is Scope.AS_FIRST:
        words = " when it is the first of a pair, which sends"
    elif finding.scope is Scope.AS_SECOND:
        words = " when it is the second of a pair, which receives"
    elif finding.scope is Scope.AT_SCALE:
        words = " only in large groups"
    if finding.runs > 1:
        words += f", in {finding.shown:,} of {finding.runs:,} runs"
    return words


def _corroboration(finding: Finding) -> list[str]:
    sentences = []
    if finding.fine_up_to:
        sentences.append(f"Groups of up to {count(finding.fine_up_to, 'node')} are fine.")
    if finding.named:
        sentences.append("The job's own messages name it.")
    if finding.fine_without:
        sentences.append("Its group runs well without it.")
    if finding.kind is Kind.LINK and finding.end_in_doubt:
        sentences.append("Too few other partners ran to tell the link from its ends.")
    elif finding.kind is Kind.LINK and finding.confirmed:
        sentences.append("Each end is fine with other partners.")
    if finding.controls:
        sentences.append("Good nodes ran beside the retests.")
    if not finding.confirmed and finding.symptom not in (Symptom.SOMETIMES_SLOW, Symptom.DIFFERS):
        sentences.append(_unconfirmed(finding))
    return sentences


def _unconfirmed(finding: Finding) -> str:
    if finding.of_rounds > 1 or finding.warming:
        return "The rounds so far are not enough to confirm this."
    return "No retest has confirmed or cleared this."


def _rises(finding: Finding) -> str:
    rises = [f"{each.name} rose from {each.usual} to {each.value}" for each in finding.oddities]
    if len(finding.nodes) > 1:
        nodes = count(len(finding.nodes), "node")
        return f"Error counters rose on {nodes} during their tests. On the first, {listed(rises)}."
    return f"During its tests, {listed(rises)}."


def _oddity(finding: Finding, oddity: Oddity) -> str:
    alone = finding.kind in _OF_ONE_NODE
    if (
        finding.symptom is Symptom.DIFFERS
        and len(finding.nodes) == oddity.sharing + oddity.peers > oddity.sharing
    ):
        who = "Half of them have" if oddity.sharing > 1 else "One has"
    elif not alone:
        who = "They have"
    elif oddity.sharing == 1 and not oddity.peers:
        who = "It has"
    elif oddity.sharing > 1:
        who = f"Like {count(oddity.sharing - 1, 'other')}, it has"
    else:
        who = "It alone has"
    if oddity.name == "feature":
        return f"{who} the feature {oddity.value}."
    own, usual = _odd_values(oddity)
    if not (oddity.usual or oddity.peers):
        return f"{who} {own}."
    if not oddity.peers:
        return f"{who} {own}, where {usual} is expected."
    have = "has" if oddity.peers == 1 else "have"
    return f"{who} {own}, where {count(oddity.peers, 'like node')} {have} {usual}."


def _odd_values(oddity: Oddity) -> tuple[str, str]:
    """What it has, and what is usual. A fact is never cut: that could hide the difference,
    or leave a part of a secret that exports would no longer know.
    """
    if oddity.absent:
        return f"no {oddity.name}", f"'{oddity.usual}'"
    numbers = oddity.value.isdecimal() and oddity.usual.isdecimal()
    if numbers and oddity.name == "memory":
        own, usual = (amount(int(size) / 2**30, "GiB") for size in (oddity.value, oddity.usual))
        return f"{own} of memory", usual
    if numbers and oddity.name in _HARDWARE_NOUNS:
        return count(int(oddity.value), _HARDWARE_NOUNS[oddity.name]), oddity.usual
    return f"{oddity.name} '{oddity.value}'", f"'{oddity.usual}'"
