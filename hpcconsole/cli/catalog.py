"""list."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from hpcconsole.api import Client
from hpcconsole.base.errors import Unreachable
from hpcconsole.base.text import one_line
from hpcconsole.catalog import select
from hpcconsole.catalog.origins import is_layered, origins, overrides
from hpcconsole.catalog.tests import Case, Test
from hpcconsole.cli.terminal import say, say_json_list, say_table, warn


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
        say_json_list(_case_as_json(case, explained=args.explain) for case in found)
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


def _case_as_json(case: Case, *, explained: bool) -> dict[str, Any]:
    test = case.test
    fields = {
        "id": case.id,
        "test": test.name,
        "params": case.params,
        "tags": test.label.tags,
        "description": test.label.description,
        "file": str(test.source),
    }
    if explained or is_layered(test):
        fields["keys"] = {
            each.key: {"value": each.value, "from": each.heading, "file": str(each.file or "")}
            for each in origins(test, case.params)
        }
    return fields


def _explain(found: Sequence[Case]) -> None:
    """Cases that differ only by their matrix share a table."""
    alike: dict[tuple[Test, tuple[tuple[str, str], ...]], list[Case]] = defaultdict(list)
    for case in found:
        alike[case.test, tuple(overrides(case.test, case.params).items())].append(case)
    for number, same in enumerate(alike.values()):
        first = same[0]
        if number:
            say("")
        say(first.id + (f" and {len(same) - 1:,} more" if len(same) > 1 else ""))
        say_table(
            [(f"  {each.line}", each.note) for each in origins(first.test, first.params)], most=60
        )
