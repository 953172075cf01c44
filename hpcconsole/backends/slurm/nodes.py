"""Nodes and partitions as sinfo describes them, and what a request needs of a node."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from hpcconsole.backends.model import Node
from hpcconsole.backends.slurm import constraints
from hpcconsole.backends.slurm.options import Option
from hpcconsole.base import hostlist
from hpcconsole.base.amounts import parse_amount, split_amount
from hpcconsole.base.text import one_line
from hpcconsole.base.units import format_size, parse_duration

NODE_FIELDS = ("%P", "%N", "%T", "%c", "%m", "%G", "%f", "%E")
PARTITION_FIELDS = ("%P", "%a", "%l", "%s", "%D")

_UNUSABLE = re.compile(r"down|drain|fail|future|inval|unk|reboot")
# The marks that sinfo puts after a state.
_NOT_RESPONDING, _IN_MAINTENANCE = "*", "$"
_POWERED_DOWN, _POWERING_DOWN, _ABOUT_TO_POWER_DOWN = "~", "%", "!"
_CLOSED = {
    "down": "is down, so no job starts in it",
    "drain": "is draining, so it takes no new jobs",
    "inact": "is inactive, so it takes no jobs",
}


class Rules(NamedTuple):
    """What a partition allows."""

    name: str
    default: bool
    closed: str
    max_time: int | None
    min_nodes: int
    max_nodes: int | None
    size: int


def rules(rows: Iterable[Sequence[str]]) -> dict[str, Rules]:
    """By partition, from rows of PARTITION_FIELDS."""
    found: dict[str, Rules] = {}
    for marked, state, time, job_size, nodes in rows:
        name = marked.rstrip("*")
        size = int(nodes)
        if name in found:  # sinfo prints a partition once for each kind of node
            size += found[name].size
        least, _, most = job_size.partition("-")
        closed = _CLOSED.get(state[:5], "")
        if not closed and size == 0:
            closed = "has no nodes"
        found[name] = Rules(
            name=name,
            default=marked.endswith("*"),
            closed=f"the partition {name} {closed}" if closed else "",
            max_time=parse_duration(time) if time[:1].isdecimal() else None,
            min_nodes=_count(least) or 0,
            max_nodes=_count(most or least),
            size=size,
        )
    return found


def _count(text: str) -> int | None:
    """sinfo writes 2048 as 2K."""
    return parse_amount(text)


def node(cells: Sequence[str], *, reserved_for_us: bool) -> Node:
    name, state, cpus, memory, gres, features, reason = cells
    word = state.lower().rstrip("*~#!%$@^-+")
    unusable = ""
    if _UNUSABLE.match(word) or _NOT_RESPONDING in state:
        unusable = word if _UNUSABLE.match(word) else "not responding"
        if reason != "none":
            unusable += f": {one_line(reason, 200)}"
    elif (word in ("maint", "reserved") or _IN_MAINTENANCE in state) and not reserved_for_us:
        unusable = "in a reservation; pass --reservation to test it"
    return Node(
        name=name,
        state=state.lower(),
        cpus=int(cpus.rstrip("+")),
        memory=int(memory.rstrip("+")) * 2**20,
        gres=gres_counts(gres),
        features="" if features == "(null)" else features,
        idle=word in ("idle", "planned", "maint", "reserved"),
        unusable=unusable,
        finishing=word == "completing",
        asleep=state.endswith((_POWERED_DOWN, _POWERING_DOWN, _ABOUT_TO_POWER_DOWN)),
    )


def gres_counts(text: str) -> dict[str, int]:
    """`gpu:a100:4(S:0-1),mps:200` counts under gpu, gpu:a100 and mps."""
    counts: Counter[str] = Counter()
    for entry in filter(None, re.sub(r"\([^)]*\)", "", text).split(",")):
        name, amount = split_amount(entry.replace(":no_consume", ""))
        for key in {name.partition(":")[0], name}:
            counts[key] += amount
    return dict(counts)


def lacks(node: Node, wanted: Iterable[Option], nodes: int, partitions: Collection[str]) -> str:
    """What keeps a node out of a job of so many. It is in these partitions, if any are given."""
    for option in wanted:
        if option.value and (lack := _lack(node, option.name, option.value, nodes, partitions)):
            return lack
    return ""


def _lack(node: Node, name: str, value: str, nodes: int, partitions: Collection[str]) -> str:
    match name:
        case "constraint" if not constraints.allows(value, node.features.split(","), nodes):
            if re.fullmatch(r"[\w.=-]+", value):
                return f"the feature {value}"
            return f"features that match '{value}'"
        case "exclude" if node.name in _hosts(value):
            return f"a place outside --exclude={value}"
        case "nodelist" if len(_hosts(value)) >= nodes and node.name not in _hosts(value):
            return f"a place in --nodelist={value}"
        case "partition" if partitions and set(value.split(",")).isdisjoint(partitions):
            return f"a place in the partition {value}"
        case "gres" if value.lower() != "none":
            return _lacking_gres(node, value.split(","))
        case "gpus" if nodes > 1:  # a job's total, of which each node gives at least one
            return _lacking_gres(node, ["gpu"])
        case "gpus" | "gpus-per-node" | "gpus-per-socket" | "gpus-per-task":
            return _lacking_gres(node, [f"gpu:{entry}" for entry in value.split(",")])
    return ""


def _lacking_gres(node: Node, entries: Iterable[str]) -> str:
    for entry in entries:
        name, amount = split_amount(re.sub(r"^gres[:/]", "", entry))
        if node.gres.get(name, 0) < amount:
            return f"{format_size(amount)} of {name}"
    return ""


@lru_cache(maxsize=16)
def _hosts(text: str) -> frozenset[str]:
    try:
        return frozenset(hostlist.expand(text))
    except ValueError:
        return frozenset()  # a file's name, say, which is left to Slurm
