"""The catalog as the Tests screen shows it."""

from collections import defaultdict

import tomli_w

from hpcconsole.catalog.load import BUILTIN, Catalog
from hpcconsole.catalog.origins import is_layered, origins
from hpcconsole.catalog.select import cases_of
from hpcconsole.catalog.tests import Case, Test
from hpcconsole.tui.widgets.base import Piece


def offered(catalog: Catalog) -> list[Case]:
    """Those of --tests, the user's own, the smoke tests, OSU and the rest. Admin tests go last."""

    def rank(test: Test) -> tuple[int, bool, int]:
        if test.name in catalog.given:
            return 0, test.label.admin, 0
        if not test.source.is_relative_to(BUILTIN):
            return 1, test.label.admin, 0
        family = test.name.partition(".")[0]
        return 2, test.label.admin, {"smoke": 0, "osu": 1}.get(family, 2)

    return [case for test in sorted(catalog.tests.values(), key=rank) for case in cases_of(test)]


def definition(test: Test) -> list[Piece]:
    apart = ("description", "tags", "command")
    table = {key: value for key, value in test.table.items() if key not in apart}
    text = tomli_w.dumps(table, multiline_strings=True).replace("\n\n[", "\n[")
    command = test.first.command
    if test.first.skip:
        command = f"Skipped: {test.first.skip}"
    if is_layered(test):
        text = _with_origins(test)
    pieces = [
        ("", test.label.description),
        ("log", command.strip()),  # as bash will see it, without TOML's escapes
        ("fact", text.strip()),
        ("muted", "built in" if test.source.is_relative_to(BUILTIN) else str(test.source)),
    ]
    return [(style, text) for style, text in pieces if text]


def _with_origins(test: Test) -> str:
    """Its keys, under the tables that they come from."""
    by_table = defaultdict(list)
    for origin in origins(test):
        by_table[origin.note].append(origin.line)
    return "\n".join(f"# {note}\n" + "\n".join(lines) for note, lines in by_table.items())
