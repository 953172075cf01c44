"""check."""

from argparse import Namespace

from hpcconsole.api import Client
from hpcconsole.cli import running
from hpcconsole.cli.options import choices_of
from hpcconsole.cli.terminal import say, warn


def check(client: Client, args: Namespace) -> int:
    from hpcconsole.catalog import select

    client.settings()  # a bad config comes first among the complaints
    plan = client.plan_check(
        choices_of(args),
        level=args.level,
        selectors=args.selectors,
        tags=args.tag,
        settings=select.parse_settings(args.set),
        allow_admin=args.allow_admin or args.dry_run,
    )
    for line in plan.summary:
        (say if args.dry_run else warn)(line)
    if args.dry_run:
        return 0
    plan.confirm_with(client.user)
    return running.start(client, plan, args)
