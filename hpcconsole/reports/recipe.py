"""How a step was run, from its stored definition and settings, for a reader elsewhere."""

import shlex
from collections.abc import Iterator
from typing import Any

from hpcconsole.base.errors import Problem
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store.definitions import Specs
from hpcconsole.store.model import Step

_SETTINGS = ("launcher", "osu_dir")


def recipe(shared: Shareable, specs: Specs, step: Step) -> str:
    """The scheduler's directives, the variables and modules, and the command."""
    if not step.job:
        return ""
    settings = step.attempt.settings
    lines = shared.directives(step.job.script)
    lines += [f"# {key}: {value}" for key in _SETTINGS if (value := getattr(settings, key))]
    if settings.setup:
        lines.append(f"# setup: {shared.hidden(settings.setup)}".replace("\n", "\n#   "))
    try:
        lines += _test_lines(shared, specs, step)
    except Problem:  # stored by a release that allowed what this one refuses
        lines.append(str(_stored_stage(step).get("command", "")))
    return shared.text("\n".join(lines))


def _stored_stage(step: Step) -> dict[str, Any]:
    table = step.attempt.definition.table
    stage: dict[str, Any] = table["stages"][step.index] if step.name else table
    return stage


def _test_lines(shared: Shareable, specs: Specs, step: Step) -> Iterator[str]:
    attempt = step.attempt
    spec = specs.of(attempt)
    program = spec.programs[step.index]
    if program.launch_args:
        yield f"# launch_args: {shlex.join(program.launch_args)}"
    if program.container:
        yield f"# container: {' '.join([program.container.image, *program.container.mounts])}"
    if program.wrapper:
        yield f"# wrapper: {program.wrapper}"
    if program.modules:
        yield f"module load {' '.join(program.modules)}"
    for name, value in program.env.items():
        yield f"export {name}={shared.hidden(shlex.quote(value))}"
    for name, value in specs.test(attempt.definition).variables(attempt.case.params).items():
        yield f"export {name}={shlex.quote(shared.parameter(name, value))}"
    if spec.build:
        yield f"# build:\n{spec.build.rstrip()}\n# command:"
    yield program.command.rstrip()
    if spec.cleanup:
        yield f"# cleanup:\n{spec.cleanup.rstrip()}"
