"""Which values of one fact are wrong, or out of line among like nodes."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from hpcconsole.diagnosis.facts.columns import Column, Share, is_better
from hpcconsole.diagnosis.results import Basis, Oddity
from hpcconsole.diagnosis.rules.many import too_many
from hpcconsole.readers.facts import HIGHEST, Compare

_FEWEST_TO_DIFFER_BY_NATURE = 5
_FEWEST_FOR_ALL = 3
_ENOUGH_TO_SET_A_STANDARD = 0.25
_ENOUGH_OF_THE_BEST = 0.03  # a state such as "active"; fewer may be gateways, with a port more


class Blame(Enum):
    EACH = auto()
    TOGETHER = auto()
    """They are too many to have gone wrong one by one."""
    NOBODY = auto()
    """Nothing says which side is right."""


class Odd(NamedTuple):
    nodes: list[str]
    oddity: Oddity
    blame: Blame
    basis: Basis


def odd_values(column: Column, peers: int) -> Iterator[Odd]:
    if column.rule.equals is not None:
        yield from _wrong(column, peers)
    elif column.rule.compare is not Compare.NEVER and not differs_by_nature(column):
        yield from _differing(column, peers)


def differs_by_nature(column: Column) -> bool:
    """As a serial number does: each of many nodes has its own."""
    shares = [share for share in column.readable if share.value is not None]
    return len(shares) >= _FEWEST_TO_DIFFER_BY_NATURE and len(shares[0].nodes) == 1


def outdone(column: Column, peers: int) -> list[str]:
    """The nodes with the usual value, where too few do better to set a standard."""
    shares = column.readable
    if len(shares) < 2 or differs_by_nature(column):
        return []
    usual = _standard(column, shares, peers)
    is_outdone = any(is_better(column.rule, share.value, usual.value) for share in shares)
    return usual.nodes if is_outdone and usual.value is not None else []


def oddity_of(column: Column, share: Share, usual: Share) -> Oddity:
    return Oddity(
        name=column.label,
        value=share.value or "",
        usual=usual.value or "",
        sharing=len(share.nodes),
        peers=len(usual.nodes),
        absent=share.value is None,
        of_device=column.rule.of_device,
        action=column.rule.action,
    )


def _wrong(column: Column, peers: int) -> Iterator[Odd]:
    rule = column.rule
    wrong = [s for s in column.shares if s.value is not None and rule.is_broken_by(s.value)]
    number = sum(len(share.nodes) for share in wrong)
    nearly_all = number >= max(_FEWEST_FOR_ALL, 0.9 * peers)
    blame = Blame.TOGETHER if nearly_all or too_many(number, peers) else Blame.EACH
    for share in wrong:
        oddity = oddity_of(column, share, Share(rule.equals, []))
        yield Odd(share.nodes, oddity, blame, Basis.LIMIT)


def _differing(column: Column, peers: int) -> Iterator[Odd]:
    shares = column.readable
    if len(shares) < 2:
        return
    usual = _standard(column, shares, peers)
    if usual.value is None:
        return  # a few have something more
    others = [share for share in shares if share is not usual]
    has_majority = 2 * len(usual.nodes) > sum(len(share.nodes) for share in shares)
    for share in others:
        if is_better(column.rule, share.value, usual.value):
            continue
        oddity = oddity_of(column, share, usual)
        is_worse = is_better(column.rule, usual.value, share.value)
        if has_majority and len(usual.nodes) >= 2 * len(share.nodes):
            blame = Blame.TOGETHER if too_many(len(share.nodes), peers) else Blame.EACH
            yield Odd(share.nodes, oddity, blame, Basis.PEERS)
        elif len(share.nodes) == len(usual.nodes) and not is_worse:
            yield Odd(share.nodes + usual.nodes, oddity, Blame.NOBODY, Basis.PEERS)
        else:
            yield Odd(share.nodes, oddity, Blame.NOBODY, Basis.PEERS)


def _standard(column: Column, shares: list[Share], peers: int) -> Share:
    """The commonest, unless a good part of the nodes do better, as when most ports are down."""
    usual = shares[0]
    for share in shares[1:]:
        is_right = column.rule.best not in ("", HIGHEST) and share.value == column.rule.best
        enough = _ENOUGH_OF_THE_BEST if is_right and usual.value else _ENOUGH_TO_SET_A_STANDARD
        is_common = len(share.nodes) >= enough * peers
        # What one node alone has, such as a job's own mount, the others do not lack.
        is_unique = len(share.nodes) == 1 and (usual.value is None or len(usual.nodes) > 1)
        if is_common and not is_unique and is_better(column.rule, share.value, usual.value):
            usual = share
    if usual.value is not None and len(usual.nodes) == 1 and any(s.value is None for s in shares):
        present = [share for share in shares if share.value is not None]
        return usual if len(present) > 1 else Share(None, [])
    return usual
