"""export, label, import and prune."""

import io
import sys
from argparse import Namespace

from hpcconsole.api import Client
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count
from hpcconsole.cli.terminal import say, warn


def export(client: Client, args: Namespace) -> int:
    from hpcconsole.reports import export as formats
    from hpcconsole.reports import summary

    to_file = args.output and str(args.output) != "-"
    kind = formats.format_for(args.output, args.format) if to_file else args.format or "csv"
    wanted = formats.Export(kind, args.table, args.all_attempts, args.keep_secrets, args.params)
    wanted.check()
    stored = client.runs.open(args.run).stored
    if not stored.run.finished:
        warn(f"Run {stored.run.id} has not ended; exporting it as it stands.")
    if why := formats.why_empty(stored.run, args.table):
        warn(why)
    for line in summary.cut_metrics(stored.run):
        warn(line)
    if to_file:
        formats.save(stored, wanted, args.output)
        if kind == "bundle":
            warn(f"Wrote run {stored.run.id} to {args.output}. `hpcconsole import` opens it.")
        return 0
    if kind == "bundle":
        if sys.stdout.isatty():
            raise BadInput("A bundle is a zip file. Pass -o FILE.")
        formats.write_bytes(stored, wanted, sys.stdout.buffer)
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    formats.write(stored, wanted, sys.stdout)
    return 0


def label(client: Client, args: Namespace) -> int:
    if args.name is None and args.baseline is None:
        raise BadInput("Pass --name NAME, --baseline or --no-baseline.")
    labelled = client.runs.label(args.run, name=args.name, baseline=args.baseline)
    say(f"{labelled.id}  {labelled.caption}")
    return 0


def import_files(client: Client, args: Namespace) -> int:
    from hpcconsole.cli.progress import report

    run = client.runs.import_files(
        args.files,
        args.message_size,
        args.reader,
        each_node=bool(args.each),
        threshold=args.threshold,
    ).run
    if origin := run.options.origin:
        warn(f"Run {origin.id} of the bundle is run {run.id} here.")
    return report(run, run.concluded)


def prune(client: Client, args: Namespace) -> int:
    verb = "would delete" if args.dry_run else "deleted"
    deleted = status = 0
    for run in client.runs.prune(args.older_than, dry_run=args.dry_run, local_only=args.local_only):
        if run.failure:
            say(f"kept {run.id}: {run.failure} (--local-only skips the cluster)")
            status = run.failure.exit_status
        elif run.why_kept:
            say(f"kept {run.id}: {run.why_kept}")
        else:
            say(f"{verb} {run.id}")
            deleted += 1
    warn(f"{verb.capitalize()} {count(deleted, 'run')}.")
    return status
