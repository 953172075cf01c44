"""doctor: tries what a run needs, in the order in which it needs it."""

import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from shlex import quote

from hpcconsole.backends.cluster import Cluster, Clusters
from hpcconsole.backends.model import JobState
from hpcconsole.base.errors import Problem, Unreachable
from hpcconsole.base.text import count
from hpcconsole.catalog.load import Catalog
from hpcconsole.catalog.resources import Resources
from hpcconsole.catalog.select import select
from hpcconsole.cli import common
from hpcconsole.cli.terminal import say, say_status
from hpcconsole.config import Settings
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine import admin, create, prune
from hpcconsole.engine.follow import Follower
from hpcconsole.reports import summary
from hpcconsole.reports.advice import next_step
from hpcconsole.store import requests
from hpcconsole.store.folders import Stored
from hpcconsole.store.model import Attempt, CaseRun, Options
from hpcconsole.store.state import Run

_WAIT = 60
_LOOK_AGAIN = 10
_LOW_SPACE_KB = 100 << 10


class _Report:
    def __init__(self) -> None:
        self.status = 0

    def line(self, word: str, what: str, found: str, mend: str = "") -> None:
        say_status(word, f"{what:<15} {found}")
        if mend and word != "ok":
            say(f"{'':26}{mend}")
        if word == "failed":
            self.status = 1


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
            aid = "" if shell.dialer.unaided else "; it needs you to log in"
            report.line("ok", step, shell.host + aid)
            step = "scheduler"
            cluster = clusters.get(settings)
            is_open = _check_partition(report, cluster, settings)
            _check_cluster(report, cluster)
            if is_open and not args.no_jobs:
                step = "jobs"
                _check_jobs(report, catalog, clusters, settings)
    except Problem as error:
        report.line(
            "failed", "work directory" if "work directory" in str(error) else step, str(error)
        )
        return error.exit_status
    return report.status


def _usable_nodes(cluster: Cluster, settings: Settings) -> int:
    partition = cluster.partition(settings.partition, settings.reservation)
    up = (node for node in partition.nodes if not node.unusable)
    return sum(
        not cluster.backend.lacks(node, Resources.model_construct(), settings) for node in up
    )


def _check_partition(report: _Report, cluster: Cluster, settings: Settings) -> bool:
    """Returns whether a job could start."""
    partition = cluster.partition(settings.partition, settings.reservation)
    up = sum(not node.unusable for node in partition.nodes)
    usable = _usable_nodes(cluster, settings)
    found = [f"{cluster.backend.name} {cluster.backend.version}".strip()]
    size = count(len(partition.nodes), "node")
    found.append(partition.closed or f"{partition.name} has {up:,} of {size} up")
    mend = "`hpcconsole nodes` says why. Pick another --partition, or a --reservation."
    if partition.closed:
        mend = "Pick another --partition."
    elif usable < up:
        found.append(f"extra_args allow {usable:,} of those")
        mend = "Check extra_args, or pick another --partition."
    if len(partition.others) > 1:
        found.append(f"all: {', '.join(partition.others)}")
    is_open = bool(usable) and not partition.closed
    report.line("ok" if is_open else "failed", "scheduler", "; ".join(found), mend)
    return is_open


def _check_cluster(report: _Report, cluster: Cluster) -> None:
    backend = cluster.backend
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
    nodes = min(2, _usable_nodes(cluster, settings))
    small = f"exclusive=false,nodes={nodes},time=1m"
    names = [
        "smoke.shared",
        f"scheduler.launch:{small}",
        f"osu.latency:{small},message_size=8,iterations=10",
        *(f"scheduler.array:task={task},time=61s" for task in (1, 2)),
    ]
    draft = create.draft(select(catalog, names), cluster, settings, Options())
    with Follower(Stored(draft.save()), clusters) as follower:
        stuck = _follow(follower, cluster)
    by_test = defaultdict(list)
    for case in follower.run.cases:
        by_test[case.test].append(case.last)

    def judge(what: str, test: str, success: str) -> None:
        _judge(report, what, by_test[test], stuck, success)

    where = ",".join(by_test["smoke.shared"][0].nodes)
    judge("job", "smoke.shared", f"ran on {where}, which shares the work directory")
    if not cluster.backend.always_packs:
        judge("arrays", "scheduler.array", "two tasks of an array ran")
    launcher = settings.launcher or "the default launcher"
    judge("launcher", "scheduler.launch", f"{launcher} started ranks on {count(nodes, 'node')}")
    mpi = "; ".join(follower.run.facts.get("mpi", ()))
    if mpi or by_test["osu.latency"][0].status is Status.PASSED:
        report.line("ok", "MPI", mpi or "no mpirun on the job's PATH")
    elif by_test["scheduler.launch"][0].started:
        mend = "Load it in `setup`, as in --setup 'module load openmpi'. Only MPI tests need it."
        report.line("note", "MPI", "no mpirun on the job's PATH", mend)
    judge("OSU", "osu.latency", "osu_latency ran with two ranks")
    prune.delete(follower.stored, clusters)


def _follow(follower: Follower, cluster: Cluster) -> dict[str, str]:
    """Follows the run to its end. Returns the cases that it gave up on, and why they waited."""
    stuck: dict[str, str] = {}
    give_up = time.monotonic() + _WAIT
    while not follower.done:
        time.sleep(follower.step())
        run = follower.run
        if run.stale and time.time() - run.stale[0] > _WAIT:
            raise Unreachable(summary.staleness(*run.stale))
        if time.monotonic() > give_up and not run.stale:
            give_up = time.monotonic() + _LOOK_AGAIN
            if late := [case for case in _still_queued(run, cluster) if case.id not in stuck]:
                stuck |= {case.id: case.reason for case in late}
                requests.cancel(follower.stored.folder, late, whole_run=False)
    return stuck


def _still_queued(run: Run, cluster: Cluster) -> Iterator[CaseRun]:
    """Not those whose job came and went without a trace: their verdicts are worth waiting for."""
    job_ids = [job.id for job in run.jobs_out.values() if job.id]
    seen = cluster.poll(time.monotonic(), job_ids).seen
    pending = {each.name for each in seen if each.state is JobState.PENDING}
    for attempt in run.live:
        job = attempt.current.job
        if not attempt.started and (job is None or job.name in pending):
            yield attempt.case


def _judge(
    report: _Report, what: str, attempts: list[Attempt], stuck: dict[str, str], success: str
) -> None:
    attempt = next((a for a in attempts if a.status is not Status.PASSED), None)
    if attempt is None:
        report.line("ok", what, success)
    elif attempt.case.id in stuck and attempt.status is Status.CANCELLED:
        why = stuck[attempt.case.id] or "the scheduler does not say why"
        mend = "Try again later, or pick another --partition."
        report.line("failed", what, f"not checked: its job did not start in {_WAIT} s: {why}", mend)
    else:
        word = "note" if attempt.status is Status.SKIPPED else "failed"
        report.line(word, what, attempt.reason, next_step(attempt.reason, attempt.evidence))
