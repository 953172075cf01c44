"""pin."""

from argparse import Namespace

from hpcconsole.api import Client
from hpcconsole.cli.terminal import say_raw, warn
from hpcconsole.reports import pins


def pin(client: Client, args: Namespace) -> int:
    found = pins.of_run(client.runs.open(args.run).stored, args.tolerance)
    for note in found.notes:
        warn(note)
    if args.output and str(args.output) != "-":
        for note in pins.save(found, args.output):
            warn(note)
    else:
        say_raw(found.text.encode(errors="replace"))
    return 0
