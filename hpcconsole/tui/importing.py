"""`O` on History: a bundle, or benchmarks' outputs, as a run."""

import glob
import os
import shlex
from pathlib import Path

from hpcconsole.api.options import parse_fields, yes_or_no
from hpcconsole.base.errors import BadInput
from hpcconsole.tui.dialogs import Form
from hpcconsole.tui.host import Host

_FIELDS = {
    "Files": ("", "(a bundle, or outputs such as results/*.txt)"),
    "Each node": ("", "(yes, if each file is named for the node that it is of)"),
    "Reader": ("", "(such as hpl; else it is told from the text)"),
    "Threshold": ("", "(such as 5%; else it is fitted to the noise)"),
}


def ask(host: Host) -> None:
    def start(values: list[str] | None) -> None:
        if values:
            host.background(
                lambda: _imported(host, values),
                lambda run_id: host.open_run(run_id, lambda: host.show("results")),
            )

    host.push_screen(Form("Import", _FIELDS, verb="import"), start)


def _imported(host: Host, values: list[str]) -> str:
    """Returns the new run's id."""
    files, each_node, reader, threshold = map(str.strip, values)
    try:
        is_sweep = yes_or_no(each_node or "no")
    except ValueError as error:
        raise BadInput(f"Each node: {error}.") from None
    least = parse_fields({"threshold": threshold}).get("threshold")
    runs = host.session.client.runs
    return runs.import_files(_paths(files), reader=reader, each_node=is_sweep, threshold=least).id


def _paths(typed: str) -> list[Path]:
    """As a shell would expand them. One path needs no quotes around its spaces."""
    if not typed:
        raise BadInput("Files: name a file to import.")
    try:
        words = [typed] if os.path.exists(os.path.expanduser(typed)) else shlex.split(typed)
    except ValueError as error:
        raise BadInput(f"Files: {error}.") from None
    patterns = map(os.path.expanduser, words)
    return [Path(path) for each in patterns for path in sorted(glob.glob(each)) or [each]]
