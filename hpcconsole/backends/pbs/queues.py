"""Where a queue sends a job, and what the queues on the way demand of it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from hpcconsole.backends.pbs.replies import Record
from hpcconsole.base.units import format_clock, format_size, parse_duration, parse_size

Amounts = Mapping[str, int]
"""A job's totals, under PBS's names: walltime in seconds, mem in bytes, ncpus, nodect."""

_ON_QUEUED = ("max_queued", "queued_jobs_threshold")
_ON_RUNNING = ("max_run",)
_ENTRY = re.compile(r"\[\s*([ugpo])\s*:\s*\"?([^=\"]+?)\"?\s*=\s*(\w+)\s*\]")
# A routing queue passes an array on only when all of it fits, and other jobs hold places too.
_SHARE_OF_A_LIMIT = 10
_MOST_ROUTES = 1000


@dataclass(frozen=True)
class Account:
    user: str
    groups: tuple[str, ...] = ()


@dataclass(eq=False)
class Server:
    name: str
    """What follows the `@` in a destination. Empty for the default server."""
    config: Record
    queues: dict[str, Record]
    history: bool = False
    types: dict[str, str] = field(default_factory=dict)
    """Of the resources that the site has defined."""

    def address(self, name: str) -> str:
        """For one of its queues or jobs, as commands take it."""
        return f"{name}@{self.name}" if self.name else name


@dataclass(frozen=True)
class Queue:
    server: Server
    name: str

    @property
    def record(self) -> Record:
        return self.server.queues.get(self.name, {})

    @property
    def destinations(self) -> list[str]:
        listed = self.record.get("route_destinations", "").split(",")
        return [each.strip() for each in listed if each.strip()]

    @property
    def is_routing(self) -> bool:
        return self.record.get("queue_type", "").lower().startswith("r")

    def __str__(self) -> str:
        return self.server.address(self.name)


class Route(tuple[Queue, ...]):
    """From the queue that takes a job to one in which it can run."""

    @property
    def first(self) -> Queue:
        return self[0]

    @property
    def last(self) -> Queue:
        return self[-1]


def routes_from(start: Queue, server_named: Callable[[str], Server | None]) -> list[Route]:
    """The routes from a queue, in PBS's order. A server that does not answer is left out."""
    found: list[Route] = []
    open_routes: list[Route] = [Route([start])]
    while open_routes and len(found) < _MOST_ROUTES:
        route = open_routes.pop()
        last = route.last
        if last.record and not last.is_routing:
            found.append(route)
        for destination in reversed(last.destinations):
            name, _, host = destination.partition("@")
            server = server_named(host) if host else last.server
            if server:
                queue = Queue(server, name or server.config.get("default_queue", ""))
                if queue not in route:
                    open_routes.append(Route([*route, queue]))
    return found


def amount(name: str, text: str) -> int | None:
    """A resource's value as a number, if it is one."""
    with suppress(ValueError):
        if name == "walltime":
            return parse_duration(text) if ":" in text else int(text)
        return parse_size(text, bare_is_bytes=True)
    return None


def _shown(name: str, value: int) -> str:
    if name == "walltime":
        return f"walltime={format_clock(value)}"
    return f"{name}={format_size(value) if name.endswith('mem') else value}"


def _least(queue: Queue, name: str) -> int:
    return amount(name, queue.record.get(f"resources_min.{name}", "")) or 0


def _most(queue: Queue, name: str) -> int | None:
    key = f"resources_max.{name}"
    return amount(name, queue.record.get(key) or queue.server.config.get(key, ""))


def _limits(
    record: Record, suffix: str, account: Account, keys: Sequence[str] = _ON_QUEUED
) -> Iterator[int]:
    """The limits on an account's queued jobs, or with `_res.NAME` on their sum of a resource."""
    for key in keys:
        listed = _ENTRY.findall(record.get(key + suffix, ""))
        entries = {(kind, who): limit for kind, who, limit in listed}
        group = account.groups[0] if account.groups else ""
        # Overall, by user, by group and by project. PBS_GENERIC is for those who are not named.
        for kind, who in (("o", "PBS_ALL"), ("u", account.user), ("g", group), ("p", "")):
            text = entries.get((kind, who)) or entries.get((kind, "PBS_GENERIC"), "")
            if (limit := amount("", text)) is not None:
                yield limit


def _admits(record: Record, kind: str, names: Sequence[str]) -> bool:
    if record.get(f"acl_{kind}_enable") != "True":
        return True
    for entry in record.get(f"acl_{kind}s", "").split(","):
        if entry.strip().lstrip("+-").partition("@")[0] in (*names, "*"):
            return not entry.strip().startswith("-")
    return False


