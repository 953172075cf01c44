"""compare."""

from argparse import Namespace

from hpcconsole.api import Client
from hpcconsole.cli.terminal import say, say_json, say_table


def compare(client: Client, args: Namespace) -> int:
    comparison = client.runs.compare(args.old, args.new, args.threshold)
    if args.quiet and not comparison.has_news:
        return 0
    if args.json:
        say_json(comparison.as_json())
    else:
        if comparison.changes:
            say_table([comparison.HEADINGS, *comparison.rows()])
        for line in comparison.conclusions():
            say(line)
    return 0 if comparison.passed else 1
