"""Looks across stored runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from hpcconsole.base.errors import Problem
from hpcconsole.store import checks, folders, lookup

if TYPE_CHECKING:
    from hpcconsole.store.state import Run

MOST_RUNS = 20


def baseline_for(run: Run) -> Run | None:
    """The baseline of its cluster, if that is another run with some of the same tests."""
    if run.options.against and (earlier := checks.opened(run.options.against)):
        return earlier
    run_id = lookup.baseline_of(run)
    if not run_id or run_id == run.id:
        return None
    tests = {definition.name for definition in run.definitions.values()}
    if tests.isdisjoint(next(folders.summaries([run_id])).tests):
        return None
    try:
        return folders.Stored(folders.root() / run_id).run
    except Problem:
        return None  # `runs` reports it


def earlier_runs(run: Run, tests: Collection[str] = ()) -> Iterator[Run]:
    """The latest few before it on the same cluster, newest first. `tests` narrows them."""
    summaries = folders.summaries(run_id for run_id in folders.ids() if run_id < run.id)
    nearby = (summary for summary in summaries if summary.cluster == run.cluster)
    related = (summary for summary in nearby if not tests or set(summary.tests) & set(tests))
    for summary in islice(related, MOST_RUNS):
        try:
            yield folders.Stored(folders.root() / summary.id).run
        except Problem:
            continue  # `runs` reports it
