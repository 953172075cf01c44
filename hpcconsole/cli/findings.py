"""suspects, and a sweep's diagnosis for other commands, which import it only for a sweep."""

from __future__ import annotations

import os
import sys
import textwrap
from argparse import Namespace
from typing import TYPE_CHECKING, TextIO

from hpcconsole.base.text import clean
from hpcconsole.cli.terminal import say, say_json, warn
from hpcconsole.reports import suspects as suspects_report
from hpcconsole.reports.findings import layout

if TYPE_CHECKING:
    from hpcconsole.api import Client
    from hpcconsole.store.state import Run

_COLOURS = {"bad": 31, "warning": 33}
_WIDEST = 120


def suspects(client: Client, args: Namespace) -> int:
    handle = client.runs.open(args.run)
    found = handle.recall(suspects_report.of_run)
    if found.doubt:
        warn(found.doubt)
    if args.json:
        from hpcconsole.reports import findings_tables
        from hpcconsole.reports.shareable import Shareable

        say_json(findings_tables.document(Shareable(handle.stored, keep_secrets=True)))
    else:
        if found.bad_nodes:
            say(found.bad_nodes)
        say_told(found.diagnosis, sys.stderr)
        for line in found.closing:
            warn(line)
    return 1 if found.doubt else 0


def say_diagnosis(run: Run, out: TextIO, *, brief: bool) -> None:
    from hpcconsole.reports.findings import of_run

    say_told(of_run.told(run, brief=brief), out)


def say_told(told: layout.Told, out: TextIO) -> None:
    """On a terminal it is wrapped and coloured. Elsewhere each entry is one line."""
    headline, entries = told
    width = _width(out)
    print(f"\n{textwrap.fill(headline, width) if width else headline}", file=out, flush=True)
    if entries:
        print(file=out)
        say_entries(entries, out)


def _width(out: TextIO) -> int | None:
    if not out.isatty():
        return None
    return min(os.get_terminal_size(out.fileno()).columns or 80, _WIDEST) - 1


def say_entries(entries: list[layout.Entry], out: TextIO) -> None:
    width = _width(out)
    colourful = width and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    lines = []
    for line in layout.lines(entries, width):
        head = clean(line.head)
        if colourful and line.tone in _COLOURS and head.strip():
            head = f"\x1b[{_COLOURS[line.tone]}m{head}\x1b[0m"
        lines.append(head + clean(line.text))
    print("\n".join(lines), file=out, flush=True)
