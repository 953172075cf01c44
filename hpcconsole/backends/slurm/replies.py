"""Parses Slurm's replies. Always delimited text: no JSON schema spans its versions."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hpcconsole.backends.base import TIMED_OUT
from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import NAME_PREFIX, Answer, JobState, Seen, Submitted
from hpcconsole.backends.slurm import reasons
from hpcconsole.base.text import decode, one_line
from hpcconsole.shell.protocol import Reply

# squeue(1), JOB STATE CODES. A flag such as COMPLETING replaces the base state in text output.
_STATES = {
    **dict.fromkeys(
        ("PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"),
        JobState.PENDING,
    ),
    "EXPEDITING": JobState.PENDING,
    **dict.fromkeys(("COMPLETING", "STAGE_OUT", "SIGNALING"), JobState.ENDING),
    **dict.fromkeys(("COMPLETED", "FAILED"), JobState.ENDED),
    **dict.fromkeys(("BOOT_FAIL", "DEADLINE"), JobState.NOT_LAUNCHED),
    "CANCELLED": JobState.CANCELLED,
    "TIMEOUT": JobState.TIMEOUT,
    "OUT_OF_MEMORY": JobState.OUT_OF_MEMORY,
    "NODE_FAIL": JobState.NODE_FAIL,
    "PREEMPTED": JobState.PREEMPTED,
}
_ID_LINE = re.compile(
    r"^(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )([\w.-]+))?[ \r]*$", re.MULTILINE
)
_COUNT_LIMIT = re.compile(r"(Max|Grp)Submit|job queue full|temporarily un(able|available)", re.I)
NO_ANSWER = re.compile(
    r"timed out|Unable to contact|connect failure|Zero Bytes|Connection (refused|reset)"
    r"|Transport endpoint|Communication \w+ failure|standby mode|Unexpected m|Rate limit",
    re.IGNORECASE,
)
_PAUSES = {
    "SUSPENDED": "suspended, to make room for another job or by an administrator",
    "STOPPED": "suspended with SIGSTOP",
    "CONFIGURING": "its nodes are booting, or being made ready",
}
_FALSE_STARTS = {
    "BOOT_FAIL": "a node did not boot for it",
    "DEADLINE": "it could not have ended by its --deadline",
}
# Our names end in a token of ten hex digits. A site's filter may add text on either side.
_OWN_NAME = re.compile(rf"{NAME_PREFIX}(?:[A-Za-z0-9._]+-)?[0-9a-f]{{10}}")


class Sighting(NamedTuple):
    """A row of the queue or of accounting, and what we make of it."""

    job: QueueJob
    seen: Seen


def submitted(reply: Reply, own_cluster: str) -> Submitted:
    """What sbatch's reply means. Sites print banners, and "error" beside a job that was taken."""
    ids = set(_ID_LINE.findall(reply.text))
    if reply.code == 0 and len(ids) == 1:
        number, cluster = ids.pop()
        job_id = number if cluster in ("", own_cluster) else f"{number};{cluster}"
        return Submitted(Answer.ACCEPTED, job_id, one_line(decode(reply.stderr)))
    words = reply.complaint
    killed = 128 < reply.code < 255
    if reply.code in (0, TIMED_OUT) or killed or NO_ANSWER.search(words):
        return Submitted(Answer.UNCLEAR, message=words)
    return Submitted(Answer.BUSY if _COUNT_LIMIT.search(words) else Answer.REJECTED, message=words)


def names_no_limit(message: str) -> bool:
    """Slurm sometimes says that a limit was hit without saying which."""
    return "job submit limit" in message and not re.search(r"(QOS|Assoc)(Max|Grp|Min)", message)


def listing(text: str, mark: str) -> Listing:
    """Splits squeue's or sinfo's rows. Each begins with the mark, which no job's name can forge."""
    first, *rows = text.split(f"\n{mark}")
    if first.startswith(mark):
        rows.insert(0, first.removeprefix(mark))
    if rows:
        rows[-1] = rows[-1].removesuffix("\n")
    return Listing(rows, mark)


