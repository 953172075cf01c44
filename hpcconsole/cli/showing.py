"""show."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from hpcconsole.cli.cases import load_cases, run_and_case
from hpcconsole.cli.terminal import say, say_json, say_status, say_statuses
from hpcconsole.diagnosis.status import BAD
from hpcconsole.reports import listing

if TYPE_CHECKING:
    from hpcconsole.api import Client, RunHandle
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run


def show(client: Client, args: Namespace) -> int:
    if args.node is not None:
        from hpcconsole.cli import node_past

        return node_past.show(client, args)
    handle, pattern = run_and_case(client, args)
    if not (pattern or args.json):
        _say_listing(handle.recall(listing.of_failures if args.failures else listing.of_run))
        return 0
    run, cases = load_cases(handle, [pattern] if pattern else [])
    if args.failures:
        cases = [case for case in cases if case.status in BAD]
    if args.json:
        _show_json(handle, cases)
    elif len(cases) == 1:
        _say_case(run, cases[0])
    else:
        _say_listing(listing.of_cases(run, cases))
    return 0


def _say_listing(listed: listing.Listing) -> None:
    say_statuses(listed.cases)
    for line in listed.closing:
        say(line)
    if listed.diagnosis:
        from hpcconsole.cli.findings import say_told

        say_told(listed.diagnosis, sys.stdout)


def _say_case(run: Run, case: CaseRun) -> None:
    from hpcconsole.reports import summary
    from hpcconsole.reports.standing import shown

    say_status(shown(run, case.last).status, case.id)
    for _, line in summary.account(run, case, case.last):
        say(f"  {line}")


def _show_json(handle: RunHandle, cases: list[CaseRun]) -> None:
    from hpcconsole.reports import tables
    from hpcconsole.reports.shareable import Shareable
    from hpcconsole.reports.standing import Standing, passed

    run = handle.run
    # Like the rest of `show`, it is for the user's own eyes, and its ids are the ones to type.
    unmasked, standing = Shareable(handle.stored, keep_secrets=True), Standing(run)
    results = (tables.result_row(unmasked, standing, case.last) for case in cases)
    nodes = rounds = None
    if run.hardware:
        from hpcconsole.reports import findings_tables

        nodes = findings_tables.document(unmasked)
    if run.burn_in:
        from hpcconsole.reports import burn_in

        rounds = burn_in.document(run)
    say_json(
        {
            "run": run.id,
            "cluster": run.cluster,
            "backend": run.backend,
            "created": tables.iso(run.created),
            "finished": run.finished,
            "passed": passed(run),
            "counts": +run.counts,
            "nodes": nodes,
            "burn_in": rounds,
            "facts": {name: sorted(values) for name, values in run.facts.items()},
            "cases": [row._asdict() for row in results],
        }
    )
