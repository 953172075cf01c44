"""Reads test files into tests as they are written, before `extends` and `on` are worked out."""

import datetime
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpcconsole.base import tomlfile
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.faults import Faults
from hpcconsole.base.tomlfile import Table
from hpcconsole.catalog import cloudai
from hpcconsole.catalog.fields import listed
from hpcconsole.catalog.layers import Layer, toml_key
from hpcconsole.catalog.site import Place
from hpcconsole.catalog.spec import Spec

_SHORTHAND_FOR = {"osu": "benchmark", "container": "image"}
_TABLES_WITH_USERS_KEYS = {"env", "matrix", "params", "config", "metrics", "facts", "count", "on"}
# [tests.io.reader] and [tests.app.build] are tests of their own.
_TEST_KEYS = Spec.model_fields.keys() - {"reader", "build", "skip"}


@dataclass(eq=False)
class Written:
    name: str
    source: Path
    table: Table
    """Without `extends`, `abstract` and `on`."""
    extends: Sequence[str] = ()
    abstract: bool = False
    sections: Sequence[Layer] = ()
    """From `on`."""

    @property
    def where(self) -> str:
        return f"{self.source}: tests.{self.name}"

    @property
    def amends(self) -> bool:
        """With nothing but `on`, it adds to the test of its name, wherever that is."""
        return bool(self.sections) and not (self.table or self.extends or self.abstract)

    @property
    def is_plain(self) -> bool:
        layered = self.extends or self.sections or "only_on" in self.table or "skip" in self.table
        return not layered


def files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path.resolve()]
    found = []
    for folder, folders, names in os.walk(path.resolve()):
        folders[:] = [name for name in folders if not name.startswith(".")]
        visible = (name for name in names if not name.startswith("."))
        found += [Path(folder, name) for name in visible if name.lower().endswith(".toml")]
    return sorted(found)


def read_all(files: Sequence[Path], notes: list[str], faults: Faults) -> list[Written]:
    """The tests that can be read. A name may be defined once among these files."""
    found: list[tuple[Path, str, Table]] = []
    cloudai_files = {}
    for path in dict.fromkeys(files):
        with faults.noting(path):
            document = tomlfile.read(path)
            if cloudai.recognises(document):
                cloudai_files[path] = document
            else:
                found += [(path, name, table) for name, table in _tables(path, document, faults)]
    with faults.noting():
        found += cloudai.convert(cloudai_files, notes)
    tests, defined_in = [], dict[str, Path]()
    for path, name, table in found:
        with faults.noting(path):
            test = _written(path, name, table, faults)
            if not test.amends:
                if name in defined_in:
                    raise BadInput(f"{test.where} is also in {defined_in[name]}. Rename one.")
                defined_in[name] = path
            tests.append(test)
    return tests


def _written(path: Path, name: str, table: Table, faults: Faults) -> Written:
    where = f"{path}: tests.{name}"
    if not re.fullmatch(r"\w[\w.+-]{0,199}", name):
        faults.add(f"{path}: '{name}' cannot name a test. Use letters, digits and . _ + -", path)
    try:
        table = _normalised(table, "")
    except ValueError as error:
        raise BadInput(f"{where}: {error}.") from None
    test = Written(name, path, table)
    extends, abstract = listed(table.pop("extends", [])), table.pop("abstract", False)
    if not all(isinstance(parent, str) for parent in extends):
        raise BadInput(f'{where}.extends: should be a test\'s name, as in extends = "triad".')
    if not isinstance(abstract, bool):
        faults.add(f"{where}.abstract: should be true or false.", path)
    test.extends, test.abstract = [parent.strip() for parent in extends], abstract is True
    if "on" in table:
        test.sections = _sections(test, table.pop("on"), faults)
    for layer in (Layer(name, path, table), *test.sections):
        _check_skipping(layer, faults)
    return test


