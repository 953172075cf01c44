"""A job script: the scheduler's directives, this job's cases, and the runner."""

import os
import re
import shlex
from collections.abc import Sequence
from shlex import quote

from msgspec import Struct

from hpcconsole.backends.base import Backend
from hpcconsole.backends.model import NAME_PREFIX, Request
from hpcconsole.catalog.spec import Program, Spec
from hpcconsole.engine.job import building
from hpcconsole.engine.job.shared import Runner, runner_for
from hpcconsole.engine.plan import Planner, Task
from hpcconsole.store.model import Step


class Submission(Struct, frozen=True):
    token: str
    name: str
    tasks: Sequence[Task]
    script: str
    runner: Runner
    command: str
    """Submits the script. A later stage reads its parent's job id from $hc_after."""


def make_folders(remote: str) -> str:
    return f"mkdir -p {quote(remote)}/{{inbox,jobs,files,out,work}}"


def script_name(token: str) -> str:
    return f"jobs/{token}.sh"


def script_path(remote: str, token: str) -> str:
    return f"{remote}/{script_name(token)}"


def write(
    planner: Planner, tasks: Sequence[Task], *, chained: bool = False, as_step: bool = False
) -> Submission:
    """As a step it starts on its first node, once all its nodes are ready."""
    run = planner.run
    backend = planner.cluster.backend_for(tasks[0].shape.where)
    token = os.urandom(5).hex()
    request = _request(planner, tasks, token)
    plan, defining_steps = _plan(planner, tasks)
    specs = [planner.specs.of(step.attempt) for step in defining_steps]
    runner = runner_for(backend.job_environment, specs)
    lines = [
        "#!/bin/bash -p",
        *backend.directives(request),
        *_define_function(planner, backend, defining_steps),
        "# What the runner needs to know.",
        f"hc_run={quote(run.remote)} hc_token={token}",
        *_settings(planner, backend, tasks, defining_steps),
        *building.kinds(planner, defining_steps, tasks[0].shape.hosts),
        f"hc_meeting=({shlex.join(_meeting(run.remote, tasks[0].steps[0]))})",
    ]
    if not as_step and (arrival := backend.arrival_script()):
        lines.append(arrival)
    if pair := _pair_of(planner, tasks[0].steps[0]):
        lines.append(backend.move_script(pair, script_path(run.remote, token)))
    lines += [
        # Death by a signal tells the driver that no records will come, which an exit code cannot.
        f'source "$hc_run/{runner.name}" || kill -KILL $$',
        *plan,
    ]
    log = f"{run.remote}/jobs/{token}"
    after = "hc_after" if chained else ""
    command = backend.submit_command(request, script_path(run.remote, token), log, after)
    # sbatch refuses a script with CRLF in it. Any CR here is inside single quotes.
    text = "\n".join(lines).replace("\r", r"'$'\r''")
    return Submission(token, request.name, tasks, text, runner, command)


def excerpt(planner: Planner, step: Step) -> str:
    """What a reader wants of one step's script: its directives, command, variables and setup."""
    tasks = planner.tasks([step])
    backend = planner.cluster.backend_for(tasks[0].shape.where)
    lines = [
        "#!/bin/bash -p",
        *backend.directives(_request(planner, tasks, os.urandom(5).hex())),
        *_define_function(planner, backend, [step]),
        _case_line(planner, step, 0),
    ]
    if planner.run.settings.setup:
        lines.append(f"hc_setup={quote(planner.run.settings.setup)}")
    return "\n".join(lines) + "\n"


def _request(planner: Planner, tasks: Sequence[Task], token: str) -> Request:
    shape = tasks[0].shape
    label = _label([step for task in tasks for step in task.steps])
    name = f"{NAME_PREFIX}{label}-{token}" if label else f"{NAME_PREFIX}{token}"
    return Request(name, shape.parts, planner.run.settings, len(tasks), shape.hosts, shape.lanes)


def _label(steps: Sequence[Step]) -> str:
    """What the queue shows of a job: its test, or the family of its tests, or nothing."""
    tests = {step.attempt.case.test for step in steps}
    families = {test.partition(".")[0] for test in tests}
    if len(tests) == 1:
        label = f"{tests.pop()}.{steps[0].name}"
    elif len(families) == 1:
        label = families.pop()
    else:
        label = ""
    return re.sub(r"[^A-Za-z0-9.]+", "_", label)[:30].strip(".")


def _plan(planner: Planner, tasks: Sequence[Task]) -> tuple[list[str], list[Step]]:
    """The lines that run each task's cases, and a step for each definition that they use.

    A definition is written once, however many cases run it. Each task is a command of its own, so
    bash keeps no other task's cases in memory, which would slow each process that it starts.
    """
    defining_steps: list[Step] = []
    numbers: dict[tuple[int, int], int] = {}
    lines = []
    for task_number, task in enumerate(tasks):
        lines.append(f"if ((hc_task == {task_number})); then")
        for step in task.steps:
            identity = (id(planner.specs.of(step.attempt)), step.index)
            if identity not in numbers:
                numbers[identity] = len(defining_steps)
                defining_steps.append(step)
            lines.append(f"    {_case_line(planner, step, numbers[identity])}")
        lines += ["    hc_main", "fi\n"]
    return lines, defining_steps


