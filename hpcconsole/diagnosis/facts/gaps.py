"""What could not be read or compared is never taken for healthy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hpcconsole.diagnosis.facts.columns import Column
from hpcconsole.diagnosis.facts.odd import differs_by_nature, oddity_of, outdone
from hpcconsole.diagnosis.facts.peers import Peers
from hpcconsole.diagnosis.results import NodeVerdict, Note, Remark, Standing, Why
from hpcconsole.readers.facts import Compare


def doubts(all_peers: Sequence[Peers]) -> Iterator[tuple[str, Standing]]:
    """The nodes that their facts do not vouch for."""
    for peers in all_peers:
        for column in peers.columns:
            for share in column.unreadable:
                if verdict := _verdict_if_unreadable(column):
                    oddity = oddity_of(column, share._replace(nodes=[]), share._replace(nodes=[]))
                    standing = Standing(verdict, Why.UNREADABLE, test=peers.test, fact=oddity)
                    yield from ((node, standing) for node in share.nodes)
        if len(peers.cases) == 1 and any(map(_needs_peers, peers.columns)):
            (node,) = peers.cases
            yield node, Standing(NodeVerdict.UNJUDGED, Why.NO_LIKE_NODE, test=peers.test)


def notes(all_peers: Sequence[Peers]) -> Iterator[Note]:
    for peers in all_peers:
        nodes = tuple(peers.cases)
        compared = [column for column in peers.columns if column.rule.compare is not Compare.NEVER]
        unread = [c.label for c in compared if c.unreadable and not _verdict_if_unreadable(c)]
        if unread:
            yield Note(Remark.UNREADABLE, peers.test, nodes, label=", ".join(unread))
        if own := [c.label for c in compared if _needs_peers(c) and differs_by_nature(c)]:
            yield Note(Remark.OWN_VALUES, peers.test, nodes, label=", ".join(own))
        behind = defaultdict(list)
        for column in filter(_needs_peers, compared):
            if most := outdone(column, len(nodes)):
                behind[frozenset(most)].append(column.label)
        for those, labels in behind.items():
            in_order = tuple(node for node in nodes if node in those)
            yield Note(Remark.OUTDONE, peers.test, in_order, label=", ".join(labels))


def _verdict_if_unreadable(column: Column) -> NodeVerdict | None:
    """None where a note is enough: no like node shows it, and it has no right value."""
    if column.rule.equals is not None:
        return NodeVerdict.UNTESTED
    if column.rule.compare is Compare.NEVER:
        return None
    if any(share.value is not None for share in column.readable):
        return NodeVerdict.UNTESTED
    if column.rule.best:
        return NodeVerdict.UNJUDGED
    return None


def _needs_peers(column: Column) -> bool:
    return column.rule.compare is Compare.SAME and column.rule.equals is None
