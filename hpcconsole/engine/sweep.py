"""Spreads cases over nodes, or over pairs or groups of them."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hpcconsole.backends.base import Backend
from hpcconsole.backends.model import Node, Partition
from hpcconsole.backends.topology import Topology
from hpcconsole.base import hostlist
from hpcconsole.base.each import ALL, NODE, PAIR
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.select import check_size
from hpcconsole.catalog.tests import Case
from hpcconsole.config import Settings
from hpcconsole.engine import requirements
from hpcconsole.engine.directions import Pair
from hpcconsole.engine.groups import Group, groups, whole
from hpcconsole.engine.pairs import pairs
from hpcconsole.store.events import HardwareSeen
from hpcconsole.store.model import NodeHardware, Options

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


class Fleet(NamedTuple):
    """Cases that can use the same nodes."""

    cases: list[Case]
    nodes: list[Node]
    """Those that have what the cases ask for. One that is not to be woken is marked unusable."""
    unfit: list[Node]


def fleets(
    cases: Sequence[Case],
    nodes: Sequence[Node],
    backend: Backend,
    settings: Settings,
    *,
    wake: bool,
) -> list[Fleet]:
    """Setting unfit nodes apart keeps them from spoiling the pairs and groups of others."""
    unfit_for: dict[int, frozenset[str]] = {}
    by_unfit: dict[frozenset[str], list[Case]] = defaultdict(list)
    for case in cases:
        spec = case.spec
        if id(spec) not in unfit_for:
            wants = spec.programs[0].resources
            unfit_for[id(spec)] = frozenset(
                node.name
                for node in nodes
                if requirements.lacking(spec.requires, node, wants.gpus)
                or backend.lacks(node, wants, settings)
            )
        by_unfit[unfit_for[id(spec)]].append(case)
    if not wake:
        nodes = [replace(n, unusable="powered down") if n.asleep else n for n in nodes]
    return [
        Fleet(
            cases=alike,
            nodes=[node for node in nodes if node.name not in unfit],
            unfit=[node for node in nodes if node.name in unfit],
        )
        for unfit, alike in by_unfit.items()
    ]


def spread(fleet: Fleet, each: str, topology: Topology, options: Options) -> list[Case]:
    """A case of each test for every node, pair or group. The driver skips those on unfit nodes."""
    everyone = sorted([*fleet.nodes, *fleet.unfit], key=lambda node: hostlist.natural(node.name))
    if each == NODE:
        found: Sequence[Group] = [(node.name,) for node in everyone]
    elif each == PAIR:
        found = _pairs(fleet, topology, options)
    else:
        found = _groups(fleet, each, topology)
    check_size(len(fleet.cases) * len(found))
    for case in fleet.cases:
        _check_width(case, max(map(len, found)))
    return [Case(case.test, case.params, group) for group in found for case in fleet.cases]


def _pairs(fleet: Fleet, topology: Topology, options: Options) -> list[Pair]:
    size = len(fleet.nodes)
    check_size(len(fleet.cases) * (size // 2) * min(options.rounds, size))
    found = pairs(fleet.nodes, topology, options.rounds, options.seed)
    # These will be skipped, each with what its node lacks.
    unfit = [node.name for node in fleet.unfit]
    found += zip(unfit[::2], unfit[1::2], strict=False)
    if len(unfit) % 2 and (others := unfit[:-1] or [node.name for node in fleet.nodes]):
        found.append((unfit[-1], others[0]))
    if not found and size > 1:
        raise BadInput("No two of these nodes can share a job: no switch or block holds two.")
    if not found:
        raise BadInput("Pairs need at least two nodes. Try --each node.")
    return found


def _groups(fleet: Fleet, each: str, topology: Topology) -> list[Group]:
    size = 1 if each == ALL else int(each)
    # With too few usable nodes there are cases all the same, which say why they cannot run.
    regardless = [replace(node, unusable="") for node in [*fleet.nodes, *fleet.unfit]]
    for nodes in (fleet.nodes, regardless):
        if found := whole(nodes, topology) if each == ALL else groups(nodes, topology, size):
            return found
    most = max(map(len, topology.spans((node.name for node in regardless), size)))
    raise BadInput(
        f"Groups of {size} need that many nodes that can share a job, and there are {most}. "
        "Try a smaller number, or --each all."
    )


def _check_width(case: Case, width: int) -> None:
    """A benchmark between two ranks would run on two of a group's nodes, and vouch for them all."""
    programs = case.test.spec(case.params, width).programs
    if (used := max(program.resources.node_count for program in programs)) < width:
        raise BadInput(f"{case.id} runs on {used} nodes, not on {width}. Try --each pair for it.")


def confined(fleet: Fleet) -> list[tuple[str, ...]]:
    """Hosts for cases that --nodes confines without sweeping: each takes the next usable ones."""
    usable = [node.name for node in fleet.nodes if not node.unusable]
    given = [node.name for node in [*fleet.nodes, *fleet.unfit]]
    turn = 0
    hosts = []
    for case in fleet.cases:
        wanted = max(sum(part.node_count for part in p.parts) for p in case.spec.programs)
        pool = usable if wanted <= len(usable) else given
        if wanted > len(pool):
            raise BadInput(f"{case.id} needs {wanted} nodes, and only {len(pool)} were given.")
        hosts.append(tuple(pool[(turn + step) % len(pool)] for step in range(wanted)))
        turn += wanted
    return hosts


def hardware_seen(
    nodes: Sequence[Node], topology: Topology, left_out: dict[str, list[str]]
) -> HardwareSeen:
    kinds = defaultdict(list)
    alike = defaultdict(list)
    for node in nodes:
        kinds[node.hardware].append(node.name)
        alike[described(node)].append(node.name)
    unusable = {node.name: node.unusable for node in nodes if node.unusable}
    unusable |= {node.name: "powered down" for node in nodes if node.asleep and not node.unusable}
    return HardwareSeen(kinds, list(alike.items()), topology, unusable, left_out)


def described(node: Node) -> NodeHardware:
    labels = (f"{name}={value}" for name, value in node.labels.items())
    features = tuple(sorted(filter(None, [*node.features.split(","), *labels])))
    return NodeHardware(node.cpus, node.memory, node.gres.get("gpu", 0), _gpu(node), features)


def _gpu(node: Node) -> str:
    """The types of its GPUs, where the scheduler knows them."""
    return ",".join(sorted(n.removeprefix("gpu:") for n in node.gres if n.startswith("gpu:")))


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
