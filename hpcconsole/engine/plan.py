"""Groups steps into jobs: packs, a sweep's jobs, and arrays of equal jobs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, field

from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import Conflict, Inexpressible, Node, OneNodeOnly, Partition, Request
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.resources import Resources
from hpcconsole.catalog.spec import Program, Spec
from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine import builds, packing, requirements
from hpcconsole.store.definitions import Specs
from hpcconsole.store.model import Attempt, Step
from hpcconsole.store.state import Run

_SCRIPT_BYTES = 2 << 20  # Slurm takes 4 MiB by default


class Shape(NamedTuple):
    """Tasks of one shape can share an array."""

    parts: tuple[Resources, ...]
    lanes: int
    hosts: tuple[str, ...]
    where: str
    deadline: float | None


class Task(Struct, eq=False):
    """What one job, or one member of an array, runs."""

    steps: list[Step]
    shape: Shape
    spec: Spec
    """Of its first step."""


class _Array(Struct):
    tasks: list[Task] = []
    script_bytes: int = 0


class Planner(Struct):
    run: Run
    cluster: Cluster
    read_partition: Callable[[str, str, float], Partition] | None = None
    """Takes the place of the cluster's own `partition`, which waits for the scheduler."""
    specs: Specs = field(default_factory=Specs)
    _obstacles: dict[int, Verdict | None] = {}
    """By the id of a Spec, which cannot be hashed. `specs` keeps each alive."""
    _refusals: Counter[Step] = field(default_factory=Counter)
    """How often a shared job with the step in it was turned down."""
    _enlarged: dict[Step, bool] = {}
    """For each step that was packed, whether its job asks for more than each of its steps does."""
    _too_large: dict[tuple[int, tuple[str, ...], str], str] = {}

    def program(self, step: Step) -> Program:
        return self.specs.of(step.attempt).programs[step.index]

    def partition(self, resources: Resources, max_age: float = 20) -> Partition:
        settings = self.run.settings
        name = resources.partition or settings.partition
        read = self.read_partition or self.cluster.partition
        return read(name, settings.reservation, max_age)

    def forget(self) -> None:
        """Drops what was worked out from the nodes' states, which may have changed."""
        self._obstacles.clear()
        self._too_large.clear()

    def narrow(self, steps: Sequence[Step]) -> bool:
        """After a refusal: whether these steps can be planned again, into jobs that ask for less.

        A pack's width and length are our own doing, and may be over any of a site's limits.
        """
        job = steps[0].job
        # What was planned here counts first: a pack may lose its other steps before it is sent.
        is_a_pack = bool(job and job.packed)
        if not any(self._enlarged.get(step, is_a_pack) for step in steps):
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
        if spec.skip:
            return Verdict(Status.SKIPPED, causes.ClusterLacks(spec.skip))
        backend = self.cluster.backend
        why = requirements.unmet(spec.requires, backend, lambda: self.partition(spec.resources))
        if why:
            return Verdict(Status.SKIPPED, causes.ClusterLacks(why))
        for program in spec.programs:
            try:
                request = Request("check", program.parts, self.run.settings)
                self.cluster.backend_for(spec.where).directives(request)
            except Conflict as error:
                return Verdict(Status.ERROR, causes.BadRequest(str(error)))
            except Inexpressible as error:
                cause = causes.ClusterLacks(str(error), more_nodes=isinstance(error, OneNodeOnly))
                return Verdict(Status.SKIPPED, cause)
        return None

    def host_obstacle(self, attempt: Attempt) -> Verdict | None:
        """The verdict of an attempt that cannot run on one of the nodes that it is tied to."""
        for name in attempt.hosts:
            spec = self.specs.of(attempt)
            node = self.partition(spec.resources).by_name.get(name)
            if node is None:
                return self._untested(causes.NodeUnusable(name, "no longer in the partition"))
            if obstacle := self._node_obstacle(spec, node):
                return obstacle
        return None

    def _node_obstacle(self, spec: Spec, node: Node) -> Verdict | None:
        backend, settings = self.cluster.backend, self.run.settings
        if node.unusable:
            return self._untested(causes.NodeUnusable(node.name, node.unusable))
        if node.asleep and not self.run.options.wake:
            state = "powered down; name it in --nodes to power it up"
            return self._untested(causes.NodeUnusable(node.name, state))
        if lack := requirements.ruled_out(node, backend, settings):  # it was named all the same
            return self._untested(causes.RuledOut(node.name, lack))
        wants = spec.programs[0].resources
        lack = requirements.lacking(spec.requires, node, wants.gpus)
        lack = lack or backend.lacks(node, wants, settings)
        return Verdict(Status.SKIPPED, causes.NodeLacks(node.name, lack)) if lack else None

    def _untested(self, cause: causes.Untested) -> Verdict:
        return verdict.untested(cause, allowed=self.run.options.allow_untested)

    def too_large(self, step: Step, partition_name: str) -> str:
        """What the step asks for that the partition, or its own nodes, can never give."""
        program = self.program(step)
        parts, hosts = program.parts, step.attempt.hosts
        # extra_args can overrule the resources, and components can lie in several partitions.
        overruled = self.run.settings.extra_args or any(part.extra_args for part in parts)
        if not partition_name or overruled or len({part.partition for part in parts}) > 1:
            return ""
        if (key := (id(program), hosts, partition_name)) not in self._too_large:
            partition = self.partition(parts[0].but(partition=partition_name), max_age=3600)
            if hosts:
                named = [partition.by_name[name] for name in hosts if name in partition.by_name]
                partition = Partition(",".join(hosts), tuple(named))
            self._too_large[key] = requirements.too_large(parts, partition)
        return self._too_large[key]

    def tasks(self, steps: Iterable[Step]) -> list[Task]:
        """The steps as tasks, in the order of their cases."""
        tasks = []
        packs: dict[Hashable, list[Step]] = defaultdict(list)
        kinds: dict[Hashable, Hashable] = {}  # worked out once for all the steps that are alike
        for step in steps:
            attempt = step.attempt
            spec = self.specs.of(attempt)
            program = spec.programs[step.index]
            hosts = attempt.hosts
            if hosts and spec.stages:
                hosts = hosts[: program.resources.node_count]
            alike = (id(spec), step.index, bool(attempt.case.nodes), self._refusals.get(step))
            if alike not in kinds:
                kinds[alike] = self._kind(step, spec)
            if kind := kinds[alike]:
                packs[kind, hosts, attempt.deadline, attempt.case.retest].append(step)
            else:
                shape = Shape(program.parts, 1, hosts, spec.where, attempt.deadline)
                tasks.append(Task([step], shape, spec))
        for group in packs.values():
            tasks += self._packed(group)
        for task in tasks:
            self._allow_for_builds(task)
        return sorted(tasks, key=lambda task: task.steps[0].attempt.case.index)

    def _allow_for_builds(self, task: Task) -> None:
        extra = builds.allowance(self.specs.of(step.attempt) for step in task.steps)
        if not extra:
            return
        parts = task.shape.parts
        max_time = None if task.shape.where == "login" else self.partition(parts[0]).max_time
        time = builds.with_allowance(parts[0].time, extra, max_time)
        task.shape = task.shape._replace(parts=tuple(part.but(time=time) for part in parts))

    def _kind(self, step: Step, spec: Spec) -> Hashable | None:
        """Steps of one kind can share a job. None for a step that needs one of its own."""
        if not self._shares_a_job(step.attempt, spec):
            return None
        program = spec.programs[step.index]
        if refusals := self._refusals[step]:
            return spec.where, refusals, program.resources.time, packing.pack_kind(program)
        if step.attempt.case.nodes:
            return spec.where, packing.sweep_kind(program.resources)
        return spec.where, packing.pack_kind(program)

    def _shares_a_job(self, attempt: Attempt, spec: Spec) -> bool:
        if spec.stages or spec.components or spec.admin or spec.max_parallel or spec.pack is False:
            return False
        always = self.cluster.backend_for(spec.where).always_packs
        return bool(spec.pack or self.run.options.pack or attempt.case.nodes or always)

    def _packed(self, steps: list[Step]) -> Iterator[Task]:
        """Steps of one kind, as one task or several."""
        attempt = steps[0].attempt
        spec, wants = self.specs.of(attempt), [self.program(step).resources for step in steps]
        backend = self.cluster.backend_for(spec.where)
        room = packing.room_for_any(wants) if attempt.case.nodes else wants[0]
        if spec.where == "login":
            partition = backend.partition("", "")
        elif len(steps) > 1:
            partition = self.partition(room)
        else:  # one case is not worth asking the scheduler for its nodes
            partition = Partition("", ())
        lanes = 1  # in a sweep, each case has its nodes to itself
        if not attempt.case.nodes:
            lanes = min(len(steps), packing.most_lanes(self.program(steps[0]), partition))
        packs = packing.divide(
            [want.time for want in wants],
            room,
            lanes,
            max_time=partition.max_time,
            spread=not (backend.always_packs or attempt.hosts),
            halvings=self._refusals[steps[0]],
        )
        enlarged = any(vars(want) != vars(packs.room) for want in wants)
        self._enlarged |= dict.fromkeys(steps, enlarged)
        shape = Shape((packs.room,), packs.lanes, attempt.hosts, spec.where, attempt.deadline)
        for start in range(0, len(steps), packs.size):
            yield Task(steps[start : start + packs.size], shape, spec)

    def arrays(self, tasks: Sequence[Task]) -> list[list[Task]]:
        """The tasks as submissions. Those of one shape share an array while it has room."""
        submissions: list[list[Task]] = []
        filling: dict[Shape, _Array] = {}
        for task in tasks:
            if task.spec.stages or task.spec.components or task.shape.hosts:
                submissions.append([task])
                continue
            backend = self.cluster.backend_for(task.shape.where)
            most = backend.largest_array(task.shape.parts, self.run.settings)
            size = sum(map(self._script_bytes, task.steps))
            array = filling.get(task.shape)
            if not array or len(array.tasks) >= most or array.script_bytes + size > _SCRIPT_BYTES:
                array = filling[task.shape] = _Array()
                submissions.append(array.tasks)
            array.tasks.append(task)
            array.script_bytes += size
        return submissions

    def _script_bytes(self, step: Step) -> int:
        """At most how much of a script a step takes: its parameters, quoted, and its command."""
        return 3 * len(step.attempt.case.id) + len(self.program(step).command) + 200
