"""suspects, and a sweep's diagnosis for other commands, which import it only for a sweep."""

import os
import sys
import textwrap
from argparse import Namespace
from typing import TextIO

from hpcconsole.api import Client
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import clean
from hpcconsole.cli.terminal import say, say_json, warn
from hpcconsole.diagnosis.status import NodeVerdict
from hpcconsole.reports import findings_tables, summary
from hpcconsole.reports.findings import layout, of_run, overview
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store.state import Run

_COLOURS = {"bad": 31, "warning": 33}
_WIDEST = 120
_MOST_COMMANDS = 20


def suspects(client: Client, args: Namespace) -> int:
    handle = client.runs.open(args.run)
    run = handle.run
    if not run.hardware:
        raise BadInput(
            f"Run {run.id} is no sweep, so it judges no node. "
            "Try `hpcconsole run TEST --each node`, or `--each pair`."
        )
    if doubt := _why_the_list_may_mislead(run):
        warn(doubt)
    if args.json:
        say_json(findings_tables.document(Shareable(handle.stored, keep_secrets=True)))
    else:
        if bad := of_run.bad_nodes(run):
            say(hostlist.fold(bad))
        say_diagnosis(run, sys.stderr, brief=False)
        for line in summary.conclusions(run):
            warn(line)
        _say_next_steps(run)
    return 1 if doubt else 0


def _why_the_list_may_mislead(run: Run) -> str:
    """A script takes an empty list and exit status 0 to mean that every node is healthy."""
    if not run.finished:
        return f"Run {run.id} has not ended, so this may change."
    diagnosis = of_run.diagnosis(run)
    if diagnosis.nodes(NodeVerdict.BAD):
        return ""
    if diagnosis.findings:
        return "No node was found bad, but there are other findings."
    untested = len(diagnosis.nodes(NodeVerdict.UNTESTED))
    excused = run.options.allow_untested and untested < len(run.hardware)
    return (
        "No node was found bad, but not every node was tested." if untested and not excused else ""
    )


def say_diagnosis(run: Run, out: TextIO, *, brief: bool) -> None:
    """On a terminal it is wrapped and coloured. Elsewhere each entry is one line."""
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


def _say_next_steps(run: Run) -> None:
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
