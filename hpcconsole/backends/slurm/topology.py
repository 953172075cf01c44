"""Reads `scontrol show topology`: trees, blocks and rings."""

import re
from collections.abc import Callable, Sequence

from hpcconsole.backends.base import TIMED_OUT
from hpcconsole.backends.slurm.replies import NO_ANSWER
from hpcconsole.backends.topology import Switch, Topology
from hpcconsole.base import hostlist
from hpcconsole.base.errors import Unreachable
from hpcconsole.shell.protocol import Reply

_FIELD = re.compile(r"(\w+)=(\S*)")
_AskAll = Callable[[Sequence[Sequence[str]]], list[Reply]]


def read(ask_all: _AskAll, on: Sequence[str], partitions: str) -> Topology:
    """`on` holds the words that name the cluster. Raises Unreachable."""
    show = ["scontrol", *on, "show"]
    if first := partitions.partition(",")[0]:
        # Few partitions name a topology of their own, so the default is asked for at once.
        partition, reply = ask_all([[*show, "partition", first], [*show, "topology"]])
        if name := name_in(_text_of(partition)):
            (reply,) = ask_all([[*show, "topology", name]])
    else:
        (reply,) = ask_all([[*show, "topology"]])
    return parse(_text_of(reply))


def _text_of(reply: Reply) -> str:
    """A cluster without a topology complains too, so only the lack of an answer is an error."""
    if reply.code == TIMED_OUT:
        raise Unreachable("scontrol did not answer in time.")
    if reply.code and NO_ANSWER.search(reply.complaint):
        raise Unreachable(f"scontrol failed: {reply.complaint}")
    return reply.text


def name_in(partition: str) -> str:
    """The topology that `scontrol show partition` names, which Slurm has had since 25.05."""
    found = re.search(r"(?<!\S)Topology=([^\s(]\S*)", partition)
    return found[1] if found else ""


def parse(text: str) -> Topology:
    """Lines of any other kind, such as errors, banners or a torus, are passed over."""
    rows = [dict(_FIELD.findall(line)) for line in text.splitlines()]
    if tree := [row for row in rows if "SwitchName" in row]:
        switches = [Switch(row["SwitchName"], _nodes(row), _number(row, "Level")) for row in tree]
        return Topology(tuple(switch for switch in switches if switch.nodes), confining=True)
    if rings := [row for row in rows if "RingName" in row]:
        return Topology(
            tuple(Switch(row["RingName"], _nodes(row)) for row in rings), confining=True
        )
    return Topology(_blocks(rows))


def _blocks(rows: list[dict[str, str]]) -> tuple[Switch, ...]:
    base = [row for row in rows if "BlockName" in row]
    unions = [row for row in rows if "AggregatedBlock" in row]
    # 23.11 prints no size. The smallest block then sets it, as it does in topology.conf.
    smallest = min(filter(None, (len(_nodes(row)) for row in base)), default=0)
    blocks = [
        Switch(row["BlockName"], _nodes(row), 0, _number(row, "BlockSize") or smallest)
        for row in base
    ]
    sizes = sorted({_number(row, "BlockSize") for row in unions})
    for row in unions:
        size = _number(row, "BlockSize")
        blocks.append(Switch(row["AggregatedBlock"], _nodes(row), 1 + sizes.index(size), size))
    return tuple(block for block in blocks if block.nodes)


def _nodes(row: dict[str, str]) -> tuple[str, ...]:
    try:
        return hostlist.expand(row.get("Nodes", ""))
    except ValueError:  # "(null)", for a switch with nothing on it
        return ()


def _number(row: dict[str, str], key: str) -> int:
    text = row.get(key, "")
    return int(text) if text.isdecimal() else 0
