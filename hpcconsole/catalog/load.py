"""Finds test files and turns them into checked tests."""

import datetime
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from math import prod
from pathlib import Path
from typing import Any

from hpcconsole.base import paths, tomlfile
from hpcconsole.base.errors import BadInput, did_you_mean, in_file
from hpcconsole.base.plugins import BACKENDS, READERS, Registry
from hpcconsole.base.tomlfile import Table
from hpcconsole.catalog import cloudai
from hpcconsole.catalog.fields import settable
from hpcconsole.catalog.spec import Spec
from hpcconsole.catalog.tests import Label, Test

BUILTIN = Path(__file__).parent / "builtin"
MAX_CASES = 200_000
_SHORTHAND_FOR = {"osu": "benchmark", "container": "image"}
_TABLES_WITH_USERS_KEYS = {"env", "matrix", "params", "config", "metrics", "facts"}
_TEST_KEYS = Spec.model_fields.keys() - {"reader"}  # [tests.io.reader] is a test of its own


@dataclass
class Catalog:
    tests: dict[str, Test] = field(default_factory=dict)
    given: list[str] = field(default_factory=list)
    """The tests that came through --tests."""
    notes: list[str] = field(default_factory=list)
    """What a file asked for that cannot be honoured."""


def load(given: Sequence[Path] = ()) -> Catalog:
    """The built-in tests, then the site's, the user's and the given ones. A later name wins."""
    catalog = Catalog()
    folders = [folder / "tests" for folder in paths.config_folders()]
    for path in _files(BUILTIN):
        catalog.tests |= _built_in_tests(path)
    for folder in filter(Path.is_dir, folders):
        catalog.tests |= _read_all(_files(folder), catalog.notes)
    for path in given:
        if not path.exists():
            raise BadInput(f"{path}: no such file or folder.")
    given_tests = _read_all([file for path in given for file in _files(path)], catalog.notes)
    if given and not given_tests:
        raise BadInput(
            f"No tests in {', '.join(map(str, given))}. A test starts with [tests.NAME]."
        )
    catalog.tests |= given_tests
    catalog.given = list(given_tests)
    # The built-in ones are checked by the project's tests.
    others = [test for test in catalog.tests.values() if not test.source.is_relative_to(BUILTIN)]
    for test in others:
        with in_file(test.source):
            _check(test)
    if any("needs" in test.table for test in others):
        graph = {
            name: {need for spec in _samples(test) for need in spec.needs}
            for name, test in catalog.tests.items()
            if "needs" in test.table
        }
        check_needs(graph, catalog.tests)
    return catalog


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path.resolve()]
    found = []
    for folder, folders, names in os.walk(path.resolve()):
        folders[:] = [name for name in folders if not name.startswith(".")]
        visible = (name for name in names if not name.startswith("."))
        found += [Path(folder, name) for name in visible if name.lower().endswith(".toml")]
    return sorted(found)


class _BuiltInTest(Test):
    """Its file is parsed only once one of its tests is used: most runs need one file of many."""

    def __init__(self, name: str, source: Path, parse: Callable[[], dict[str, Test]]) -> None:
        self.name, self.source, self._specs = name, source, {}
        self._parse = parse

    @cached_property
    def table(self) -> Table:  # type: ignore[override]
        return self._parse()[self.name].table

    @cached_property
    def label(self) -> Label:
        """As written, so that a listing need not validate the whole suite."""
        get = self.table.get
        return Label(get("description", ""), tuple(get("tags", ())), get("admin", False))


def _built_in_tests(path: Path) -> dict[str, Test]:
    """Each has to begin with a line such as [tests."smoke.job"]."""
    names = re.findall(r'(?m)^\[tests\."([^"]+)"\]', path.read_text("utf-8"))
    parse = cache(lambda: _read_all([path], []))
    return {name: _BuiltInTest(name, path, parse) for name in names}


def _read_all(files: list[Path], notes: list[str]) -> dict[str, Test]:
    found: list[tuple[Path, str, Table]] = []
    cloudai_files = {}
    for path in dict.fromkeys(files):
        with in_file(path):
            document = tomlfile.read(path)
            if cloudai.recognises(document):
                cloudai_files[path] = document
            else:
                found += [(path, name, table) for name, table in _tables(path, document)]
    found += cloudai.convert(cloudai_files, notes)
    tests: dict[str, Test] = {}
    for path, name, table in found:
        with in_file(path):
            if name in tests:
                raise BadInput(f"{path}: tests.{name} is also in {tests[name].source}. Rename one.")
            tests[name] = _test(path, name, table)
    return tests


