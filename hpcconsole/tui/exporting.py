"""`e`: a run as a file."""

import os
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from hpcconsole.tui.dialogs import Form, Pick
from hpcconsole.tui.host import Host


class _Choice(NamedTuple):
    format: str
    table: str
    all_attempts: bool = False
    params: bool = False


_REFERENCES = "References: `on` lines that pin what it measured"
_EXPORTS = {
    "CSV: results, a row a case": _Choice("csv", "results"),
    "CSV: metrics, a row a number": _Choice("csv", "metrics"),
    "CSV: results of every attempt": _Choice("csv", "results", all_attempts=True),
    "CSV: a sweep's nodes, with their verdicts": _Choice("csv", "nodes"),
    "CSV: a sweep's findings": _Choice("csv", "findings"),
    "CSV: the nodes' facts": _Choice("csv", "facts"),
    "CSV: a burn-in's failures by round": _Choice("csv", "rounds"),
    "CSV: a burn-in's drift, from cold to warm": _Choice("csv", "drift"),
    "CSV: a burn-in's figures through its rounds": _Choice("csv", "trend"),
    "CSV: results, with a column a parameter": _Choice("csv", "results", params=True),
    "CSV: metrics, with a column a parameter": _Choice("csv", "metrics", params=True),
    "JSON: results": _Choice("json", "results"),
    "JSON: metrics": _Choice("json", "metrics"),
    "JSON: a sweep's nodes": _Choice("json", "nodes"),
    "JSON: a sweep's findings": _Choice("json", "findings"),
    "JSON: the nodes' facts": _Choice("json", "facts"),
    "Bundle: the whole run, to import elsewhere": _Choice("bundle", "bundle"),
    "JUnit XML, for CI systems": _Choice("junit", "results"),
    "HTML report, one offline file": _Choice("html", "report"),
}


def export(host: Host, run_id: str) -> None:
    from hpcconsole.reports.export import SUFFIXES

    def picked(caption: str | None) -> None:
        if not caption:
            return
        if caption == _REFERENCES:
            ask_where(f"{run_id}-references.toml", lambda path: _pin(host, run_id, path))
            return
        choice = _EXPORTS[caption]
        name = f"{run_id}-{choice.table}{SUFFIXES[choice.format]}"
        ask_where(name, lambda path: _save(host, run_id, choice, path))

    def ask_where(name: str, save: Callable[[Path], str]) -> None:
        def work(typed: str) -> str:
            path = Path(os.path.expanduser(typed)).absolute()
            if path.is_file() and not host.session.client.user.confirm(f"Replace {path}?"):
                return "Not exported."
            return save(path)

        def named(values: list[str] | None) -> None:
            if values and (typed := values[0].strip()):
                host.background(lambda: work(typed), host.tell)

        host.push_screen(Form("Export to", {"File": (name, "")}), named)

    host.push_screen(Pick(f"Export run {run_id}", [*_EXPORTS, _REFERENCES]), picked)


def _pin(host: Host, run_id: str, path: Path) -> str:
    from hpcconsole.reports import pins

    client = host.session.client
    found = pins.of_run(client.all_runs.open(run_id).stored)
    if notes := [*found.notes, *pins.save(found, path)]:
        client.user.warn("\n".join(notes))
    return f"Exported to {path}"


def _save(host: Host, run_id: str, choice: _Choice, path: Path) -> str:
    """Returns what to tell the user."""
    from hpcconsole.reports import export as formats
    from hpcconsole.reports import summary

    client = host.session.client
    kind = formats.format_for(path, choice.format)
    wanted = formats.Export(
        format=kind, table=choice.table, all_attempts=choice.all_attempts, params=choice.params
    )
    handle = client.all_runs.open(run_id)
    formats.save(handle.stored, wanted, path)
    for line in islice(summary.cut_metrics(handle.run), 1):
        client.user.warn(line)
    if not handle.run.finished:
        return f"Exported to {path}, as it stands: the run has not ended."
    return f"Exported to {path}"
