"""facts."""

from argparse import Namespace

from hpcconsole.api import Client
from hpcconsole.base.errors import BadInput
from hpcconsole.cli.terminal import say_json, say_table, warn
from hpcconsole.reports import facts as report


def facts(client: Client, args: Namespace) -> int:
    run = client.runs.open(args.run).run
    if not run.sheets:
        raise BadInput(f"Run {run.id} {report.NONE_READ}")
    found = report.folded(run, args.fact, in_full=bool(args.fact or args.json))
    if args.fact and not found:
        raise BadInput(f"Run {run.id} has no fact that matches {' or '.join(args.fact)}.")
    if not run.finished:
        warn(f"Run {run.id} has not ended, so this may change.")
    shown = [fact for fact in found if fact.differs or not args.differing]
    if args.json:
        say_json(report.as_json(shown))
        return 0
    if shown:
        say_table([report.HEADINGS, *(row[:3] for row in report.rows(shown, report.WHOLE))])
    warn(report.headline(found))
    return 0
