"""No node may have less hardware than its like."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Symptom


def lacking_hardware(fleet: Fleet) -> Iterator[Finding]:
    """They are suspects and no more: a node may have been built that way."""
    lacking = defaultdict(list)
    for node, oddities in fleet.oddities.items():
        if any(int(oddity.value) < int(oddity.usual) for oddity in oddities):
            lacking[fleet.kind[node]].append(node)
    sizes = Counter(fleet.kind.values()) if lacking else {}
    for kind, nodes in lacking.items():
        # More than a quarter of them are a batch that was bought or set up differently.
        if len(nodes) > max(2, sizes[kind] / 4):
            continue
        for node in nodes:
            yield Finding(
                kind=Kind.NODE,
                name=node,
                nodes=(node,),
                test="",
                symptom=Symptom.DIFFERS,
                confirmed=False,
                basis=Basis.PEERS,
                oddities=fleet.oddities[node],
            )
