"""Finds test files and turns them into checked tests."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.faults import Faults
from hpcconsole.base.text import either
from hpcconsole.base.tomlfile import Table
from hpcconsole.catalog.checking import MAX_CASES as MAX_CASES
from hpcconsole.catalog.checking import check, unknown_clusters
from hpcconsole.catalog.checking import check_needs as check_needs
from hpcconsole.catalog.layered import LayeredTest, Recipe
from hpcconsole.catalog.layers import Layer
from hpcconsole.catalog.lineage import Lineage
from hpcconsole.catalog.site import Site
from hpcconsole.catalog.tests import Label, Test
from hpcconsole.catalog.written import Written, files_under, read_all

BUILTIN = Path(__file__).parent / "builtin"


@dataclass
class Catalog:
    tests: dict[str, Test] = field(default_factory=dict)
    given: list[str] = field(default_factory=list)
    """The tests that came through --tests."""
    notes: list[str] = field(default_factory=list)
    """What a file asked for that cannot be honoured."""


def load(
    given: Sequence[Path] = (),
    site: Callable[[], Site] = Site,
    config: Path | None = None,
    later: Sequence[Path] = (),
) -> Catalog:
    """The built-in tests, then the site's, the user's and the given ones. A later name wins.

    `site` is called only if a test names a cluster. `config` is as for `paths.config_files`.
    `later` are more files, which may replace the given ones' tests.
    """
    catalog, faults = Catalog(), Faults()
    for path in files_under(BUILTIN):
        catalog.tests |= _built_in_tests(path)
    folders = [file.parent / "tests" for file in paths.config_files(config)]
    written = []
    for folder in filter(Path.is_dir, folders):
        written += read_all(files_under(folder), catalog.notes, faults)
    given_tests = _read_given(given, catalog.notes, faults)
    given_tests += _read_given(later, catalog.notes, faults)
    lineage = Lineage(dict(catalog.tests), written + given_tests)
    sections = [layer for each in written + given_tests for layer in each.sections]
    names_a_cluster = sections or any("only_on" in each.table for each in lineage.latest.values())
    own = _made(lineage, site() if names_a_cluster else Site(), catalog, faults)
    catalog.given = list(dict.fromkeys(each.name for each in given_tests if each.name in own))
    # The built-in ones are checked by the project's tests.
    to_check = [test for test in own.values() if not _is_built_in(test)]
    graph = {test.name: check(test, faults) for test in to_check}
    if any(graph.values()):
        for name, test in catalog.tests.items():
            if name not in graph and "needs" in test.table:
                graph[name] = check(test, faults)
        with faults.noting():
            check_needs(graph, catalog.tests)
    faults.refuse()
    if given and not catalog.given:
        raise BadInput(
            f"No tests in {', '.join(map(str, given))}. A test starts with [tests.NAME]."
        )
    return catalog


def _is_built_in(test: Test) -> bool:
    return test.source.is_relative_to(BUILTIN) and not isinstance(test, LayeredTest)


def _read_given(given: Sequence[Path], notes: list[str], faults: Faults) -> list[Written]:
    files = []
    for path in given:
        if path.exists():
            files += files_under(path)
        else:
            faults.add(f"{path}: no such file or folder.")
    return read_all(files, notes, faults)


def _made(lineage: Lineage, site: Site, catalog: Catalog, faults: Faults) -> dict[str, Test]:
    """Adds the written tests to the catalog, and returns them."""
    tests: dict[str, Test] = {}
    layers: list[Layer] = []
    for name, written in lineage.latest.items():
        with faults.noting(written.source):
            if lineage.is_plain(written) and not written.abstract:
                tests[name] = Test(name, written.source, written.table)
                continue
            recipe = Recipe(name, written.source, lineage.layers(written), site)
            layers += recipe.layers
            if written.amends and not _has_a_program(recipe):
                mend = did_you_mean(name, lineage.names - {name})
                catalog.notes.append(f"{written.where}: there is no such test to add to.{mend}")
            elif written.abstract:
                catalog.tests.pop(name, None)
            else:
                tests[name] = recipe.usual()
    catalog.tests |= tests
    catalog.notes += unknown_clusters(layers, site)
    if site.known and site.cluster not in site.known:
        catalog.notes.append(
            f"No cluster is chosen, so nothing under `on` for {either(site.known)} applies. "
            "Pass --cluster NAME."
        )
    return tests


def _has_a_program(recipe: Recipe) -> bool:
    return any(layer.table.keys() & {"command", "osu", "stages"} for layer in recipe.layers)


class _BuiltInTest(Test):
    """Its file is parsed only once one of its tests is used: most runs need one file of many."""

    def __init__(self, name: str, source: Path, parse: Callable[[], dict[str, Table]]) -> None:
        self.name, self.source, self._specs = name, source, {}
        self._parse = parse

    @cached_property
    def table(self) -> Table:  # type: ignore[override]
        return self._parse()[self.name]

    @cached_property
    def label(self) -> Label:
        """As written, so that a listing need not validate the whole suite."""
        get = self.table.get
        return Label(get("description", ""), tuple(get("tags", ())), get("admin", False))


def built_in_table(source: Path, name: str) -> Table | None:
    """As it is shipped, without what the user's files add to it."""
    test = _built_in_tests(source).get(name) if source.is_file() else None
    return test.table if test else None


def _built_in_tests(path: Path) -> dict[str, Test]:
    """Each has to begin with a line such as [tests."smoke.job"], and be whole: no `extends`."""

    @cache
    def parse() -> dict[str, Table]:
        faults = Faults()
        tables = {test.name: test.table for test in read_all([path], [], faults)}
        faults.refuse()
        return tables

    names = re.findall(r'(?m)^\[tests\."([^"]+)"\]', path.read_text("utf-8"))
    return {name: _BuiltInTest(name, path, parse) for name in names}
