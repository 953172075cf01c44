"""Lays a test's tables over one another: what it extends, its own keys, and its `on` sections."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from hpcconsole.base.errors import BadInput, did_you_mean, in_file
from hpcconsole.base.tomlfile import Table
from hpcconsole.catalog.checks import free_bound
from hpcconsole.catalog.fields import listed
from hpcconsole.catalog.site import Place

KeyPath = tuple[str | int, ...]

# A key replaces the other ways of saying the same thing, which could not stand beside it.
_RIVALS: dict[str, dict[str, tuple[str, ...]]] = {
    "program": {
        "command": ("osu", "stages"),
        "osu": ("command", "stages", "reader"),
        "stages": ("command", "osu"),
    },
    "resources": {"memory": ("memory_per_cpu",), "memory_per_cpu": ("memory",)},
    "search": {
        "reference": ("min", "max", "references"),
        "min": ("reference",),
        "max": ("reference",),
        "file": ("stream",),
        "stream": ("file",),
    },
}


class Layer(NamedTuple):
    """One table of a test file: a test's own keys, or one of its `on` sections."""

    test: str
    source: Path
    table: Table
    place: Place | None = None

    @property
    def heading(self) -> str:
        if self.place:
            return f"tests.{self.test}.on.{toml_key(str(self.place))}"
        return f"tests.{self.test}"

    @property
    def where(self) -> str:
        return f"{self.source}: {self.heading}"


class Merged:
    """The table that layers come to, and which layer gave each value."""

    def __init__(self, layers: Iterable[Layer]) -> None:
        self.table: Table = {}
        self.file_homes: list[Path] = []
        """For each of `files`, the folder of the test file that named it."""
        self._givers: dict[KeyPath, Layer] = {}
        for layer in layers:
            self._add(layer)

    def giver(self, path: Sequence[str | int]) -> Layer | None:
        """The last layer that wrote at this path, or at the nearest one above it."""
        for length in range(len(path), 0, -1):
            if layer := self._givers.get(tuple(path[:length])):
                return layer
        return None

    def _add(self, layer: Layer) -> None:
        own = dict(layer.table)
        if "files" in own:
            self._add_files(list(listed(own.pop("files"))), layer)
        for key, rival in (("params", "matrix"), ("matrix", "params")):
            if isinstance(own.get(key), dict) and isinstance(self.table.get(rival), dict):
                for name in own[key]:
                    self.table[rival].pop(name, None)
        self._lay(self.table, own, (), layer)

    def _add_files(self, names: list[Any], layer: Layer) -> None:
        """They add up, since an inherited command needs its own. An empty list starts afresh."""
        if not names:
            self.table["files"], self.file_homes = [], []
        for name in names:
            self._givers["files", len(self.file_homes)] = layer
            self.table.setdefault("files", []).append(name)
            self.file_homes.append(layer.source.parent)

    def _lay(self, below: Table, above: Table, path: KeyPath, layer: Layer) -> None:
        rivals = _RIVALS.get(_kind(path), {})
        free = free_bound(above.get("better", below.get("better")))
        for key in above:
            for rival in rivals.get(key, ()):
                if free not in (key, rival):
                    below.pop(rival, None)
        for key, value in above.items():
            here = (*path, key)
            self._givers[here] = layer
            if value is False and _removable(here):
                below.pop(key, None)
            elif key == "stages" and not path:
                self._lay_stages(value, layer)
            elif isinstance(value, dict):
                if not isinstance(below.get(key), dict):
                    below[key] = _as_table(here, below.get(key))
                self._lay(below[key], value, here, layer)
            else:
                below[key] = value

    def _lay_stages(self, value: Any, layer: Layer) -> None:
        """A list replaces the stages. A table changes some of them, by name."""
        if isinstance(value, dict):
            stages = self.table.get("stages")
            by_name = {
                str(stage.get("name")).lower().replace("-", "_"): number
                for number, stage in enumerate(stages if isinstance(stages, list) else [])
                if isinstance(stage, dict)
            }
            for name, changes in value.items():
                if name not in by_name or not isinstance(changes, dict):
                    mend = did_you_mean(name, by_name)
                    with in_file(layer.source):
                        raise BadInput(f"{layer.where}.stages.{name}: no such stage.{mend}")
                number = by_name[name]
                self._lay(self.table["stages"][number], changes, ("stages", number), layer)
        elif isinstance(value, list) and all(isinstance(stage, dict) for stage in value):
            self.table["stages"] = [{} for _ in value]  # copies, which a later layer may change
            for number, stage in enumerate(value):
                self._lay(self.table["stages"][number], stage, ("stages", number), layer)
        else:
            self.table["stages"] = value


def _within_program(path: KeyPath) -> KeyPath:
    return path[2:] if path[:1] == ("stages",) else path


def _kind(path: KeyPath) -> str:
    match _within_program(path):
        case ():
            return "program"
        case ("resources",):
            return "resources"
        case ("metrics" | "facts", _):
            return "search"
    return ""


def _removable(path: KeyPath) -> bool:
    """TOML has no null, so `false` takes these away."""
    path = _within_program(path)
    return path in (("container",), ("reader",)) or _kind(path) == "search"


def _as_table(path: KeyPath, value: Any) -> Table:
    """`reader = "hpl"` is short for a table, to which a later layer may add `file`."""
    return {"name": value} if _within_program(path) == ("reader",) and value else {}


def leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Each value of a test's table, with the keys that lead to it."""
    if isinstance(value, dict) and (value or not path):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list) and path in (("stages",), ("files",)):
        for number, item in enumerate(value):
            yield from leaves(item, (*path, number))
    else:
        yield path, value


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_value(value: Any) -> str:
    """On one line."""
    if isinstance(value, dict):
        pairs = (f"{toml_key(key)} = {toml_value(item)}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    is_plain = isinstance(value, str) and value.isprintable() and "'" not in value
    if is_plain and ('"' in value or "\\" in value):
        return f"'{value}'"  # as people write patterns and commands
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
