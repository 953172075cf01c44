"""Works out a queue's nodes and time limit. A node is a host, with all its vnodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

from hpcconsole.backends.model import Node
from hpcconsole.backends.pbs.replies import Record, short_host
from hpcconsole.base.text import one_line
from hpcconsole.base.units import parse_duration, parse_size

Records = Mapping[str, Record]

_HAS = "resources_available."
_UNUSABLE = {"down", "offline", "state-unknown", "stale", "unresolvable", "maintenance"}
_RESERVED = "resv-exclusive"


def host_of(name: str, vnode: Record) -> str:
    """What `host=` in a chunk must say to get this vnode."""
    return vnode.get(f"{_HAS}host", name)


def destinations(name: str, queues: Records) -> list[str]:
    """The queues in which a job sent to this one can run."""
    reached = [name]
    for each in reached:  # grows as routes are followed
        routes = queues[each].get("route_destinations", "").split(",")
        names = (route.strip().partition("@")[0] for route in routes)
        reached += [n for n in dict.fromkeys(names) if n in queues and n not in reached]
    return [each for each in reached if "route_destinations" not in queues[each]]


def max_time(name: str, queues: Records, server: Record) -> int | None:
    key = "resources_max.walltime"
    limits = [
        queues[each].get(key) or queues[name].get(key) or server.get(key)
        for each in destinations(name, queues)
    ]
    return max(map(parse_duration, filter(None, limits))) if limits and all(limits) else None


def of_queue(name: str, queues: Records, vnodes: Records) -> dict[str, Record]:
    found: dict[str, Record] = {}
    tied = {vnode.get("queue") for vnode in vnodes.values()}
    for each in destinations(name, queues):
        own = each if each in tied else None  # a queue with vnodes of its own uses no others
        found |= {
            key: vnode
            for key, vnode in vnodes.items()
            if vnode.get("queue") == own and _suits(vnode, queues[each])
        }
    return found


def _suits(vnode: Record, queue: Record) -> bool:
    """Sites also tie queues to vnodes by a scheduler's partition, or by a label such as Qlist."""
    if vnode.get("partition", "pbs-default") != queue.get("partition", "pbs-default"):
        return False
    for key, wanted in queue.items():
        if key.startswith("default_chunk.") and not wanted[:1].isdecimal():
            unset = "False" if wanted == "False" else ""
            if wanted not in vnode.get(_HAS + key.partition(".")[2], unset).split(","):
                return False
    return True


def of_reservation(reservation: Record, vnodes: Records) -> dict[str, Record]:
    """Its vnodes, each with only the CPUs that it holds there."""
    held: Counter[str] = Counter()
    for piece in re.findall(r"[^()+]+", reservation.get("resv_nodes", "")):
        cpus = re.search(r":ncpus=(\d+)", piece)
        held[piece.partition(":")[0]] += int(cpus[1]) if cpus else 0
    return {
        name: vnode | {f"{_HAS}ncpus": str(held[name])}
        for name, vnode in vnodes.items()
        if name in held
    }


def hosts(vnodes: Records, *, reserved_for_us: bool) -> tuple[Node, ...]:
    groups = defaultdict(list)
    for name, vnode in vnodes.items():
        groups[short_host(host_of(name, vnode))].append(vnode)
    return tuple(_node(name, group, reserved_for_us) for name, group in groups.items())


def _node(name: str, vnodes: Sequence[Record], reserved_for_us: bool) -> Node:
    words = (word for vnode in vnodes for word in vnode.get("state", "").lower().split(","))
    states = [word for word in dict.fromkeys(words) if word != "free"]
    unusable = ", ".join(word for word in states if word in _UNUSABLE)
    comment = next((vnode["comment"] for vnode in vnodes if vnode.get("comment")), "")
    if unusable and comment:
        unusable += f": {one_line(comment, 200)}"
    elif not unusable and _RESERVED in states and not reserved_for_us:
        unusable = "in a reservation; pass --reservation to test it"
    counts: Counter[str] = Counter()
    for key, value in (item for vnode in vnodes for item in vnode.items()):
        if key == f"{_HAS}mem":
            with suppress(ValueError):  # "@vnode": it shares that one's
                counts["mem"] += parse_size(value, bare_is_bytes=True)
        elif (
            key.startswith(_HAS) and value.isdecimal() and key[len(_HAS) :] not in ("host", "vnode")
        ):
            counts["gpu" if key == f"{_HAS}ngpus" else key.removeprefix(_HAS)] += int(value)
    return Node(
        name=name,
        state=",".join(states) or "free",
        cpus=counts.pop("ncpus", 0),
        memory=counts.pop("mem", 0),
        gres=dict(+counts),
        idle=set(states) <= {_RESERVED} and not any("jobs" in vnode for vnode in vnodes),
        unusable=unusable,
    )
