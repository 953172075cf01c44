"""Which cases can share a job, and how wide and long that job has to be."""

from collections.abc import Hashable, Sequence
from math import ceil
from typing import NamedTuple

from hpcconsole.backends.model import Partition
from hpcconsole.catalog.resources import Resources
from hpcconsole.catalog.spec import Program

_WAVES = 16  # cases a lane: enough to spread a job's start-up cost, few enough to use many nodes
_LARGEST_PACK = 2000
_PACK_TIME = 1800  # short jobs start sooner; what does not fit goes into another


def pack_kind(program: Program) -> Hashable:
    """Equal for cases that ask for the same, but for their time."""
    wants = tuple(value for name, value in vars(program.resources).items() if name != "time")
    return _runs_side_by_side(program), wants


def sweep_kind(wants: Resources) -> Hashable:
    """Equal for a node's cases that can run one after another in one job.

    Launchers and OpenMP take their layout from the job, so that has to be the case's own.
    """
    layout = (wants.node_count, wants.ranks_per_node, wants.cpus_per_task)
    # Amounts a node can be combined. A site's default, or an amount for each CPU, cannot.
    memory = "a node" if wants.memory else (wants.memory, wants.memory_per_cpu)
    memory_for_all_cpus = bool(wants.memory_per_cpu) and wants.exclusive
    rest = (wants.partition, wants.extra_args, wants.gres, wants.gpus)
    return layout, memory, memory_for_all_cpus, rest


def room_for_any(wants: Sequence[Resources]) -> Resources:
    """Room for any one of a node's cases at a time."""
    roomiest = max(wants, key=lambda want: want.memory or 0)
    return roomiest.but(exclusive=any(want.exclusive for want in wants))


def most_lanes(program: Program, partition: Partition) -> int:
    """How many such cases fit on the smallest node, so that their job can start on any."""
    if not _runs_side_by_side(program):
        return 1
    wants, fitting = program.resources, []
    for node in partition.nodes:
        if node.cpus >= wants.cpus_per_node:
            by_memory = max(1, node.memory // (wants.memory_per_node or 1))
            fitting.append(min(node.cpus // wants.cpus_per_node, by_memory))
    return min(fitting, default=1)


class Packs(NamedTuple):
    size: int
    """Cases in each, or fewer in the last."""
    lanes: int
    room: Resources
    """What each asks the scheduler for."""


def divide(
    limits: Sequence[int],
    room: Resources,
    lanes: int,
    *,
    max_time: int | None,
    spread: bool,
    halvings: int,
) -> Packs:
    """Packs of even size for cases with these time limits, each of which needs `room`.

    With `spread` they are small enough to use many nodes. Each halving, which follows a refusal,
    makes them half as wide and half as long.
    """
    lanes = max(1, lanes // 2**halvings)
    largest = min(lanes * _WAVES, _LARGEST_PACK) if spread else _LARGEST_PACK
    size = ceil(len(limits) / ceil(len(limits) / largest))
    longest = max(limits)
    needed = sum(limits) if lanes == 1 else ceil(size / lanes) * longest
    allowed = max(_PACK_TIME, 2 * longest)
    if max_time:
        allowed = min(allowed, max_time)
    room = room.but(time=max(longest, min(needed, allowed) // 2**halvings))
    if lanes > 1:
        memory = room.memory * lanes if room.memory else room.memory
        room = room.but(nodes=1, tasks=None, tasks_per_node=lanes, memory=memory)
    return Packs(size, lanes, room)


def _runs_side_by_side(program: Program) -> bool:
    """Whether it is one plain process, which can have a share of a node to itself."""
    wants = program.resources
    all_memory = wants.memory == 0
    whole_node = wants.exclusive or wants.gpus or wants.gres or wants.extra_args or all_memory
    return wants.ranks == 1 and not whole_node and not program.launches
