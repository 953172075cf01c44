"""Picks, from a metric's `references`, those that are meant for a case."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from hpcconsole.base.tomlfile import Table
from hpcconsole.catalog.fields import as_text
from hpcconsole.catalog.layers import KeyPath

_Conditions = tuple[str, ...]


class References:
    """Those of one metric, indexed: a pinned matrix has as many as it has cases, or more."""

    def __init__(self, entries: list[Table]) -> None:
        self.entries = entries
        self._by_names: dict[_Conditions, dict[_Conditions, list[int]]] = {}
        for number, entry in enumerate(entries):
            params = entry.get("params", {})
            names = tuple(sorted(params))
            by_values = self._by_names.setdefault(names, defaultdict(list))
            by_values[tuple(str(as_text(params[name])) for name in names)].append(number)

    @property
    def params(self) -> set[str]:
        return {name for names in self._by_names for name in names}

    def meant_for(self, values: Mapping[str, str], nodes: int) -> list[Table]:
        """The most particular last, since a later one wins. `nodes` is a sweep's group's size."""
        numbers = []
        for names, by_values in self._by_names.items():
            if all(name in values for name in names):
                numbers += by_values.get(tuple(values[name] for name in names), [])
        found = (self.entries[number] for number in sorted(numbers))
        fitting = [entry for entry in found if str(entry.get("nodes", nodes)) == str(nodes)]
        return sorted(fitting, key=lambda entry: len(entry.get("params", {})) + ("nodes" in entry))


def taken_out(table: Table) -> tuple[Table, dict[KeyPath, References]]:
    """A test's table with its lists of references emptied, and those by their metrics' paths."""
    found = {}
    for path, metric in _metrics(table):
        entries = metric.get("references")
        if isinstance(entries, list) and all(map(_is_entry, entries)):
            found[path] = References(entries)
    for path in found:
        table = _with(table, (*path, "references"), [])
    return table, found


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("params", {}), dict)


def _metrics(table: Table) -> Iterator[tuple[KeyPath, Table]]:
    holders: list[tuple[KeyPath, Any]] = [((), table)]
    if isinstance(stages := table.get("stages"), list):
        holders += [(("stages", number), stage) for number, stage in enumerate(stages)]
    for path, holder in holders:
        if isinstance(holder, dict) and isinstance(holder.get("metrics"), dict):
            for name, metric in holder["metrics"].items():
                if isinstance(metric, dict):
                    yield (*path, "metrics", name), metric


def _with(container: Any, path: KeyPath, value: Any) -> Any:
    """A copy with that value at the path. The rest is shared."""
    if not path:
        return value
    copy = container.copy()
    copy[path[0]] = _with(container[path[0]], path[1:], value)
    return copy
