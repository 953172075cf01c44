"""show, suspects and compare."""

from argparse import Namespace
from dataclasses import asdict

from hpcconsole.api import Client, RunHandle
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from hpcconsole.cli.cases import find_cases, run_and_case
from hpcconsole.cli.terminal import say, say_json, say_status, say_table, warn
from hpcconsole.diagnosis.status import BAD
from hpcconsole.reports import summary, tables
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run


def show(client: Client, args: Namespace) -> int:
    handle, pattern = run_and_case(client, args)
    run = handle.run
    cases = find_cases(run, [pattern] if pattern else [])
    if args.failures:
        cases = [case for case in cases if case.status in BAD]
    if args.json:
        _show_json(handle, cases)
    elif pattern and len(cases) == 1:
        say_status(cases[0].status, cases[0].id)
        for _, line in summary.account(run, cases[0], cases[0].last):
            say(f"  {line}")
    else:
        width = min(40, max((len(case.id) for case in cases), default=0))
        for case in cases:
            say_status(case.status, summary.case_line(case, width))
        for line in (summary.headline(run), *summary.conclusions(run)):
            say(line)
    return 0


def _show_json(handle: RunHandle, cases: list[CaseRun]) -> None:
    run, names = handle.run, tables.COLUMNS["results"]
    # Like the rest of `show`, it is for the user's own eyes, and its ids are the ones to type.
    unmasked, standing = Shareable(handle.stored, keep_secrets=True), Standing(run)
    rows = (tables.result_row(unmasked, standing, case.last) for case in cases)
    say_json(
        {
            "run": run.id,
            "cluster": run.cluster,
            "backend": run.backend,
            "created": tables.iso(run.created),
            "finished": run.finished,
            "counts": +run.counts,
            "nodes": asdict(run.findings) if run.hardware else None,
            "facts": {name: sorted(values) for name, values in run.facts.items()},
            "cases": [dict(zip(names, row, strict=True)) for row in rows],
        }
    )


def suspects(client: Client, args: Namespace) -> int:
    run = client.runs.open(args.run).run
    if not run.hardware:
        raise BadInput(
            f"Run {run.id} is no sweep, so it judges no node. "
            "Try `hpcconsole run TEST --each node`, or `--each pair`."
        )
    found, doubt = run.findings, _why_the_list_may_mislead(run)
    if doubt:
        warn(doubt)
    if args.json:
        say_json(asdict(found) | {"finished": run.finished})
        return 1 if doubt else 0
    if found.bad_nodes:
        say(hostlist.fold(found.bad_nodes))
    for kind, accused in (("node", found.bad_nodes), ("link", found.bad_links)):
        for name, evidence in accused.items():
            warn("\n  ".join([f"Bad {kind} {name.replace(',', ' <-> ')}:", *evidence]))
    for line in summary.conclusions(run):
        warn(line)
    if drain := summary.drain_command(run):
        warn(f"To take them out of service (this was not run):\n  {drain}")
    return 1 if doubt else 0


def _why_the_list_may_mislead(run: Run) -> str:
    """A script takes an empty list and exit status 0 to mean that every node is healthy."""
    found = run.findings
    if not run.finished:
        return f"Run {run.id} has not ended, so this may change."
    excused = run.options.allow_untested and found.good
    if found.untested and not (found.bad_nodes or excused):
        return "No node was found bad, but not every node was tested."
    return ""


def compare(client: Client, args: Namespace) -> int:
    from hpcconsole.reports.changes import Comparison

    if args.new == "baseline":
        old = client.runs.open(args.old).run
        new = client.runs.beside(old, args.new)
    else:
        new = client.runs.open(args.new).run
        old = client.runs.beside(new, args.old)
    comparison = Comparison(old, new, args.threshold)
    if args.json:
        say_json(comparison.as_json())
    else:
        if comparison.changes:
            say_table([comparison.HEADINGS, *comparison.rows()])
        for line in comparison.conclusions():
            say(line)
    return 0 if comparison.passed else 1
