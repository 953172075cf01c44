"""What a case asks the scheduler for, and what it requires of the cluster."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from hpcconsole.base.units import divided_up
from hpcconsole.catalog.fields import (
    Count,
    Flag,
    Line,
    Lines,
    Memory,
    Model,
    Pattern,
    Seconds,
    Whole,
    Words,
    listed,
    lowered,
    schema,
)

DEFAULT_TIME = 600


class Resources(Model):
    nodes: Count | None = Field(None, description='How many distinct nodes, or "all"')
    tasks: Count | None = Field(None, description="How many ranks in all")
    tasks_per_node: Count | None = None
    cpus_per_task: Count | None = None
    memory: Memory | None = Field(None, description="Memory a node, such as 2G")
    memory_per_cpu: Memory | None = None
    gpus: Whole = Field(0, description="GPUs a node")
    gres: Lines = Field((), description="Generic resources a node, such as mps:10")
    time: Seconds = Field(DEFAULT_TIME, description="The time limit, such as 5m")
    exclusive: Flag = Field(
        default=False, description="Alone on its nodes, and alone within a pack"
    )
    partition: Line = ""
    extra_args: Words = Field((), description="More options for sbatch or qsub")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.memory is not None and self.memory_per_cpu is not None:
            raise ValueError("give memory or memory_per_cpu, not both")
        if self.nodes and self.tasks:
            if self.tasks < self.nodes:
                raise ValueError(f"{self.tasks} tasks cannot fill {self.nodes} nodes; raise tasks")
            if self.tasks_per_node and self.tasks > self.nodes * self.tasks_per_node:
                raise ValueError("tasks is more than nodes times tasks_per_node")
        return self

    @property
    def ranks(self) -> int:
        return self.tasks or (self.nodes or 1) * (self.tasks_per_node or 1)

    @property
    def node_count(self) -> int:
        """The fewest nodes that would do."""
        if self.nodes:
            return self.nodes
        return divided_up(self.ranks, self.tasks_per_node) if self.tasks_per_node else 1

    @property
    def ranks_per_node(self) -> int:
        return divided_up(self.ranks, self.node_count)

    @property
    def cpus_per_node(self) -> int:
        return self.ranks_per_node * (self.cpus_per_task or 1)

    @property
    def memory_per_node(self) -> int:
        return self.memory or (self.memory_per_cpu or 0) * self.cpus_per_node

    def but(self, **changes: Any) -> Self:
        """A copy with those changes, unchecked."""
        return self.model_copy(update=changes)


Scheduler = Annotated[str, BeforeValidator(lowered)]


class Requires(Model):
    """A case whose requirements are not met is skipped."""

    commands: Lines = Field((), description="Programs on the job's PATH, after modules")
    scheduler: Annotated[
        tuple[Scheduler, ...], BeforeValidator(listed), schema("string", "array")
    ] = ()
    config: dict[str, Pattern] = Field({}, description="Scheduler settings, and patterns for them")
    gres: Lines = Field((), description="Generic resources that the nodes have, such as gpu")
    nodes: Count | None = Field(None, description="How many such nodes the partition has")
    cpus: Count | None = Field(None, description="CPUs that each of them has")
    memory: Memory | None = Field(None, description="Memory that each of them has")
