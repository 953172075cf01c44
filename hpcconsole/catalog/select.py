"""From selectors, tags and --set to cases."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product
from math import prod

from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.base.plugins import READERS
from hpcconsole.catalog.fields import settable, variable
from hpcconsole.catalog.ids import split_id
from hpcconsole.catalog.load import MAX_CASES, Catalog, check_needs
from hpcconsole.catalog.tests import Case, Test

Axes = Mapping[str, Sequence[str]]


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
    """With `to_run`, admin tests must be asked for, and no selector means the default set."""
    picks: list[tuple[Test, Axes, tuple[str, ...]]] = []
    for selector in selectors:
        name, params, nodes = split_id(selector)
        tests = _named(catalog, name)
        if to_run and not all(test.first.admin for test in tests):
            tests = [test for test in tests if not test.first.admin]
        try:
            hosts = hostlist.expand(nodes)
        except ValueError as error:
            raise BadInput(f"{selector}: {error}.") from None
        for key in params:
            _check_key(key)
        picks += [(test, {key: [value] for key, value in params.items()}, hosts) for test in tests]
    if not selectors:
        picks = [(test, {}, ()) for test in _unnamed(catalog, bool(tags), to_run)]
    wanted = {tag.lower() for tag in tags}
    if wanted:
        picks = [pick for pick in picks if wanted <= {tag.lower() for tag in pick[0].first.tags}]
    if not picks:
        known = {tag for test in catalog.tests.values() for tag in test.first.tags}
        raise BadInput(
            f"No selected test is tagged {' and '.join(tags)}. Tags: {', '.join(sorted(known))}."
            if tags
            else "Only admin tests were given, and those run only by name."
        )
    picks = [(test, {**test.axes, **own, **(settings or {})}, at) for test, own, at in picks]
    check_size(sum(prod(map(len, axes.values())) for _, axes, _ in picks))
    cases = [case for pick in picks for case in cases_of(*pick)]
    return list({case.id: case for case in cases}.values()) if len(selectors) > 1 else cases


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
        for name in case.spec.needs if "needs" in case.test.table else ():
            graph[case.test.name].add(name)
            if name in catalog.tests and name not in present:
                present.add(name)
                needed = list(cases_of(catalog.tests[name]))
                added[:0] = needed
                unread += needed
    check_needs(graph, catalog.tests)  # --set can make a name that the file did not hold
    check_size(len(added) + len(cases))
    for name in sorted(present & catalog.tests.keys()):
        _check_readers(catalog.tests[name])
    return [*added, *cases]


def _check_readers(test: Test) -> None:
    """Finds a broken reader before a job has run for nothing."""
    for program in test.first.programs:
        if program.reader:
            READERS.load(program.reader)


def unused_parameters(cases: Sequence[Case]) -> list[str]:
    """Parameters that no test mentions: typos, or variables for a script to read."""
    uses = {(case.test, key) for case in cases for key in case.params}
    return sorted({key for _, key in uses} - {key for test, key in uses if test.takes(key)})


def _named(catalog: Catalog, pattern: str) -> list[Test]:
    if pattern in catalog.tests:
        return [catalog.tests[pattern]]
    tests = [t for name, t in catalog.tests.items() if fnmatchcase(name.lower(), pattern.lower())]
    tests = tests or [t for name, t in catalog.tests.items() if name.startswith(f"{pattern}.")]
    if not tests:
        mend = did_you_mean(pattern, catalog.tests) or " `hpcconsole list` shows them all."
        if pattern.endswith(".toml") or "/" in pattern:
            mend = f" To load a file, pass --tests {pattern}."
        raise BadInput(f"No test matches '{pattern}'.{mend}")
    return tests


def _unnamed(catalog: Catalog, tagged: bool, to_run: bool) -> list[Test]:
    tests = [catalog.tests[name] for name in catalog.given or catalog.tests]
    if to_run and not catalog.given and not tagged:
        tests = [test for test in tests if "smoke" in map(str.lower, test.first.tags)]
    return [test for test in tests if not (to_run and test.first.admin)]


def cases_of(test: Test, axes: Axes | None = None, nodes: tuple[str, ...] = ()) -> Iterator[Case]:
    axes = test.axes if axes is None else axes
    keys = sorted(axes)
    for values in product(*(axes[key] for key in keys)):
        yield Case(test, dict(zip(keys, values, strict=True)), nodes)
