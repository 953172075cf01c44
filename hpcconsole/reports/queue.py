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
Row = str | list[str]
"""A listing's row, or the rows of one array."""


def folded(listing: Listing, unfolded: Collection[str] = ()) -> list[Row]:
    rows: list[Row] = []
    families: dict[str, list[str]] = {}
    for row, member in zip(listing.rows, map(_MEMBER.match, listing.rows), strict=True):
        if member is None:
            rows.append(row)
        elif member[1] in families:
            families[member[1]].append(row)
        else:
            rows.append(families.setdefault(member[1], [row]))
    if not unfolded:
        return rows
    spread = (r if isinstance(r, list) and family(r[0]) in unfolded else [r] for r in rows)
    return [row for group in spread for row in group]


def family(job_id: str) -> str:
    """What an array's tasks, or a heterogeneous job's parts, have in common."""
    return member[1] if (member := _MEMBER.match(job_id)) else job_id


def members(listing: Listing, row: Row) -> list[QueueJob]:
    return [listing.job(text) for text in ([row] if isinstance(row, str) else row)]


def named(listing: Listing, job_id: str) -> list[QueueJob]:
    """A job, or all of an array. A PBS id may be given without its server."""
    candidates = (listing.job(row) for row in listing.rows if row.startswith(family(job_id)))
    return [j for j in candidates if job_id in (j.id, family(j.id), j.id.partition(".")[0])]


def find(listing: Listing, job_id: str) -> list[QueueJob]:
    if not (jobs := named(listing, job_id)):
        raise BadInput(f"Job {job_id} is not in the queue, or is not yours.")
    return jobs


def size(job: QueueJob) -> int:
    """Pending tasks of an array come as one row."""
    ranges = re.findall(r"(\d+)(?:-(\d+))?(?::(\d+))?", job.id.partition("_[")[2].partition("%")[0])
    return sum(len(range(int(a), int(b or a) + 1, int(step or 1))) for a, b, step in ranges) or 1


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
        nodes = hostlist.fold(n for each in jobs[:200] for n in _names(each.nodes))
        where = nodes or where
        if len(states) > 1:
            where = ", ".join(f"{n:,} {word}" for word, n in states.items()) + f"; {where}"
    return tuple(map(one_line, (label, job.name, job.user, state, job.elapsed, where)))


def _names(nodes: str) -> tuple[str, ...]:
    try:
        return hostlist.expand(nodes)
    except ValueError:
        return ()
