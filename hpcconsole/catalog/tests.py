"""Tests as loaded, and cases: a test with its parameters fixed."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from hpcconsole.base import tomlfile
from hpcconsole.base.each import ALL
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.faults import Faults
from hpcconsole.base.tomlfile import Table
from hpcconsole.catalog import placing, references
from hpcconsole.catalog.checks import Reference
from hpcconsole.catalog.fields import as_text, listed, lowered
from hpcconsole.catalog.ids import case_id
from hpcconsole.catalog.layers import KeyPath
from hpcconsole.catalog.osu import Osu
from hpcconsole.catalog.resources import Resources
from hpcconsole.catalog.spec import Spec, known_keys

Params = Mapping[str, str]
Axes = Mapping[str, Sequence[str]]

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
    partition: str = ""
    """The partition whose `on` section is in the table, if one is."""
    _specs: dict[tuple[object, ...], Spec] = field(default_factory=dict, repr=False)

    @property
    def where(self) -> str:
        return f"{self.source}: tests.{self.name}"

    def locate(self, path: Sequence[str | int]) -> tuple[Path, str]:
        """The file in which a key is written, and how to name the key to the user."""
        return self.source, self.where + tomlfile.dotted(path)

    def fault(self, path: Sequence[str | int], message: str) -> BadInput:
        source, where = self.locate(path)
        error = BadInput(f"{where}: {message}")
        error.path = source
        return error

    def file_home(self, number: int) -> Path:
        """The folder that one of its `files` starts from."""
        return self.source.parent

    def variant(self, params: Params) -> Test:
        """The test as it is for a case with these parameters, which may choose its partition."""
        return self

    def variants(self, given: Axes) -> Iterator[tuple[Test, Axes]]:
        """Its axes with the given ones over them, and the test as it is for those cases."""
        yield self, {**self.axes, **given}

    @cached_property
    def axes(self) -> dict[str, list[str]]:
        """The matrix, and any list under `osu`."""
        axes = dict(self._section("matrix"))
        osu = self._section("osu")
        axes |= {key: osu[key] for key in _OSU_AXES if isinstance(osu.get(key), list)}
        faults = Faults()
        for key, values in axes.items():
            texts = [as_text(value) for value in listed(values)]
            if not texts or not all(isinstance(text, str) and "\0" not in text for text in texts):
                with faults.noting():
                    raise self.fault(["matrix", key], "should list texts or numbers: [1, 8].")
            else:
                axes[key] = list(dict.fromkeys(texts))
        faults.refuse()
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
        key: tuple[object, ...] = (nodes,)
        for name in filter(self._changes_spec, values):
            key += (name, values[name])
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

    def filled_with(self, given: Params) -> Table:
        """Its table with the parameters filled in, but for those of the matrix."""
        values = {k: v for k, v in self.defaults.items() if k not in self.axes} | dict(given)
        table: Table = _filled(self.table, (), lambda name, _: values.get(name, f"${{{name}}}"))
        return table

    def has_value(self, axis: str, value: str) -> bool:
        return (axis, value) in self._axis_values

    @cached_property
    def _axis_values(self) -> set[tuple[str, str]]:
        return {(axis, value) for axis, values in self.axes.items() for value in values}

    def placements(self, params: Params) -> list[tuple[str, list[str]]]:
        """The `partition` and `extra_args` of each of a case's jobs, or their components.

        The table need not be whole or right yet, since the answer decides what is added to it.
        """
        values = {**self.defaults, **params}
        table = _filled(self._placing, (), lambda name, _path: values.get(name, ""))
        for param, value in values.items():
            if (path := self.path(param))[:1] == ("resources",):
                self._override(table, path, value)
        return placing.placements(table)

    def places_by(self, param: str) -> bool:
        """Whether a parameter can change which partition a case goes to."""
        sets_it = self.path(param) in (("resources", "partition"), ("resources", "extra_args"))
        return sets_it or f"${{{param}}}" in json.dumps(self._placing)

    def check_references(self) -> None:
        """All of them, where a case's spec holds only those that are meant for it."""
        faults = Faults()
        for path, found in self._references.items():
            for number, entry in enumerate(found.entries):
                try:
                    Reference.model_validate(entry)
                except ValidationError as error:
                    self._explain(error, faults, (*path, "references", number))
        faults.refuse()

    @property
    def has_references(self) -> bool:
        return any(found.entries for found in self._references.values())

    @cached_property
    def _placing(self) -> Table:
        return placing.keys_of(self.table)

    @cached_property
    def _split(self) -> tuple[Table, dict[KeyPath, references.References]]:
        return references.taken_out(self.table)

    @property
    def _references(self) -> dict[KeyPath, references.References]:
        return self._split[1]

    @cached_property
    def _changes_spec(self) -> Callable[[str], bool]:
        """Whether a parameter does. It is cached, since each of 200,000 cases asks."""
        named = self._filled_in.union(*(found.params for found in self._references.values()))
        return cache(lambda param: param in named or bool(self.path(param)))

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

        def note(name: str, _path: KeyPath) -> str:
            used.add(name)
            return ""

        _filled(self._split[0], (), note)
        return used

    def _resolve(self, values: Params, nodes: int) -> Spec:
        faults = Faults()
        unfilled: set[KeyPath] = set()

        def value_of(name: str, path: KeyPath) -> str:
            if name in values:
                return re.escape(values[name]) if _key_of(path) in _PATTERNS else values[name]
            mend = did_you_mean(name, values) or (
                f" Add it to matrix or params, or write $${{{name}}} to keep it as text."
            )
            unfilled.update([path, (*path, 0)])  # one text may stand for a list
            with faults.noting():
                raise self.fault(path, f"${{{name}}} is not a parameter.{mend}")
            return name

        without_matrix = {key: value for key, value in self._split[0].items() if key != "matrix"}
        table = _filled(without_matrix, (), value_of)
        table["matrix"] = self.table.get("matrix", {})
        for metric_path, found in self._references.items():
            reduce(getitem, metric_path, table)["references"] = found.meant_for(values, nodes)
        for param, value in values.items():
            if path := self.path(param):
                self._override(table, path, value)
        self._take_all_nodes(table)
        if nodes:
            _narrow(table, self.spec(values), nodes)
        try:
            spec = Spec.model_validate(table)
        except ValidationError as error:
            self._explain(error, faults, (), unfilled)
        faults.refuse()
        return spec

    def _explain(
        self,
        error: ValidationError,
        faults: Faults,
        above: KeyPath,
        but: Set[KeyPath] = frozenset(),
    ) -> None:
        for path, message in tomlfile.explain(error, known_keys()):
            if path not in but:
                with faults.noting():
                    if not above and "references" in path:
                        self.check_references()  # numbers them as written, not among a case's own
                    raise self.fault((*above, *path), message)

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


def _key_of(path: KeyPath) -> str:
    """Which of our keys a value is under. A variable may be named like one of them."""
    keys = [part for part in path if isinstance(part, str)]
    return "" if keys[-2:-1] == ["env"] else keys[-1]


def _filled(value: Any, path: KeyPath, value_of: Callable[[str, KeyPath], str]) -> Any:
    """A copy with each ${name} replaced. Shell text is left alone: it reads variables."""
    if isinstance(value, dict):
        return {name: _filled(item, (*path, name), value_of) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, (*path, number), value_of) for number, item in enumerate(value)]
    if isinstance(value, str) and "${" in value and _key_of(path) not in _LEFT_TO_BASH:

        def replacement(found: re.Match[str]) -> str:
            if found["escaped"]:
                return found[0].removeprefix("$")
            return value_of(found["name"], path)

        return _REFERENCE.sub(replacement, value)
    return value


class Case(NamedTuple):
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
