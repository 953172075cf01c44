"""Finds switches among the vnodes' string resources. PBS has no standard name for them."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from hpcconsole.backends.model import Node
from hpcconsole.backends.topology import Switch, Topology

_USUAL_NAMES = re.compile(r"(?i)(ib_?|leaf_?)?switch\w*|leaf|spine|tier\d")
_NEVER = ("host", "vnode", "arch")


def from_labels(nodes: Sequence[Node], grouping_keys: Collection[str]) -> Topology:
    """`grouping_keys` are the server's and queue's node_group_key, and the vnodes' pnames.

    A site may group by anything, such as the model, so a usual name for a switch goes first.
    """
    labels = sorted({name for node in nodes for name in node.labels})
    resources = [name for name in labels if _USUAL_NAMES.fullmatch(name)]
    resources = resources or [name for name in labels if name in grouping_keys]
    return Topology(_switches(nodes, resources))


def forbids_spanning(scheduler: str) -> bool:
    """From the reply to `qmgr -c "list sched"`."""
    return bool(re.search(r"(?m)^\s*do_not_span_psets = True", scheduler))


def placement_sets(nodes: Sequence[Node], grouping_keys: Collection[str]) -> Topology:
    """For a scheduler that starts no job across them."""
    return Topology(_switches(nodes, sorted(grouping_keys)), confining=True)


def _switches(nodes: Sequence[Node], resources: Sequence[str]) -> tuple[Switch, ...]:
    members: dict[tuple[str, str], list[str]] = defaultdict(list)
    for node in nodes:
        for resource in resources:
            if resource in node.labels and resource not in _NEVER:
                for value in dict.fromkeys(node.labels[resource].split(",")):
                    members[resource, value].append(node.name)
    values = [value for _, value in members]
    ambiguous = len(set(values)) < len(values)
    # A switch stands one level above the highest of the smaller ones that share its nodes.
    switches = []
    below: dict[str, Switch] = {}
    for (resource, value), names in sorted(members.items(), key=lambda item: len(item[1])):
        lower = [below[name] for name in names if name in below]
        level = 1 + max((switch.level for switch in lower), default=-1)
        switch = Switch(f"{resource}={value}" if ambiguous else value, tuple(names), level)
        below |= dict.fromkeys(names, switch)
        switches.append(switch)
    return tuple(switches)
