"""What earlier checks ask of a check of repaired nodes, and what they lend to it."""

from typing import NamedTuple

from hpcconsole.diagnosis.results import Basis, Kind, Symptom
from hpcconsole.store import checks
from hpcconsole.store.open_faults import Fault, Link
from hpcconsole.store.state import Run
from hpcconsole.store.values import SmallFault

_SMALL = 0.2  # half of a larger loss is beyond the usual limits anyway


class Repair(NamedTuple):
    nodes: frozenset[str] = frozenset()
    faults: tuple[Fault, ...] = ()
    """The open ones of those nodes."""
    earlier: Run | None = None
    """The larger check that it is held against."""

    def partners(self) -> set[str]:
        """The healthy nodes, unless those that are checked are many and had no fault."""
        diagnosis = self.earlier.diagnosis if self.earlier else None
        if not diagnosis or (len(self.nodes) >= checks.FEWEST_FOR_PAIRS and not self.faults):
            return set()
        return {node for verdict in checks.HEALTHY for node in diagnosis.nodes(verdict)}

    def neighbours(self) -> set[str]:
        """Those below a switch that was slow. Without any, its fault looks like the node's own."""
        switches = (f.finding for f in self.faults if f.finding.kind is Kind.SWITCH)
        return {node for finding in switches for node in finding.nodes} - self.nodes

    def links(self, test: str) -> list[Link]:
        """`test` is an id with its parameters."""
        own = (fault for fault in self.faults if fault.finding.test == test)
        return list(dict.fromkeys(link for fault in own for link in fault.links))

    def found_by(self, name: str) -> bool:
        return any(fault.test_name == name for fault in self.faults)

    def small_faults(self) -> tuple[SmallFault, ...]:
        found = []
        for fault in self.faults:
            finding, measure = fault.finding, fault.finding.measure
            is_relative = finding.basis in (Basis.PEERS, Basis.HISTORY)
            if not (finding.symptom is Symptom.SLOW and is_relative and measure):
                continue
            if measure.value is not None and measure.expected:
                loss = abs(measure.value / measure.expected - 1)
                if loss < _SMALL:
                    found.append(SmallFault(finding.test, measure.metric, loss))
        return tuple(found)


NO_REPAIR = Repair()
