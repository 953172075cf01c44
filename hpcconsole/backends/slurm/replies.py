"""Parses Slurm's replies. Always delimited text: no JSON schema spans its versions."""

import re
from collections import Counter
from collections.abc import Iterable

from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import NAME_PREFIX, Answer, JobState, Node, Seen, Submitted
from hpcconsole.backends.slurm import reasons
from hpcconsole.base.text import decode, one_line
from hpcconsole.shell.protocol import Reply

# squeue(1), JOB STATE CODES. A flag such as COMPLETING replaces the base state in text output.
_STATES = {
    **dict.fromkeys(
        ("PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT"),
        JobState.PENDING,
    ),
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
_NO_ANSWER = re.compile(
    r"timed out|Unable to contact|connect failure|Zero Bytes|Connection (refused|reset)"
    r"|Transport endpoint|Communication \w+ failure|standby mode|Unexpected m|Rate limit",
    re.IGNORECASE,
)
_UNUSABLE = re.compile(r"down|drain|fail|future|inval|unk|power_down|reboot|blocked|perfctrs")


def submitted(reply: Reply, own_cluster: str) -> Submitted:
    """Sites print banners around the id, and "error" on stderr beside a job that was taken."""
    ids = set(_ID_LINE.findall(reply.text))
    if reply.code == 0 and len(ids) == 1:
        number, cluster = ids.pop()
        job_id = number if cluster in ("", own_cluster) else f"{number};{cluster}"
        return Submitted(Answer.ACCEPTED, job_id, one_line(decode(reply.stderr)))
    words = reply.complaint
    if reply.code in (0, 124) or 128 < reply.code < 255 or _NO_ANSWER.search(words):
        return Submitted(Answer.UNCLEAR, message=words)
    return Submitted(Answer.BUSY if _COUNT_LIMIT.search(words) else Answer.REJECTED, message=words)


def names_no_limit(message: str) -> bool:
    """Slurm sometimes says that a limit was hit without saying which."""
    return "job submit limit" in message and not re.search(r"(QOS|Assoc)(Max|Grp|Min)", message)


def listing(text: str, mark: str) -> Listing:
    """Rows begin with the mark, so a newline in a job's name cannot forge one."""
    first, *rows = text.split(f"\n{mark}")
    if first.startswith(mark):
        rows.insert(0, first.removeprefix(mark))
    rows[-1:] = [row.removesuffix("\n") for row in rows[-1:]]
    return Listing(rows, mark)


def ours(jobs: Listing) -> Iterable[QueueJob]:
    """A user may have 100,000 other jobs, and those stay unparsed."""
    prefix = jobs.separator + NAME_PREFIX
    return (jobs.job(row) for row in jobs.rows if prefix in row)


def active(jobs: Listing) -> Listing:
    mark, ended = jobs.separator, "|".join(w for w, state in _STATES.items() if not state.active)
    over = re.compile(f"(?:[^{mark[0]}]*+{mark}){{2}}(?:{ended}){mark}")
    # Not filterfalse(): a loop in C would keep the console's thread waiting until it is through.
    return Listing([row for row in jobs.rows if not over.match(row)], mark)


def state_of(word: str) -> JobState:
    return _STATES.get(word.partition(" ")[0], JobState.RUNNING)


def seen(job: QueueJob, site: str = "") -> Seen:
    state = state_of(job.state)
    if job.state == "FAILED" and job.reason == "JobLaunchFailure":
        state = JobState.NOT_LAUNCHED  # or killed by a signal, which leaves no records either
    base, _, tasks = job.id.partition("+")[0].partition("_")
    pending = state is JobState.PENDING
    hopeless = pending and reasons.hopeless(job.reason)
    reason = reasons.explain(job.reason) if pending else ""
    return Seen(
        name=job.name,
        job_id=f"{base};{site}" if site else base,
        tasks=tuple(_task_ranges(tasks)),
        state=state,
        reason=f"{reason} ({job.reason})" if hopeless and "(" not in reason else reason,
        hopeless=hopeless,
        partition=job.partition,
        nodes="" if " " in job.nodes or "(" in job.nodes else job.nodes,
        ended=float(job.ended) if job.ended.isdecimal() and not state.active else None,
    )


def _task_ranges(text: str) -> Iterable[range]:
    for first, last, step in re.findall(r"(\d+)(?:-(\d+))?(?::(\d+))?", text.partition("%")[0]):
        yield range(int(first), int(last or first) + 1, int(step or 1))


def accounted(text: str, mark: str) -> list[Seen]:
    """Only final states: sacct can say REQUEUED or PENDING for ever of a job that is gone."""
    found = []
    for line in text.split("\n"):
        if len(cells := line.split(mark)) == 5:
            job_id, state, nodes, ended, name = cells
            found.append(seen(QueueJob(job_id, "", state, "", "", "", "", nodes, "", ended, name)))
    return [each for each in found if not each.state.active]


def settings(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+) += (.*?) *$", text, re.MULTILINE))


def node(cells: list[str], *, reserved_for_us: bool) -> Node:
    name, state, cpus, memory, gres, features, reason = cells
    word = state.lower().rstrip("*~#!%$@^-")
    unusable = ""
    if _UNUSABLE.match(word) or "*" in state:
        unusable = word if _UNUSABLE.match(word) else "not responding"
        unusable += "" if reason == "none" else f": {one_line(reason, 200)}"
    elif (word in ("maint", "reserved") or "$" in state) and not reserved_for_us:
        unusable = "in a reservation; pass --reservation to test it"
    return Node(
        name=name,
        state=state.lower(),
        cpus=int(cpus.rstrip("+")),
        memory=int(memory.rstrip("+")) << 20,
        gres=gres_counts(gres),
        features="" if features == "(null)" else features,
        idle=word in ("idle", "planned", "maint", "reserved"),
        unusable=unusable,
    )


def gres_counts(text: str) -> dict[str, int]:
    """`gpu:a100:4(S:0-1),mps:200` counts under gpu, gpu:a100 and mps."""
    counts: Counter[str] = Counter()
    for entry in filter(None, re.sub(r"\([^)]*\)", "", text).split(",")):
        words = entry.split(":")
        amount = re.fullmatch(r"(\d+)([KMG]?)", words[-1]) if len(words) > 1 else None
        names = words[:-1] if amount else words
        number = int(amount[1]) << 10 * " KMG".index(amount[2] or " ") if amount else 1
        for name in {names[0], ":".join(names)}:
            counts[name] += number
    return dict(counts)


def job_log(text: str, key: str, job: QueueJob) -> str:
    """scontrol leaves some of a path's % patterns unexpanded."""
    found = re.findall(rf"^ +{key}=(.*)$", text, re.MULTILINE)
    host = re.search(r"^ +BatchHost=(\S+)", text, re.MULTILINE)
    values = {"N": host[1] if host else "", "x": job.name, "u": job.user, "%": "%"}
    path = found[-1] if found and found[-1] != "(null)" else ""
    return re.sub(r"%([Nxu%])", lambda pattern: values[pattern[1]], path)
