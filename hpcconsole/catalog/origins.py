"""What each key of a test came to, and where that is written."""

from pathlib import Path
from typing import Any, NamedTuple

from hpcconsole.base import tomlfile
from hpcconsole.base.text import one_line
from hpcconsole.catalog.layered import LayeredTest
from hpcconsole.catalog.layers import KeyPath, Layer, leaves, toml_key, toml_value
from hpcconsole.catalog.load import BUILTIN
from hpcconsole.catalog.tests import Params, Test


class Origin(NamedTuple):
    key: str
    value: Any
    heading: str
    """Such as tests.triad.on.alpha. Or --set, which has no file."""
    file: Path | None

    @property
    def line(self) -> str:
        """Much as in TOML, and cut to one short line."""
        return one_line(f"{self.key} = {toml_value(self.value)}", 200)

    @property
    def note(self) -> str:
        if self.file is None:
            return self.heading
        file = "built in" if self.file.is_relative_to(BUILTIN) else self.file.name
        return f"{self.heading} ({file})"


def is_layered(test: Test) -> bool:
    """Whether it has keys from anywhere but its own table, here or on another cluster."""
    return isinstance(test, LayeredTest)


def origins(test: Test, params: Params | None = None) -> list[Origin]:
    """With `params`, a case's: those that are not from its matrix count as --set."""
    own = Layer(test.name, test.source, test.table)
    found = {}
    given = overrides(test, params or {})
    for path, value in leaves(test.filled_with(given)):
        if value == {}:
            continue
        layer = own
        if isinstance(test, LayeredTest):
            giver = test.merged.giver(path)
            if path == ("skip",) and not test.merged.table.get("skip"):
                giver = test.merged.giver(["only_on"])
            if path == ("command",) and test.skip:
                continue
            layer = giver or own
        found[path] = Origin(_key(test, path), value, layer.heading, layer.source)
    for name, value in given.items():
        path = test.path(name) or ("params", name)
        found.pop(("matrix", name), None)
        found[path] = Origin(_key(test, path), value, "--set", None)
    return list(found.values())


def overrides(test: Test, params: Params) -> dict[str, str]:
    return {name: value for name, value in params.items() if not test.has_value(name, value)}


def _key(test: Test, path: KeyPath) -> str:
    if path[0] == "stages" and len(path) > 1:
        path = ("stages", str(test.table["stages"][path[1]].get("name")), *path[2:])
    if path[0] == "files":
        return "files" + tomlfile.dotted(path[1:])
    return ".".join(toml_key(str(part)) for part in path)
