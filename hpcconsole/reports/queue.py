"""The queue's rows, with arrays and heterogeneous jobs folded into one each."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import one_line

HEADINGS = ("JOB", "NAME", "USER", "STATE", "TIME", "NODES OR REASON")
_MEMBER = re.compile(r"(\d+)[_+\[]")
_TASK_RANGE = re.compile(r"(?P<first>\d+)(?:-(?P<last>\d+))?(?::(?P<step>\d+))?")
_MOST_MEMBERS = 200  # whose nodes are named
Row = str | list[str]
"""A listing's row, or the rows of one array."""


def folded(listing: Listing, unfolded: Collection[str] = ()) -> list[Row]:
    rows: list[Row] = []
    families: dict[str, list[str]] = {}
    for row in listing.rows:
        member = _MEMBER.match(row)
        if member is None:
            rows.append(row)
        elif member[1] in families:
            families[member[1]].append(row)
        else:
            families[member[1]] = [row]
            rows.append(families[member[1]])
    return _unfold(rows, unfolded) if unfolded else rows


def _unfold(rows: list[Row], families: Collection[str]) -> list[Row]:
    result: list[Row] = []
    for row in rows:
        if isinstance(row, list) and family(row[0]) in families:
            result += row
        else:
            result.append(row)
    return result


def family(job_id: str) -> str:
    """What an array's tasks, or a heterogeneous job's parts, have in common."""
    return member[1] if (member := _MEMBER.match(job_id)) else job_id


def members(listing: Listing, row: Row) -> list[QueueJob]:
    return [listing.job(text) for text in ([row] if isinstance(row, str) else row)]


def named(listing: Listing, job_id: str) -> list[QueueJob]:
    """A job, or all of an array. A PBS id may be given without its server."""
    candidates = (listing.job(row) for row in listing.rows if row.startswith(family(job_id)))
    return [job for job in candidates if job_id in _spellings(job.id)]


def _spellings(job_id: str) -> tuple[str, ...]:
    without_server = job_id.partition(".")[0]
    return job_id, family(job_id), without_server


def find(listing: Listing, job_id: str) -> list[QueueJob]:
    if not (jobs := named(listing, job_id)):
        raise BadInput(f"Job {job_id} is not in the queue, or is not yours.")
    return jobs


def size(job: QueueJob) -> int:
    """How many tasks a row stands for. An array's pending ones share one, as 7_[1-9:2,12%4]."""
    tasks = job.id.partition("_[")[2].partition("%")[0]
    total = 0
    for first, last, step in _TASK_RANGE.findall(tasks):
        total += len(range(int(first), int(last or first) + 1, int(step or 1)))
    return total or 1


def cells(listing: Listing, row: Row, explain: Callable[[str], str]) -> tuple[str, ...]:
    jobs = members(listing, row)
    job = next((each for each in jobs if each.nodes), jobs[0])
    label, state, where = job.id, job.state.lower(), job.nodes or explain(job.reason)
    if len(jobs) > 1 or size(job) > 1:
        states: Counter[str] = Counter()
        for each in jobs:
            states[each.state.lower()] += size(each)
        kind = "parts" if "+" in job.id else "tasks"
        label = f"{family(job.id)} [{states.total():,} {kind}]"
        nodes = hostlist.fold(name for each in jobs[:_MOST_MEMBERS] for name in _names(each.nodes))
        where = nodes or where
        if len(states) > 1:
            tally = ", ".join(f"{number:,} {word}" for word, number in states.items())
            where = f"{tally}; {where}"
    return tuple(map(one_line, (label, job.name, job.user, state, job.elapsed, where)))


def _names(nodes: str) -> tuple[str, ...]:
    try:
        return hostlist.expand(nodes)
    except ValueError:
        return ()
