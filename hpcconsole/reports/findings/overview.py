"""A whole diagnosis as a headline and a list, short enough to read at any size of machine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hpcconsole.base import hostlist
from hpcconsole.base.text import count
from hpcconsole.diagnosis.results import Diagnosis, Finding, Kind, NodeVerdict, Note, Remark
from hpcconsole.reports.findings import notes
from hpcconsole.reports.findings.actions import action
from hpcconsole.reports.findings.evidence import accuses_a_node, evidence, label, subject
from hpcconsole.reports.findings.figures import (
    cause_text,
    is_or_are,
    listed,
    percent,
    short_hostlist,
)
from hpcconsole.reports.findings.layout import Entry as Entry
from hpcconsole.reports.findings.standings import why

GOOD_FIRST = (NodeVerdict.GOOD, *(each for each in NodeVerdict if each is not NodeVerdict.GOOD))
_MOST_ENTRIES = 12
_EXAMPLES = 3
_WIDE_GAP = 1.5
_PLURALS = {Kind.LINK: "links", Kind.SWITCH: "switches", Kind.GROUP: "groups"}


def headline(diagnosis: Diagnosis) -> str:
    counts = diagnosis.counts()
    good, total = counts.pop(NodeVerdict.GOOD, 0), sum(len(s.nodes) for s in diagnosis.standings)
    verb = "is" if 1 in (good, total) else "are"
    sentences = [f"{good:,} of {count(total, 'node')} {verb} good."]
    others = [f"{counts[v]:,} {is_or_are(counts[v])} {v}" for v in NodeVerdict if counts[v]]
    if others:
        sentences.append(f"{listed(others)}.")
    if parts := shared_parts(diagnosis):
        sentence = listed(parts)
        sentences.append(f"{sentence[0].upper()}{sentence[1:]}.")
    if (ratio := _widest_gap(diagnosis)) >= _WIDE_GAP:
        sentences.append(f"Look into the unjudged: they lie up to {ratio:.1f} times apart.")
    return " ".join(sentences)


def _widest_gap(diagnosis: Diagnosis) -> float:
    """Between the best and the worst figure, where that was not enough for a verdict."""
    measures = (s.measure for s in diagnosis.standings if s.verdict is NodeVerdict.UNJUDGED)
    figures = [(m.value or 0, m.expected or 0) for m in measures if m]
    return max((max(each) / min(each) for each in figures if min(each) > 0), default=1)


def shared_parts(diagnosis: Diagnosis) -> list[str]:
    """The findings that are about no one node, counted: "1 switch is slow"."""
    names: dict[tuple[Kind, str], set[str]] = defaultdict(set)
    for finding in diagnosis.findings:
        if finding.kind not in (Kind.NODE, Kind.DEVICE):
            names[finding.kind, label(finding)].add(finding.name)
    parts = []
    for (kind, word), named in names.items():
        if kind is Kind.MACHINE:
            parts.append(f"the whole machine is {word}")
        elif len(named) == 1:
            parts.append(f"1 {kind} is {word}")
        else:
            parts.append(f"{len(named):,} {_PLURALS[kind]} are {word}")
    return parts


def ordered(findings: Sequence[Finding]) -> list[Finding]:
    """What is confirmed first, and a node's findings together."""
    return sorted(
        findings, key=lambda f: (not f.confirmed, not accuses_a_node(f), hostlist.natural(f.name))
    )


def finding_entry(finding: Finding) -> Entry:
    tone = "bad" if finding.confirmed else "warning"
    text = f"{evidence(finding)} {action(finding)}"
    return Entry(label(finding), subject(finding), text, tone, finding.nodes, finding.test)


def every_entry(diagnosis: Diagnosis) -> list[Entry]:
    """With no finding left out."""
    findings = map(finding_entry, ordered(diagnosis.findings))
    return [*findings, *standing_entries(diagnosis), *note_entries(diagnosis)]


def brief_entries(diagnosis: Diagnosis) -> list[Entry]:
    """Of many like findings the worst few, and then one entry for the rest."""
    if len(diagnosis.findings) <= _MOST_ENTRIES:
        findings = list(map(finding_entry, ordered(diagnosis.findings)))
    else:
        findings = list(_folded(diagnosis.findings))
    return [
        *_capped(findings, 2 * _MOST_ENTRIES),
        *_capped(standing_entries(diagnosis), _MOST_ENTRIES),
        *_capped(note_entries(diagnosis), _MOST_ENTRIES),
    ]


