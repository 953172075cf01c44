"""From selectors, tags and --set to cases."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product
from math import prod
from typing import NamedTuple

from hpcconsole import config
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.plugins import READERS
from hpcconsole.catalog.fields import settable, variable
from hpcconsole.catalog.ids import split_id
from hpcconsole.catalog.load import MAX_CASES, Catalog, check_needs
from hpcconsole.catalog.resources import Resources
from hpcconsole.catalog.tests import Axes, Case, Test


class _Pick(NamedTuple):
    test: Test
    axes: Axes
    nodes: tuple[str, ...]


def parse_settings(words: Iterable[str]) -> dict[str, list[str]]:
    """KEY=VALUE words as axes: a key given twice has two values."""
    axes: dict[str, list[str]] = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise BadInput(f"'{word}' sets nothing. Write KEY=VALUE, as in threads=8.")
        _check_key(key)
        if value not in axes.setdefault(key, []):
            axes[key].append(value)
    return axes


def _check_key(key: str) -> None:
    try:
        for part in key.split("."):
            settable(variable(part))
    except ValueError as error:
        raise BadInput(f"Cannot set '{key}': {error}.") from None


def select(
    catalog: Catalog,
    selectors: Sequence[str],
    tags: Sequence[str] = (),
    settings: Axes | None = None,
    *,
    to_run: bool = False,
) -> list[Case]:
    """The cases that are asked for.

    With `to_run`, admin tests count only by name, and no selector means the smoke tests.
    """
    if selectors:
        picks = [pick for each in selectors for pick in _picks(catalog, each, to_run=to_run)]
    else:
        picks = [_Pick(test, {}, ()) for test in _by_default(catalog, tags, to_run=to_run)]
    picks = [
        _Pick(test, axes, pick.nodes)
        for pick in picks
        for test, axes in pick.test.variants({**pick.axes, **(settings or {})})
    ]
    if tags:
        wanted = {tag.lower() for tag in tags}
        picks = [pick for pick in picks if wanted <= _tags_of(pick.test)]
    if not picks:
        raise _nothing_selected(catalog, tags)
    check_size(sum(prod(map(len, pick.axes.values())) for pick in picks))
    cases = [case for pick in picks for case in _cases(pick)]
    if len(selectors) > 1:  # they may overlap
        return list({case.id: case for case in cases}.values())
    return cases


def _picks(catalog: Catalog, selector: str, *, to_run: bool) -> list[_Pick]:
    name, params, nodes = split_id(selector)
    tests = _named(catalog, name)
    if to_run and not all(test.label.admin for test in tests):
        tests = [test for test in tests if not test.label.admin]
    try:
        hosts = hostlist.expand(nodes)
    except ValueError as error:
        raise BadInput(f"{selector}: {error}.") from None
    for key in params:
        _check_key(key)
    axes = {key: [value] for key, value in params.items()}
    return [_Pick(test, axes, hosts) for test in tests]


def _tags_of(test: Test) -> set[str]:
    return {tag.lower() for tag in test.label.tags}


def _nothing_selected(catalog: Catalog, tags: Sequence[str]) -> BadInput:
    if not tags:
        return BadInput("Only admin tests were given, and those run only by name.")
    known = sorted({tag for test in catalog.tests.values() for tag in test.label.tags})
    return BadInput(f"No selected test is tagged {' and '.join(tags)}. Tags: {', '.join(known)}.")


def check_size(cases: int) -> None:
    if cases > MAX_CASES:
        raise BadInput(f"That is {cases:,} cases; the limit is {MAX_CASES:,}. Select fewer.")


def with_needs(catalog: Catalog, cases: Sequence[Case]) -> list[Case]:
    """The cases, after those of the tests that they need and that were not selected."""
    present = {case.test.name for case in cases}
    graph: dict[str, set[str]] = defaultdict(set)
    added: list[Case] = []
    unread = deque(cases)
    while unread:
        case = unread.popleft()
        if "needs" not in case.test.table:
            continue  # without building its spec, which would be slow for 100,000 cases
        for name in case.spec.needs:
            graph[case.test.name].add(name)
            if name in catalog.tests and name not in present:
                present.add(name)
                needed = list(cases_of(catalog.tests[name]))
                added = needed + added
                unread += needed
    check_needs(graph, catalog.tests)  # --set can make a name that the file did not hold
    check_size(len(added) + len(cases))
    for test in dict.fromkeys(case.test for case in (*added, *cases)):
        _check_readers(test)
    return [*added, *cases]


def _check_readers(test: Test) -> None:
    """Finds a broken reader before a job has run for nothing."""
    for program in test.first.programs:
        if program.reader:
            READERS.load(program.reader.name)


def unused_parameters(cases: Sequence[Case]) -> list[str]:
    """Parameters that no test mentions: typos, or variables for a script to read."""
    uses = {(case.test, key) for case in cases for key in case.params}
    given = {key for _, key in uses}
    taken = {key for test, key in uses if test.takes(key)}
    return sorted(given - taken)


def unused_warning(name: str, tests: Iterable[Test]) -> str:
    text = f"No selected test mentions '{name}'; it only becomes an environment variable."
    if name in config.KEYS:
        return f"{text} As a key of the cluster, it is --{name.replace('_', '-')}."
    known = {key for test in tests for key in (*test.defaults, *test.axes)}
    return text + did_you_mean(name, [*known, *Resources.model_fields])


def _named(catalog: Catalog, pattern: str) -> list[Test]:
    if pattern in catalog.tests:
        return [catalog.tests[pattern]]
    names = [name for name in catalog.tests if fnmatchcase(name.lower(), pattern.lower())]
    if not names:  # osu means osu.*
        names = [name for name in catalog.tests if name.startswith(f"{pattern}.")]
    if not names:
        mend = did_you_mean(pattern, catalog.tests) or " `hpcconsole list` shows them all."
        if pattern.endswith(".toml") or "/" in pattern:
            mend = f" To load a file, pass --tests {pattern}."
        raise BadInput(f"No test matches '{pattern}'.{mend}")
    return [catalog.tests[name] for name in names]


def _by_default(catalog: Catalog, tags: Sequence[str], *, to_run: bool) -> list[Test]:
    """The tests that are meant when no selector is given."""
    tests = [catalog.tests[name] for name in catalog.given or catalog.tests]
    if not to_run:
        return tests
    if not catalog.given and not tags:
        tests = [test for test in tests if "smoke" in _tags_of(test)]
    return [test for test in tests if not test.label.admin]


def cases_of(test: Test, given: Axes | None = None, nodes: tuple[str, ...] = ()) -> Iterator[Case]:
    """With the given axes in place of its own of the same names."""
    for variant, axes in test.variants(given or {}):
        yield from _cases(_Pick(variant, axes, nodes))


def _cases(pick: _Pick) -> Iterator[Case]:
    test, axes, nodes = pick
    keys = sorted(axes)
    for values in product(*(axes[key] for key in keys)):
        yield Case(test, dict(zip(keys, values, strict=True)), nodes)
