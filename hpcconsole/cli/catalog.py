"""list."""

from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from hpcconsole.api import Client
from hpcconsole.base.errors import Unreachable
from hpcconsole.base.text import one_line
from hpcconsole.catalog import select
from hpcconsole.catalog.origins import is_layered, origins, overrides
from hpcconsole.catalog.tests import Case, Test
from hpcconsole.cli.terminal import say, say_json_list, say_table, warn

_MOST_EXPLAINED_UNASKED = 100


def cases(client: Client, args: Namespace) -> int:

    axes = select.parse_settings(args.set)
    catalog = client.catalog(offline=not args.explain)
    try:
        found = select.select(catalog, args.selectors, args.tag, axes)
    except Unreachable as error:
        warn(f"{error}\nSo its default partition is not known. Pass --partition.")
        catalog = client.catalog(most_notes=0, offline=True)
        found = select.select(catalog, args.selectors, args.tag, axes)
    if args.json:
        say_json_list(_as_json(found, explained=args.explain))
    elif args.explain:
        _explain(found)
    else:
        tests = {case.test for case in found}
        about = {test: _about(test) for test in tests}
        say_table([(case.id, about[case.test]) for case in found], most=40)
        if any(map(is_layered, tests)):
            warn("Some keys come from `on` or `extends`. --explain shows what they come to.")
    return 0


def _about(test: Test) -> str:
    skip = test.table.get("skip") if is_layered(test) else ""
    return one_line(f"Skipped: {skip}" if skip else test.label.description)


def _likeness(case: Case) -> Hashable:
    """Equal for cases that differ only by their matrix, and so have the same keys."""
    return case.test, tuple(overrides(case.test, case.params).items())


def _as_json(found: Sequence[Case], *, explained: bool) -> Iterator[dict[str, Any]]:
    """Unasked, only a small matrix has `keys`, which each of its cases repeats."""
    sizes = Counter(case.test for case in found)
    keys: dict[Hashable, dict[str, Any]] = {}
    for case in found:
        test = case.test
        fields = {
            "id": case.id,
            "test": test.name,
            "params": case.params,
            "tags": test.label.tags,
            "description": test.label.description,
            "file": str(test.source),
        }
        if explained or (is_layered(test) and sizes[test] <= _MOST_EXPLAINED_UNASKED):
            if (likeness := _likeness(case)) not in keys:
                keys[likeness] = _keys_as_json(case)
            fields["keys"] = keys[likeness]
        yield fields


def _keys_as_json(case: Case) -> dict[str, Any]:
    return {
        each.key: {"value": each.value, "from": each.heading, "file": str(each.file or "")}
        for each in origins(case.test, case.params)
    }


def _explain(found: Sequence[Case]) -> None:
    alike: dict[Hashable, list[Case]] = defaultdict(list)
    for case in found:
        alike[_likeness(case)].append(case)
    for number, same in enumerate(alike.values()):
        first = same[0]
        if number:
            say("")
        say(first.id + (f" and {len(same) - 1:,} more" if len(same) > 1 else ""))
        say_table(
            [(f"  {each.line}", each.note) for each in origins(first.test, first.params)], most=60
        )
