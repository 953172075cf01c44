"""The earlier check that a check of a few repaired nodes is held against."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from hpcconsole.base.errors import Problem
from hpcconsole.catalog.ids import case_id, split_id
from hpcconsole.diagnosis.status import NodeVerdict
from hpcconsole.store import folders

if TYPE_CHECKING:
    from collections.abc import Collection

    from hpcconsole.store.folders import Summary
    from hpcconsole.store.state import Run

HEALTHY = (NodeVerdict.GOOD, NodeVerdict.UNJUDGED)
FEWEST_FOR_PAIRS = 4  # with fewer, a pair that is off cannot be traced to one of its ends
_LOOKED_AT = 200
_OPENED = 10


def to_build_on(
    cluster: str,
    level: str,
    nodes: set[str],
    found_by: Collection[str],
    tests: set[str],
) -> Run | None:
    """The latest larger check that had these nodes, and if possible the same tests.

    Those in `found_by`, which are ids with their parameters, matter most. A sweep that is no
    check will do if it has one of those.
    """
    names = {split_id(test)[0] for test in found_by}
    candidates = [each for each in sweeps(cluster) if each.check or names & set(each.tests)]
    candidates = [each for each in candidates if _can_lend(each, len(nodes))]
    # Those of the same level have the same tests, unless they were narrowed.
    candidates.sort(key=lambda each: (len(tests.difference(each.tests)), each.check != level))
    candidates.sort(key=lambda each: len(names.difference(each.tests)))
    first = None
    for summary in candidates[:_OPENED]:
        if first and not names.issubset(summary.tests):
            break
        run = opened(summary.id)
        if run and not nodes.isdisjoint(run.hardware) and not _lacks_peers(summary, run):
            if {case_id(case.test, case.params) for case in run.cases}.issuperset(found_by):
                return run
            first = first or run
    return first


def sweeps(cluster: str) -> list[Summary]:
    """The cluster's runs that have judged nodes, the latest first."""
    newest_first = folders.summaries(folders.ids()[:_LOOKED_AT])
    return [each for each in newest_first if each.cluster == cluster and each.verdicts]


def _can_lend(summary: Summary, nodes: int) -> bool:
    is_larger = sum(summary.verdicts.values()) > nodes
    return summary.finished and is_larger and any(map(summary.verdicts.get, HEALTHY))


def _lacks_peers(summary: Summary, run: Run) -> bool:
    """Whether it is a check of repairs itself, with too few healthy nodes to lend any."""
    healthy = sum(summary.verdicts.get(verdict, 0) for verdict in HEALTHY)
    against = run.options.against
    return healthy < FEWEST_FOR_PAIRS and bool(against) and against in folders.ids()


def opened(run_id: str) -> Run | None:
    """None if it has been pruned or damaged."""
    with suppress(Problem, OSError):
        return folders.Stored(folders.root() / run_id).run
    return None
