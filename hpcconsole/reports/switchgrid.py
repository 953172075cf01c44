"""A test of pairs, switch by switch: a slow uplink shows as one row and one column."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.medians import middle_of
from hpcconsole.diagnosis.noise import worsening
from hpcconsole.diagnosis.results import Finding, Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports.findings import of_run
from hpcconsole.reports.leaves import Leaves
from hpcconsole.reports.spreads import Reading, Spread
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

NOTABLE = 0.1
"""The `worse` from which a crossing is worth a colour."""


class Crossing(NamedTuple):
    """The pairs between two leaves in either direction, or inside one."""

    cases: list[CaseRun]
    failed: int
    value: float | None
    """Their median. None if none of them measured it."""
    off: float | None
    """From what sound crossings of as many switches measure, as a share."""
    worse: float
    """The same as a logarithm, above 0 where it is worse."""


@dataclass(frozen=True, eq=False)
class SwitchGrid:
    test: str
    label: str
    """The metric, or nothing for a test that measured none."""
    unit: str
    leaves: list[str]
    crossings: dict[frozenset[str], Crossing]
    outward: dict[str, Crossing]
    """The pairs between a leaf and any other. Those with a faulty leaf count only for that."""
    findings: dict[str, Finding]
    """By switch."""

    def between(self, one: str, other: str) -> Crossing | None:
        """None if no pair ran there. Give one leaf twice for the pairs inside it."""
        return self.crossings.get(frozenset((one, other)))


def grids_of(run: Run, spreads: Iterable[Spread]) -> list[SwitchGrid]:
    """One for each metric of each test of pairs. There is none if no switch is known.

    Pairs with a bad node are left out, since they say nothing of a switch.
    """
    leaves = Leaves(run.topology)
    if not leaves.of_node:
        return []
    bad_nodes, pairs = set(of_run.bad_nodes(run)), defaultdict(list)
    for case in run.cases:
        if len(case.nodes) != 2 or case.retest or not bad_nodes.isdisjoint(case.nodes):
            continue
        ran = case.last.status in (Status.PASSED, Status.FAILED)
        if ran and all(node in leaves.of_node for node in case.nodes):
            pairs[fleet.unplaced(case)].append(case)
    metrics: dict[str, dict[str, list[Spread]]] = defaultdict(lambda: defaultdict(list))
    for spread in spreads:
        metrics[spread.test][spread.label].append(spread)
    return [
        _grid(run, leaves, test, cases, kinds)
        for test, cases in pairs.items()
        for kinds in list(metrics[test].values()) or [[]]
    ]


def _grid(
    run: Run, leaves: Leaves, test: str, cases: list[CaseRun], kinds: Sequence[Spread]
) -> SwitchGrid:
    """`kinds` is one metric, on each kind of hardware."""
    figures: dict[int, _Figure] = {}
    for spread in kinds:
        figures |= _figures(spread, leaves)
    every = of_run.diagnosis(run).findings
    findings = {f.name: f for f in every if f.kind is Kind.SWITCH and f.test == test}
    between, outward = defaultdict(list), defaultdict(list)
    for case in cases:
        ends = frozenset(leaves.of_node[node] for node in case.nodes)
        between[ends].append(case)
        if len(ends) == 2:
            for leaf in ends & findings.keys() or ends:
                outward[leaf].append(case)
    return SwitchGrid(
        test=test,
        label=kinds[0].label if kinds else "",
        unit=kinds[0].unit if kinds else "",
        leaves=sorted(set(leaves.of_node.values()), key=hostlist.natural),
        crossings={ends: _crossing(own, figures) for ends, own in between.items()},
        outward={leaf: _crossing(own, figures) for leaf, own in outward.items()},
        findings=findings,
    )


class _Figure(NamedTuple):
    value: float
    usual: float
    worse: float


def _figures(spread: Spread, leaves: Leaves) -> dict[int, _Figure]:
    """By case. One slow leaf of three spoils most crossings, so the median is no standard."""
    by_height: dict[int, dict[frozenset[str], list[Reading]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for reading in spread.readings:
        ends = frozenset(leaves.of_node.get(node, "") for node in reading.nodes)
        by_height[leaves.height(reading.nodes)][ends].append(reading)
    figures: dict[int, _Figure] = {}
    for crossings in by_height.values():
        medians = [median([each.value for each in own]) for own in crossings.values()]
        medians.sort(reverse=spread.better == "higher")
        usual = medians[len(medians) // 4 if len(medians) < 20 else len(medians) // 2]
        for reading in (each for own in crossings.values() for each in own):
            figure = _Figure(reading.value, usual, worsening(reading.value, usual, spread.better))
            other = figures.get(reading.case.index)
            if other is None or figure.worse > other.worse:
                figures[reading.case.index] = figure
    return figures


def _crossing(cases: list[CaseRun], figures: Mapping[int, _Figure]) -> Crossing:
    failed = sum(case.last.status is Status.FAILED for case in cases)
    own = [figures[case.index] for case in cases if case.index in figures]
    if not own:
        return Crossing(cases, failed, value=None, off=None, worse=0)
    shares = [each.value / each.usual - 1 for each in own if each.usual > 0]
    return Crossing(
        cases=cases,
        failed=failed,
        value=middle_of(each.value for each in own),
        off=median(shares) if shares else None,
        worse=median([each.worse for each in own]),
    )
