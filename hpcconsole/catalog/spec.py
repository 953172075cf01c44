"""A test with its parameters filled in: the schema of test files."""

import re
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hpcconsole.base.each import parse_each
from hpcconsole.catalog.checks import Expect, Metric, ReaderChoice, Reference
from hpcconsole.catalog.facts import Fact, FactName
from hpcconsole.catalog.fields import (
    Count,
    Flag,
    Line,
    Lines,
    Model,
    Seconds,
    Text,
    Variable,
    lowered,
    schema,
)
from hpcconsole.catalog.osu import Osu
from hpcconsole.catalog.resources import DEFAULT_TIME, Requires, Resources


def _each(value: Any) -> str:
    return "" if value == "" else parse_each(str(value))


def _reader(value: Any) -> Any:
    if isinstance(value, str):
        return {"name": value} if value.strip() else None
    return value


class Container(Model):
    image: Line = Field(min_length=1, description="A file on the cluster, or a registry's image")
    mounts: Lines = Field((), description="SOURCE, SOURCE:TARGET or SOURCE:TARGET:ro")


@lru_cache(maxsize=256)
def _launches(command: str) -> bool:
    return bool(re.search(r"\b(launch|hc_osu|srun|mpirun|mpiexec)\b", command))


class Program(Model):
    """What tests and their stages have in common."""

    command: Text = Field("", description="bash, with -e and pipefail")
    osu: Osu | None = None
    reader: Annotated[ReaderChoice | None, BeforeValidator(_reader), schema("string", "object")] = (
        Field(
            None,
            description='Gives the verdict and the metrics: "hpl", or a table of name and file',
        )
    )
    modules: Lines = ()
    env: dict[Variable, Text] = {}
    resources: Resources = Field(default_factory=Resources.empty)
    components: tuple[Resources, ...] = Field((), description="The parts of a heterogeneous job")
    launch_args: Lines = Field((), description="More options for the launcher")
    container: Container | None = None
    wrapper: Text = Field("", description="A profiler or the like, around each rank")
    core_dumps: Flag = False
    expect: Expect = Field(default_factory=Expect.empty)
    metrics: dict[Line, Metric] = {}
    facts: dict[FactName, Fact] = Field({}, description="Texts that like nodes must share")

    @property
    def parts(self) -> tuple[Resources, ...]:
        """The components, or the one set of resources of an ordinary job."""
        return self.components or (self.resources,)

    @property
    def searches(self) -> list[Metric | Fact]:
        """Whatever looks for something in a stream or a file."""
        return [*self.metrics.values(), *self.facts.values()]

    @property
    def reader_name(self) -> str:
        if self.reader:
            return self.reader.name
        return "osu" if self.osu else ""

    @property
    def launches(self) -> bool:
        return _launches(self.command)


class Stage(Program):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]


