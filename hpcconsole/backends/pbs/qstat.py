"""What qstat's records say about jobs."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from hpcconsole.backends.base import Details
from hpcconsole.backends.listing import QueueJob
from hpcconsole.backends.model import JobState, Seen
from hpcconsole.backends.pbs import queues, reasons, replies
from hpcconsole.backends.pbs.replies import Record

KEYS = (
    "Job_Name",
    "Job_Owner",
    "job_state",
    "substate",
    "queue",
    "comment",
    "exec_host",
    "Exit_status",
    "mtime",
    "obittime",
    "resources_used.walltime",
    "Resource_List.walltime",
    "Resource_List.nodect",
    "Resource_List.ncpus",
    "Resource_List.ngpus",
    "Resource_List.mem",
)
"""All that `sightings` reads."""


class _Live(NamedTuple):
    word: str
    state: JobState


# pbs_job_attributes(7B), job_state.
_LIVE = {
    "Q": _Live("QUEUED", JobState.PENDING),
    "H": _Live("HELD", JobState.PENDING),
    "W": _Live("WAITING", JobState.PENDING),
    "T": _Live("TRANSIT", JobState.PENDING),
    "R": _Live("RUNNING", JobState.RUNNING),
    "B": _Live("BEGUN", JobState.RUNNING),
    "S": _Live("SUSPENDED", JobState.RUNNING),
    "U": _Live("SUSPENDED", JobState.RUNNING),
    "M": _Live("MOVED", JobState.RUNNING),
    "E": _Live("EXITING", JobState.ENDING),
}
_BY_A_HOOK = (-16, -17, -18, -19, -22)
# A negative Exit_status is the mom's own word: JOB_EXEC_* in PBS's job.h.
_EXITS = {
    **dict.fromkeys((-1, -3, -10, -13, -21, -23, -30), JobState.NOT_LAUNCHED),
    **dict.fromkeys((-2, *_BY_A_HOOK), JobState.REFUSED),  # -2 is a prologue's, as a rule
    **dict.fromkeys((-4, -14, -20), JobState.NODE_FAIL),
    **dict.fromkeys((-26, -27), JobState.OUT_OF_MEMORY),
    -29: JobState.TIMEOUT,
}
# Substates.
_DEPENDENCY_HOLD = "22"
_SENT = "41"
_PREEMPTED = "45"
_PROVISIONING = "71"
_DELETED = "91"

_BY_SIGTERM = "271"  # an Exit_status
_USUAL_START = 5  # seconds for which any job may have been sent, and not have started
_TASK = re.compile(r"\[(\d+)\]")


def whole(job_id: str) -> str:
    """The array's id for a task's, and any other id as it is."""
    return _TASK.sub("[]", job_id)


def task_id(array_id: str, task: int) -> str:
    return array_id.replace("[]", f"[{task}]")


def sightings(
    found: Mapping[str, Record], *, history: bool
) -> Iterator[tuple[Seen, QueueJob, Record]]:
    """One for each job, and for each task in place of its array."""
    arrays = {whole(job_id) for job_id in found if _TASK.search(job_id)}
    for job_id, record in found.items():
        task = _TASK.search(job_id)
        if job_id in arrays:
            continue
        # A task that is waiting, or forgotten, shows its array's substate and exit status.
        if task and "exec_host" not in record:
            if _has_ended(record) and not history:
                continue
            record = _of_unstarted_task(record, found.get(whole(job_id), {}))
        row, state = _row(job_id, record), _state(record)
        pending = state is JobState.PENDING
        seen = Seen(
            name=row.name,
            job_id=whole(job_id),
            tasks=(range(int(task[1]), int(task[1]) + 1),) if task else (),
            state=state,
            reason=_why_ended(record, state) or reasons.explain(row.reason),
            hopeless=pending and reasons.hopeless(row.reason),
            nodes=row.nodes,
            ended=None if state.active else _moment(record.get("obittime", "")),
        )
        yield seen, row, record


def _of_unstarted_task(task: Record, array: Record) -> Record:
    """The record that tells the truth about a task that has never had a node."""
    if _has_ended(task):
        return task | {"substate": _DELETED, "Exit_status": "", "obittime": ""}
    if array.get("job_state") in ("H", "W") and task.get("job_state") != "H":
        return array
    return task


def is_unexplained(record: Record) -> bool:
    """Whether a job is queued, and nothing says what for."""
    is_queued = record.get("job_state") == "Q" and record.get("substate") != _DEPENDENCY_HOLD
    return is_queued and not _current_comment(record)


def is_listed(row: QueueJob) -> bool:
    """Whether it still has a place in the queue, as a refused job that PBS holds does."""
    return row.state not in ("F", "X", "MOVED")


def amounts(record: Record) -> dict[str, int]:
    """What a job asks for in all."""
    found = {}
    for key, text in record.items():
        kind, _, name = key.partition(".")
        if kind == "Resource_List" and (value := queues.amount(name, text)) is not None:
            found[name] = value
    return found


def only_signalled(record: Record) -> bool:
    """Whether it ended by SIGTERM with no qdel: all that history says of a lost sister node."""
    return record.get("Exit_status") == _BY_SIGTERM and _state(record) is JobState.ENDED


def is_on_its_way_out(record: Record) -> bool:
    """Whether it has ended, or will with no further qdel."""
    return record.get("job_state") in ("E", "F", "X") or _is_being_deleted(record)


def _is_being_deleted(record: Record) -> bool:
    return " and terminated by " in record.get("comment", "")


def _live(record: Record) -> _Live:
    letter = record.get("job_state", "")
    if letter == "R" and _is_being_deleted(record):
        return _LIVE["E"]
    return _LIVE.get(letter) or _Live(letter, JobState.RUNNING)


def _has_ended(record: Record) -> bool:
    return record.get("job_state") in ("F", "X")


def _exit_status(record: Record) -> int | None:
    status = record.get("Exit_status", "")
    return int(status) if re.fullmatch(r"-?\d+", status) else None


def _state(record: Record) -> JobState:
    comment = record.get("comment", "")
    if not _has_ended(record):
        if _is_being_deleted(record):
            return JobState.ENDING  # a deleted job stays in R until its processes are gone
        if record.get("job_state") == "H" and reasons.LAUNCH_FAILED in comment:
            return JobState.REFUSED  # only an administrator can release it
        return _live(record).state
    if reasons.BY_SCHEDULER in comment:
        return JobState.PREEMPTED
    if reasons.LAUNCH_FAILED in comment:
        return JobState.REFUSED
    code = _exit_status(record)
    # A job that is deleted in the queue keeps the status of an earlier try to start it.
    if record.get("substate") == _DELETED and "exec_host" not in record:
        return JobState.CANCELLED
    if code is not None and code in _EXITS:
        return _EXITS[code]
    if record.get("substate") == _DELETED:
        return JobState.CANCELLED
    # The child of a failed parent is "finished" too. Only its missing exit status tells.
    return JobState.NOT_LAUNCHED if code is None else JobState.ENDED


def _why_ended(record: Record, state: JobState) -> str:
    if state is JobState.PREEMPTED:
        return reasons.PREEMPTED
    if state is JobState.NOT_LAUNCHED and _exit_status(record) is not None:
        return reasons.MOM_FAILED
    if state is not JobState.REFUSED:
        return ""
    if record.get("comment", "").startswith("Job Array Held"):
        return reasons.ARRAY_HELD
    return reasons.HOOK_REFUSED if _exit_status(record) in _BY_A_HOOK else reasons.NODE_REFUSED


def _row(job_id: str, record: Record) -> QueueJob:
    word, state = _live(record)
    pending = state is JobState.PENDING
    hosts = (host.partition("/")[0] for host in record.get("exec_host", "").split("+"))
    return QueueJob(
        id=job_id,
        user=record.get("Job_Owner", "").partition("@")[0],
        state=word,
        partition=record.get("queue", ""),
        node_count=record.get("Resource_List.nodect", ""),
        elapsed=record.get("resources_used.walltime", "00:00:00"),
        limit=record.get("Resource_List.walltime", ""),
        nodes="" if pending else ",".join(dict.fromkeys(map(replies.short_host, hosts))),
        reason=_why_waiting(record) if pending else _why_not_running(record),
        ended="",
        name=record.get("Job_Name", ""),
    )


def _current_comment(record: Record) -> str:
    """A hold or a requeue leaves the last run's comment in place, where it no longer explains."""
    comment = record.get("comment", "")
    return "" if comment.startswith(("Job run at", "Job was sent for execution")) else comment


