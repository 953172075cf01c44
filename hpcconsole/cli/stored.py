"""export, label, import and prune."""

import io
import sys
from argparse import Namespace

from hpcconsole.base.errors import BadInput, Problem
from hpcconsole.base.text import count
from hpcconsole.cli import common
from hpcconsole.cli.terminal import say, warn
from hpcconsole.store import folders


def export(args: Namespace) -> int:
    from hpcconsole.reports import export as formats

    to_file = args.output and str(args.output) != "-"
    kind = formats.format_for(args.output, args.format) if to_file else args.format or "csv"
    wanted = formats.Export(kind, args.table, args.all_attempts, args.keep_secrets)
    stored = common.open_run(args, args.run)
    if not stored.run.finished:
        warn(f"Run {stored.run.id} has not ended; exporting it as it stands.")
    if to_file:
        formats.save(stored, wanted, args.output)
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    formats.write(stored, wanted, sys.stdout)
    return 0


def label(args: Namespace) -> int:
    if args.name is None and args.baseline is None:
        raise BadInput("Pass --name NAME, --baseline or --no-baseline.")
    run_id = common.scope_of(args).find(args.run).name
    folders.label(run_id, name=args.name, baseline=args.baseline)
    say(f"{run_id}  {next(folders.summaries([run_id])).caption}")
    return 0


def import_files(args: Namespace) -> int:
    from hpcconsole.cli.progress import report
    from hpcconsole.engine import importing

    names = common.scope_of(args).names
    cluster = names[-1] if names else ""
    stored = folders.Stored(importing.import_files(args.files, cluster, args.message_size))
    stored.save_summary()
    return report(stored.run, stored.run.concluded)


def prune(args: Namespace) -> int:
    from hpcconsole.engine import prune as pruning

    deleted = status = 0
    with common.connections() as clusters:
        for stored, run_id, why_kept in pruning.expired(args.older_than, common.scope_of(args)):
            if stored and not args.dry_run:
                try:
                    pruning.delete(stored, None if args.local_only else clusters)
                except Problem as error:
                    why_kept, status = (
                        f"{error} (--local-only skips the cluster)",
                        error.exit_status,
                    )
            deleted += not why_kept
            verb = "would delete" if args.dry_run else "deleted"
            say(f"kept {run_id}: {why_kept}" if why_kept else f"{verb} {run_id}")
    warn(f"{'Would delete' if args.dry_run else 'Deleted'} {count(deleted, 'run')}.")
    return status
