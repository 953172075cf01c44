"""doctor."""

from argparse import Namespace

from hpcconsole.api import Client
from hpcconsole.api.doctor import examine
from hpcconsole.cli.terminal import say, say_status


def doctor(client: Client, args: Namespace) -> int:
    status = 0
    for check in examine(client, jobs=not args.no_jobs):
        say_status(check.outcome, f"{check.what:<15} {check.found}")
        if check.mend:
            say(f"{'':26}{check.mend}")
        if check.outcome == "failed":
            status = check.error.exit_status if check.error else 1
    return status