def _why_waiting(record: Record) -> str:
    letter, comment = record["job_state"], _current_comment(record)
    if record.get("substate") == _DEPENDENCY_HOLD:
        return reasons.DEPENDS
    if letter == "T":
        return reasons.IN_TRANSIT
    if letter == "Q":
        return comment or reasons.UNSEEN
    if not comment or comment.startswith(("Not Running", "Job Array Began")):
        return reasons.HELD if letter == "H" else reasons.TOO_EARLY
    return comment


def _why_not_running(record: Record) -> str:
    """Of a job that has its nodes. PBS says R from before its script starts until it is gone."""
    letter, substate = record.get("job_state"), record.get("substate")
    if letter == "R" and _is_being_deleted(record):
        return reasons.BEING_DELETED
    if letter == "R" and substate == _SENT and _unchanged_for(record) > _USUAL_START:
        return reasons.SENT
    if letter == "S":
        return reasons.SUSPENDED_BY_SCHEDULER if substate == _PREEMPTED else reasons.SUSPENDED
    if letter == "U":
        return reasons.SUSPENDED_FOR_OWNER
    return reasons.PROVISIONING if substate == _PROVISIONING else ""


def _unchanged_for(record: Record) -> float:
    changed = _moment(record.get("mtime", ""))
    return time.time() - changed if changed else 0


def _moment(text: str) -> float | None:
    """qstat prints times without a zone, in the one that we give it."""
    with suppress(ValueError):
        return datetime.strptime(text, "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC).timestamp()
    return None


def details(text: str, job_id: str) -> Details:
    record = replies.records(text, replies.JOB).get(job_id, {})
    out, err = (record.get(key, "").partition(":")[2] for key in ("Output_Path", "Error_Path"))
    if record.get("Join_Path") == "oe":
        err = out
    elif record.get("Join_Path") == "eo":
        out = err
    if task := _TASK.search(job_id):
        out, err = (path.replace("^array_index^", task[1]) for path in (out, err))
    return Details(text, out, err)
