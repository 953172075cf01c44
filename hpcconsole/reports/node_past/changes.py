"""A node's metrics and facts from run to run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from hpcconsole.diagnosis.facts.changed import changed_among
from hpcconsole.readers.facts import Facts
from hpcconsole.store.node_index import Figure, Visit


class FactChange(NamedTuple):
    visit: Visit
    """The first run that read the new value."""
    test: str
    fact: str
    old: str | None
    new: str | None


def metrics_of(visits: Sequence[Visit]) -> dict[Figure, list[float]]:
    """Each figure's values, newest first."""
    values: dict[Figure, list[float]] = defaultdict(list)
    measured = (visit for visit in visits if visit.figures)
    for _, stretch in groupby(measured, key=lambda visit: id(visit.figures)):
        alike = list(stretch)
        columns = zip(*(visit.values for visit in alike), strict=True)
        for figure, column in zip(alike[0].figures, columns, strict=True):
            values[figure] += column
    return values


def latest_facts(visits: Sequence[Visit]) -> dict[str, Facts]:
    """By test."""
    return {test: facts for visit in reversed(visits) for test, facts in visit.facts.items()}


def fact_changes(visits: Sequence[Visit]) -> list[FactChange]:
    """Newest first, without the facts that differ by nature."""
    changes, last = [], dict[str, Facts]()
    for visit in reversed(visits):
        for test, now in visit.facts.items():
            if test in last:
                changes += [FactChange(visit, test, *each) for each in _changed(last[test], now)]
            last[test] = now
    return changes[::-1]


def _changed(then: Facts, now: Facts) -> Iterator[tuple[str, str | None, str | None]]:
    labels = {*then.own, *now.own}
    if then.sheet.values != now.sheet.values:
        labels.update(label for label, _ in then.sheet.values.items() ^ now.sheet.values.items())
    return changed_among(then, now, sorted(labels, reverse=True))
