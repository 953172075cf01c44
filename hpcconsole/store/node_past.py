"""One node through all the stored runs of its cluster."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from hpcconsole.base.errors import Problem
from hpcconsole.store import cache, folders, index, node_index
from hpcconsole.store.node_index import Visit

if TYPE_CHECKING:
    from hpcconsole.store.folders import Stored

T = TypeVar("T")
INDEX = "nodes"
_WORTH_A_NOTICE = 200
"""So many runs without an index take a moment."""


class NodePast(NamedTuple):
    node: str
    cluster: str
    visits: list[Visit]
    """Newest first."""
    elsewhere: list[str]
    """Other clusters that have a node of this name."""
    unreadable: list[str]
    """The ids of the runs that may have had it, and cannot be read."""


def past_of(node: str, clusters: Collection[str], notify: Callable[[str], None]) -> NodePast:
    """With no `clusters`, it is that of the newest run that had the node."""
    root, found, unindexed = str(folders.root()), [], []
    for run_id in folders.ids():
        try:
            with index.Index(f"{root}/{run_id}", INDEX).reading() as parts:
                found.append(node_index.visit_in(parts, run_id, node))
        except cache.Miss:
            unindexed.append(run_id)
    summaries = folders.summaries(unindexed)
    wanted = [s.id for s in summaries if not clusters or s.cluster in clusters or not s.readable]
    if len(wanted) >= _WORTH_A_NOTICE:
        notify(f"Indexing {len(wanted):,} runs. The next look will not have to.")
    unreadable = []
    for run_id in wanted:
        try:
            found.append(node_index.visit_in(_indexed_anew(run_id), run_id, node))
        except Problem:
            if (folders.root() / run_id).exists():  # or else it was pruned meanwhile
                unreadable.append(run_id)
    if len(wanted) >= _WORTH_A_NOTICE:
        notify("")
    visits = sorted(filter(None, found), key=lambda visit: visit.run, reverse=True)
    having = list(dict.fromkeys(visit.head.cluster for visit in visits))
    own = clusters or having[:1]
    visits = _as_they_ran([visit for visit in visits if visit.head.cluster in own])
    return NodePast(
        node=visits[0].node if visits else node,
        cluster=visits[0].head.cluster if visits else next(iter(clusters), ""),
        visits=visits,
        elsewhere=[cluster for cluster in having if cluster not in own],
        unreadable=unreadable,
    )


def _as_they_ran(newest_first: list[Visit]) -> list[Visit]:
    """An imported run has a new id. It belongs where it ran, and counts once however many came."""
    by_first_id: dict[str, Visit] = {}
    for visit in newest_first:
        if visit.run == visit.head.first_id or visit.head.first_id not in by_first_id:
            by_first_id[visit.head.first_id] = visit
    return [by_first_id[first_id] for first_id in sorted(by_first_id, reverse=True)]


def nodes_of(run_id: str) -> list[str]:
    """Empty if the run has no index."""
    with contextlib.suppress(cache.Miss), index.of_run(run_id, INDEX).reading() as parts:
        return node_index.nodes_in(parts)
    return []


def read(run_id: str, question: Callable[[cache.Parts], T]) -> T:
    """Asks the run's index, which is made if it is missing. Raises Problem."""
    with contextlib.suppress(cache.Miss), index.of_run(run_id, INDEX).reading() as parts:
        return question(parts)
    return question(_indexed_anew(run_id))


def _indexed_anew(run_id: str) -> cache.Parts:
    """From memory, since the index may not have been written."""
    file = index.of_run(run_id, INDEX)
    parts = save(file, folders.Stored(folders.root() / run_id))
    return cache.Parts(io.BytesIO(b"".join(cache.packed(parts, ""))), "")


def save(file: index.Index, stored: Stored) -> list[object]:
    from hpcconsole.store import node_entries

    parts = node_entries.parts_of(stored.run)
    file.write(stored, parts)
    return parts
