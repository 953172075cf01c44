"""Works out a queue's nodes, and which suit a job. A node is a host, with all its vnodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from hpcconsole.backends.model import Node
from hpcconsole.backends.pbs.queues import Queue, Route, amount
from hpcconsole.backends.pbs.replies import Record, short_host
from hpcconsole.base.text import one_line

Records = Mapping[str, Record]

_HAS = "resources_available."
_DEFAULT = "default_chunk."
_UNUSABLE = {"down", "offline", "state-unknown", "stale", "unresolvable", "maintenance"}
_RESERVED = "resv-exclusive"
_NO_TRAITS = ("host", "vnode", "ncpus", "mem")
_TRUE = ("true", "t", "y", "1")
_FLOAT = re.compile(r"\d+(\.\d+)?")


def host_of(name: str, vnode: Record) -> str:
    """What `host=` in a chunk must say to get this vnode."""
    return vnode.get(f"{_HAS}host", name)


def resource_names(vnodes: Records) -> set[str]:
    keys = {key for vnode in vnodes.values() for key in vnode if key.startswith(_HAS)}
    return {key.removeprefix(_HAS) for key in keys}


def of_queues(queues: Sequence[Queue], vnodes: Records) -> dict[str, Record]:
    found: dict[str, Record] = {}
    tied = {vnode.get("queue") for vnode in vnodes.values()}
    for queue in queues:
        # A queue with vnodes of its own uses no others. The rest use those that no queue has.
        tie = queue.name if queue.name in tied else None
        found |= {
            key: vnode
            for key, vnode in vnodes.items()
            if vnode.get("queue") == tie and _belongs(vnode, queue.record)
        }
    return found


def _belongs(vnode: Record, queue: Record) -> bool:
    """Sites also tie queues to vnodes by a scheduler's partition, or by the label Qlist."""
    if vnode.get("partition", "pbs-default") != queue.get("partition", "pbs-default"):
        return False
    for name in ("Qlist", "qlist"):
        wanted = queue.get(_DEFAULT + name)
        if wanted and wanted not in vnode.get(_HAS + name, "").split(","):
            return False
    return True


def lacks(node: Node, asked: Record, routes: Sequence[Route], types: Mapping[str, str]) -> str:
    """What a chunk gets, by asking or by default, that the node does not have; or nothing.

    `types` has the resources that some node has. The scheduler may well ignore any other.
    """
    for name, value in asked.items():
        if name in types and not _has(node, name, value, types[name]):
            return f"{name}={value}"
    # A default holds only where the chunk does not name that resource itself.
    others = {name: kind for name, kind in types.items() if name not in (*asked, *_NO_TRAITS)}
    missing = [_lacking_default(node, route.last, others) for route in routes]
    return missing[0] if missing and all(missing) else ""


def _lacking_default(node: Node, queue: Queue, types: Mapping[str, str]) -> str:
    for name, kind in types.items():
        value = queue.record.get(_DEFAULT + name) or queue.server.config.get(_DEFAULT + name)
        if value and not _has(node, name, value, kind):
            return f"{name}={value} (the default in {queue})"
    return ""


def _has(node: Node, name: str, wanted: str, kind: str) -> bool:
    """Whether the node has that value, or at least that amount, of a resource.

    `kind` is its type, which is empty for PBS's own and where the server does not tell.
    """
    values = node.labels[name].split(",") if name in node.labels else []
    if kind == "boolean" or (not kind and wanted.lower() in ("true", "false")):
        is_true = "True" in values  # one that is not set is false
        return is_true == (wanted.lower() in _TRUE)
    least = amount(name, wanted)
    if kind.startswith("string") or least is None:
        return wanted in values
    count = node.gres.get("gpu" if name == "ngpus" else name, 0)
    if kind == "float" and _FLOAT.fullmatch(wanted):
        fractions = sum(float(value) for value in values if _FLOAT.fullmatch(value))
        return count + fractions >= float(wanted)
    sizes = sum(amount(name, value) or 0 for value in values)
    return wanted in values or count + sizes >= least


def _is_size(value: str) -> bool:
    return bool(re.fullmatch(r"\d+[kmgtp]?b", value))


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


def hosts(
    vnodes: Records, types: Mapping[str, str], *, reserved_for_us: bool = False
) -> tuple[Node, ...]:
    groups = defaultdict(list)
    for name, vnode in vnodes.items():
        groups[short_host(host_of(name, vnode))].append(vnode)
    return tuple(
        _node(name, group, types, reserved_for_us=reserved_for_us) for name, group in groups.items()
    )


def _node(
    name: str, vnodes: Sequence[Record], types: Mapping[str, str], *, reserved_for_us: bool
) -> Node:
    words = (word for vnode in vnodes for word in vnode.get("state", "").lower().split(","))
    states = [word for word in dict.fromkeys(words) if word != "free"]
    unusable = ", ".join(word for word in states if word in _UNUSABLE)
    comment = next((vnode["comment"] for vnode in vnodes if vnode.get("comment")), "")
    if unusable and comment:
        unusable += f": {one_line(comment, 200)}"
    elif not unusable and _RESERVED in states and not reserved_for_us:
        unusable = "in a reservation; pass --reservation to test it"
    counts, labels = _resources(vnodes, types)
    return Node(
        name=name,
        state=",".join(states) or "free",
        cpus=counts.pop("ncpus", 0),
        memory=counts.pop("mem", 0),
        gres={name: count for name, count in counts.items() if count > 0},
        idle=set(states) <= {_RESERVED} and not any("jobs" in vnode for vnode in vnodes),
        unusable=unusable,
        labels=labels,
    )


def _resources(
    vnodes: Sequence[Record], types: Mapping[str, str]
) -> tuple[Counter[str], dict[str, str]]:
    """The sums of what can be counted, and the values of the rest."""
    counts: Counter[str] = Counter()
    values: dict[str, list[str]] = defaultdict(list)
    for vnode in vnodes:
        for key, value in vnode.items():
            name = key.removeprefix(_HAS)
            is_another_vnodes = value.startswith("@")
            if not key.startswith(_HAS) or name in ("host", "vnode") or is_another_vnodes:
                continue
            if name == "mem":
                counts[name] += amount(name, value) or 0
            elif value.isdecimal() and not types.get(name, "").startswith("string"):
                counts["gpu" if name == "ngpus" else name] += int(value)
            elif _is_size(value) or value not in values[name]:
                values[name].append(value)
    return counts, {name: ",".join(each) for name, each in values.items()}
