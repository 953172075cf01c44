"""Places a check: its first phase as cases, its later ones as tests, and what cannot be tested."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace

from msgspec import Struct

from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import Node, Partition
from hpcconsole.base.each import NODE, PAIR
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count
from hpcconsole.catalog.levels import Phase, each_in_a_check, fewest_nodes, phase_of
from hpcconsole.catalog.select import check_size
from hpcconsole.catalog.tests import Case
from hpcconsole.config import Settings
from hpcconsole.engine import requirements, sweep
from hpcconsole.engine.placing import Part, Placement
from hpcconsole.store.model import Options
from hpcconsole.store.repair import Repair

_PARTNERS = 3
_GROUPS_TO_COMPARE = 3


def place(
    cases: Sequence[Case],
    cluster: Cluster,
    settings: Settings,
    options: Options,
    repair: Repair,
) -> Placement:
    if named := [case.id for case in cases if case.nodes]:
        raise BadInput(f"{named[0]}: a check takes its nodes from --nodes.")
    placer = _Placer(cluster, settings, options, repair, Placement())
    by_partition = defaultdict(list)
    for case in cases:
        by_partition[case.spec.resources.partition or settings.partition].append(case)
    for name, batch in by_partition.items():
        placer.add(batch, cluster.partition(name, settings.reservation))
    placed = placer.placed
    if not placed.parts:
        reasons = "; ".join(f"{test}: {why}" for test, why in placed.omitted.items())
        raise BadInput(f"None of these tests can run here. {reasons}.")
    placed.parts = _after_their_needs(placed.parts)
    placer.make_first_cases()
    check_size(len(placed.cases) + options.rounds * sum(len(p.nodes) for p in placed.later) // 2)
    return placed


def time_for(later: Sequence[Part], options: Options) -> int:
    """What the later phases add to the default deadline: their cases at their limits."""
    seconds = 0
    for part in later:
        spec = part.case.spec
        turns = options.rounds if part.each == PAIR else 1
        if spec.max_parallel:
            turns *= 1 + len(part.nodes) // spec.max_parallel
        seconds += turns * sum(program.resources.time for program in spec.programs)
    return seconds


class _Placer(Struct):
    cluster: Cluster
    settings: Settings
    options: Options
    repair: Repair
    placed: Placement
    peers: set[str] = set()
    """The partners that were healthy, and so also run the tests of single nodes."""

    def add(self, batch: list[Case], partition: Partition) -> None:
        backend, placed = self.cluster.backend, self.placed
        if not self.options.nodes:
            partition = sweep.within_constraints(partition, backend, self.settings)
        nodes = sweep.chosen_nodes(partition, self.options)
        placed.swept |= {node.name: node for node in nodes}
        topology = backend.topology(partition)
        wanted = max(_PARTNERS, *(self._nodes_to_repeat(case) - len(nodes) for case in batch))
        healthy = self._partners(nodes, partition, topology.leaf_of)[:wanted]
        self.peers.update(node.name for node in healthy[:_PARTNERS])
        neighbours = _idle(partition, self.repair.neighbours())[: max(0, _PARTNERS - len(nodes))]
        far_ends = self._far_ends(batch, nodes, partition)
        partners = list({node.name: node for node in (*healthy, *neighbours, *far_ends)}.values())
        placed.partners |= {node.name: node for node in partners}
        everyone = [*nodes, *partners]
        placed.topology = placed.topology.joined(topology.within(n.name for n in everyone))
        for fleet in sweep.fleets(batch, everyone, backend, self.settings, wake=self.options.wake):
            for case in fleet.cases:
                self._add_case(case, fleet)

    def _far_ends(self, batch: list[Case], nodes: list[Node], partition: Partition) -> list[Node]:
        """Of the links that were off. No other node can take their place, even if they are busy."""
        ends = {node for case in batch for link in self.repair.links(case.id) for node in link}
        ends -= {node.name for node in nodes}
        return [node for node in partition.nodes if node.name in ends]

    def _each(self, case: Case) -> str:
        each = each_in_a_check(case.spec)
        if each or case.spec.each:
            each = self.options.each or case.spec.each or each
        return each

    def _nodes_to_repeat(self, case: Case) -> int:
        """How many it takes, if it is a test of groups that found the repaired fault. Else 0."""
        each = self._each(case)
        faults = self.repair.found_by(case.test.name)
        if not (each.isdecimal() and faults):
            return 0
        groups = _GROUPS_TO_COMPARE if any(fault.loss for fault in faults) else 1
        return max(groups * int(each), case.spec.requires.nodes or 1)

    def _add_case(self, case: Case, fleet: sweep.Fleet) -> None:
        placed, each = self.placed, self._each(case)
        nodes = fleet.nodes
        if fewest_nodes(each) == 1:
            peers = self.peers if self._is_for_peers(case, each) else set()
            nodes = [node for node in nodes if node.name in placed.swept or node.name in peers]
        if why := self._obstacle(case, each, nodes):
            placed.omitted[case.id] = why
        elif any(node.name in placed.swept for node in nodes):
            hosts, links = self._hosts(case, each, nodes), self._links(case, each, nodes)
            placed.parts.append(Part(case, each, phase_of(each), nodes, hosts, links))

    def _is_for_peers(self, case: Case, each: str) -> bool:
        """They show what a sound node does today. Nobody asked to change them."""
        return each == NODE and not case.spec.admin

    def _links(self, case: Case, each: str, nodes: list[Node]) -> tuple[tuple[str, ...], ...]:
        if each != PAIR:
            return ()
        names = {node.name for node in nodes}
        return tuple(filter(names.issuperset, self.repair.links(case.id)))

    def _hosts(self, case: Case, each: str, nodes: list[Node]) -> tuple[str, ...]:
        spec = case.spec
        is_plain_job = spec.where == "job" and not any(p.components for p in spec.programs)
        if each or not is_plain_job or not (self.options.nodes or self.options.sample):
            return ()
        return sweep.confined(sweep.Fleet([case], nodes, []))[0]

    def _obstacle(self, case: Case, each: str, nodes: Sequence[Node]) -> str:
        """Why these nodes could not run it even if all were up, or nothing."""
        spec = case.spec
        requires = spec.requires.model_copy(update={"nodes": None})
        if not any(node.name in self.placed.swept for node in nodes) and spec.where == "job":
            node, wants = next(iter(self.placed.swept.values())), spec.programs[0].resources
            lack = requirements.lacking(requires, node, wants.gpus)
            lack = lack or self.cluster.backend.lacks(node, wants, self.settings)
            return f"it needs {lack}, which none of these nodes has"
        if spec.skip:
            return spec.skip
        all_up = Partition("the check", tuple(replace(node, unusable="") for node in nodes))
        if why := requirements.unmet(requires, self.cluster.backend, lambda: all_up):
            return why
        own = fewest_nodes(each) if each else spec.programs[0].resources.node_count
        fewest = max(own, spec.requires.nodes or 1)
        # Partners that were healthy and are busy now leave the node untested, and not excused.
        lacks_a_partner = fewest == 2 and len(nodes) == 1 and self.repair.partners
        if len(nodes) < fewest and not (lacks_a_partner or self._nodes_to_repeat(case)):
            return f"it needs {count(fewest, 'node')}, and the check has {len(nodes)} for it"
        return ""

    def _partners(
        self, nodes: Sequence[Node], partition: Partition, leaf_of: dict[str, str]
    ) -> list[Node]:
        """Idle nodes that were healthy, of the same kind if possible.

        One node gets its neighbours. Several get outsiders, since their switch may be the repair.
        """
        kinds = {node.hardware for node in nodes}
        leaves = {leaf_of.get(node.name) for node in nodes}
        free = _idle(partition, self.repair.partners)
        inside = len(nodes) == 1
        free.sort(
            key=lambda n: (n.hardware not in kinds, (leaf_of.get(n.name) in leaves) != inside)
        )
        return free

    def make_first_cases(self) -> None:
        placed = self.placed
        first = min(part.phase for part in placed.parts)
        for part in placed.parts:
            if part.phase > first:
                placed.later.append(part)
            elif part.each:
                fleet = sweep.Fleet([part.case], part.nodes, [])
                cases = sweep.spread(fleet, part.each, placed.topology, self.options)
                taken = {case.nodes for case in cases}
                cases += [
                    part.case._replace(nodes=each) for each in part.links if each not in taken
                ]
                placed.add_sweep(fleet, cases)
            else:
                placed.cases.append(part.case)
                placed.hosts[part.case.id] = part.hosts
        used = {node.name for part in placed.parts if part.each for node in part.nodes}
        placed.partners = {name: node for name, node in placed.partners.items() if name in used}


def _idle(partition: Partition, names: Container[str]) -> list[Node]:
    nodes = (node for node in partition.nodes if node.name in names)
    return [node for node in nodes if node.idle and not (node.unusable or node.asleep)]


def _after_their_needs(parts: list[Part]) -> list[Part]:
    """Moves each test to the latest phase of those that it needs."""
    by_name = {part.case.test.name: part for part in parts}

    def phase(part: Part) -> Phase:
        needed = (by_name[name] for name in part.case.spec.needs if name in by_name)
        return max([part.phase, *map(phase, needed)])

    return sorted((part._replace(phase=phase(part)) for part in parts), key=lambda p: p.phase)
