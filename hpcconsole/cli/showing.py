"""show."""

import sys
from argparse import Namespace

from hpcconsole.api import Client, RunHandle
from hpcconsole.cli.cases import find_cases, run_and_case
from hpcconsole.cli.terminal import say, say_json, say_status
from hpcconsole.diagnosis.status import BAD
from hpcconsole.reports import summary
from hpcconsole.reports.standing import Standing, passed, shown
from hpcconsole.store.model import CaseRun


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
        if run.hardware:
            from hpcconsole.cli.findings import say_diagnosis

            say_diagnosis(run, sys.stdout, brief=True)
    return 0


def _show_json(handle: RunHandle, cases: list[CaseRun]) -> None:
    from hpcconsole.reports import findings_tables, tables
    from hpcconsole.reports.shareable import Shareable

    run = handle.run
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
            "cases": [row._asdict() for row in results],
        }
    )
