"""Findings from facts: one for each node, device or group, with all that is odd about it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.facts.odd import Blame, odd_values
from hpcconsole.diagnosis.facts.peers import Peers
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Oddity, Symptom
from hpcconsole.readers.facts import Compare, split_label

_NEARLY_ALL = 0.9


class _Subject(NamedTuple):
    nodes: frozenset[str]
    blame: Blame
    basis: Basis
    device: str = ""


def fact_findings(all_peers: Sequence[Peers], cluster: str) -> Iterator[Finding]:
    everyone = len({node for peers in all_peers for node in peers.cases})
    for peers in all_peers:
        for subject, oddities in _subjects(peers).items():
            nodes = tuple(sorted(subject.nodes, key=hostlist.natural))
            kind, name = Kind.GROUP, hostlist.fold(nodes)
            if subject.device:
                kind, name = Kind.DEVICE, f"{name}/{subject.device}"
            elif len(nodes) == 1:
                kind = Kind.NODE
            elif subject.basis is Basis.LIMIT and len(nodes) >= _NEARLY_ALL * everyone:
                kind, name = Kind.MACHINE, cluster or "machine"
            yield Finding(
                kind=kind,
                name=name,
                nodes=nodes,
                test=peers.test,
                symptom=Symptom.DIFFERS,
                confirmed=subject.blame is not Blame.NOBODY,
                basis=subject.basis,
                cases=tuple(peers.cases[node] for node in nodes),
                oddities=_without_echoes(oddities),
            )


def _subjects(peers: Peers) -> dict[_Subject, list[Oddity]]:
    blind = _partly_unreadable(peers)
    found = defaultdict(list)
    for column in peers.columns:
        device = split_label(column.label)[1] if column.rule.of_device else ""
        for nodes, oddity, blame, basis in odd_values(column, len(peers.cases)):
            # A tool that did not answer leaves many facts out, which the node may well have.
            sure = [node for node in nodes if not (oddity.absent and node in blind)]
            if blame is Blame.EACH or len(sure) == 1:
                own_blame = Blame.NOBODY if blame is Blame.NOBODY else Blame.EACH
                for node in sure:
                    found[_Subject(frozenset([node]), own_blame, basis, device)].append(oddity)
            elif sure:
                found[_Subject(frozenset(sure), blame, basis)].append(oddity)
    return found


def _partly_unreadable(peers: Peers) -> set[str]:
    """The nodes that could not read something that others could."""
    return {
        node
        for column in peers.columns
        if column.readable and column.rule.compare is not Compare.NEVER
        for share in column.unreadable
        for node in share.nodes
    }


def _without_echoes(oddities: list[Oddity]) -> tuple[Oddity, ...]:
    """A part that is gone or down lacks all its other facts, and one oddity says that."""
    spoken_for = {split_label(oddity.name)[1] for oddity in oddities if not oddity.absent}
    kept = []
    for oddity in oddities:
        series = split_label(oddity.name)[1]
        if not (oddity.absent and series and series in spoken_for):
            kept.append(oddity)
            spoken_for.add(series)
    return tuple(kept)
