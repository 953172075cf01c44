"""show --node."""

import json
from argparse import Namespace

import msgspec

from hpcconsole.api import Client
from hpcconsole.base.errors import BadInput
from hpcconsole.cli.terminal import say
from hpcconsole.reports.node_past import document, text
from hpcconsole.store.node_past import NodePast


def show(client: Client, args: Namespace) -> int:
    if args.case:
        raise BadInput("--node shows a node through all runs, so it takes no case.")
    past = client.runs.node_past(args.node, args.run)
    if args.json:
        _say_json(past, only_trouble=args.failures)
    else:
        for _, line in text.lines(past, only_trouble=args.failures):
            say(line)
    return 0


def _say_json(past: NodePast, *, only_trouble: bool) -> None:
    """A run a line, as each is made: thousands of them hold millions of values."""
    print(json.dumps(document.totals(past), indent=1).removesuffix("\n}") + ',\n "runs": [', end="")
    for number, run in enumerate(document.runs(past, only_trouble=only_trouble)):
        print(",\n" if number else "\n", _in_ascii(run), sep="", end="")
    print("\n]}")


def _in_ascii(value: object) -> str:
    """msgspec is several times as fast, but leaves unescaped what a terminal may act on."""
    try:
        line = msgspec.json.encode(value).decode("ascii")
    except UnicodeError:
        return json.dumps(value)
    return json.dumps(value) if "\x7f" in line else line
