"""What earlier checks ask of a check of repaired nodes, and what they lend to it."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.catalog.tests import Case
from hpcconsole.diagnosis.open_fault import Gap, OpenFault
from hpcconsole.diagnosis.results import Kind
from hpcconsole.store import checks, fault_demands, open_faults
from hpcconsole.store.open_faults import Fault, Link
from hpcconsole.store.state import Run
from hpcconsole.store.values import Options


class Repair(NamedTuple):
    nodes: frozenset[str] = frozenset()
    faults: tuple[Fault, ...] = ()
    """The open ones of those nodes, whose tests the check has."""
    earlier: Run | None = None
    """The larger check that it is held against."""
    partners: frozenset[str] = frozenset()
    """The nodes that it may borrow."""

    def neighbours(self) -> set[str]:
        """Those below a switch that was slow. Without any, its fault looks like the node's own."""
        switches = (f.finding for f in self.faults if f.finding.kind is Kind.SWITCH)
        return {node for finding in switches for node in finding.nodes} - self.nodes

    def links(self, test: str) -> list[Link]:
        """`test` is an id with its parameters."""
        own = (fault for fault in self.faults if fault.finding.test == test)
        return list(dict.fromkeys(link for fault in own for link in fault.open.links))

    def found_by(self, name: str) -> list[OpenFault]:
        return [fault.open for fault in self.faults if fault.test_name == name]


NO_REPAIR = Repair()


def nodes_in(text: str) -> set[str]:
    with suppress(ValueError):  # placing reports it
        return set(hostlist.expand(text))
    return set()


def of(
    cluster: str, level: str, nodes: set[str], cases: Sequence[Case], faults: Sequence[Fault]
) -> Repair:
    names = {case.test.name for case in cases}
    faults = [fault for fault in faults if fault.test_name in names]
    found_by = {fault.finding.test for fault in faults}
    earlier = checks.to_build_on(cluster, level, nodes, found_by, names)
    wants_partners = faults or len(nodes) < checks.FEWEST_FOR_PAIRS
    partners = _healthy(earlier, cluster) - nodes if earlier and wants_partners else set()
    return Repair(frozenset(nodes), tuple(faults), earlier, frozenset(partners))


def _healthy(earlier: Run, cluster: str) -> set[str]:
    """Those that were then, and have no open fault now, alone or with a few others."""
    if not (diagnosis := earlier.diagnosis):
        return set()
    nodes = {node for verdict in checks.HEALTHY for node in diagnosis.nodes(verdict)}
    faults = open_faults.of_nodes(cluster, nodes, set(Kind) - {Kind.LINK, Kind.MACHINE})
    return nodes.difference(*(fault.open.nodes for fault in faults))


def as_checked(
    faults: Sequence[Fault], cases: Sequence[Case], options: Options, gone: Collection[str]
) -> tuple[OpenFault, ...]:
    """The faults, each with what keeps this check from repeating it. `gone` has tests' names."""
    planned, nodes = {case.id for case in cases}, nodes_in(options.nodes)
    found = []
    for fault in faults:
        each = fault.open
        if each.test not in planned:
            is_gone = fault.by_a_check and fault.test_name in gone
            each = replace(each, gap=Gap.TEST_GONE if is_gone else Gap.NOT_SELECTED)
        elif each.burn_in and not fault_demands.is_long_enough(options, each.burn_in):
            each = replace(each, gap=Gap.NO_BURN_IN)
        elif not nodes.issuperset(nodes_in(each.together)):
            each = replace(each, gap=Gap.NOT_TOGETHER)
        elif fault_demands.has_rounds_enough(options, each):
            each = replace(each, runs_to_show=1)
        found.append(each)
    return tuple(found)