def _settings(
    planner: Planner, backend: Backend, tasks: Sequence[Task], defining_steps: Sequence[Step]
) -> list[str]:
    run, shape = planner.run, tasks[0].shape
    programs = [planner.program(step) for step in defining_steps]
    allotted = 0  # only a pack has to leave cases for another job when its time runs short
    if not backend.always_packs and any(len(task.steps) > 1 for task in tasks):
        allotted = shape.parts[0].time
    deadline = 0
    if shape.deadline:
        deadline = int(shape.deadline + planner.cluster.clock_offset)
    wants_login = bool(run.settings.setup) or any(map(_uses_modules, programs))
    wants_login |= any("module " in planner.specs.of(step.attempt).build for step in defining_steps)
    # Of a larger group, the node that runs the script is the scheduler's choice.
    counts_errors = len(tasks[0].steps[0].attempt.case.nodes) in (1, 2)
    uses_mpi = any(program.launches for program in programs)
    return [
        f"hc_lanes={shape.lanes} hc_allotted={allotted} hc_deadline={deadline}",
        f"hc_patience={max(run.settings.output_wait, 30)}",
        f"hc_setup={quote(run.settings.setup)}",
        f"hc_wants_login={_flag(on=wants_login)} hc_mpi={_flag(on=uses_mpi)}",
        f"hc_counting={_flag(on=counts_errors)}",
        f"HC_OSU_DIR={quote(run.settings.osu_dir)}",
        f"HC_RUNTIME={run.settings.container_runtime}",
        f"HPCCONSOLE_RUN={run.id} HPCCONSOLE_SCHEDULER={run.settings.scheduler}",
    ]


def _pair_of(planner: Planner, step: Step) -> tuple[str, ...]:
    """The two nodes of a sweep's pair, the one that runs the command first. Else nothing."""
    nodes = step.attempt.case.nodes
    if len(nodes) == 2 and planner.program(step).resources.node_count == 2:
        return nodes
    return ()


def _meeting(remote: str, step: Step) -> list[str]:
    """The arguments of hc_meet, for a retest that waits for the others of its batch."""
    batch = step.attempt.case.batch
    if not (batch and batch.patience):
        return []
    return [f"{remote}/work/batch-{batch.id}.{step.index}", str(batch.size), str(batch.patience)]


def _flag(*, on: bool) -> str:
    return "1" if on else ""


def _uses_modules(program: Program) -> bool:
    return bool(program.modules) or "module " in program.command


def _define_function(planner: Planner, backend: Backend, steps: Sequence[Step]) -> list[str]:
    lines = ["hc_define() {", "    case $1 in"]
    for number, step in enumerate(steps):
        lines.append(_definition(planner, backend, step, number))
    return [*lines, "    esac", "}\n"]


def _case_line(planner: Planner, step: Step, index: int) -> str:
    attempt = step.attempt
    variables = planner.specs.test(attempt.definition).variables(attempt.case.params)
    variables["HPCCONSOLE_CASE"] = attempt.case.id
    if level := planner.run.options.check:
        variables["HPCCONSOLE_CHECK"] = level
        variables["HPCCONSOLE_CHECK_NODES"] = str(len(planner.run.hardware))
    words = [f"{key}={value}" for key, value in variables.items()]
    return shlex.join(["hc_case", step.key, attempt.folder, str(index), *words])


def _piped(spec: Spec, program: Program) -> str:
    """The streams that the verdict reads, or that the command opens by name."""
    streams = {stream for stream in ("stdout", "stderr") if f"/dev/{stream}" in program.command}
    for each in (spec, program):
        streams |= {search.stream for search in each.searches if not search.file}
        if each.expect.stdout or each.expect.not_stdout or each.expect.count:
            streams.add("stdout")
        if each.expect.stderr or each.expect.not_stderr or each.reader_name:
            streams.add("stderr")
    if "stderr" in streams:
        return "both"
    return "stdout" if streams else ""


def _definition(planner: Planner, backend: Backend, step: Step, index: int) -> str:
    spec, program = planner.specs.of(step.attempt), planner.program(step)
    container = program.container
    if pair := _pair_of(planner, step):
        launcher = backend.pair_launcher(program.parts, planner.run.settings, pair)
    else:
        launcher = backend.launcher(program.parts, planner.run.settings)
    texts = {
        "hc_test": step.attempt.case.test,
        "hc_limit": str(program.parts[0].time),
        "hc_good": " ".join(map(str, program.expect.exit_code)),
        "hc_files": step.attempt.definition.files,
        "hc_stage": str(step.index) if step.index else "",
        "hc_more": _flag(on=step.index < len(spec.programs) - 1),
        "hc_admin": _flag(on=spec.admin),
        "hc_piped": _piped(spec, program),
        "hc_cleanup": spec.cleanup,
        "HC_STAGE": step.name,
        "HC_WRAPPER": program.wrapper,
        "HC_CORES": _flag(on=program.core_dumps),
        "HC_IMAGE": container.image if container else "",
        "HC_MOUNTS": "\n".join(container.mounts) if container else "",
    }
    arrays = {
        "hc_env": [f"{key}={value}" for key, value in program.env.items()],
        "hc_modules": [word for module in program.modules for word in module.split()],
        "hc_judged": spec.files_read[step.index],
        "hc_programs": spec.requires.commands,
    }
    lines = [f"hc_command={quote(program.command)}"]
    lines += [f"{key}={quote(text)}" for key, text in texts.items() if text]
    lines += [f"{key}=({shlex.join(words)})" for key, words in arrays.items() if words]
    lines.append(f"HC_LAUNCHER={quote(f'{launcher} {shlex.join(program.launch_args)}'.strip())}")
    lines += building.definition(planner, backend, step)
    return "\n        ".join([f"    {index})", *lines, ";;"])
