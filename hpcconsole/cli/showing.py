"""show, suspects and compare."""

from argparse import Namespace
from dataclasses import asdict

from hpcconsole.base import hostlist
from hpcconsole.cli import common
from hpcconsole.cli.terminal import say, say_json, say_status, say_table, warn
from hpcconsole.reports import summary, tables
from hpcconsole.results.status import BAD
from hpcconsole.runs import store
from hpcconsole.runs.model import CaseRun
from hpcconsole.runs.state import Run


def show(args: Namespace) -> int:
    name, pattern = common.run_and_case(args)
    run = common.open_run(name).run
    cases = common.find_cases(run, [pattern]) if pattern else [c for c in run.cases if not c.retest]
    cases = [case for case in cases if case.status in BAD or not args.failures]
    if args.json:
        _show_json(run, cases)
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


def _show_json(run: Run, cases: list[CaseRun]) -> None:
    names = tables.COLUMNS["results"].split()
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
            "cases": [dict(zip(names, tables.result_row(run, c.last), strict=True)) for c in cases],
        }
    )


def suspects(args: Namespace) -> int:
    run = common.open_run(args.run).run
    found = run.findings
    if args.json:
        say_json(asdict(found))
        return 0
    if found.bad_nodes:
        say(hostlist.fold(found.bad_nodes))
    for kind, accused in (("node", found.bad_nodes), ("link", found.bad_links)):
        for name, evidence in accused.items():
            warn("\n  ".join([f"Bad {kind} {name.replace(',', ' <-> ')}:", *evidence]))
    if not run.hardware:
        warn(f"Run {run.id} is no sweep. Try `hpcconsole run TEST --each node`, or `--each pair`.")
    elif not run.finished:
        warn(f"Run {run.id} has not ended, so this may change.")
    for line in summary.conclusions(run):
        warn(line)
    if drain := summary.drain_command(run):
        warn(f"To take them out of service (this was not run):\n  {drain}")
    return 0


def compare(args: Namespace) -> int:
    from hpcconsole.reports.changes import Comparison

    new = common.open_run(args.new).run
    own = store.baselines(new) if args.old == "baseline" else []
    old = common.open_run(own[0].id if own else args.old).run
    comparison = Comparison(old, new, args.threshold)
    if args.json:
        facts = [dict(zip(("fact", "old", "new"), row, strict=True)) for row in comparison.facts]
        changes = [vars(change) for change in comparison.changes]
        say_json({"old": old.id, "new": new.id, "changes": changes, "underneath": facts})
    else:
        if comparison.changes:
            say_table([comparison.HEADINGS, *map(comparison.cells, comparison.changes)])
        for line in comparison.conclusions():
            say(line)
    return int(comparison.regressed)