def _barred(queue: Queue, account: Account) -> str:
    record = queue.record
    if _admits(record, "user", [account.user]) and _admits(record, "group", account.groups):
        return ""
    return f"{queue} does not admit {account.user}"


def refusal(route: Iterable[Queue], job: Amounts, account: Account) -> str:
    """Why the job can never get through, or nothing."""
    for queue in route:
        if barred := _barred(queue, account):
            return barred
        for name, asked in job.items():
            least, most = _least(queue, name), _most(queue, name)
            limits = [*_limits(queue.record, f"_res.{name}", account)]
            if most is not None:
                limits.append(most)
            if asked < least:
                return f"{queue} takes at least {_shown(name, least)}"
            if limits and asked > min(limits):
                return f"{queue} takes at most {_shown(name, min(limits))}"
    return ""


def may_grow(routes: Sequence[Route], job: Amounts, grown: Amounts, account: Account) -> bool:
    """Whether a job can ask for the larger amounts, and still run in the queue that it would."""
    before, after = (_route_taken(routes, each, account) for each in (job, grown))
    if after is None or before not in (None, after):
        return False
    return _fits_the_pools(after.last, grown, account)


def _route_taken(routes: Sequence[Route], job: Amounts, account: Account) -> Route | None:
    job = {**job, "walltime": walltime(routes, job, account)}
    return next((route for route in routes if not refusal(route, job, account)), None)


def _fits_the_pools(queue: Queue, job: Amounts, account: Account) -> bool:
    """Whether a job is within what its queue and server allow all of an account's jobs at once."""
    for record in (queue.record, queue.server.config):
        for name, asked in job.items():
            limits = [*_limits(record, f"_res.{name}", account, _ON_QUEUED + _ON_RUNNING)]
            for key in (f"resources_available.{name}", f"max_user_res.{name}"):
                if (limit := amount(name, record.get(key, ""))) is not None:
                    limits.append(limit)
            if limits and asked > min(limits):
                return False
    return True


def closed(routes: Sequence[Route], account: Account) -> str:
    """Why no job gets through to start, or nothing."""
    reasons = [_closed(route, account) for route in routes]
    return "; ".join(dict.fromkeys(reasons)) if all(reasons) else ""


def _closed(route: Route, account: Account) -> str:
    if route.first.record.get("from_route_only") == "True":
        return f"the queue {route.first} takes jobs only from a routing queue"
    for queue in route:
        if queue.record.get("enabled") != "True":
            return f"the queue {queue} is disabled"
        if queue.record.get("started") != "True":
            return f"the queue {queue} is stopped"
        if barred := _barred(queue, account):
            return f"the queue {barred}"
    last = route.last
    # A queue in a partition has a scheduler of its own, of which the server's setting says nothing.
    is_default = last.record.get("partition", "pbs-default") == "pbs-default"
    if is_default and last.server.config.get("scheduling") == "False":
        return "scheduling is turned off"
    return ""


def walltime(routes: Sequence[Route], job: Amounts, account: Account) -> int:
    """The job's own, or the least above it that a queue takes."""
    choices = []
    for route in routes:
        time = max(job["walltime"], *(_least(queue, "walltime") for queue in route))
        is_refused = bool(refusal(route, {**job, "walltime": time}, account))
        choices.append((is_refused, bool(_closed(route, account)), time))
    if not choices:
        return job["walltime"]
    _, _, time = min(choices)  # a route that takes it and is open comes before a shorter time
    return time


def max_time(routes: Sequence[Route]) -> int | None:
    longest = 0
    for route in routes:
        limits = [limit for queue in route if (limit := _most(queue, "walltime"))]
        if not limits:
            return None
        longest = max(longest, min(limits))
    return longest or None


def largest_array(routes: Sequence[Route], job: Amounts, account: Account, most: int) -> int:
    """How many such jobs one array can hold, whichever route it takes."""
    sizes = [most]
    taking_it = [route for route in routes if not refusal(route, job, account)]
    for route in taking_it or routes:
        if route.last.server is not route.first.server:
            return 1  # OpenPBS fails to send an array to another server, and deletes it
        for queue in route:
            sizes += _array_limits(queue.server.config, job, account, 1)
            share = 1 if queue is route.first else _SHARE_OF_A_LIMIT
            sizes += _array_limits(queue.record, job, account, share)
    return max(1, min(sizes))


def _array_limits(record: Record, job: Amounts, account: Account, share: int) -> Iterator[int]:
    if record.get("max_array_size", "").isdecimal():
        yield int(record["max_array_size"])
    for limit in _limits(record, "", account):
        yield limit // share
    for name, asked in job.items():
        for limit in _limits(record, f"_res.{name}", account):
            yield limit // (asked * share)
