"""Decides where each chosen case runs: anywhere, on given nodes, or once for each of many."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from hpcconsole.backends.base import Backend
from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import Node, Partition
from hpcconsole.backends.topology import Topology
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.levels import Phase
from hpcconsole.catalog.select import check_size
from hpcconsole.catalog.tests import Case
from hpcconsole.config import Settings
from hpcconsole.engine import sweep
from hpcconsole.store.model import Options

_ANYWHERE, _NAMED, _CONFINED = "", "named", "confined"


class Part(NamedTuple):
    """One test of a check."""

    case: Case
    each: str
    """Empty if it runs once."""
    phase: Phase
    nodes: list[Node]
    """Those that it is meant for."""
    hosts: tuple[str, ...] = ()
    """Where --nodes or --sample confines one that runs once."""
    links: tuple[tuple[str, ...], ...] = ()
    """Pairs that it has to run on, since they were off before a repair."""


class Placement(Struct):
    cases: list[Case] = []
    hosts: dict[str, tuple[str, ...]] = {}
    """By id, for the cases that --nodes confines without sweeping."""
    swept: dict[str, Node] = {}
    topology: Topology = field(default_factory=Topology)
    """Of the swept nodes."""
    left_out: dict[str, list[str]] = {}
    """For a test's id without nodes, those that it is meant for and that no pair or group holds."""
    # The rest is for a check.
    parts: list[Part] = []
    later: list[Part] = []
    """The parts that have no cases yet."""
    omitted: dict[str, str] = {}
    """Why a test cannot run on these nodes, by its id."""
    partners: dict[str, Node] = {}

    def add_sweep(self, fleet: sweep.Fleet, cases: list[Case]) -> None:
        self.cases += cases
        covered = {node for case in cases for node in case.nodes}
        if missed := [node.name for node in fleet.nodes if node.name not in covered]:
            self.left_out |= {case.id: missed for case in fleet.cases}


def place(
    cases: Sequence[Case], cluster: Cluster, settings: Settings, options: Options
) -> Placement:
    batches: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        partition_name = case.spec.resources.partition or settings.partition
        batches[_manner(case, options), partition_name].append(case)
    placed = Placement()
    for (manner, partition_name), batch in batches.items():
        if manner == _ANYWHERE:
            placed.cases += batch
        else:
            partition = cluster.partition(partition_name, settings.reservation)
            _Placer(placed, cluster.backend, settings, options).add(batch, manner, partition)
    check_size(len(placed.cases))
    if placed.swept:
        placed.cases = list({case.id: case for case in placed.cases}.values())
        placed.topology = placed.topology.within(placed.swept)
    else:
        placed.cases = list(cases)
    return placed


class _Placer(Struct):
    placed: Placement
    backend: Backend
    settings: Settings
    options: Options

    def add(self, batch: list[Case], manner: str, partition: Partition) -> None:
        placed, options = self.placed, self.options
        by_name = bool(options.nodes) or manner == _NAMED
        if not by_name:
            partition = sweep.within_constraints(partition, self.backend, self.settings)
        nodes = _nodes_for(batch, partition, options)
        fleets = sweep.fleets(batch, nodes, self.backend, self.settings, wake=options.wake)
        if manner == _CONFINED:
            placed.cases += batch
            for fleet in fleets:
                ids = (case.id for case in fleet.cases)
                placed.hosts |= dict(zip(ids, sweep.confined(fleet), strict=True))
            return
        topology = self.backend.topology(partition).within(node.name for node in nodes)
        placed.topology = placed.topology.joined(topology)
        if manner == _NAMED:
            placed.cases += batch
        else:
            for fleet in fleets:
                placed.add_sweep(fleet, sweep.spread(fleet, manner, topology, options))
        if not by_name:  # nobody has asked for a verdict on nodes that no test is meant for
            meant = {node.name for fleet in fleets for node in fleet.nodes}
            nodes = [node for node in nodes if node.name in meant] or nodes
        placed.swept |= {node.name: node for node in nodes}


def _manner(case: Case, options: Options) -> str:
    """One of the three constants above, or else the sweep's `each`."""
    spec = case.spec
    manner = _NAMED if case.nodes else options.each or spec.each
    if not manner and (options.nodes or options.sample):
        manner = _CONFINED
    if spec.where == "job" and not any(program.components for program in spec.programs):
        return manner
    if manner and (case.nodes or spec.where == "job"):
        raise BadInput(f"{case.id} cannot be tied to nodes: it is no job, or has components.")
    return _ANYWHERE


def _nodes_for(batch: Sequence[Case], partition: Partition, options: Options) -> list[Node]:
    if named := {node for case in batch for node in case.nodes}:
        options = replace(options, nodes=",".join(named), sample=0)
    return sweep.chosen_nodes(partition, options)
