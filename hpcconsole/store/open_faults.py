"""What checks and sweeps have found in some nodes, and no later one has tried in the same way."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.base.errors import Problem
from hpcconsole.catalog.ids import case_id, split_id
from hpcconsole.diagnosis.burn_in.ledger import Ending
from hpcconsole.diagnosis.open_fault import OpenFault
from hpcconsole.diagnosis.results import Finding, Kind
from hpcconsole.diagnosis.status import NodeVerdict, Status
from hpcconsole.store import checks, fault_demands, folders, header, node_index, node_past
from hpcconsole.store.cache import Parts
from hpcconsole.store.folders import Summary
from hpcconsole.store.values import Options

Link = tuple[str, ...]
Place = TypeVar("Place", str, Link)
_SEARCHED_FOR_A_LINK = 10  # later checks, the smallest first. One that is missed only runs again.


class Fault(NamedTuple):
    finding: Finding
    open: OpenFault
    by_a_check: bool
    """And not by a sweep of `run`, whose test need have no place in a check."""

    @property
    def test_name(self) -> str:
        return split_id(self.finding.test)[0]


def of_nodes(
    cluster: str, nodes: Collection[str] | None, kinds: Collection[Kind] = tuple(Kind)
) -> list[Fault]:
    """From runs of any size and level, the latest first. None stands for all nodes."""
    history = _History(checks.sweeps(cluster))
    faults = []
    for place, run in enumerate(history.runs):
        for finding in history.findings(run):
            own = [node for node in finding.nodes if nodes is None or node in nodes]
            if not (finding.test and own and finding.kind in kinds):
                continue
            if left := history.left_open(finding, own, place):
                faults.append(Fault(finding, left, by_a_check=bool(run.check)))
    return faults


def finders(cluster: str) -> dict[str, str]:
    """The runs that have found a fault which is open, each with a hostlist of its nodes."""
    nodes: dict[str, set[str]] = defaultdict(set)
    for fault in of_nodes(cluster, None):
        nodes[fault.open.run].update(fault.open.nodes)
    return {run: hostlist.fold(own) for run, own in nodes.items()}


class _History:
    """Runs are read through their indexes of nodes, and opened only for a link or a burn-in."""

    def __init__(self, newest_first: list[Summary]) -> None:
        self.runs = newest_first
        self._opened = cache(checks.opened)
        self._options = cache(_options_of)
        self._seen: dict[Hashable, set[str | Link]] = defaultdict(set)

    def findings(self, run: Summary) -> list[Finding]:
        """With those that came and went, which the few runs of a rerun cannot clear."""
        with suppress(Problem):  # it has been pruned or damaged
            found = node_past.read(run.id, node_index.findings_in)
            cleared = found[run.findings :]
            unsteady = [each for each in cleared if fault_demands.runs_to_show(each) > 1]
            return found[: run.findings] + unsteady
        return []

    def left_open(self, finding: Finding, nodes: list[str], place: int) -> OpenFault | None:
        """What the runs after the one in that place have not tried again."""
        run, test = self.runs[place], finding.test
        burn_in = self._opened(run.id) if finding.of_rounds or finding.warming else None
        fault = fault_demands.of(finding, run.id, self._options(run.id), burn_in)
        links = self._not_seen_yet(fault, self._links(run, finding, nodes))
        # That the ends of a link pass with others says nothing of it.
        alone = [] if finding.kind is Kind.LINK else self._not_seen_yet(fault, nodes)
        if not (links or alone):
            return None
        later = [each for each in self.runs[:place] if self._repeats(each, fault)]
        links = [link for link in links if not self._ran_link(later, test, link)]
        left = {node for link in links for node in link}
        left.update(node for node in alone if not _ran_on(later, test, node))
        if not left:
            return None
        return replace(fault, nodes=tuple(filter(left.__contains__, nodes)), links=tuple(links))

    def _not_seen_yet(self, fault: OpenFault, places: Iterable[Place]) -> list[Place]:
        """Of like faults of a node or a link, only the latest counts."""
        seen = self._seen[fault_demands.likeness(fault)]
        found = [place for place in places if place not in seen]
        seen.update(found)
        return found

    def _links(self, check: Summary, finding: Finding, nodes: Sequence[str]) -> Iterator[Link]:
        """Several that meet in one node make it a suspect, so the finding need not be a link's."""
        is_unconfirmed_node = finding.kind is Kind.NODE and not finding.confirmed
        if len(finding.reproduce_on) != 2 or not (finding.kind is Kind.LINK or is_unconfirmed_node):
            return
        run = self._opened(check.id)
        cases = [case for name in finding.cases if run and (case := run.by_id.get(name))]
        pairs = [case.nodes for case in cases if len(case.nodes) == 2 and not case.retest]
        for pair in pairs or [finding.reproduce_on]:
            if not set(nodes).isdisjoint(pair):
                yield pair

    def _repeats(self, later: Summary, fault: OpenFault) -> bool:
        """Whether it ran the test in a way that would have shown the fault."""
        if not later.finished or split_id(fault.test)[0] not in later.tests:
            return False
        options, size = self._options(later.id), sum(later.verdicts.values())
        if not fault_demands.are_met(fault, options, size, self._options(fault.run)):
            return False
        if not fault.burn_in:
            return True
        run = self._opened(later.id)
        return bool(run and run.burn_in and run.burn_in.ending is Ending.DONE)

    def _ran_link(self, later: Sequence[Summary], test: str, link: Link) -> bool:
        name, params, _ = split_id(test)
        smallest_first = sorted(later, key=lambda check: sum(check.counts.values()))
        for check in smallest_first[:_SEARCHED_FOR_A_LINK]:
            run = self._opened(check.id)
            case = run.by_id.get(case_id(name, params, link)) if run else None
            passed = case and case.status is Status.PASSED
            if passed and any(_vouches(check.id, test, end) for end in link):
                return True
        return False


def _options_of(run_id: str) -> Options:
    with suppress(Problem, OSError, ValueError):
        return header.read(folders.root() / run_id).options
    return Options()


def _ran_on(later: Sequence[Summary], test: str, node: str) -> bool:
    return any(_vouches(run.id, test, node) for run in reversed(later))


def _vouches(run_id: str, test: str, node: str) -> bool:
    def in_index(parts: Parts) -> bool:
        visit = node_index.visit_in(parts, run_id, node)
        if not (visit and visit.standing):  # a partner has none
            return False
        if any(each.test == test and each.kind is not Kind.LINK for each in visit.findings):
            return False  # a worse fault may have hidden it
        verdict = visit.standing.verdict
        if verdict is NodeVerdict.UNJUDGED and visit.standing.test == test:
            return False
        return test in visit.tests and verdict is not NodeVerdict.UNTESTED

    with suppress(Problem):
        return node_past.read(run_id, in_index)
    return False