def _folded(findings: Sequence[Finding]) -> Iterator[Entry]:
    groups: dict[tuple[str, Kind, str, str], list[Finding]] = defaultdict(list)
    for finding in ordered(findings):
        groups[label(finding), finding.kind, finding.test, finding.symptom].append(finding)
    # The rarest come first, or a thousand of one kind would push them out of sight.
    for group in sorted(groups.values(), key=lambda group: (not group[0].confirmed, len(group))):
        group.sort(key=_effect, reverse=True)
        shown = len(group) if len(group) <= _EXAMPLES + 1 else _EXAMPLES
        yield from map(finding_entry, group[:shown])
        if rest := group[shown:]:
            yield _rest_entry(rest)


def _effect(finding: Finding) -> float:
    measure = finding.measure
    if not measure or measure.value is None or not measure.expected:
        return 0
    return abs(measure.value / measure.expected - 1)


def _rest_entry(rest: Sequence[Finding]) -> Entry:
    """`rest` is sorted by effect, the largest first."""
    first = rest[0]
    text = f"{len(rest):,} more like these"
    if first.test:
        text += f" in {first.test}"
    if least := _effect(rest[-1]):
        ends = dict.fromkeys([percent(least), percent(_effect(first))])
        text += f", off by {' to '.join(ends)}"
    nodes = {node for finding in rest for node in finding.nodes}
    names = short_hostlist(nodes) if first.kind in (Kind.NODE, Kind.DEVICE) else ""
    return finding_entry(first)._replace(
        subject=names or _PLURALS.get(first.kind, ""), text=f"{text}.", nodes=sorted(nodes)
    )


def standing_entries(diagnosis: Diagnosis) -> list[Entry]:
    """The nodes that are not good, and that no finding speaks for, by their reason."""
    nodes: dict[tuple[NodeVerdict, str], list[str]] = defaultdict(list)
    for standing in diagnosis.standings:
        if standing.verdict is not NodeVerdict.GOOD and standing.finding is None:
            nodes[standing.verdict, why(diagnosis, standing)] += standing.nodes
    return [
        Entry(verdict, short_hostlist(names), text, "warning", names)
        for (verdict, text), names in nodes.items()
    ]


def note_entries(diagnosis: Diagnosis) -> list[Entry]:
    entries = [
        Entry("was bad", subject(finding), notes.cleared(finding), "warning", finding.nodes)
        for finding in ordered(diagnosis.cleared)
    ]
    entries += not_tested(diagnosis)
    entries += [Entry("covered", "", notes.switch_coverage(c), "muted") for c in diagnosis.coverage]
    alike: dict[str, list[str]] = defaultdict(list)
    for note in sorted(diagnosis.notes, key=_is_hiccup):
        if not notes.is_a_gap(note):
            alike[notes.remark(note)] += note.nodes
    entries += [
        Entry("note", short_hostlist(set(nodes)), text, "muted", sorted(set(nodes)))
        for text, nodes in alike.items()
    ]
    return entries


def not_tested(diagnosis: Diagnosis) -> list[Entry]:
    """The tests that no node of a kind could run, with why, which says how to enable them."""
    alike: dict[tuple[tuple[str, ...], str], list[Note]] = defaultdict(list)
    for note in filter(notes.is_a_gap, diagnosis.notes):
        alike[tuple(sorted(note.nodes)), cause_text(note.cause)].append(note)
    return [
        Entry("not run", short_hostlist(nodes), notes.gap(own), "warning")
        for (nodes, _), own in alike.items()
    ]


def _is_hiccup(note: Note) -> bool:
    return note.remark is Remark.HICCUP


def _capped(entries: list[Entry], most: int) -> list[Entry]:
    if len(entries) <= most + 1:
        return entries
    text = f"{len(entries) - most:,} more are left out here. `hpcconsole suspects` lists them all."
    return [*entries[:most], Entry("...", "", text, "muted")]
