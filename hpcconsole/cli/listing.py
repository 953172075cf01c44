"""runs, queue and nodes."""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from hpcconsole.api import Client
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from hpcconsole.base.units import format_moment
from hpcconsole.cli.terminal import say, say_json_list, say_table, warn

if TYPE_CHECKING:
    from hpcconsole.api.runs import Summary


def runs(client: Client, args: Namespace) -> int:
    from hpcconsole.reports.outcome import outcome

    stored = client.runs
    summaries = stored.summaries()
    if args.json:
        say_json_list(map(_as_json, summaries))
    elif not summaries:
        warn(stored.scope.no_runs)
    else:
        rows = [
            (each.id, format_moment(each.created), each.place, outcome(each), each.caption)
            for each in summaries
        ]
        say_table([("RUN", "STARTED", "CLUSTER", "RESULT", "TESTS"), *rows])
    return 0


def _as_json(run: Summary) -> dict[str, Any]:
    import msgspec

    from hpcconsole.reports.tables import iso

    return msgspec.structs.asdict(run) | {"created": iso(run.created), "passed": run.passed}


def queue(client: Client, args: Namespace) -> int:
    from hpcconsole.reports import queue as view

    if args.cancel and not args.job:
        raise BadInput("--cancel needs a job's id. `hpcconsole cancel` cancels a run.")
    cluster = client.connect(writes=False)
    if args.cancel:
        cluster.cancel_jobs(view.find(cluster.my_jobs(), args.job))
        say(f"Cancelled {args.job}.")
        return 0
    listing = cluster.all_jobs() if args.all or args.job else cluster.my_jobs()
    if args.job:
        say(cluster.details(view.find(listing, args.job)[0]).text.rstrip())
    elif args.json:
        say_json_list(
            job._asdict() | {"why": cluster.explain(job.reason)} for job in listing.jobs()
        )
    elif listing.rows:
        rows = listing.rows if args.unfold else view.folded(listing)
        say_table([view.HEADINGS, *(view.cells(listing, row, cluster.explain) for row in rows)])
    else:
        warn(f"{'There are' if args.all else 'You have'} no jobs in the {cluster.scheduler} queue.")
    return 0


def nodes(client: Client, args: Namespace) -> int:
    partition = client.connect(writes=False).partition()
    if args.json:
        say_json_list(map(asdict, partition.nodes))
        return 0
    alike = defaultdict(list)
    for node in partition.nodes:
        alike[node.state, node.hardware, node.unusable].append(node.name)
    rows = [(hostlist.fold(names), f"{len(names):,}", *key) for key, names in alike.items()]
    say_table([("NODES", "COUNT", "STATE", "HARDWARE", "WHY NOT USABLE"), *rows])
    return 0
