"""Groups steps into jobs: packs, a sweep's jobs, and arrays of equal jobs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import Conflict, Inexpressible, Partition, Request
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.resources import Resources
from hpcconsole.catalog.spec import Program, Spec
from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine import requirements
from hpcconsole.store.definitions import Specs
from hpcconsole.store.model import Attempt, Step
from hpcconsole.store.state import Run

_WAVES = 16  # cases a lane: enough to spread a job's start-up cost, few enough to use many nodes
_LARGEST_PACK = 2000
_PACK_TIME = 1800  # short jobs start sooner; what does not fit goes into another
_SCRIPT_BYTES = 2 << 20  # Slurm takes 4 MiB by default


class Shape(NamedTuple):
    """Tasks of one shape can share an array."""

    parts: tuple[Resources, ...]
    lanes: int
    hosts: tuple[str, ...]
    where: str
    deadline: float | None


@dataclass(eq=False)
class Task:
    """What one job, or one member of an array, runs."""

    steps: list[Step]
    shape: Shape
    spec: Spec
    """Of its first step."""


@dataclass
class Planner:
    run: Run
    cluster: Cluster
    read_partition: Callable[[str, str, float], Partition] | None = None
    """Takes the place of the cluster's own `partition`, which waits for the scheduler."""
    specs: Specs = field(default_factory=Specs)
    _obstacles: dict[int, Verdict | None] = field(default_factory=dict)
    _refusals: Counter[Step] = field(default_factory=Counter)
    """How often a shared job with the step in it was turned down."""
    _as_asked: set[Step] = field(default_factory=set)
    """Steps whose shared job asks for no more than each of them does."""
    _too_large: dict[tuple[int, tuple[str, ...], str], str] = field(default_factory=dict)

    def program(self, step: Step) -> Program:
        return self.specs.of(step.attempt).programs[step.index]

    def partition(self, resources: Resources, max_age: float = 20) -> Partition:
        settings = self.run.settings
        name = resources.partition or settings.partition
        read = self.read_partition or self.cluster.partition
        return read(name, settings.reservation, max_age)

    def forget(self) -> None:
        self._obstacles.clear()
        self._too_large.clear()

    def narrow(self, steps: Sequence[Step]) -> bool:
        """After a refusal: whether these steps can be planned again, into jobs that ask for less.

        A pack's width and length are our own doing, and may be over any of a site's limits.
        """
        job = steps[0].job
        if not (job and job.packed) or self._as_asked.issuperset(steps):
            return False
        self._refusals.update(steps)
        return True

    def obstacle(self, attempt: Attempt) -> Verdict | None:
        """The verdict of an attempt that cannot run here."""
        try:
            spec = self.specs.of(attempt)
            if id(spec) not in self._obstacles:
                self._obstacles[id(spec)] = self._obstacle(spec)
            return self._obstacles[id(spec)] or self.host_obstacle(attempt)
        except BadInput as error:
            return Verdict(Status.ERROR, causes.BadRequest(str(error)))

    def _obstacle(self, spec: Spec) -> Verdict | None:
        backend = self.cluster.backend
        if why := requirements.unmet(
            spec.requires, backend, lambda: self.partition(spec.resources)
        ):
            return Verdict(Status.SKIPPED, causes.ClusterLacks(why))
        for program in spec.programs:
            try:
                request = Request("check", program.parts, self.run.settings)
                self.cluster.backend_for(spec.where).directives(request)
            except Conflict as error:
                return Verdict(Status.ERROR, causes.BadRequest(str(error)))
            except Inexpressible as error:
                return Verdict(Status.SKIPPED, causes.ClusterLacks(str(error)))
        return None

    def host_obstacle(self, attempt: Attempt) -> Verdict | None:
        spec, allowed = self.specs.of(attempt), self.run.options.allow_untested
        for name in attempt.hosts:
            node = self.partition(spec.resources).by_name.get(name)
            why = node.unusable if node else "no longer in the partition"
            if node and node.asleep and not self.run.options.wake:
                why = why or "powered down; name it in --nodes to power it up"
            if not node or why:
                return verdict.untested(causes.NodeUnusable(name, why), allowed=allowed)
            if lack := requirements.ruled_out(node, self.cluster.backend, self.run.settings):
                # It was named all the same.
                return verdict.untested(causes.RuledOut(name, lack), allowed=allowed)
            wants = spec.programs[0].resources
            lack = requirements.lacking(spec.requires, node, wants.gpus)
            if lack := lack or self.cluster.backend.lacks(node, wants, self.run.settings):
                return Verdict(Status.SKIPPED, causes.NodeLacks(name, lack))
        return None

    def too_large(self, step: Step, partition_name: str) -> str:
        program = self.program(step)
        parts, hosts = program.parts, step.attempt.hosts
        # extra_args can overrule the resources, and components can lie in several partitions.
        if self.run.settings.extra_args or any(
            p.extra_args or p.partition != parts[0].partition for p in parts
        ):
            return ""
        if not partition_name:
            return ""
        if (key := (id(program), hosts, partition_name)) not in self._too_large:
            partition = self.partition(parts[0].but(partition=partition_name), max_age=3600)
            if hosts:
                named = tuple(
                    partition.by_name[name] for name in hosts if name in partition.by_name
                )
                partition = Partition(",".join(hosts), named)
            self._too_large[key] = requirements.too_large(parts, partition)
        return self._too_large[key]

    def tasks(self, steps: Iterable[Step]) -> list[Task]:
        tasks = []
        packs: dict[tuple[object, ...], list[Step]] = defaultdict(list)
        for step in steps:
            attempt = step.attempt
            spec = self.specs.of(attempt)
            program = spec.programs[step.index]
            hosts = attempt.hosts[: program.resources.node_count] if spec.stages else attempt.hosts
            if not self._shares(attempt, spec):
                shape = Shape(program.parts, 1, hosts, spec.where, attempt.deadline)
                tasks.append(Task([step], shape, spec))
                continue
            kind = self._kind(step, program)
            packs[kind, hosts, spec.where, attempt.deadline, attempt.case.retest].append(step)
        for group in packs.values():
            tasks += self._packed(group)
        return sorted(tasks, key=lambda task: task.steps[0].attempt.case.index)

    def _kind(self, step: Step, program: Program) -> tuple[object, ...]:
        """Steps of one kind can share a job."""
        if refusals := self._refusals[step]:
            return (refusals, program.resources.time, *_pack_kind(program))
        return _sweep_kind(program.resources) if step.attempt.case.nodes else _pack_kind(program)

    def _shares(self, attempt: Attempt, spec: Spec) -> bool:
        if spec.stages or spec.components or spec.admin or spec.max_parallel or spec.pack is False:
            return False
        always = self.cluster.backend_for(spec.where).always_packs
        return bool(spec.pack or self.run.options.pack or attempt.case.nodes or always)

    def _packed(self, steps: list[Step]) -> Iterator[Task]:
        attempt = steps[0].attempt
        spec, programs = self.specs.of(attempt), [self.program(step) for step in steps]
        backend = self.cluster.backend_for(spec.where)
        wants = [program.resources for program in programs]
        room = _union(wants) if attempt.case.nodes else wants[0]
        if spec.where == "login":
            partition = backend.partition("", "")
        else:
            partition = self.partition(room) if len(steps) > 1 else Partition("", ())
        lanes = 1 if attempt.case.nodes else min(len(steps), _lanes(programs[0], partition))
        halvings = self._refusals[steps[0]]
        lanes = max(1, lanes >> halvings)
        size = _LARGEST_PACK if backend.always_packs or attempt.hosts else lanes * _WAVES
        packs = -(-len(steps) // min(size, _LARGEST_PACK))
        size = -(-len(steps) // packs)
        longest = max(want.time for want in wants)
        total = sum(want.time for want in wants) if lanes == 1 else -(-size // lanes) * longest
        most = max(_PACK_TIME, 2 * longest)
        length = min(total, most, partition.max_time or most) >> halvings
        room = room.but(time=max(longest, length))
        if lanes > 1:
            memory = room.memory and room.memory * lanes
            room = room.but(nodes=1, tasks=None, tasks_per_node=lanes, memory=memory)
        if all(vars(want) == vars(room) for want in wants):
            self._as_asked.update(steps)
        shape = Shape((room,), lanes, attempt.hosts, spec.where, attempt.deadline)
        for start in range(0, len(steps), size):
            yield Task(steps[start : start + size], shape, spec)

    def arrays(self, tasks: Sequence[Task]) -> list[list[Task]]:
        """The tasks as submissions."""
        submissions: list[list[Task]] = []
        open_arrays: dict[Shape, tuple[list[Task], int]] = {}
        for task in tasks:
            alone = task.spec.stages or task.spec.components or task.shape.hosts
            backend = self.cluster.backend_for(task.shape.where)
            most = 1 if alone else backend.largest_array(task.shape.parts, self.run.settings)
            weight = sum(map(self._weight, task.steps))
            array, total = open_arrays.get(task.shape, ([], 0))
            if alone or not array or len(array) >= most or total + weight > _SCRIPT_BYTES:
                array, total = [], 0
                submissions.append(array)
            array.append(task)
            if not alone:
                open_arrays[task.shape] = (array, total + weight)
        return submissions

    def _weight(self, step: Step) -> int:
        """At most how much script a step takes."""
        return 3 * len(step.attempt.case.id) + len(self.program(step).command) + 200


def _side_by_side(program: Program) -> bool:
    """Whether it is one plain process, which can have a share of a node to itself."""
    wants = program.resources
    whole = wants.exclusive or wants.gpus or wants.gres or wants.extra_args or wants.memory == 0
    return wants.ranks == 1 and not whole and not program.launches


def _pack_kind(program: Program) -> tuple[object, ...]:
    return (_side_by_side(program), *(v for k, v in vars(program.resources).items() if k != "time"))


def _sweep_kind(wants: Resources) -> tuple[object, ...]:
    """Launchers and OpenMP take their layout from the job, so that has to be the case's own."""
    layout = (wants.node_count, wants.ranks_per_node, wants.cpus_per_task)
    # Amounts a node can be combined. A site's default, or an amount for each CPU, cannot.
    memory = "a node" if wants.memory else (wants.memory, wants.memory_per_cpu)
    by_cpu = bool(wants.memory_per_cpu) and wants.exclusive
    return (layout, memory, by_cpu, wants.partition, wants.extra_args, wants.gres, wants.gpus)


def _union(wants: list[Resources]) -> Resources:
    """Room for any one of a node's cases at a time."""
    roomiest = max(wants, key=lambda want: want.memory or 0)
    return roomiest.but(exclusive=any(want.exclusive for want in wants))


def _lanes(program: Program, partition: Partition) -> int:
    """As many as fit on the smallest node, so that the job can start on any."""
    if not _side_by_side(program):
        return 1
    wants = program.resources
    fits = [
        min(node.cpus // wants.cpus_per_node, node.memory // (wants.memory_per_node or 1) or 1)
        for node in partition.nodes
        if node.cpus >= wants.cpus_per_node
    ]
    return max(1, min(fits, default=1))
