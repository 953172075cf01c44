"""Chooses a sweep's pairs.

Partners follow from hashes of the names, and drained nodes keep their places. So when a node
drops out, the others' pairs stay as they were, and runs can be compared.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from itertools import cycle, permutations

from hpcconsole.backends.model import Node
from hpcconsole.backends.topology import Topology
from hpcconsole.engine.directions import Pair, directed, with_both_roles
from hpcconsole.engine.groups import like_pools

_SMALLEST_POOL = 4
_PAIRS_ACROSS = 3  # for a leaf that no round left: enough to tell its uplink from one node
_Allowed = Callable[[str, str], bool]


def pairs(nodes: Sequence[Node], topology: Topology, rounds: int, seed: int) -> list[Pair]:
    """Every usable node is first in one of its pairs at least, and second in one."""
    by_name = {node.name: node for node in nodes}
    found = []
    for span in topology.spans(by_name, 2):
        members = [by_name[name] for name in span]
        found += _Pairing(members, topology, seed).choose(rounds)
    return list(dict.fromkeys(found))


def _hash(*words: object) -> int:
    return int.from_bytes(blake2b(repr(words).encode(), digest_size=8).digest())


class _Pairing:
    """Among nodes of which any two can share a job."""

    def __init__(self, nodes: Sequence[Node], topology: Topology, seed: int) -> None:
        self._seed = seed
        self._pools = like_pools(nodes, _SMALLEST_POOL)
        self._usable = {node.name for node in nodes if not node.unusable}
        self._leaf = {node.name: topology.leaf_of.get(node.name, "") for node in nodes}
        self._switches = topology.switches
        self._partners: dict[str, set[str]] = {node.name: set() for node in nodes}
        self._pairs: list[Pair] = []

    def choose(self, rounds: int) -> list[Pair]:
        rounds = min(rounds, len(self._leaf))
        for turn in range(rounds):
            for pool in self._pools:
                if rounds >= len(pool) - 1:
                    self._add(_tournament_round(pool, turn))
                else:
                    self._add_round(pool, turn)
        planned = directed(self._pairs, lambda name, other: _hash(self._seed, name, other))
        for pool in self._pools:
            self._make_up([name for name in pool if name in self._usable], rounds)
        self._cover_leaves(every_node=rounds > 1)
        self._cover_nodes()
        found = with_both_roles(planned + self._pairs[len(planned) :], self._usable)
        return found + self._across_switches(found)

    def _add(self, found: Iterable[Pair]) -> None:
        for first, second in found:
            if self._are_new(first, second):
                self._pairs.append((first, second))
                self._partners[first].add(second)
                self._partners[second].add(first)

    def _are_new(self, one: str, other: str) -> bool:
        return one != other and other not in self._partners[one]

    def _are_across(self, one: str, other: str) -> bool:
        return self._leaf[one] != self._leaf[other] and self._are_new(one, other)

    def _leaves(self, names: Iterable[str]) -> list[list[str]]:
        leaves = defaultdict(list)
        for name in names:
            leaves[self._leaf[name]].append(name)
        return list(leaves.values())

    def _usable_partners(self, name: str) -> set[str]:
        return self._partners[name] & self._usable

    def _add_round(self, pool: list[str], turn: int) -> None:
        """Of three rounds, the second stays inside the leaves and the others cross them."""
        leaves, left = self._leaves(pool), pool
        if len(leaves) > 1 and turn % 3 == 1:
            left = [name for leaf in leaves for name in self._match(leaf, turn, self._are_new)]
        elif len(leaves) > 1:
            left = self._match(pool, turn, self._are_across)
        self._match(left, turn, self._are_new)

    def _match(self, names: list[str], turn: int, allowed: _Allowed) -> list[str]:
        """Adds disjoint pairs, and returns the nodes that found no partner."""
        found: list[Pair] = []
        left = _match_by_hash({n: _hash(self._seed, turn, n) for n in names}, allowed, found)
        left = _swap_in(left, allowed, found)
        self._add(found)
        return left

    def _make_up(self, usable: list[str], rounds: int) -> None:
        """More pairs among the nodes that sat out a round, or whose partners cannot run."""
        for turn in range(rounds):
            short = [name for name in usable if len(self._usable_partners(name)) < rounds]
            self._match(short, turn, self._are_new)

    def _cover_leaves(self, *, every_node: bool) -> None:
        leaves = self._leaves(name for name in self._leaf if name in self._usable)
        if len(leaves) < 2:
            return
        for index, leaf in enumerate(leaves):
            own = set(leaf)
            alone = [name for name in leaf if own.isdisjoint(self._partners[name])]
            if every_node or len(alone) == len(leaf):
                for name in alone if every_node else alone[:1]:
                    self._add_partner(name, leaf)
            if all(self._usable_partners(name) <= own for name in leaf):
                neighbour = leaves[index - 1]
                self._add(zip(leaf[:_PAIRS_ACROSS], neighbour * _PAIRS_ACROSS, strict=False))

    def _cover_nodes(self) -> None:
        """A node that cannot run needs a case too: that reports it, and can be rerun."""
        for pool in self._pools:
            usable = [name for name in pool if name in self._usable]
            for name in pool:
                if name in self._usable and not self._usable_partners(name):
                    self._add_partner(name, usable if len(usable) > 1 else self._usable)
                if not self._partners[name]:
                    self._add_partner(name, pool)

    def _across_switches(self, found: list[Pair]) -> list[Pair]:
        """Pairs for each switch that none leaves, or none enters, as when one kind fills it."""
        usable = [name for name in self._leaf if name in self._usable]
        partners: tuple[dict[str, set[str]], ...] = (defaultdict(set), defaultdict(set))
        """Of a node that is first, and of one that is second."""
        added: list[Pair] = []

        def note(first: str, second: str) -> None:
            partners[0][first].add(second)
            partners[1][second].add(first)

        for pair in filter(self._usable.issuperset, found):
            note(*pair)
        for switch in sorted(self._switches, key=lambda each: -len(each.nodes)):
            below = self._usable.intersection(switch.nodes)
            for seat in (0, 1):
                if len(below) == len(usable) or any(partners[seat][n] - below for n in below):
                    continue
                inside = [name for name in switch.nodes if name in below][:_PAIRS_ACROSS]
                outside = (name for name in cycle(usable) if name not in below)
                for own, other in zip(inside, outside, strict=False):
                    added.append((own, other) if seat == 0 else (other, own))
                    note(*added[-1])
        return added

    def _add_partner(self, name: str, candidates: Iterable[str]) -> None:
        if others := [other for other in candidates if self._are_new(name, other)]:
            self._add([(name, min(others, key=partial(_hash, self._seed, name)))])


def _match_by_hash(hashes: dict[str, int], allowed: _Allowed, found: list[Pair]) -> list[str]:
    """Pairs the nodes whose hashes end alike first, and hands the rest up. Returns those left.

    Taking a node away changes only the pairs on its own way up.
    """
    waiting = list(hashes)
    if len(hashes) > 1 and any(hashes.values()):
        halves: tuple[dict[str, int], dict[str, int]] = ({}, {})
        for name, bits in hashes.items():
            halves[bits & 1][name] = bits >> 1
        waiting = [name for half in halves for name in _match_by_hash(half, allowed, found)]
    left: list[str] = []
    for name in waiting:
        partner = next((other for other in left[-64:] if allowed(other, name)), None)
        if partner is None:
            left.append(name)
        else:
            left.remove(partner)
            found.append((partner, name))
    return left


def _swap_in(left: list[str], allowed: _Allowed, found: list[Pair]) -> list[str]:
    """Two nodes that may not be paired take the ends of another pair. Returns those still left."""
    left = list(left)
    for index in reversed(range(len(found))):
        first, second = found[index]
        for one, other in permutations(left[:4], 2):
            if allowed(one, first) and allowed(other, second):
                found[index] = (one, first)
                found.append((other, second))
                left.remove(one)
                left.remove(other)
                break
    return left


def _tournament_round(pool: list[str], turn: int) -> Iterator[Pair]:
    """One round of a round-robin, in which all pairs come up: the last seat stays put."""
    seats = len(pool) - 1 + len(pool) % 2
    if turn >= seats:
        return
    for step in range(1, (seats + 1) // 2):
        yield pool[(turn + step) % seats], pool[(turn - step) % seats]
    if seats < len(pool):
        yield pool[turn], pool[-1]