class Spec(Program):
    description: Text = ""
    tags: Lines = ()
    files: Lines = Field((), description="Relative to this file; copied beside the job")
    build: Text = Field("", description="bash that runs once for each kind of hardware")
    build_time: Seconds = Field(DEFAULT_TIME, description="The build's own time limit")
    matrix: dict[Variable, Annotated[Any, schema("array", "string", "number", "boolean")]] = {}
    params: dict[Variable, Text] = Field({}, description="Defaults that --set can change")
    requires: Requires = Field(default_factory=Requires.empty)
    stages: tuple[Stage, ...] = Field((), max_length=100)
    skip: Annotated[Text, schema("string", "boolean")] = Field(
        "", description="Why it does not apply, usually under `on`; false: it does"
    )
    needs: Lines = Field((), description="Tests that must pass first")
    pack: Flag | None = Field(None, description="true: shares allocations; false: never does")
    each: Annotated[str, BeforeValidator(_each), schema("string", "integer")] = Field(
        "", description="Sweeps it: node, pair, all, or a number for groups of so many nodes"
    )
    max_parallel: Count | None = Field(None, description="How many of its jobs may be out at once")
    cleanup: Text = Field("", description="bash that always runs afterwards")
    where: Annotated[Literal["job", "login"], BeforeValidator(lowered)] = "job"
    admin: Flag = Field(
        default=False, description="Changes the cluster: needs consent, and runs alone"
    )
    changes: Lines = Field((), description="What an admin test changes, for the confirmation")

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        if self.stages and (self.command or self.osu):
            raise ValueError("give stages, or command or osu, not both")
        names = [stage.name for stage in self.stages]
        if len(set(names)) < len(names):
            raise ValueError("two stages have the same name")
        if self.admin and self.stages:
            raise ValueError("an admin test cannot have stages: its changes must end with one job")
        if self.where == "login" and self.each:
            raise ValueError('where = "login" runs on no node, so it cannot have `each`')
        return self

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if self.stages and self.reader:
            raise ValueError("with stages, give reader to the stage whose output it is for")
        has_reader = any(program.reader_name for program in self.programs)
        holders: tuple[Program, ...] = (self, *self.stages)
        for holder in holders:
            if holder.osu and holder.reader_name != "osu":
                raise ValueError("osu has its own reader; leave reader out")
            for name, metric in holder.metrics.items():
                if metric.pattern is None and not has_reader:
                    raise ValueError(f"metrics.{name} needs a pattern")
        return self

    @cached_property
    def programs(self) -> tuple[Program, ...]:
        """What each job runs: the stages with what they inherit, or else the test itself."""
        if not self.stages:
            return (_completed(self),)
        return tuple(_completed(self._inherited(stage)) for stage in self.stages)

    @cached_property
    def files_read(self) -> tuple[tuple[str, ...], ...]:
        """The files that are judged as each stage leaves them. The test's own are the last's."""
        by_stage = []
        for stage, program in enumerate(self.programs):
            names = [program.reader.file] if program.reader else []
            names += [each.file for each in program.searches]
            if stage == len(self.programs) - 1:
                names += [each.file for each in self.searches]
            by_stage.append(tuple(dict.fromkeys(filter(None, names))))
        return tuple(by_stage)

    @property
    def cleanup_launches(self) -> bool:
        return _launches(self.cleanup)

    def _inherited(self, stage: Stage) -> Program:
        given = stage.model_fields_set
        values: dict[str, Any] = {
            key: getattr(stage if key in given else self, key)
            for key in ("components", "launch_args", "container", "wrapper", "core_dumps")
        }
        values["resources"] = _overlaid(self.resources, stage.resources)
        values["env"] = self.env | stage.env
        values["modules"] = self.modules + stage.modules
        if stage is self.stages[-1] and "exit_code" not in stage.expect.model_fields_set:
            values["expect"] = stage.expect.model_copy(update={"exit_code": self.expect.exit_code})
        return stage.model_copy(update=values)


def _overlaid(base: Resources, overlay: Resources) -> Resources:
    given = {key: getattr(overlay, key) for key in overlay.model_fields_set}
    # A key that is given replaces the other ways of saying the same thing.
    if given.keys() & {"memory", "memory_per_cpu"}:
        base = base.but(memory=None, memory_per_cpu=None)
    if given.keys() & {"nodes", "tasks_per_node"}:
        base = base.but(tasks=None)
    merged = base.but(**given)
    if merged.ranks < merged.node_count:
        raise ValueError(f"{merged.ranks} tasks cannot fill {merged.node_count} nodes")
    return merged


def _completed(program: Program) -> Program:
    """The program with the command and the resources that its job will really have."""
    if bool(program.command.strip()) == bool(program.osu):
        raise ValueError("give exactly one of command, osu and stages")
    values: dict[str, Any] = {}
    if program.components:
        parts = [_overlaid(program.resources, part) for part in program.components]
        time = max(part.time for part in parts)
        values["components"] = tuple(part.but(time=time) for part in parts)
    if program.osu:
        resources = program.osu.fit(program.resources)
        values |= {"command": program.osu.command(resources.ranks), "resources": resources}
    elif _needs_launch(program):
        # Left as it is, the command would run bare and could pass without ever being wrapped.
        command = program.command.strip()
        if re.search(r"[\n;&|`]|\$\(|^\w+=", command):
            raise ValueError("wrapper and container apply to what `launch` starts; add `launch`")
        values["command"] = f"launch {command}"
    return program.model_copy(update=values)


def _needs_launch(program: Program) -> bool:
    """Whether it has a wrapper or a container, and nothing in its command could apply them."""
    if not (program.wrapper or program.container) or program.launches:
        return False
    sources_a_script = re.search(r"^\s*(source|\.) ", program.command, re.MULTILINE)
    return not sources_a_script


class Layering(Model):
    """The keys that are worked out as a test is loaded, so that no Spec has them."""

    extends: Lines = Field((), description="Tests whose keys it starts from")
    abstract: bool = Field(default=False, description="It is only there to be extended")
    only_on: Lines = Field((), description='It is skipped elsewhere: "alpha", or "alpha:gpu"')
    on: dict[str, Any] = Field({}, description='Any keys, for CLUSTER or "CLUSTER:PARTITION"')


def known_keys() -> set[str]:
    models = (Spec, Stage, Resources, Requires, Expect, Metric, Fact, Osu, Container, ReaderChoice)
    fields = (model.model_fields for model in (*models, Reference, Layering))
    return {field.alias or key for each in fields for key, field in each.items()}
