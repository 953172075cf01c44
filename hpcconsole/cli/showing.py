"""show, suspects and compare."""

import sys
from argparse import Namespace

from hpcconsole.api import Client, RunHandle
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from hpcconsole.cli.cases import find_cases, run_and_case
from hpcconsole.cli.findings import say_diagnosis, say_next_steps
from hpcconsole.cli.terminal import say, say_json, say_status, say_table, warn
from hpcconsole.diagnosis.results import NodeVerdict
from hpcconsole.diagnosis.status import BAD
from hpcconsole.reports import findings_tables, summary, tables
from hpcconsole.reports.findings import of_run
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing, passed, shown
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
        say_status(shown(run, cases[0].last).status, cases[0].id)
        for _, line in summary.account(run, cases[0], cases[0].last):
            say(f"  {line}")
    else:
        width = min(40, max((len(case.id) for case in cases), default=0))
        for case in cases:
            say_status(shown(run, case.last).status, summary.case_line(case, width))
        for line in (summary.headline(run), *summary.conclusions(run)):
            say(line)
        say_diagnosis(run, sys.stdout, brief=True)
    return 0


def _show_json(handle: RunHandle, cases: list[CaseRun]) -> None:
    run, names = handle.run, tables.COLUMNS["results"]
    # Like the rest of `show`, it is for the user's own eyes, and its ids are the ones to type.
    unmasked, standing = Shareable(handle.stored, keep_secrets=True), Standing(run)
    results = (tables.result_row(unmasked, standing, case.last) for case in cases)
    say_json(
        {
            "run": run.id,
            "cluster": run.cluster,
            "backend": run.backend,
            "created": tables.iso(run.created),
            "finished": run.finished,
            "passed": passed(run),
            "counts": +run.counts,
            "nodes": findings_tables.document(unmasked) if run.hardware else None,
            "facts": {name: sorted(values) for name, values in run.facts.items()},
            "cases": [dict(zip(names, row, strict=True)) for row in results],
        }
    )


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
        say_next_steps(run)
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
