"""Rerun, cancel and export: what several screens can do to a run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole.base.errors import describe
from hpcconsole.base.text import count
from hpcconsole.diagnosis.status import LIVE
from hpcconsole.engine import cancelling
from hpcconsole.store import requests
from hpcconsole.store.folders import Stored
from hpcconsole.store.model import CaseRun
from hpcconsole.tui.dialogs import Confirm, Form, Pick

if TYPE_CHECKING:
    from hpcconsole.tui.app import Console

# The format, the table, and whether earlier attempts go in.
_EXPORTS = {
    "CSV: results, a row a case": ("csv", "results", False),
    "CSV: metrics, a row a number": ("csv", "metrics", False),
    "CSV: results of every attempt": ("csv", "results", True),
    "JSON: results": ("json", "results", False),
    "JSON: metrics": ("json", "metrics", False),
    "JUnit XML, for CI systems": ("junit", "results", False),
    "HTML report, one offline file": ("html", "report", False),
}


def rerun(host: Console, cases: Sequence[CaseRun] | None) -> None:
    """None stands for every failed case."""
    if not host.stored:
        return
    folder, session = host.stored.folder, host.session
    indexes = None if cases is None else [case.index for case in cases]

    def work() -> str:
        from hpcconsole.engine.create import consent_question
        from hpcconsole.engine.rerun import Rerun, failed_cases

        copy = Stored(folder)  # of its own, since the screen's keeps changing
        run = copy.run
        chosen = failed_cases(run) if indexes is None else [run.cases[i] for i in indexes]
        again = Rerun(run, chosen, session.test_paths)
        if not again.cases:
            return (
                "No case has failed."
                if indexes is None
                else "Only a case that has ended can be rerun."
            )
        changes = again.admin_changes()
        if changes and not session.confirm(consent_question(changes)):
            return "Not rerun."
        again.post(folder, {})
        session.follow(folder, copy)
        return " ".join([f"Rerunning {count(len(again.cases), 'case')}.", *again.notes])

    host.background(work, host.tell)


def cancel(host: Console, cases: Sequence[CaseRun]) -> None:
    live = [case for case in cases if case.status in LIVE]
    if not (host.stored and live):
        host.tell("Nothing to cancel there. `a` marks every case.")
        return
    folder, whole = host.stored.folder, len(live) == len(host.stored.run.live)
    run, session = host.stored.run, host.session

    def work() -> str:
        try:
            requests.cancel(folder, live, whole_run=whole)
        except OSError as error:
            trouble = f"The cancel cannot be stored: {describe(error)}."
        else:
            session.follow(folder)
            if session.closing.wait(cancelling.PATIENCE) or not requests.pending(folder):
                return ""
            trouble = "The run's driver has not taken up the cancel."
        session.shell_for(run)
        cluster = session.clusters.get(run.settings, writes=False)
        return f"{trouble} {cancelling.end_jobs(folder, cluster, live, whole_run=whole)}"

    def agreed(yes: bool | None) -> None:
        if yes:
            host.background(work, lambda told: host.warn(told) if told else None)

    host.push_screen(Confirm("Cancel", question("case", [case.id for case in live])), agreed)


def question(noun: str, names: Sequence[str], total: int = 0) -> str:
    some = ", ".join(names[:5]) + ", …" * (len(names) > 5)
    return f"Cancel {count(total or len(names), noun)}?\n{some}"


def export(host: Console, folder: Path) -> None:
    from hpcconsole.reports import export as formats

    def picked(choice: str | None) -> None:
        if not choice:
            return
        kind, table, all_attempts = _EXPORTS[choice]

        def save(typed: str) -> str:
            path = Path(os.path.expanduser(typed)).absolute()
            wanted = formats.Export(formats.format_for(path, kind), table, all_attempts)
            if path.is_file() and not host.session.confirm(f"Replace {path}?"):
                return "Not exported."
            stored = Stored(folder)
            formats.save(stored, wanted, path)
            if not stored.run.finished:
                return f"Exported to {path}, as it stands: the run has not ended."
            return f"Exported to {path}"

        def named(values: list[str] | None) -> None:
            if values and values[0].strip():
                host.background(lambda: save(values[0].strip()), host.tell)

        name = f"{folder.name}-{table}{formats.SUFFIXES[kind]}"
        host.push_screen(Form("Export to", {"File": (name, "")}), named)

    host.push_screen(Pick(f"Export run {folder.name}", _EXPORTS), picked)