def _sections(test: Written, on: Any, faults: Faults) -> list[Layer]:
    if not isinstance(on, dict):
        raise BadInput(
            f"{test.where}.on: should hold keys for a cluster, as in on.alpha.modules = [...]. "
            "To keep a test to some clusters, use only_on."
        )
    sections = []
    for name, table in on.items():
        where = f"{test.where}.on.{toml_key(name)}"
        with faults.noting(test.source):
            try:
                place = Place.parse(name)
            except ValueError as error:
                raise BadInput(f"{where}: {error}.") from None
            if not isinstance(table, dict):
                raise BadInput(f"{where}: should hold a test's keys. To skip it there, set skip.")
            for key in sorted(table.keys() & {"extends", "abstract", "on"}):
                del table[key]
                faults.add(f"{where}.{key}: cannot differ between clusters.", test.source)
            sections.append(Layer(test.name, test.source, table, place))
    return sections


def _check_skipping(layer: Layer, faults: Faults) -> None:
    """Takes out what is wrong, so that the rest of the test can be checked."""
    table = layer.table
    skip = table.get("skip", False)
    if isinstance(skip, str) and skip.strip().lower() in ("true", "false"):
        table["skip"] = skip.strip().lower() == "true"
    elif not isinstance(skip, str | bool):
        del table["skip"]
        faults.add(f"{layer.where}.skip: should be a reason in quotes, or true.", layer.source)
    try:
        for name in listed(table.get("only_on", "any")) or [""]:
            Place.parse(name if isinstance(name, str) else "")
    except ValueError as error:
        del table["only_on"]
        faults.add(f"{layer.where}.only_on: each {error}.", layer.source)


def _tables(path: Path, document: Table, faults: Faults) -> Iterator[tuple[str, Table]]:
    for key, tests in document.items():
        if key.lower() == "tests":
            yield from _flattened(path, "", tests, faults)
        else:
            mend = did_you_mean(key, ["tests"]) or " A test starts with [tests.NAME]."
            faults.add(f"{path}: {key}: unknown key.{mend}", path)


def _flattened(path: Path, prefix: str, tables: Any, faults: Faults) -> Iterator[tuple[str, Table]]:
    """[tests.osu.latency] means the same as [tests."osu.latency"]."""
    if not _holds_tables(tables):
        faults.add(f"{path}: tests: give each test a table of its own, as in [tests.NAME].", path)
    for name, table in tables.items() if isinstance(tables, dict) else ():
        if not isinstance(table, dict):
            continue
        if table and _holds_tables(table) and not any(map(_is_test_key, table.items())):
            yield from _flattened(path, f"{prefix}{name}.", table, faults)
        else:
            yield prefix + name, table


def _holds_tables(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(item, dict) for item in value.values())


def _is_test_key(item: tuple[str, Table]) -> bool:
    key, table = item
    if key.lower() == "on":  # [tests.power.on], with a command, is a test of its own
        return _holds_tables(table)
    return key.lower() in _TEST_KEYS


def _normalised(value: Any, key: str) -> Any:
    """Our keys in one spelling, and only values that JSON can store."""
    if isinstance(value, dict):
        if key in _TABLES_WITH_USERS_KEYS:
            return {name: _normalised(item, "") for name, item in value.items()}
        folded = tomlfile.fold_keys(value)
        if key == "stages":  # by their names
            return {name: _normalised(item, "") for name, item in folded.items()}
        return {name: _normalised(item, name) for name, item in folded.items()}
    if isinstance(value, list):
        return [_normalised(item, "") for item in value]
    if isinstance(value, str) and key in ("extra_args", "launch_args"):
        return shlex.split(value)  # before ${name} is filled in, so that a value stays one word
    if isinstance(value, str) and key in _SHORTHAND_FOR:
        return {_SHORTHAND_FOR[key]: value}
    return str(value) if isinstance(value, datetime.date | datetime.time) else value
