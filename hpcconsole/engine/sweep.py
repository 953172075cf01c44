"""Spreads cases over nodes, or over pairs of them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

from hpcconsole.backends.base import Backend
from hpcconsole.backends.model import Node, Partition
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.select import check_size
from hpcconsole.catalog.tests import Case
from hpcconsole.config import Settings
from hpcconsole.engine import requirements
from hpcconsole.store.model import Options

_QUEUE_ALLOWANCE = 3600


def chosen_nodes(partition: Partition, options: Options) -> list[Node]:
    nodes = {node.name: node for node in partition.nodes}
    try:
        names = list(hostlist.expand(options.nodes) if options.nodes else nodes)
    except ValueError as error:
        raise BadInput(f"--nodes: {error}.") from None
    if strangers := [name for name in names if name not in nodes]:
        raise BadInput(
            f"{hostlist.fold(strangers)}: not among the nodes of {partition.name} "
            f"({hostlist.fold(nodes)}). Check --nodes, --partition and --reservation."
        )
    if not names:
        raise BadInput(
            f"{partition.name} has no nodes to test. Check --partition and --reservation."
        )
    if options.sample:
        random.Random(options.seed).shuffle(names)
        # Too few usable nodes are made up with others, which then show as untested.
        names.sort(key=lambda name: (bool(nodes[name].unusable), nodes[name].asleep))
        del names[options.sample :]
    return [nodes[name] for name in sorted(names, key=hostlist.natural)]


def within_constraints(partition: Partition, backend: Backend, settings: Settings) -> Partition:
    """Without the nodes that the cluster's own extra_args rule out for every job."""
    lacks = [requirements.ruled_out(node, backend, settings) for node in partition.nodes]
    if lacks and all(lacks):
        raise BadInput(f"No node of {partition.name} has {lacks[0]}. Check extra_args.")
    nodes = (node for node, lack in zip(partition.nodes, lacks, strict=True) if not lack)
    return replace(partition, nodes=tuple(nodes))


def fleets(
    cases: Sequence[Case],
    nodes: Sequence[Node],
    backend: Backend,
    settings: Settings,
    *,
    wake: bool,
) -> list[tuple[list[Case], list[Node]]]:
    """The cases in groups, each with the nodes marked unusable where its cases cannot run.

    That keeps such a node from spoiling the pairs of others. The driver gives its own verdict.
    """
    unfit_for: dict[int, frozenset[str]] = {}
    groups: dict[frozenset[str], list[Case]] = defaultdict(list)
    for case in cases:
        spec = case.spec
        if id(spec) not in unfit_for:
            wants = spec.programs[0].resources
            unfit_for[id(spec)] = frozenset(
                node.name
                for node in nodes
                if (node.asleep and not wake)
                or requirements.lacking(spec.requires, node, wants.gpus)
                or backend.lacks(node, wants, settings)
            )
        groups[unfit_for[id(spec)]].append(case)
    return [
        (alike, [replace(n, unusable="unfit") if n.name in unfit else n for n in nodes])
        for unfit, alike in groups.items()
    ]


def spread(cases: Sequence[Case], each: str, nodes: Sequence[Node], options: Options) -> list[Case]:
    if each == "node":
        groups: list[tuple[str, ...]] = [(node.name,) for node in nodes]
    elif len(nodes) < 2:
        raise BadInput("Pairs need at least two nodes. Try --each node.")
    else:
        check_size(len(cases) * (len(nodes) // 2) * min(options.rounds, len(nodes)))
        groups = list(pairs(nodes, options.rounds, options.seed))
    check_size(len(cases) * len(groups))
    return [Case(case.test, case.params, group) for group in groups for case in cases]


def pairs(nodes: Sequence[Node], rounds: int, seed: int) -> Iterator[tuple[str, ...]]:
    """Rounds of disjoint pairs, none twice, of like hardware wherever a kind has enough nodes."""
    kinds: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        if not node.unusable:
            kinds[node.hardware].append(node.name)
    pools = sorted(kinds.values(), key=len, reverse=True)
    while len(pools) > 1 and len(pools[-1]) < 6:
        few = pools.pop()
        pools[-1] += few
    shuffler = random.Random(seed)
    for pool in pools:
        shuffler.shuffle(pool)
    found: dict[frozenset[str], None] = {}
    for turn in range(min(rounds, len(nodes))):
        for pool in pools:
            found |= dict.fromkeys(map(frozenset, _round(pool, turn)))
    # A node that sat out every round, or that cannot run now, still gets a case: the first is
    # then tested, and the second is reported as untested and can be rerun.
    paired = {name for pair in found for name in pair}
    partners = cycle(pools[0] if pools and len(pools[0]) > 1 else [node.name for node in nodes])
    for node in nodes:
        if node.name not in paired:
            partner = next(name for name in islice(partners, 2) if name != node.name)
            found[frozenset((node.name, partner))] = None
    return (tuple(sorted(pair, key=hostlist.natural)) for pair in found)


def _round(pool: list[str], turn: int) -> Iterator[tuple[str, str]]:
    """One round of a round-robin tournament: the last seat stays put and the others turn."""
    seats = len(pool) - 1 + len(pool) % 2
    if turn >= seats:
        return
    for step in range(1, (seats + 1) // 2):
        yield pool[(turn + step) % seats], pool[(turn - step) % seats]
    if seats < len(pool):
        yield pool[turn], pool[-1]


def confined(cases: Sequence[Case], nodes: Sequence[Node]) -> list[tuple[str, ...]]:
    """Hosts for cases that --nodes confines without sweeping: each takes the next usable ones."""
    names = [node.name for node in nodes if not node.unusable]
    turn = 0
    hosts = []
    for case in cases:
        wanted = max(sum(part.node_count for part in p.parts) for p in case.spec.programs)
        pool = names if wanted <= len(names) else [node.name for node in nodes]
        if wanted > len(pool):
            raise BadInput(f"{case.id} needs {wanted} nodes, and only {len(pool)} were given.")
        hosts.append(tuple(pool[(turn + step) % len(pool)] for step in range(wanted)))
        turn += wanted
    return hosts


def default_deadline(cases: Sequence[Case]) -> int:
    """Time for the slowest node's cases at their limits, and an hour's wait in the queue."""
    per_node: dict[str, float] = defaultdict(float)
    capped = 0.0
    for case in cases:
        spec = case.spec
        limit = sum(program.parts[0].time for program in spec.programs)
        capped += limit / spec.max_parallel if spec.max_parallel else 0
        for node in case.nodes:
            per_node[node] += limit
    return _QUEUE_ALLOWANCE + int(max(per_node.values(), default=0) + capped)
