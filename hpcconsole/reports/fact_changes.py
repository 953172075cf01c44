"""The facts that changed between two runs, with the nodes that changed alike folded."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.base.text import one_line
from hpcconsole.diagnosis.facts.changed import changed_among
from hpcconsole.readers.facts import Sheet
from hpcconsole.reports.findings.figures import short_hostlist
from hpcconsole.store.facts import Table
from hpcconsole.store.outcome import FactsRead

_MOST_LINES = 20
_NEWER_FACTS = ("cpu",)
"""Earlier releases did not store these."""


class FactChange(NamedTuple):
    fact: str
    old: str | None
    new: str | None
    nodes: list[str]

    @property
    def line(self) -> str:
        old, new = (
            "none" if each is None else one_line(each, 200) for each in (self.old, self.new)
        )
        return f"On {short_hostlist(self.nodes)}, {self.fact} changed: {old} -> {new}"

    def as_json(self) -> dict[str, str | None]:
        return {**self._asdict(), "nodes": hostlist.fold(self.nodes)}


def underneath(old: dict[str, str], new: dict[str, str]) -> list[tuple[str, str, str]]:
    """What the two runs stood on, where that differs: the name, the old and the new."""
    changed = []
    for name in sorted(old | new):
        before, now = old.get(name, ""), new.get(name, "")
        if before != now and (name not in _NEWER_FACTS or (before and now)):
            changed.append((name.replace("_", " "), before or "none", now or "none"))
    return changed


def fact_changes(old: FactsRead, new: FactsRead) -> list[FactChange]:
    """Of the nodes that one test read in both runs. What changed on most nodes comes first."""
    before, table = old.unpacked(), Table(new.unpacked())
    nodes_with: dict[tuple[str, str | None, str | None], list[str]] = defaultdict(list)

    @cache
    def unlike(one: Sheet, other: Sheet) -> set[str]:
        return {label for label, _ in one.values.items() ^ other.values.items()}

    for test, nodes in table.tests.items():
        for node, now in nodes.items():
            if then := before.get(test, {}).get(node):
                labels = unlike(then.sheet, now.sheet).union(then.own, now.own)
                for label, was, value in changed_among(then, now, labels):
                    nodes_with[table.name(test, label), was, value].append(node)
    changes = [FactChange(*change, nodes) for change, nodes in nodes_with.items()]
    return sorted(changes, key=lambda change: (-len(change.nodes), change.fact))


def lines(changes: list[FactChange]) -> Iterator[str]:
    yield from (change.line for change in changes[:_MOST_LINES])
    if more := changes[_MOST_LINES:]:
        yield f"{len(more):,} more changes of facts are left out here. --json lists them all."
