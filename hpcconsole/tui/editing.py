"""Opens a test's file in the user's editor."""

import os
import shlex
import subprocess
from pathlib import Path

import tomli_w
from textual.app import SuspendNotSupported

from hpcconsole.base import paths
from hpcconsole.base.errors import describe
from hpcconsole.base.tomlfile import Table
from hpcconsole.catalog.load import BUILTIN, built_in_table
from hpcconsole.tui.base_app import BaseApp


def edit(host: BaseApp, name: str, source: Path, table: Table) -> None:
    try:
        path = _own_copy(name, source, table) if source.is_relative_to(BUILTIN) else source
        editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
        failure = None
        with host.suspend():  # an exception inside would leave the console suspended
            try:
                subprocess.run([*editor, str(path)], check=False)
            except OSError as error:
                failure = error
        if failure:
            raise failure
    except (OSError, ValueError, SuspendNotSupported) as error:
        host.complain(f"Cannot edit: {describe(error)}. Check $EDITOR.")
        return
    if path != source:
        host.tell(f"{path} now stands in for the built-in {name}. Delete it to go back.")


def _own_copy(name: str, source: Path, table: Table) -> Path:
    """A built-in test is edited as a copy among the user's tests, where its name wins."""
    path = paths.config_files()[-1].parent / "tests" / f"{name}.toml"
    if not path.exists():
        table = built_in_table(source, name) or table
        if "files" in table:  # they stay beside the built-in file
            table = table | {"files": [str(source.parent / file) for file in table["files"]]}
        document = {"tests": {name: table}}
        path.parent.mkdir(parents=True, exist_ok=True)
        paths.write_whole(path, tomli_w.dumps(document, multiline_strings=True).encode())
    return path
