"""Which tests a check runs, on what, and in which order."""

from collections.abc import Collection, Sequence
from enum import IntEnum

from hpcconsole.base.each import ALL, NODE, PAIR
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog import select
from hpcconsole.catalog.ids import split_id
from hpcconsole.catalog.load import Catalog
from hpcconsole.catalog.spec import Spec
from hpcconsole.catalog.tests import Axes, Case

_TAGS = {"quick": {"check"}, "full": {"check", "check-full"}, "burn": {"check", "check-burn"}}


class Phase(IntEnum):
    """Cheap tests go first, so that a bad node is known before it can spoil a larger one."""

    NODES = 0
    PAIRS = 1
    GROUPS = 2
    ALL = 3


def cases_at(
    catalog: Catalog,
    level: str,
    selectors: Sequence[str] = (),
    tags: Sequence[str] = (),
    settings: Axes | None = None,
    also: Collection[str] = (),
) -> list[Case]:
    """The cases of the level's tests, and `also` of those named. Selectors and tags narrow them.

    A parameter goes only to the tests that take it, if any does: the others keep their ids, and
    so can still be held against earlier checks.
    """
    chosen = [
        case
        for case in select.select(catalog, selectors or ["*"], tags, to_run=True)
        if _TAGS[level] & {tag.lower() for tag in case.test.label.tags} or case.test.name in also
    ]
    if not chosen:
        raise BadInput(
            f"No selected test is tagged {' or '.join(sorted(_TAGS[level]))}. "
            "`hpcconsole list --tag check` shows those that are, and `run` runs any other."
        )
    settings = settings or {}
    taken = {key for key in settings if any(case.test.takes(key) for case in chosen)}
    cases: dict[str, Case] = {}
    for case in chosen:
        axes: dict[str, Sequence[str]] = {key: [value] for key, value in case.params.items()}
        axes |= {k: v for k, v in settings.items() if k not in taken or case.test.takes(k)}
        cases |= {each.id: each for each in select.cases_of(case.test, axes, case.nodes)}
    return list(cases.values())


def variants_to_add(cases: Sequence[Case], ids: Collection[str], given: Axes) -> list[Case]:
    """The cases with these ids, where their tests are among `cases` with other parameters.

    What is `given` with --set takes the place of an id's own value.
    """
    tests = {case.test.name: case.test for case in cases}
    known = {case.id for case in cases}
    found: dict[str, Case] = {}
    for name, params, _ in map(split_id, sorted(set(ids) - known)):
        if name in tests:
            axes = {key: [value] for key, value in params.items()}
            axes |= {key: list(given[key]) for key in params.keys() & given.keys()}
            found |= {case.id: case for case in select.cases_of(tests[name], axes)}
    return [case for case in found.values() if case.id not in known]


def each_in_a_check(spec: Spec) -> str:
    """For a test with no `each`: as many nodes as it asks for, all over the machine.

    Nothing for one that runs once, since it is no plain job or must not run beside itself.
    """
    if spec.where != "job" or any(program.components for program in spec.programs):
        return ""
    width = max(program.resources.node_count for program in spec.programs)
    if width == 1:
        return NODE
    if spec.max_parallel == 1:
        return ""
    return PAIR if width == 2 else str(width)


def phase_of(each: str) -> Phase:
    if each == ALL:
        return Phase.ALL
    if each == PAIR:
        return Phase.PAIRS
    return Phase.GROUPS if each.isdecimal() else Phase.NODES


def fewest_nodes(each: str) -> int:
    """That a sweep of this kind can do with."""
    if each.isdecimal():
        return int(each)
    return 2 if each in (PAIR, ALL) else 1
