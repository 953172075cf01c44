"""Tests as loaded, and cases: a test with its parameters fixed."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from hpcconsole.base import tomlfile
from hpcconsole.base.each import ALL
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.tomlfile import Table
from hpcconsole.catalog.fields import as_text, listed, lowered
from hpcconsole.catalog.ids import case_id
from hpcconsole.catalog.osu import Osu
from hpcconsole.catalog.resources import Resources
from hpcconsole.catalog.spec import Spec, known_keys

Params = Mapping[str, str]

_REFERENCE = re.compile(r"\$(?P<escaped>\$?)\{(?P<name>\w+)\}")
_LEFT_TO_BASH = {"command", "build", "cleanup", "wrapper"}
_PATTERNS = {"stdout", "stderr", "not_stdout", "not_stderr", "pattern"}
_OSU_AXES = ("benchmark", "message_size")
_OSU_KEYS = {field.alias or key for key, field in Osu.model_fields.items()}


class Label(NamedTuple):
    """What a test is listed and selected by."""

    description: str
    tags: tuple[str, ...]
    admin: bool


@dataclass(eq=False)
class Test:
    name: str
    source: Path
    table: Table
    """As written, with its keys folded."""
    _specs: dict[tuple[object, ...], Spec] = field(default_factory=dict, repr=False)

    @property
    def where(self) -> str:
        return f"{self.source}: tests.{self.name}"

    @cached_property
    def axes(self) -> dict[str, list[str]]:
        """The matrix, and any list under `osu`."""
        axes = dict(self._section("matrix"))
        osu = self._section("osu")
        axes |= {key: osu[key] for key in _OSU_AXES if isinstance(osu.get(key), list)}
        for key, values in axes.items():
            texts = [as_text(value) for value in listed(values)]
            if not texts or not all(isinstance(text, str) and "\0" not in text for text in texts):
                raise BadInput(f"{self.where}.matrix.{key}: should list texts or numbers: [1, 8].")
            axes[key] = list(dict.fromkeys(texts))
        return axes

    @cached_property
    def defaults(self) -> dict[str, str]:
        """A value for every parameter."""
        params = {key: str(as_text(value)) for key, value in self._section("params").items()}
        return params | {key: values[0] for key, values in self.axes.items()}

    @cached_property
    def first(self) -> Spec:
        """Its first case, which stands for the test in listings."""
        return self.spec({})

    @cached_property
    def label(self) -> Label:
        return Label(self.first.description, self.first.tags, self.first.admin)

    def spec(self, params: Params, nodes: int = 0) -> Spec:
        """The test with its parameters filled in, for a sweep's groups of `nodes` if given.

        Cases that differ only in what their command reads from the environment share one.
        """
        values = {**self.defaults, **params}
        key = (nodes, *((name, values[name]) for name in values if self._changes_spec(name)))
        if key not in self._specs:
            self._specs[key] = self._resolve(values, nodes)
        return self._specs[key]

    def variables(self, params: Params) -> dict[str, str]:
        """The parameters that the command gets in its environment."""
        values = {**self.defaults, **params}
        return {
            name: values.get(f"env.{name}", value)  # --set env.NAME is meant for this one too
            for name, value in values.items()
            if "." not in name
        }

    def path(self, param: str) -> tuple[str, ...]:
        """The key that a parameter overrides, if it does: `resources.time`, or just `time`."""
        if "." in param:
            return tuple(param.split("."))
        if param in self._section("matrix") or param in self._section("params"):
            return ()
        if param in _OSU_KEYS and "osu" in self.table:
            return ("osu", param)
        if param in Resources.model_fields and param not in self._variables_read:
            return ("resources", param)
        return ()

    def takes(self, param: str) -> bool:
        """Whether the test declares, reads or is changed by a parameter."""
        return bool(self.path(param)) or param in self.defaults or param in self._variables_read

    @cached_property
    def _changes_spec(self) -> Callable[[str], bool]:
        """Whether a parameter does. It is cached, since each of 200,000 cases asks."""
        return cache(lambda param: param in self._filled_in or bool(self.path(param)))

    def _section(self, key: str) -> Table:
        section = self.table.get(key)
        return section if isinstance(section, dict) else {}

    @cached_property
    def _variables_read(self) -> set[str]:
        return set(re.findall(r"\$\{?(\w+)", json.dumps(self.table)))

    @cached_property
    def _filled_in(self) -> set[str]:
        """The parameters that stand as ${name} outside shell text."""
        used: set[str] = set()

        def note(name: str, _key: str) -> str:
            used.add(name)
            return ""

        _filled(self.table, "", note)
        return used

    def _resolve(self, values: Params, nodes: int) -> Spec:
        def value_of(name: str, key: str) -> str:
            if name not in values:
                mend = did_you_mean(name, values) or (
                    f" Add it to matrix or params, or write $${{{name}}} to keep it as text."
                )
                raise BadInput(f"{self.where}: {key}: ${{{name}}} is not a parameter.{mend}")
            return re.escape(values[name]) if key in _PATTERNS else values[name]

        without_matrix = {key: value for key, value in self.table.items() if key != "matrix"}
        table = _filled(without_matrix, "", value_of)
        table["matrix"] = self.table.get("matrix", {})
        for param, value in values.items():
            if path := self.path(param):
                self._override(table, path, value)
        self._take_all_nodes(table)
        if nodes:
            _narrow(table, self.spec(values), nodes)
        try:
            return Spec.model_validate(table)
        except ValidationError as error:
            raise BadInput(tomlfile.explain(error, self.where, known_keys())) from None

    def _take_all_nodes(self, table: Table) -> None:
        """`resources.nodes = "all"` is another way to write `each = "all"`."""
        resources = table.get("resources")
        if isinstance(resources, dict) and lowered(resources.get("nodes")) == ALL:
            if lowered(table.get("each") or ALL) != ALL:
                raise BadInput(f'{self.where}: give each or resources.nodes = "all", not both.')
            del resources["nodes"]
            table["each"] = ALL

    def _override(self, table: Table, path: tuple[str, ...], value: str) -> None:
        for key in path[:-1]:
            table = table.setdefault(key, {})
            if not isinstance(table, dict):
                raise BadInput(f"{self.where}: cannot set {'.'.join(path)}: {key} is not a table.")
        table[path[-1]] = value


def _narrow(table: Table, spec: Spec, nodes: int) -> None:
    """A sweep decides the number of nodes. The test keeps its ranks a node."""
    tables = [table, *table.get("stages", ())]
    for part, program in zip(tables, [spec, *spec.stages], strict=True):
        resources = part.setdefault("resources", {})
        resources["nodes"] = nodes
        if resources.pop("tasks", None):
            resources["tasks_per_node"] = program.resources.ranks_per_node


def _filled(value: Any, key: str, value_of: Callable[[str, str], str]) -> Any:
    """A copy with each ${name} replaced. Shell text is left alone: it reads variables."""
    if isinstance(value, dict):
        prefix = "env." if key == "env" else ""  # a variable may be named like one of our keys
        return {name: _filled(item, prefix + name, value_of) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, key, value_of) for item in value]
    if isinstance(value, str) and key not in _LEFT_TO_BASH:

        def replacement(found: re.Match[str]) -> str:
            if found["escaped"]:
                return found[0].removeprefix("$")
            return value_of(found["name"], key)

        return _REFERENCE.sub(replacement, value)
    return value


@dataclass(frozen=True, slots=True)
class Case:
    test: Test
    params: Params
    """Its matrix and --set values."""
    nodes: tuple[str, ...] = ()
    """In a sweep, where it runs."""

    @property
    def id(self) -> str:
        return case_id(self.test.name, self.params, self.nodes)

    @property
    def spec(self) -> Spec:
        return self.test.spec(self.params, len(self.nodes))
