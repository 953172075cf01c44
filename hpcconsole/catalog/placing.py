"""Reads, from a test's table that is not checked yet, what decides its jobs' partitions."""

import shlex
from typing import Any

from hpcconsole.base.tomlfile import Table

_KEYS = ("partition", "extra_args")


def keys_of(table: Table) -> Table:
    """The table with only those keys. Whatever has the wrong type is left out."""
    kept: Table = {"resources": _own(table.get("resources"))}
    if components := _tables(table.get("components")):
        kept["components"] = [_own(part) for part in components]
    if stages := _tables(table.get("stages")):
        kept["stages"] = [keys_of(stage) for stage in stages]
    return kept


def placements(table: Table) -> list[tuple[str, list[str]]]:
    """From what `keys_of` gives: the partition and extra_args of each stage and component."""
    found = []
    for stage in table.get("stages", [table]):
        for part in stage.get("components", table.get("components", [{}])):
            resources = table["resources"] | stage["resources"] | part
            partition = str(resources.get("partition", "")).strip()
            found.append((partition, _words(resources.get("extra_args", []))))
    return found


def _own(resources: Any) -> Table:
    if not isinstance(resources, dict):
        return {}
    return {key: resources[key] for key in _KEYS if key in resources}


def _tables(value: Any) -> list[Table]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _words(value: Any) -> list[str]:
    if isinstance(value, list):
        return [str(word) for word in value]
    try:
        return shlex.split(str(value))
    except ValueError:
        return []
