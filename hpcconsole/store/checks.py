"""Earlier checks, which a check of a few repaired nodes is held against."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.base.errors import Problem
from hpcconsole.catalog.ids import split_id
from hpcconsole.diagnosis.status import NodeVerdict
from hpcconsole.store import folders

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

    from hpcconsole.diagnosis.results import Finding
    from hpcconsole.store.folders import Summary
    from hpcconsole.store.model import Options
    from hpcconsole.store.state import Run

_LOOKED_AT = 200
_OPENED = 10
_FEWEST_FOR_PAIRS = 4  # with fewer, a pair that is off cannot be traced to one of its ends
_HEALTHY = (NodeVerdict.GOOD, NodeVerdict.UNJUDGED)


def to_build_on(cluster: str, options: Options, tests: Collection[str]) -> Run | None:
    """The latest larger check that ran those of `tests` which last found a fault in these nodes."""
    nodes = _nodes_in(options.nodes)
    candidates = _larger_checks(cluster, len(nodes))
    candidates.sort(key=lambda summary: summary.check != options.check)  # it has the same tests
    del candidates[_OPENED:]
    wanted = {test for summary in candidates for test in summary.tests if test in tests}
    seen = []
    for summary in candidates:
        run = opened(summary.id)
        if not run or nodes.isdisjoint(run.hardware) or _lacks_peers(summary, run):
            continue
        seen.append((summary, run))
        if found_by := _found_by(run, nodes) & wanted:
            return next((each for known, each in seen if found_by.issubset(known.tests)), run)
        if wanted.issubset(summary.tests):
            break  # it has tried them again in whatever an older one found
    return seen[0][1] if seen else None


def found_at_other_levels(cluster: str, level: str, repaired: str) -> set[str]:
    """What found fault with these nodes in the last larger check of each other level, by id."""
    nodes = _nodes_in(repaired)
    levels_seen = {level}
    tests: set[str] = set()
    for summary in _larger_checks(cluster, len(nodes)):
        run = None if summary.check in levels_seen else opened(summary.id)
        if run and not nodes.isdisjoint(run.hardware):
            tests |= found_in(run, repaired)
            if nodes.issubset(run.hardware) and not _lacks_peers(summary, run):
                levels_seen.add(summary.check)
    return tests


def found_in(run: Run, repaired: str) -> set[str]:
    """The tests that found fault with these nodes, as ids with their parameters."""
    return {each.test for each in _findings(run, _nodes_in(repaired)) if each.test}


def _nodes_in(text: str) -> set[str]:
    with suppress(ValueError):  # placing reports it
        return set(hostlist.expand(text))
    return set()


def _larger_checks(cluster: str, nodes: int) -> list[Summary]:
    """Finished ones with some healthy nodes, the latest first."""
    newest_first = folders.ids()[:_LOOKED_AT]
    return [
        summary
        for summary in folders.summaries(newest_first)
        if summary.cluster == cluster
        and summary.finished
        and summary.check
        and sum(summary.verdicts.values()) > nodes
        and any(map(summary.verdicts.get, _HEALTHY))
    ]


def _lacks_peers(summary: Summary, run: Run) -> bool:
    """Whether it is a check of repairs itself, with too few healthy nodes to lend any."""
    healthy = sum(summary.verdicts.get(verdict, 0) for verdict in _HEALTHY)
    against = run.options.against
    return healthy < _FEWEST_FOR_PAIRS and bool(against) and against in folders.ids()


def _findings(run: Run, nodes: set[str]) -> list[Finding]:
    findings = run.diagnosis.findings if run.diagnosis else ()
    return [each for each in findings if not nodes.isdisjoint(each.nodes)]


def _found_by(run: Run, nodes: set[str]) -> frozenset[str]:
    return frozenset(split_id(each.test)[0] for each in _findings(run, nodes))


def opened(run_id: str) -> Run | None:
    """None if it has been pruned or damaged."""
    with suppress(Problem, OSError):
        return folders.Stored(folders.root() / run_id).run
    return None


class Lent(NamedTuple):
    """What an earlier check gives to one of repaired nodes."""

    partners: frozenset[str] = frozenset()
    """Its healthy nodes, if the repaired ones cannot do without others."""
    found_by: frozenset[str] = frozenset()
    """The names of the tests that found a fault in the repaired nodes."""
    links: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Each test's id and pair that was off, although its ends did well with others."""


NOTHING_LENT = Lent()


def lent_by(run: Run, repaired: str) -> Lent:
    """The nodes in the hostlist need partners if they are few, or if their fault showed between
    them and the rest.
    """
    if run.diagnosis is None:
        return NOTHING_LENT
    nodes = set(hostlist.expand(repaired))
    own = _findings(run, nodes)
    if len(nodes) >= _FEWEST_FOR_PAIRS and all(len(each.reproduce_on) < 2 for each in own):
        return NOTHING_LENT
    return Lent(
        partners=frozenset(node for verdict in _HEALTHY for node in run.diagnosis.nodes(verdict)),
        found_by=_found_by(run, nodes),
        links=tuple(dict.fromkeys(_links(run, own, nodes))),
    )


def _links(
    run: Run, findings: list[Finding], nodes: set[str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Several that meet in one node make it a suspect, so the finding need not be a link's."""
    from hpcconsole.diagnosis.results import Kind  # listing runs need not load it

    for finding in findings:
        if finding.kind is Kind.LINK or (finding.kind is Kind.NODE and not finding.confirmed):
            for case in filter(None, map(run.by_id.get, finding.cases)):
                if len(case.nodes) == 2 and not case.retest and not nodes.isdisjoint(case.nodes):
                    yield finding.test, case.nodes
