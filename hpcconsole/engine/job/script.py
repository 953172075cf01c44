"""A job script: the scheduler's directives, this job's cases, and the runner."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from shlex import quote

from hpcconsole.backends.base import Backend
from hpcconsole.backends.model import NAME_PREFIX, Request
from hpcconsole.catalog.spec import Program, Spec
from hpcconsole.engine.job.shared import Runner, runner_for
from hpcconsole.engine.plan import Planner, Task
from hpcconsole.store.model import Step

_SETTINGS = "# What the runner needs to know."


@dataclass(frozen=True)
class Submission:
    token: str
    name: str
    tasks: Sequence[Task]
    script: str
    runner: Runner
    command: str
    """Submits the script. A later stage reads its parent's job id from $hc_after."""


def make_folders(remote: str) -> str:
    return f"mkdir -p {quote(remote)}/{{inbox,jobs,files,out,work}}"


def script_path(remote: str, token: str) -> str:
    return f"{remote}/jobs/{token}.sh"


def write(planner: Planner, tasks: Sequence[Task], *, chained: bool = False) -> Submission:
    run, shape = planner.run, tasks[0].shape
    backend = planner.cluster.backend_for(shape.where)
    steps = [step for task in tasks for step in task.steps]
    token = os.urandom(5).hex()
    tests = {step.attempt.case.test for step in steps}
    label = f"{min(tests)}.{steps[0].name}" if len(tests) == 1 else _family(tests)
    label = re.sub(r"[^A-Za-z0-9.]+", "_", label)[:30].strip(".")
    name = f"{NAME_PREFIX}{label}{'-' * bool(label)}{token}"
    request = Request(name, shape.parts, run.settings, len(tasks), shape.hosts, shape.lanes)
    # Each distinct definition is written once, however many cases run it.
    definitions: dict[tuple[int, int], tuple[int, Step]] = {}
    plan = []
    for number, task in enumerate(tasks):
        plan.append(f"    {number})")
        for step in task.steps:
            identity = (id(planner.specs.of(step.attempt)), step.index)
            index, _ = definitions.setdefault(identity, (len(definitions), step))
            plan.append(f"        {_case_line(planner, step, index)}")
        plan.append("        ;;")
    programs = [planner.program(step) for _, step in definitions.values()]
    setup = run.settings.setup
    packed = not backend.always_packs and any(len(task.steps) > 1 for task in tasks)
    deadline = shape.deadline and shape.deadline + planner.cluster.clock_offset
    login = bool(setup) or any(map(_uses_modules, programs))
    specs = [planner.specs.of(step.attempt) for _, step in definitions.values()]
    runner = runner_for(backend.job_environment, specs)
    pair = _pair_of(planner, steps[0])
    move = backend.move_script(pair, script_path(run.remote, token)) if pair else ""
    lines = [
        "#!/bin/bash -p",
        *backend.directives(request),
        "hc_define() {\n    case $1 in",
        *(_definition(planner, backend, step, index) for index, step in definitions.values()),
        "    esac\n}\n",
        "hc_plan() {\n    case $hc_task in",
        *plan,
        "    esac\n}\n",
        _SETTINGS,
        f"hc_run={quote(run.remote)} hc_token={token}",
        f"hc_lanes={shape.lanes} hc_allotted={shape.parts[0].time * packed} "
        f"hc_deadline={int(deadline or 0)} hc_patience={max(run.settings.output_wait, 30)}",
        f"hc_setup={quote(setup)} hc_wants_login={'1' * login} "
        f"hc_mpi={'1' * any(program.launches for program in programs)}",
        f"HC_OSU_DIR={quote(run.settings.osu_dir)}",
        f"HC_RUNTIME={run.settings.container_runtime}",
        f"HPCCONSOLE_RUN={run.id} HPCCONSOLE_SCHEDULER={run.settings.scheduler}",
        f"hc_meeting=({shlex.join(_meeting(run.remote, steps[0]))})",
        *filter(None, [move]),
        # Death by a signal tells the driver that no records will come, which an exit code cannot.
        f'source "$hc_run/{runner.name}" || kill -KILL $$',
        "hc_main\n",
    ]
    log = f"{run.remote}/jobs/{token}"
    after = "hc_after" if chained else ""
    command = backend.submit_command(request, script_path(run.remote, token), log, after)
    # sbatch refuses a script with CRLF in it. Any CR here is inside single quotes.
    text = "\n".join(lines).replace("\r", r"'$'\r''")
    return Submission(token, name, tasks, text, runner, command)