def ours(jobs: Listing) -> Iterable[QueueJob]:
    """The jobs that hpcconsole named. A user may have 100,000 others, which stay unparsed."""
    candidates = (jobs.job(row) for row in jobs.rows if NAME_PREFIX in row)
    return (job for job in candidates if _OWN_NAME.search(job.name))


def own_name(name: str) -> str:
    """The name that we gave a job. That of any other job stays as it is."""
    found = _OWN_NAME.search(name)
    return found[0] if found else name


def active(jobs: Listing) -> Listing:
    """Without the rows of jobs that have ended. The state is a row's third cell."""
    mark = jobs.separator
    cell = f"[^{mark[0]}]*+{mark}"
    ended = "|".join(word for word, state in _STATES.items() if not state.active)
    over = re.compile(f"{cell}{cell}(?:{ended}){mark}")
    # Not filterfalse(): a loop in C would keep the console's thread waiting until it is through.
    return Listing([row for row in jobs.rows if not over.match(row)], mark)


def state_of(word: str) -> JobState:
    return _STATES.get(word.partition(" ")[0], JobState.RUNNING)


def seen(job: QueueJob, site: str = "") -> Seen:
    state = state_of(job.state)
    without_component = job.id.partition("+")[0]
    base, _, tasks = without_component.partition("_")
    is_a_remark = " " in job.nodes or "(" in job.nodes  # such as "None assigned"
    nodes = "" if is_a_remark else job.nodes
    reason = _PAUSES.get(job.state) or _FALSE_STARTS.get(job.state, "")
    hopeless = False
    if state is JobState.PENDING:
        hopeless = reasons.hopeless(job.reason, partitions=len(job.partition.split(",")))
        reason = _in_words(job.reason) if hopeless else reasons.explain(job.reason)
    elif job.state == "RUNNING" and job.reason == "Prolog":
        reason = reasons.explain(job.reason)
    elif job.state == "FAILED" and job.reason.startswith(("JobLaunchFailure", "RaisedSignal")):
        state = JobState.NOT_LAUNCHED  # or killed by a signal, which leaves no records either
    elif job.state == "FAILED" and not nodes:
        state, reason = JobState.NOT_LAUNCHED, _in_words(job.reason)
    return Seen(
        name=own_name(job.name),
        job_id=f"{base};{site}" if site else base,
        tasks=tuple(_task_ranges(tasks)),
        state=state,
        reason=reason,
        hopeless=hopeless,
        partition=job.partition,
        nodes=nodes,
        ended=float(job.ended) if job.ended.isdecimal() and not state.active else None,
    )


def _in_words(code: str) -> str:
    """With Slurm's own code, which is what the site's staff will ask for."""
    words = reasons.explain(code)
    return f"{words} ({code})" if words and code not in words else words


def _task_ranges(text: str) -> Iterable[range]:
    for first, last, step in re.findall(r"(\d+)(?:-(\d+))?(?::(\d+))?", text.partition("%")[0]):
        yield range(int(first), int(last or first) + 1, int(step or 1))


def accounted(text: str, mark: str, site: str = "") -> list[Sighting]:
    """The ended jobs in sacct's reply. It can say PENDING for ever of a job that is gone."""
    found = []
    for line in text.split("\n"):
        if len(cells := line.split(mark)) == 5:
            job_id, state, nodes, ended, name = cells
            job = QueueJob(id=job_id, state=state, nodes=nodes, ended=ended, name=name)
            found.append(Sighting(job, seen(job, site)))
    return [each for each in found if not each.seen.state.active]


def is_set(config: Mapping[str, str], key: str) -> bool:
    """Whether a setting is on. Newer releases number those that can be given several times."""
    value = config.get(key) or config.get(f"{key}[0]")
    return value not in (None, "(null)", "preempt/none")


def has_late_prologs(config: Mapping[str, str]) -> bool:
    """Whether a node runs its prolog only at a job's first step there."""
    return is_set(config, "Prolog") and "Alloc" not in config.get("PrologFlags", "")


def settings(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+(?:\[\d+\])?) += (.*?) *$", text, re.MULTILINE))