def _test(path: Path, name: str, table: Table) -> Test:
    if not re.fullmatch(r"\w[\w.+-]{0,199}", name):
        raise BadInput(f"{path}: '{name}' cannot name a test. Use letters, digits and . _ + -")
    try:
        return Test(name, path, _normalised(table, ""))
    except ValueError as error:
        raise BadInput(f"{path}: tests.{name}: {error}.") from None


def _tables(path: Path, document: Table) -> Iterator[tuple[str, Table]]:
    for key, tests in document.items():
        if key.lower() != "tests":
            mend = did_you_mean(key, ["tests"]) or " A test starts with [tests.NAME]."
            raise BadInput(f"{path}: {key}: unknown key.{mend}")
        yield from _flattened(path, "", tests)


def _flattened(path: Path, prefix: str, tables: Any) -> Iterator[tuple[str, Table]]:
    """[tests.osu.latency] means the same as [tests."osu.latency"]."""
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise BadInput(f"{path}: tests: give each test a table of its own, as in [tests.NAME].")
    for name, table in tables.items():
        nested = table and all(isinstance(value, dict) for value in table.values())
        if nested and not any(key.lower() in _TEST_KEYS for key in table):
            yield from _flattened(path, f"{prefix}{name}.", table)
        else:
            yield prefix + name, table


def _normalised(value: Any, key: str) -> Any:
    """Our keys in one spelling, and only values that JSON can store."""
    if isinstance(value, dict):
        if key in _TABLES_WITH_USERS_KEYS:
            return {name: _normalised(item, "") for name, item in value.items()}
        return {name: _normalised(item, name) for name, item in tomlfile.fold_keys(value).items()}
    if isinstance(value, list):
        return [_normalised(item, "") for item in value]
    if isinstance(value, str) and key in ("extra_args", "launch_args"):
        return shlex.split(value)  # before ${name} is filled in, so that a value stays one word
    if isinstance(value, str) and key in _SHORTHAND_FOR:
        return {_SHORTHAND_FOR[key]: value}
    return str(value) if isinstance(value, datetime.date | datetime.time) else value


def _check(test: Test) -> None:
    size = prod(map(len, test.axes.values()))
    if size > MAX_CASES:
        raise BadInput(f"{test.where}.matrix: {size:,} cases; the limit is {MAX_CASES:,}.")
    names = set(test.defaults)
    for spec in _samples(test):
        names.update(name for program in spec.programs for name in program.env)
        for scheduler in spec.requires.scheduler:
            _check_name(BACKENDS, scheduler, f"{test.where}.requires.scheduler")
        for program in spec.programs:
            if program.reader:
                _check_name(READERS, program.reader.name, f"{test.where}.reader")
    try:
        for name in sorted(names):
            settable(name)
    except ValueError as error:
        raise BadInput(f"{test.where}: {error}.") from None


def _check_name(registry: Registry, name: str, where: str) -> None:
    """Not in the schema: a stored run must open after a package has been uninstalled."""
    try:
        registry.check(name)
    except ValueError as error:
        raise BadInput(f"{where}: {error}.") from None


def _samples(test: Test) -> Iterator[Spec]:
    """Each value of each axis once. Their combinations are checked when they are run."""
    for turn in range(max(map(len, test.axes.values()), default=1)):
        yield test.spec({key: values[turn % len(values)] for key, values in test.axes.items()})


def check_needs(graph: Mapping[str, Set[str]], tests: Mapping[str, Test]) -> None:
    """Refuses a need that names no test, or that leads back to its own test."""
    for name, needs in graph.items():
        for need in sorted(needs):
            if need not in tests:
                mend = did_you_mean(need, tests)
                with in_file(tests[name].source):
                    raise BadInput(f"{tests[name].where}.needs: there is no test '{need}'.{mend}")
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        first, links = tests[cycle[0]], " needs ".join(cycle)
        with in_file(first.source):
            raise BadInput(f"{first.where}.needs: a cycle: {links}. Remove one link.") from None
