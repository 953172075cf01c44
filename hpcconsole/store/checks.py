"""Earlier checks, which a check of a few repaired nodes is held against."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.base.errors import Problem
from hpcconsole.catalog.ids import split_id
from hpcconsole.diagnosis.status import NodeVerdict
from hpcconsole.store import folders

if TYPE_CHECKING:
    from hpcconsole.store.model import Options
    from hpcconsole.store.state import Run

_LOOKED_AT = 200
_OPENED = 10
_FEWEST_FOR_PAIRS = 4  # with fewer, a pair that is off cannot be traced to one of its ends
_HEALTHY = (NodeVerdict.GOOD, NodeVerdict.UNJUDGED)


def to_build_on(cluster: str, options: Options) -> Run | None:
    """The latest finished check of the cluster that had these nodes among others, some healthy.

    One of the same level is preferred, since it has the same tests.
    """
    try:
        nodes = set(hostlist.expand(options.nodes))
    except ValueError:
        return None  # placing reports it
    newest_first = folders.ids()[:_LOOKED_AT]
    candidates = [
        summary
        for summary in folders.summaries(newest_first)
        if summary.cluster == cluster
        and summary.finished
        and summary.check
        and sum(summary.verdicts.values()) > len(nodes)
        and any(map(summary.verdicts.get, _HEALTHY))
    ]
    candidates.sort(key=lambda summary: summary.check != options.check)
    for summary in islice(candidates, _OPENED):
        run = opened(summary.id)
        if run and not nodes.isdisjoint(run.hardware):
            return run
    return None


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


NOTHING_LENT = Lent()


def lent_by(run: Run, repaired: str) -> Lent:
    """The nodes in the hostlist need partners if they are few, or if their fault showed between
    them and the rest.
    """
    if run.diagnosis is None:
        return NOTHING_LENT
    nodes = set(hostlist.expand(repaired))
    own = [each for each in run.diagnosis.findings if not nodes.isdisjoint(each.nodes)]
    if len(nodes) >= _FEWEST_FOR_PAIRS and all(len(each.reproduce_on) < 2 for each in own):
        return NOTHING_LENT
    return Lent(
        partners=frozenset(node for verdict in _HEALTHY for node in run.diagnosis.nodes(verdict)),
        found_by=frozenset(split_id(each.test)[0] for each in own),
    )
