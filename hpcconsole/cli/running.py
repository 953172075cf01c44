"""run, wait, rerun and cancel."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from hpcconsole.api import Client
from hpcconsole.base.text import count
from hpcconsole.base.units import format_duration
from hpcconsole.cli import progress, terminal
from hpcconsole.cli.cases import find_cases
from hpcconsole.cli.options import choices_of
from hpcconsole.cli.terminal import say, warn
from hpcconsole.reports import summary

if TYPE_CHECKING:
    from hpcconsole.api import RunHandle
    from hpcconsole.api.connection import Connection
    from hpcconsole.api.plan import Plan


def run(client: Client, args: Namespace) -> int:
    from hpcconsole.catalog import select

    client.settings()  # a bad config comes first among the complaints
    catalog = client.catalog()
    axes = select.parse_settings(args.set)
    cases = select.select(catalog, args.selectors, args.tag, axes, to_run=True)
    cases = client.with_needs(catalog, cases)
    plan = client.plan(cases, choices_of(args), allow_admin=args.allow_admin or args.dry_run)
    if args.dry_run:
        terminal.say_raw(plan.standalone_script().encode(errors="surrogateescape"))
        return 0
    return start(client, plan, args)


def start(client: Client, plan: Plan, args: Namespace) -> int:
    if args.detach:
        plan.check_detachable()
    _mention_cluster_notes(plan.connection)
    handle = plan.start()
    started = handle.run
    line = f"Run {started.id}: {count(len(started.cases), 'case')} on {summary.place(started)}"
    if started.options.check:  # its plan has been said, and its later cases are still to be made
        line = f"Run {started.id}"
    elif started.burn_in:
        from hpcconsole.reports import burn_in

        line += f", repeated {burn_in.extent(started.options)}"
    elif started.options.deadline:
        line += f"; none starts after {format_duration(started.options.deadline)}"
    warn(line)
    return _detach(handle) if args.detach else progress.follow(handle, client.user, args)


def _mention_cluster_notes(connection: Connection) -> None:
    for note in connection.notes:
        warn(note)
    if left := connection.abandoned_admin_test():
        if terminal.confirm(f"{left} Undo them now?"):
            warn(connection.undo_admin_test() + "Undone.")
        else:
            warn(f"{left} `hpcconsole undo` restores the cluster.")


def _detach(handle: RunHandle) -> int:
    handle.detach()
    run = handle.run
    if run.finished and not any(job.id for job in run.jobs.values()):
        return progress.report(run, run.concluded)  # nothing was submitted at all
    say(run.id)
    warn(f"Follow it with `hpcconsole wait {run.id}`.")
    return 0


def wait(client: Client, args: Namespace) -> int:
    handle = client.runs.find(args.run)
    if args.background:
        with progress.stopped_by_signals(handle):
            handle.follow_unattended()
        return 0
    return progress.follow(handle, client.user, args)


def rerun(client: Client, args: Namespace) -> int:
    handle = client.runs.open(args.run)
    seen = len(handle.run.concluded)
    again = handle.rerun(
        find_cases(handle.run, args.case) if args.case else None,
        tests=client.tests,
        flags=client.flags,
        same_nodes=args.same_nodes,
        retries=args.retries or 0,
        allow_admin=args.allow_admin,
        to_detach=args.detach,
    )
    if again:
        warn(f"Run {handle.id}: {count(again, 'case')} again on {summary.place(handle.run)}")
    elif not args.case and handle.resume(tests=client.tests, flags=client.flags):
        warn(f"Run {handle.id} goes on where it was cancelled, on {summary.place(handle.run)}")
    else:
        warn("Nothing to rerun: no case has failed.")
        return progress.follow(handle, client.user, args)
    return _detach(handle) if args.detach else progress.follow(handle, client.user, args, seen)


def cancel(client: Client, args: Namespace) -> int:
    handle = client.runs.find(args.run)
    cases = find_cases(handle.run, args.case) if args.case else None
    if not handle.can_cancel(cases):
        say(f"Nothing to cancel. {summary.headline(handle.run)}")
        return 0
    # Nothing is printed first: the output may be going to a full disk, as may the cancel.
    forced = handle.cancel(cases)
    if forced and not forced.stored:
        warn(forced.why)
        say(forced.outcome)
        return 0
    if forced:
        warn(f"{forced.why} {forced.outcome}")
    elif handle.drove:
        handle.hand_over()
    say(summary.headline(handle.run))
    return 0
