"""Like nodes must have the same facts, and none may have less than the others."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Oddity, Symptom


def differing_facts(fleet: Fleet) -> Iterator[Finding]:
    values: dict[tuple[int, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for node, facts in fleet.sweep.facts.items():
        for name, value in facts.items():
            values[fleet.kind.get(node, -1), name][value].append(node)
    for (_, name), nodes_with in values.items():
        (usual, most), *others = sorted(nodes_with.items(), key=lambda item: -len(item[1]))
        for value, nodes in others:
            oddity = Oddity(name, value, usual, sharing=len(nodes), peers=len(most))
            if len(most) >= 2 * len(nodes):
                yield from (
                    _differs(Kind.NODE, [node], (oddity,), confirmed=True) for node in nodes
                )
            else:  # nothing says which of the two is right
                both = nodes + most if len(nodes) == len(most) else nodes
                yield _differs(Kind.GROUP, both, (oddity,), confirmed=False)


def lacking_hardware(fleet: Fleet) -> Iterator[Finding]:
    """They are suspects and no more: a node may have been built that way."""
    lacking = defaultdict(list)
    for node, oddities in fleet.oddities.items():
        if any(int(oddity.value) < int(oddity.usual) for oddity in oddities):
            lacking[fleet.kind[node]].append(node)
    sizes = Counter(fleet.kind.values()) if lacking else {}
    for kind, nodes in lacking.items():
        # More than a quarter of them are a batch that was bought or set up differently.
        if len(nodes) <= max(2, sizes[kind] / 4):
            for node in nodes:
                yield _differs(Kind.NODE, [node], fleet.oddities[node], confirmed=False)


def _differs(
    kind: Kind, nodes: list[str], oddities: tuple[Oddity, ...], *, confirmed: bool
) -> Finding:
    return Finding(
        kind=kind,
        name=hostlist.fold(nodes),
        nodes=tuple(sorted(nodes, key=hostlist.natural)),
        test="",
        symptom=Symptom.DIFFERS,
        confirmed=confirmed,
        basis=Basis.PEERS,
        oddities=oddities,
    )
