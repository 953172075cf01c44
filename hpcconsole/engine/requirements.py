"""Decides, before a case is submitted, whether this cluster can run it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hpcconsole.backends.base import Backend
from hpcconsole.backends.model import Node, Partition
from hpcconsole.base.amounts import split_amount
from hpcconsole.base.pattern import compiled
from hpcconsole.base.text import count
from hpcconsole.base.units import format_size
from hpcconsole.catalog.resources import Requires, Resources
from hpcconsole.config import Settings


def unmet(requires: Requires, backend: Backend, partition: Callable[[], Partition]) -> str:
    """Why the case is skipped, or nothing. The job itself looks for `commands`."""
    if requires.scheduler and backend.name not in requires.scheduler:
        return f"it needs {' or '.join(requires.scheduler)}, and this is {backend.name}"
    config = {key.lower(): value for key, value in backend.config.items()}
    for key, pattern in requires.config.items():
        value = config.get(key.lower())
        if value is None or not compiled(pattern).search(value):
            return f"it needs {key} to match '{pattern}', and it is {value or 'not set'}"
    if not (requires.nodes or requires.gres or requires.cpus or requires.memory):
        return ""
    where = partition()
    found = sum(not node.unusable and not lacking(requires, node) for node in where.nodes)
    if found >= (requires.nodes or 1):
        return ""
    wanted = count(requires.nodes or 1, "node")
    if traits := _traits(requires):
        wanted += f" with {' and '.join(traits)}"
    return f"it needs {wanted}, and {where.name} has {found} up"


def lacking(requires: Requires, node: Node, gpus: int = 0) -> str:
    """What one node lacks, or nothing."""
    if node.gres.get("gpu", 0) < gpus:
        return count(gpus, "GPU")
    enough = node.cpus >= (requires.cpus or 0) and node.memory >= (requires.memory or 0)
    for wanted in requires.gres:
        name, least = split_amount(wanted)
        if node.gres.get(name, 0) < least:
            enough = False
    return "" if enough else " and ".join(_traits(requires))


def ruled_out(node: Node, backend: Backend, settings: Settings) -> str:
    """What the cluster's own extra_args ask of every job's nodes and this one lacks, or nothing."""
    if not settings.extra_args:
        return ""
    plain = Resources.model_construct()
    # What it lacks even without them is a default of the site's, which a case may override.
    if backend.lacks(node, plain, replace(settings, extra_args=())):
        return ""
    return backend.lacks(node, plain, settings)


def too_large(parts: Sequence[Resources], partition: Partition) -> str:
    """Why a request that is pending can never start. PBS says so only of the cluster's totals."""
    asked, name = sum(part.node_count for part in parts), partition.name
    if not partition.nodes:
        return ""  # the scheduler hides them
    if asked > len(partition.nodes):
        return f"it asks for {asked} nodes; {name} has {len(partition.nodes)}"
    for part in parts:
        # Ranks that were not tied to nodes can spread out, so only one has to fit.
        chunk = part if part.nodes or part.tasks_per_node else part.but(tasks=1)
        least = Requires.model_construct(cpus=chunk.cpus_per_node, memory=chunk.memory_per_node)
        fitting = sum(not lacking(least, node, part.gpus) for node in partition.nodes)
        if fitting < chunk.node_count:
            traits = _traits(least)
            if part.gpus:
                traits.append(count(part.gpus, "GPU"))
            wanted = f"{count(chunk.node_count, 'node')} with {' and '.join(traits)}"
            return f"it asks for {wanted}; {name} has {fitting}"
    return ""


def _traits(requires: Requires) -> list[str]:
    traits = list(requires.gres)
    if requires.cpus:
        traits.append(count(requires.cpus, "CPU"))
    if requires.memory:
        traits.append(f"{format_size(requires.memory)} of memory")
    return traits
