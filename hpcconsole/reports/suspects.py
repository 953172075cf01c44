"""What `suspects` prints. A cached one is printed without loading what words it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from hpcconsole.diagnosis.status import NodeVerdict
from hpcconsole.reports.findings.layout import Told

if TYPE_CHECKING:
    from hpcconsole.diagnosis.results import Diagnosis
    from hpcconsole.store.state import Run

_MOST_COMMANDS = 20


class Suspects(Struct):
    doubt: str
    """Why the list may mislead, if it may."""
    bad_nodes: str
    """A hostlist."""
    diagnosis: Told
    closing: list[str]


def of_run(run: Run) -> Suspects:
    from hpcconsole.reports import summary
    from hpcconsole.reports.findings.of_run import bad_nodes, diagnosis, told

    if not run.hardware:
        raise BadInput(
            f"Run {run.id} is no sweep, so it judges no node. "
            "Try `hpcconsole run TEST --each node`, or `--each pair`."
        )
    return Suspects(
        doubt=_why_the_list_may_mislead(run, diagnosis(run)),
        bad_nodes=hostlist.fold(bad_nodes(run)),
        diagnosis=told(run, brief=False),
        closing=[*summary.conclusions(run), *_next_steps(run, diagnosis(run))],
    )


def _why_the_list_may_mislead(run: Run, diagnosis: Diagnosis) -> str:
    """A script takes an empty list and exit status 0 to mean that every node is healthy."""
    from hpcconsole.reports import standing

    if not run.finished:
        return f"Run {run.id} has not ended, so this may change."
    if diagnosis.nodes(NodeVerdict.BAD):
        return ""
    if diagnosis.findings:
        return "No node was found bad, but there are other findings."
    if diagnosis.nodes(NodeVerdict.UNTESTED) and not standing.passed(run):
        return "No node was found bad, but not every node was tested."
    return ""


def _next_steps(run: Run, diagnosis: Diagnosis) -> Iterator[str]:
    from hpcconsole.reports.findings.of_run import drain_command
    from hpcconsole.reports.findings.overview import ordered
    from hpcconsole.reports.reproduce import Commands

    findings = ordered(diagnosis.findings)
    commands = Commands(run)
    listed = dict.fromkeys(filter(None, map(commands.for_finding, findings[:_MOST_COMMANDS])))
    if listed:
        which = "each finding" if len(findings) <= _MOST_COMMANDS else "the first findings"
        yield f"\nTo reproduce {which} (it fails while the fault is there):"
        for command in listed:
            yield f"  {command}"
    if drain := drain_command(run):
        yield f"To take the bad nodes out of service (this was not run):\n  {drain}"
