"""What checks have found in some nodes, and no later check has tried again."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple, TypeVar

from hpcconsole.base.errors import Problem
from hpcconsole.catalog.ids import case_id, split_id
from hpcconsole.diagnosis.results import Finding, Kind
from hpcconsole.diagnosis.status import NodeVerdict, Status
from hpcconsole.store import checks, node_index, node_past
from hpcconsole.store.cache import Parts
from hpcconsole.store.folders import Summary

Link = tuple[str, ...]
Place = TypeVar("Place", str, Link)
_SEARCHED_FOR_A_LINK = 10  # later checks, the smallest first. One that is missed only runs again.


class Fault(NamedTuple):
    finding: Finding
    links: tuple[Link, ...] = ()
    """The pairs that were off, although their ends did well with others."""

    @property
    def test_name(self) -> str:
        return split_id(self.finding.test)[0]


def of_nodes(cluster: str, nodes: Collection[str]) -> list[Fault]:
    """From checks of any size and level, the latest first."""
    history = _History(checks.finished(cluster))
    faults = []
    for place, check in enumerate(history.checks):
        later = history.checks[:place]
        for finding in history.findings(check):
            test, own = finding.test, [node for node in finding.nodes if node in nodes]
            if not (test and own):
                continue
            links = history.not_seen_yet(test, history.links(check, finding, own))
            links = [link for link in links if not history.ran_link(later, test, link)]
            # That the ends of a link pass with others says nothing of it.
            own = [] if finding.kind is Kind.LINK else history.not_seen_yet(test, own)
            if links or not all(history.ran_on(later, test, node) for node in own):
                faults.append(Fault(finding, tuple(links)))
    return faults


class _History:
    """Runs are read through their indexes of nodes, and opened only for a link."""

    def __init__(self, newest_first: list[Summary]) -> None:
        self.checks = newest_first
        self._opened = cache(checks.opened)
        self._seen: set[tuple[str, str | Link]] = set()

    def not_seen_yet(self, test: str, places: Iterable[Place]) -> list[Place]:
        """Only a test's latest finding on a node or a link counts."""
        found = [place for place in places if (test, place) not in self._seen]
        self._seen.update((test, place) for place in found)
        return found

    def findings(self, check: Summary) -> list[Finding]:
        if not check.findings:
            return []
        with suppress(Problem):  # it has been pruned or damaged
            return node_past.read(check.id, node_index.findings_in)[: check.findings]
        return []

    def links(self, check: Summary, finding: Finding, nodes: Sequence[str]) -> Iterator[Link]:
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

    def ran_on(self, later: Sequence[Summary], test: str, node: str) -> bool:
        """Whether one of these checks has tested the node with it."""
        name = split_id(test)[0]
        for check in reversed(later):
            if name in check.tests and _vouches(check.id, test, node):
                return True
        return False

    def ran_link(self, later: Sequence[Summary], test: str, link: Link) -> bool:
        name, params, _ = split_id(test)
        having = [check for check in later if name in check.tests]
        having.sort(key=lambda check: sum(check.counts.values()))
        for check in having[:_SEARCHED_FOR_A_LINK]:
            run = self._opened(check.id)
            case = run.by_id.get(case_id(name, params, link)) if run else None
            if case and case.status is Status.PASSED:
                return True
        return False


def _vouches(run_id: str, test: str, node: str) -> bool:
    def in_index(parts: Parts) -> bool:
        visit = node_index.visit_in(parts, run_id, node)
        if not (visit and visit.standing):  # a partner has none
            return False
        verdict = visit.standing.verdict
        if verdict is NodeVerdict.UNJUDGED and visit.standing.test == test:
            return False
        return test in visit.tests and verdict is not NodeVerdict.UNTESTED

    with suppress(Problem):
        return node_past.read(run_id, in_index)
    return False
