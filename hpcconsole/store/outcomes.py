"""Stored runs in the terms of a comparison, read from their index where that holds."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from hpcconsole.base.errors import Problem
from hpcconsole.diagnosis.comparing.changes import CaseResult, Night
from hpcconsole.diagnosis.comparing.values import Values
from hpcconsole.diagnosis.results import Diagnosis
from hpcconsole.store import folders, index
from hpcconsole.store.cache import Miss
from hpcconsole.store.outcome import About, FactsRead, Outcome

if TYPE_CHECKING:
    from hpcconsole.store.folders import Stored, Summary

INDEX = "values"
MOST_NIGHTS = 60
"""Of each test."""
_MOST_RUNS_READ = 3 * MOST_NIGHTS
_MOST_RUNS_SEARCHED = 2000
_ENOUGH_FIGURES, _FEWEST_RUNS = 10_000_000, 12
"""The history of a very large run is cut short, which bounds the time and the memory."""


class Selection(NamedTuple):
    """What a run was asked to do, whichever nodes it found."""

    partition: str
    cases: set[tuple[str, bool]]
    """Their ids without nodes, and whether they are swept."""


def selection_of(run_id: str) -> Selection:
    """Raises Problem if the run cannot be read."""
    about, night = _night(run_id)
    parts = (case.partition("@") for case in night.ids.split("\n"))
    return Selection(about.partition, {(test, bool(nodes)) for test, _, nodes in parts})


def outcome_of(run_id: str) -> Outcome:
    """Raises Problem if the run cannot be read."""
    file = index.of_run(run_id, INDEX)
    with contextlib.suppress(Miss), file.reading() as parts:
        about: About = parts.read(0, About)
        return Outcome(
            about=about,
            values=parts.read(1, Values),
            ids=parts.read(2, str),
            cases=parts.read(3, list[CaseResult]),
            diagnosis=parts.read(4, Diagnosis | None) if about.swept_nodes else None,
            facts=parts.read(5, FactsRead),
        )
    return save(file, folders.Stored(folders.root() / run_id))


def save(file: index.Index, stored: Stored) -> Outcome:
    from hpcconsole.store import outcome_making

    outcome = outcome_making.of_run(stored.run)
    file.write(stored, outcome)
    return outcome


def nights_before(run: Summary, outcome: Outcome) -> Iterator[Night]:
    """The runs before it on its cluster and partition that have any of its tests, newest first."""
    if not outcome.values.figure_bytes:
        return
    wanted = Counter(dict.fromkeys(run.tests, MOST_NIGHTS))
    runs = figures = 0
    for earlier in folders.before(run, among=_MOST_RUNS_SEARCHED):
        if wanted.keys().isdisjoint(earlier.tests):
            continue
        try:
            about, night = _night(earlier.id)
        except Problem:
            continue  # `runs` reports it
        if about.partition != outcome.about.partition:
            continue
        yield night
        wanted -= Counter(earlier.tests)
        runs += 1
        figures += max(len(night.values.figures), len(outcome.values.figures))
        enough = figures >= _ENOUGH_FIGURES and runs >= _FEWEST_RUNS
        if enough or not wanted or runs == _MOST_RUNS_READ:
            return


def _night(run_id: str) -> tuple[About, Night]:
    with contextlib.suppress(Miss), index.of_run(run_id, INDEX).reading() as parts:
        return parts.read(0, About), Night(parts.read(2, str), parts.read(1, Values))
    outcome = outcome_of(run_id)
    return outcome.about, Night(outcome.ids, outcome.values)
