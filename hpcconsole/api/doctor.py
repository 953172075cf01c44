"""Tries what a run needs, in the order in which it needs it."""

import time
from collections import defaultdict
from collections.abc import Iterator
from shlex import quote
from typing import Literal, NamedTuple

from hpcconsole.api.client import Client
from hpcconsole.api.connection import Connection
from hpcconsole.api.handle import RunHandle
from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import JobState
from hpcconsole.base.errors import BadWorkdir, Problem
from hpcconsole.base.text import count
from hpcconsole.catalog.load import Catalog
from hpcconsole.catalog.resources import Resources
from hpcconsole.catalog.select import select
from hpcconsole.diagnosis.status import Status
from hpcconsole.engine import prune
from hpcconsole.reports import reasons
from hpcconsole.reports.advice import FREE_SPACE, next_step
from hpcconsole.store import requests
from hpcconsole.store.model import Attempt, CaseRun
from hpcconsole.store.state import Run

_WAIT = 60
_LOOK_AGAIN = 10
_LOW_SPACE_KB = 100 << 10


class Check(NamedTuple):
    outcome: Literal["ok", "note", "failed"]
    what: str
    found: str
    mend: str = ""
    error: Problem | None = None
    """What stopped the checks, if this is the last for that reason."""


def examine(client: Client, *, jobs: bool) -> Iterator[Check]:
    """Each check as soon as it is made. Without `jobs`, nothing is submitted."""
    step = "config"
    try:
        settings, catalog = client.settings(), client.catalog()
        named = f"cluster {settings.name}" if settings.name else "no cluster configured"
        yield Check("ok", step, f"{named}; {count(len(catalog.tests), 'test')}")
        step = "connection"
        shell = client.logins.shell(settings, insist=True)
        aid = "" if shell.dialer.unaided else "; it needs you to log in"
        yield Check("ok", step, shell.host + aid)
        step = "scheduler"
        connection = client.connect(settings)
        partition = _check_partition(connection)
        yield partition
        yield from _check_cluster(connection)
        if jobs and partition.outcome == "ok":
            step = "jobs"
            yield from _check_jobs(client, catalog, connection)
    except BadWorkdir as error:
        yield Check("failed", "work directory", str(error), error=error)
    except Problem as error:
        yield Check("failed", step, str(error), error=error)


def _usable_nodes(connection: Connection) -> int:
    backend, nothing = connection.cluster.backend, Resources.model_construct()
    up = (node for node in connection.partition().nodes if not node.unusable)
    return sum(not backend.lacks(node, nothing, connection.settings) for node in up)


def _check_partition(connection: Connection) -> Check:
    """It is ok if a job could start."""
    backend, partition = connection.cluster.backend, connection.partition()
    up = sum(not node.unusable for node in partition.nodes)
    usable = _usable_nodes(connection)
    found = [f"{backend.name} {backend.version}".strip()]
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
    if usable and not partition.closed:
        return Check("ok", "scheduler", "; ".join(found))
    return Check("failed", "scheduler", "; ".join(found), mend)


def _check_cluster(connection: Connection) -> Iterator[Check]:
    for note in connection.notes:
        yield Check("note", "environment", note)
    if offset := connection.cluster.clock_offset:
        yield Check("note", "clock", f"the cluster is {offset:+.0f} s from this machine")
    yield _check_space(connection.cluster)
    if left := connection.abandoned_admin_test():
        yield Check("failed", "admin tests", str(left), "`hpcconsole undo` restores the cluster.")


def _check_space(cluster: Cluster) -> Check:
    cells = cluster.shell.run(f"df -Pk {quote(cluster.workdir)} | tail -n 1").text.split()
    if len(cells) < 4 or not cells[3].isdecimal():
        return Check("ok", "work directory", cluster.workdir)
    free_kb = int(cells[3])
    found = f"{cluster.workdir}, {free_kb / 2**20:,.1f}G free"
    if free_kb < _LOW_SPACE_KB:
        return Check("failed", "work directory", found, FREE_SPACE)
    return Check("ok", "work directory", found)


def _check_jobs(client: Client, catalog: Catalog, connection: Connection) -> Iterator[Check]:
    nodes = min(2, _usable_nodes(connection))
    small = f"exclusive=false,nodes={nodes},time=1m"
    selectors = [
        "smoke.shared",
        f"scheduler.launch:{small}",
        f"osu.latency:{small},message_size=8,iterations=10",
        *(f"scheduler.array:task={task},time=61s" for task in (1, 2)),
    ]
    handle = client.plan(select(catalog, selectors), {}, connect=lambda: connection).start()
    stuck = _follow(handle, connection.cluster)
    by_test = defaultdict(list)
    for case in handle.run.cases:
        by_test[case.test].append(case.last)

    def judged(what: str, test: str, success: str) -> Check:
        return _judged(what, by_test[test], stuck, success)

    where = ",".join(by_test["smoke.shared"][0].nodes)
    yield judged("job", "smoke.shared", f"ran on {where}, which shares the work directory")
    if not connection.cluster.backend.always_packs:
        yield judged("arrays", "scheduler.array", "two tasks of an array ran")
    launcher = connection.settings.launcher or "the default launcher"
    launched = f"{launcher} started ranks on {count(nodes, 'node')}"
    yield judged("launcher", "scheduler.launch", launched)
    mpi = "; ".join(handle.run.facts.get("mpi", ()))
    if mpi or by_test["osu.latency"][0].status is Status.PASSED:
        yield Check("ok", "MPI", mpi or "no mpirun on the job's PATH")
    elif by_test["scheduler.launch"][0].started:
        mend = "Load it in `setup`, as in --setup 'module load openmpi'. Only MPI tests need it."
        yield Check("note", "MPI", "no mpirun on the job's PATH", mend)
    yield judged("OSU", "osu.latency", "osu_latency ran with two ranks")
    prune.delete(handle.stored, client.logins.clusters)


def _follow(handle: RunHandle, cluster: Cluster) -> dict[str, str]:
    """Follows the run to its end. Returns the cases that it gave up on, and why they waited."""
    stuck: dict[str, str] = {}
    next_look = time.monotonic() + _WAIT

    def cancel_the_late() -> None:
        nonlocal next_look
        if time.monotonic() < next_look or handle.run.stale:
            return
        next_look = time.monotonic() + _LOOK_AGAIN
        late = [case for case in _still_queued(handle.run, cluster) if case.id not in stuck]
        if late:
            stuck.update({case.id: case.last.wait_reason for case in late})
            requests.cancel(handle.folder, late, whole_run=False)

    handle.follow(each_step=cancel_the_late, patience=_WAIT)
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


def _judged(what: str, attempts: list[Attempt], stuck: dict[str, str], success: str) -> Check:
    attempt = next((each for each in attempts if each.status is not Status.PASSED), None)
    if attempt is None:
        return Check("ok", what, success)
    if attempt.case.id in stuck and attempt.status is Status.CANCELLED:
        why = stuck[attempt.case.id] or "the scheduler does not say why"
        mend = "Try again later, or pick another --partition."
        return Check(
            "failed", what, f"not checked: its job did not start in {_WAIT} s: {why}", mend
        )
    why, mend = reasons.reason(attempt.shown), next_step(attempt.shown, attempt.evidence)
    if attempt.status is Status.SKIPPED:
        return Check("note", what, why, mend)
    return Check("failed", what, why, mend)