def _pair_of(planner: Planner, step: Step) -> tuple[str, ...]:
    """The two nodes of a sweep's pair, the one that runs the command first. Else nothing."""
    nodes = step.attempt.case.nodes
    return nodes if len(nodes) == 2 == planner.program(step).resources.node_count else ()


def _meeting(remote: str, step: Step) -> list[str]:
    """The arguments of hc_meet, for a retest that waits for the others of its batch."""
    batch = step.attempt.case.batch
    if not (batch and batch.patience):
        return []
    return [f"{remote}/work/batch-{batch.id}.{step.index}", str(batch.size), str(batch.patience)]


def _uses_modules(program: Program) -> bool:
    return bool(program.modules) or "module " in program.command


def _family(tests: set[str]) -> str:
    families = {test.partition(".")[0] for test in tests}
    return families.pop() if len(families) == 1 else ""


def own_part(script: str, key: str) -> str:
    """A script as it concerns one step: without the other cases."""
    head, _, plan = script.partition(_SETTINGS)[0].rpartition("hc_plan() {")
    own = re.search(rf"(?s)hc_case {re.escape(key)} .*?(?=\n +hc_case |\n +;;)", plan)
    setup = re.search(r"(?s)\nhc_setup=(?!'' ).*?(?= hc_wants_login=)", script)
    return f"{head}{own[0] if own else ''}{setup[0] if setup else ''}\n"


def _case_line(planner: Planner, step: Step, index: int) -> str:
    attempt = step.attempt
    variables = planner.specs.test(attempt.definition).variables(attempt.case.params)
    variables["HPCCONSOLE_CASE"] = attempt.case.id
    words = [f"{key}={value}" for key, value in variables.items()]
    return shlex.join(["hc_case", step.key, attempt.folder, str(index), *words])


def _piped(spec: Spec, program: Program) -> str:
    """The streams that the verdict reads, or that the command opens by name."""
    streams = {stream for stream in ("stdout", "stderr") if f"/dev/{stream}" in program.command}
    for each in (spec, program):
        streams |= {metric.stream for metric in each.metrics.values()}
        streams |= {"stdout"} if each.expect.stdout or each.expect.not_stdout else set()
        streams |= (
            {"stderr"}
            if each.expect.stderr or each.expect.not_stderr or each.reader_name
            else set()
        )
    return "both" if "stderr" in streams else "".join(streams)


def _definition(planner: Planner, backend: Backend, step: Step, index: int) -> str:
    spec, program = planner.specs.of(step.attempt), planner.program(step)
    container = program.container
    launcher = backend.launcher(program.parts, planner.run.settings)
    if pair := _pair_of(planner, step):
        launcher = backend.pair_launcher(program.parts, planner.run.settings, pair)
    texts = {
        "hc_test": step.attempt.case.test,
        "hc_limit": str(program.parts[0].time),
        "hc_good": " ".join(map(str, program.expect.exit_code)),
        "hc_files": step.attempt.definition.files,
        "hc_stage": str(step.index or ""),
        "hc_more": "1" * (step.index < len(spec.programs) - 1),
        "hc_admin": "1" * spec.admin,
        "hc_piped": _piped(spec, program),
        "hc_cleanup": spec.cleanup,
        "HC_STAGE": step.name,
        "HC_WRAPPER": program.wrapper,
        "HC_CORES": "1" * program.core_dumps,
        "HC_IMAGE": container.image if container else "",
        "HC_MOUNTS": "\n".join(container.mounts) if container else "",
    }
    arrays = {
        "hc_env": [f"{key}={value}" for key, value in program.env.items()],
        "hc_modules": [word for module in program.modules for word in module.split()],
        "hc_programs": spec.requires.commands,
    }
    lines = [f"hc_command={quote(program.command)}"]
    lines += [f"{key}={quote(text)}" for key, text in texts.items() if text]
    lines += [f"{key}=({shlex.join(words)})" for key, words in arrays.items() if words]
    lines.append(f"HC_LAUNCHER={quote(f'{launcher} {shlex.join(program.launch_args)}'.strip())}")
    return "\n        ".join([f"    {index})", *lines, ";;"])
