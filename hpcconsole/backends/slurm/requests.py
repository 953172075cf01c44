"""Builds Slurm's directives and command lines."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from hpcconsole.backends.base import filled_launcher, launcher_values
from hpcconsole.backends.model import Conflict, Request
from hpcconsole.base import hostlist
from hpcconsole.base.units import format_clock

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources

# We find our jobs by name, and number and chain them ourselves.
_OURS = re.compile(r"--(job-name|array|wrap|wait|test-only|output|error)(=|$)|-[JaWoe]")


def directives(request: Request, defaults: dict[str, str]) -> list[str]:
    lines = []
    for index, part in enumerate(request.parts):
        options: dict[str, object] = {"job-name": request.name}
        if request.tasks > 1:
            options["array"] = f"0-{request.tasks - 1}"
        for key in ("partition", "account", "qos", "reservation"):
            options[key] = getattr(request.settings, key) or defaults.get(key)
        options["partition"] = part.partition or options["partition"]
        options |= _layout(part)
        options |= {
            "mem": _megabytes(part.memory),
            "mem-per-cpu": _megabytes(part.memory_per_cpu),
            "gres": ",".join([f"gpu:{part.gpus}"] * bool(part.gpus) + list(part.gres)),
            "nodelist": hostlist.fold(request.hosts),
            "time": format_clock(part.time),
        }
        words = [f"--{key}={value}" for key, value in options.items() if value]
        # A requeue could move a test off the bad node, and so hide it.
        words += ["--exclusive"] * part.exclusive + ["--no-requeue"]
        lines += ["#SBATCH hetjob"] * bool(index) + [f"#SBATCH {_quoted(w)}" for w in words]
        for extra in filter(None, (request.settings.extra_args, part.extra_args)):
            if taken := next(filter(_OURS.match, extra), None):
                raise Conflict(f"extra_args cannot hold {taken}: hpcconsole sets that itself")
            lines.append("#SBATCH " + " ".join(map(_quoted, extra)))
    return lines


def _layout(part: Resources) -> dict[str, object]:
    # With the ranks a node spelled out, mpirun cannot put them all on an exclusive job's first.
    even = part.nodes and part.ranks % part.nodes == 0
    return {
        "nodes": part.nodes,
        "ntasks": part.tasks,
        "ntasks-per-node": part.tasks_per_node or (part.ranks_per_node if even else None),
        "cpus-per-task": part.cpus_per_task,
    }


def _megabytes(size: int | None) -> str | None:
    return None if size is None else f"{-(-size >> 20)}M"


def _quoted(word: str) -> str:
    """sbatch splits a directive itself: it knows quotes and backslashes, and expands nothing."""
    if re.fullmatch(r"[\w@%+=:,./\[\]-]+", word):
        return word
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'


def submit_command(request: Request, script: str, log: str, after: str) -> str:
    task = "%a" if request.tasks > 1 else "0"
    output = f"--output={log.replace('%', '%%')}.{task}.log"
    # The job changes directory itself, and can say so if it cannot.
    command = shlex.join(["sbatch", "--parsable", "--chdir=/", "--open-mode=append", output])
    if after:
        command += f' --kill-on-invalid-dep=yes --dependency="afterok:${{{after}%%;*}}"'
    return f"{command} {shlex.quote(script)}"


def launcher(parts: Sequence[Resources], template: str) -> str:
    template = template or "srun"
    values = launcher_values(parts)
    if filled := filled_launcher(template, values):
        return filled
    if PurePosixPath(shlex.split(template)[0]).name != "srun":
        return f"{template} -n {values['tasks']}"
    if len(parts) > 1:
        return f"{template} --het-group=0-{len(parts) - 1} --kill-on-bad-exit=1"
    options = {**_layout(parts[0]), "ntasks": parts[0].ranks}
    words = [f"--{key}={value}" for key, value in options.items() if value]
    return " ".join([template, *words, "--kill-on-bad-exit=1"])
