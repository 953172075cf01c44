"""Adds to a finding the facts that its nodes share, and that the good nodes lack."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hpcconsole.diagnosis.facts.columns import is_better
from hpcconsole.diagnosis.facts.odd import differs_by_nature, oddity_of
from hpcconsole.diagnosis.facts.peers import Peers
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Oddity
from hpcconsole.readers.facts import Compare, split_label

_NEARLY_ALL = 0.9
_MOST_EXPLANATIONS = 4


def explained(findings: Sequence[Finding], all_peers: Sequence[Peers]) -> list[Finding]:
    off: dict[str, set[str]] = defaultdict(set)
    for finding in findings:
        if finding.kind is not Kind.LINK:
            off[finding.test].update(finding.nodes)
    traits = {test: _traits(nodes, all_peers) for test, nodes in off.items()}
    return [
        finding if finding.kind is Kind.LINK else _explained(finding, traits[finding.test])
        for finding in findings
    ]


def not_yet_said(fact_findings: Sequence[Finding], others: Sequence[Finding]) -> Iterator[Finding]:
    """Without those that a confirmed finding about the same nodes gives as its explanation."""
    said: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for finding in others:
        if finding.confirmed:
            said[finding.nodes].update(oddity.name for oddity in finding.oddities)
    for finding in fact_findings:
        is_said = all(oddity.name in said.get(finding.nodes, ()) for oddity in finding.oddities)
        if finding.basis is not Basis.PEERS or not is_said:
            yield finding


def _traits(off: set[str], all_peers: Sequence[Peers]) -> dict[str, list[Oddity]]:
    """For each of these nodes, what it has that hardly any of its other like nodes have."""
    found = defaultdict(list)
    for peers in all_peers:
        good = len(peers.cases.keys() - off)
        if good in (0, len(peers.cases)):
            continue
        for column in peers.columns:
            shares = column.readable
            ignored = column.rule.compare is Compare.NEVER or differs_by_nature(column)
            if len(shares) < 2 or ignored:
                continue
            counts = [len(share.nodes) - len(off.intersection(share.nodes)) for share in shares]
            usual = shares[counts.index(max(counts))]
            for share, good_with_it in zip(shares, counts, strict=True):
                rare = good_with_it <= (1 - _NEARLY_ALL) * good and share is not usual
                # Where more nodes are fine with it than not, it explains nothing.
                telling = 2 * good_with_it <= len(share.nodes) and share.value is not None
                if rare and telling and not is_better(column.rule, share.value, usual.value):
                    oddity = oddity_of(column, share, usual)
                    for node in off.intersection(share.nodes):
                        found[node].append(oddity)
    return found


def _explained(finding: Finding, traits: dict[str, list[Oddity]]) -> Finding:
    counts = Counter(oddity for node in finding.nodes for oddity in traits.get(node, ()))
    known = {oddity.name for oddity in finding.oddities}
    shared = [
        oddity
        for oddity, number in counts.items()
        if number >= _NEARLY_ALL * len(finding.nodes)
        and oddity.name not in known
        and not _is_of_another_device(oddity, finding)
    ]
    if not shared:
        return finding
    return replace(finding, oddities=(*finding.oddities, *shared[:_MOST_EXPLANATIONS]))


def _is_of_another_device(oddity: Oddity, finding: Finding) -> bool:
    if not (oddity.of_device and finding.kind is Kind.DEVICE):
        return False
    return finding.name != f"{finding.nodes[0]}/{split_label(oddity.name)[1]}"
