"""Divides nodes among allocations, so that as many waiting jobs as possible lie within one."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple


class Wish(NamedTuple):
    """A job that could be a step."""

    hosts: tuple[str, ...]
    kind: Hashable
    """Only jobs of one kind can share an allocation."""
    needs_gpus: bool


class Lot(NamedTuple):
    nodes: list[str]
    wishes: list[int]
    """The positions of those that lie within it."""


class _Kind(NamedTuple):
    wished: Hashable
    gpus: int | None
    """None for nodes that may be mixed."""


def allot(wishes: Sequence[Wish], gpus: Mapping[str, int], most_nodes: int) -> list[Lot]:
    """Earlier wishes go first. Those that are in no lot have to wait for the next division.

    An allocation asks for as many GPUs on each of its nodes. So where GPUs are needed, nodes with
    that many stay among themselves.
    """
    needed = {gpus[name] for wish in wishes if wish.needs_gpus for name in wish.hosts}
    kinds: dict[str, _Kind] = {}
    clumps: dict[str, list[str]] = {}
    for wish in wishes:
        counts = {gpus[name] if gpus[name] in needed else None for name in wish.hosts}
        kind = _Kind(wish.kind, next(iter(counts)))
        fits = len(counts) == 1 and all(kinds.get(name, kind) == kind for name in wish.hosts)
        if fits and _join(clumps, wish.hosts, most_nodes):
            kinds |= dict.fromkeys(wish.hosts, kind)
    lots = _fill(clumps, kinds, most_nodes)
    lot_of = {name: lot for lot in lots for name in lot.nodes}
    for position, wish in enumerate(wishes):
        lot = lot_of.get(wish.hosts[0])
        within = all(lot_of.get(name) is lot for name in wish.hosts)
        if lot and within and kinds[wish.hosts[0]].wished == wish.kind:
            lot.wishes.append(position)
    return lots


def _join(clumps: dict[str, list[str]], hosts: Sequence[str], most_nodes: int) -> bool:
    """Makes one clump of those that the hosts are in, unless that would be too large."""
    found = [clumps.get(name) or [name] for name in hosts]
    largest, *others = sorted({id(each): each for each in found}.values(), key=len, reverse=True)
    if len(largest) + sum(map(len, others)) > most_nodes:
        return False
    clumps[largest[0]] = largest
    for other in others:
        largest += other
        clumps |= dict.fromkeys(other, largest)
    return True


def _fill(clumps: dict[str, list[str]], kinds: dict[str, _Kind], most_nodes: int) -> list[Lot]:
    """Each clump goes into the first lot of its kind that has room."""
    lots: dict[Hashable, list[Lot]] = defaultdict(list)
    for clump in {id(each): each for each in clumps.values()}.values():
        same = lots[kinds[clump[0]]]
        lot = next((lot for lot in same if len(lot.nodes) + len(clump) <= most_nodes), None)
        if lot is None:
            same.append(lot := Lot([], []))
        lot.nodes.extend(clump)
    return [lot for same in lots.values() for lot in same]
