"""A sweep's diagnosis on the command line."""

import os
import textwrap
from typing import TextIO

from hpcconsole.base.text import clean
from hpcconsole.cli.terminal import warn
from hpcconsole.reports.findings import layout, of_run, overview
from hpcconsole.store.state import Run

_COLOURS = {"bad": 31, "warning": 33}
_WIDEST = 120
_MOST_COMMANDS = 20


def say_diagnosis(run: Run, out: TextIO, *, brief: bool) -> None:
    """On a terminal it is wrapped and coloured. Elsewhere each entry is one line."""
    if not run.hardware:
        return
    width = None
    if out.isatty():
        width = min(os.get_terminal_size(out.fileno()).columns or 80, _WIDEST) - 1
    colourful = width and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    headline = of_run.headline(run)
    lines = ["", textwrap.fill(headline, width) if width else headline]
    if entries := of_run.entries(run, brief=brief):
        lines.append("")
    for line in layout.lines(entries, width):
        head = clean(line.head)
        if colourful and line.tone in _COLOURS and head.strip():
            head = f"\x1b[{_COLOURS[line.tone]}m{head}\x1b[0m"
        lines.append(head + clean(line.text))
    print("\n".join(lines), file=out, flush=True)


def say_next_steps(run: Run) -> None:
    from hpcconsole.reports.reproduce import Commands

    findings = overview.ordered(of_run.diagnosis(run).findings)
    commands = Commands(run)
    listed = dict.fromkeys(filter(None, map(commands.for_finding, findings[:_MOST_COMMANDS])))
    if listed:
        which = "each finding" if len(findings) <= _MOST_COMMANDS else "the first findings"
        warn(f"\nTo reproduce {which} (it fails while the fault is there):")
        for command in listed:
            warn(f"  {command}")
    if drain := of_run.drain_command(run):
        warn(f"To take the bad nodes out of service (this was not run):\n  {drain}")
