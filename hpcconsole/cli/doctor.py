"""doctor: tries what a run needs, in the order in which it needs it."""

import time
from argparse import Namespace
from shlex import quote

from hpcconsole.backends.cluster import Cluster, Clusters
from hpcconsole.base.errors import Problem
from hpcconsole.base.text import count
from hpcconsole.catalog.load import Catalog
from hpcconsole.catalog.select import select
from hpcconsole.cli import common
from hpcconsole.cli.terminal import say, say_status
from hpcconsole.config import Settings
from hpcconsole.results.advice import next_step
from hpcconsole.results.status import Status
from hpcconsole.results.verdict import UNTESTED
from hpcconsole.runs import admin, create, prune
from hpcconsole.runs.follow import Follower
from hpcconsole.runs.model import Attempt, Options
from hpcconsole.runs.store import Stored

_WAIT = 60
_LOW_SPACE_KB = 100 << 10


class _Report:
    def __init__(self) -> None:
        self.status = 0

    def line(self, word: str, what: str, found: str, mend: str = "") -> None:
        say_status(word, f"{what:<15} {found}")
        if mend and word != "ok":
            say(f"{'':26}{mend}")
        self.status = self.status or int(word == "failed")


def doctor(args: Namespace) -> int:
    report, step = _Report(), "config"
    try:
        settings, catalog = common.settings_of(args), common.catalog_of(args)
        named = f"cluster {settings.name}" if settings.name else "no cluster configured"
        report.line("ok", step, f"{named}; {count(len(catalog.tests), 'test')}")
        with common.connections() as clusters:
            step = "connection"
            shell = clusters.shell(settings)
            shell.login(clusters.prompter)
            report.line(
                "ok", step, shell.host + "; it needs you to log in" * (not shell.dialer.unaided)
            )
            step = "scheduler"
            cluster = clusters.get(settings)
            _check_cluster(report, cluster, settings)
            if not args.no_jobs:
                step = "jobs"
                _check_jobs(report, catalog, clusters, settings)
    except Problem as error:
        report.line(
            "failed", "work directory" if "work directory" in str(error) else step, str(error)
        )
        return error.exit_status
    return report.status


def _check_cluster(report: _Report, cluster: Cluster, settings: Settings) -> None:
    backend = cluster.backend
    partition = cluster.partition(settings.partition, settings.reservation)
    usable = sum(not node.unusable for node in partition.nodes)
    others = f"; all: {', '.join(partition.others)}" * (len(partition.others) > 1)
    found = f"{backend.name} {backend.version}".strip()
    found += (
        f"; {partition.name} has {usable:,} of {count(len(partition.nodes), 'node')} up{others}"
    )
    mend = "`hpcconsole nodes` says why. Pick another --partition, or a --reservation."
    report.line("ok" if usable else "failed", "scheduler", found, mend)
    for note in backend.notes:
        report.line("note", "environment", note)
    if cluster.clock_offset:
        report.line(
            "note", "clock", f"the cluster is {cluster.clock_offset:+.0f} s from this machine"
        )
    cells = cluster.shell.run(f"df -Pk {quote(cluster.workdir)} | tail -n 1").text.split()
    free = int(cells[3]) if len(cells) > 3 and cells[3].isdecimal() else None
    room = "" if free is None else f", {free / 2**20:,.1f}G free"
    word = "failed" if free is not None and free < _LOW_SPACE_KB else "ok"
    report.line(word, "work directory", cluster.workdir + room, next_step("No space left", []))
    if left := admin.leftover(cluster):
        report.line("failed", "admin tests", str(left), "`hpcconsole undo` restores the cluster.")


def _check_jobs(report: _Report, catalog: Catalog, clusters: Clusters, settings: Settings) -> None:
    cluster = clusters.get(settings)
    nodes = min(2, len(cluster.partition(settings.partition, settings.reservation).nodes)) or 1
    small = f"exclusive=false,nodes={nodes},time=1m"
    names = [
        "smoke.shared",
        f"scheduler.launch:{small}",
        f"osu.latency:{small},message_size=8,iterations=10",
    ]
    draft = create.draft(select(catalog, names), cluster, settings, Options(deadline=_WAIT))
    with Follower(Stored(draft.save()), clusters) as follower:
        while not follower.done:
            time.sleep(follower.step())
    job, launch, osu = (case.last for case in follower.run.cases)
    _judge(report, "job", job, f"ran on {','.join(job.nodes)}, which shares the work directory")
    launcher = settings.launcher or "the default launcher"
    _judge(report, "launcher", launch, f"{launcher} started ranks on {count(nodes, 'node')}")
    mpi = "; ".join(follower.run.facts.get("mpi", ()))
    mend = "Load it in `setup`, as in --setup 'module load openmpi'. Only MPI tests need it."
    report.line(
        "ok" if mpi or osu.status is Status.PASSED else "note",
        "MPI",
        mpi or "no mpirun on the job's PATH",
        mend,
    )
    _judge(report, "OSU", osu, "osu_latency ran with two ranks")
    prune.delete(follower.stored, clusters)


def _judge(report: _Report, what: str, attempt: Attempt, success: str) -> None:
    if attempt.status is Status.PASSED:
        report.line("ok", what, success)
    elif attempt.cause == UNTESTED:
        report.line("note", what, f"not checked: no job started in {_WAIT} s", "Try again later.")
    else:
        word = "note" if attempt.status is Status.SKIPPED else "failed"
        report.line(word, what, attempt.reason, next_step(attempt.reason, attempt.evidence))
