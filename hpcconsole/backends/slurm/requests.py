"""Builds Slurm's directives and command lines."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from hpcconsole.backends.base import filled_launcher, launcher_values
from hpcconsole.backends.model import Conflict, Request
from hpcconsole.backends.slurm import combining, options
from hpcconsole.backends.slurm.environment import PLACEMENT
from hpcconsole.backends.slurm.options import Option
from hpcconsole.base import hostlist
from hpcconsole.base.units import format_clock, whole_mebibytes

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings

_RESOURCES = "the test's resources"
_CLUSTER_ARGS = "the cluster's extra_args"
_TEST_ARGS = "the test's extra_args"
# We find our jobs by name, and number, chain and log them ourselves.
_OURS = {"job-name", "array", "wrap", "wait", "test-only", "output", "error", "chdir"}
_NO_JOB = {"help", "usage", "version"}
_LAYOUT_KEYS = {
    "nodes": "nodes",
    "ntasks": "tasks",
    "ntasks-per-node": "tasks_per_node",
    "cpus-per-task": "cpus_per_task",
}


def directives(request: Request, defaults: Mapping[str, str], cluster: str = "") -> list[str]:
    """The #SBATCH lines. `cluster` is the one that all jobs go to. Raises Conflict."""
    lines = []
    for index, part in enumerate(request.parts):
        words = [f"--job-name={request.name}"]
        if request.tasks > 1:
            words.append(f"--array=0-{request.tasks - 1}")
        chosen = _options_of(request, part, defaults)
        elsewhere = chosen.pop("clusters", None)
        if elsewhere and elsewhere.value != cluster:
            raise Conflict(
                f"{elsewhere.word} in {elsewhere.source} names another cluster than this run's, "
                f"{cluster}; start a run with --extra-args={elsewhere.word}"
            )
        words += (option.word for option in chosen.values())
        if index > 0:
            lines.append("#SBATCH hetjob")
        lines += (f"#SBATCH {_quoted(word)}" for word in words)
    return lines


def extra_options(part: Resources, settings: Settings) -> list[Option]:
    extra = options.parse(settings.extra_args, _CLUSTER_ARGS)
    extra += options.parse(part.extra_args, _TEST_ARGS)
    for option in extra:
        if option.name in _OURS:
            raise Conflict(f"extra_args cannot hold {option.word}: hpcconsole sets that itself")
        if option.name in _NO_JOB:
            raise Conflict(f"extra_args cannot hold {option.word}: sbatch would submit nothing")
    return extra


def _options_of(
    request: Request, part: Resources, defaults: Mapping[str, str]
) -> dict[str, Option]:
    extra = extra_options(part, request.settings)
    asked = _asked(part) + _placement(part, request.settings)
    if request.hosts or request.lanes > 1:
        # Each case was held against extra_args on its own. This job is the room for them all.
        laid_out = {option.name for option in asked} & _LAYOUT_KEYS.keys()
        if request.lanes > 1:
            laid_out.add("ntasks")
        extra = [option for option in extra if option.name not in laid_out]
        if any(option.name == "mem-per-gpu" for option in extra) and not part.gpus:
            asked = [option for option in asked if combining.setting_of(option) != "mem"]
    chosen = combining.combine(asked + extra, part)
    if request.hosts and _may_use(chosen.get("nodelist"), request.hosts):
        chosen["nodelist"] = Option("nodelist", hostlist.fold(request.hosts))
    for option in _fallbacks(part, defaults, chosen):
        chosen.setdefault(combining.setting_of(option), option)
    return chosen


def _asked(part: Resources) -> list[Option]:
    gres = list(part.gres)
    if part.gpus:
        gres.insert(0, f"gpu:{part.gpus}")
    values = {name: getattr(part, key) for name, key in _LAYOUT_KEYS.items()}
    values |= {
        "mem": _megabytes(part.memory),
        "mem-per-cpu": _megabytes(part.memory_per_cpu),
        "gres": ",".join(gres),
    }
    if "time" in part.model_fields_set:
        values["time"] = format_clock(part.time)
    asked = [Option(name, str(value), (_RESOURCES,)) for name, value in values.items() if value]
    if part.exclusive:
        asked.append(Option("exclusive", None, (_RESOURCES,)))
    return asked


def _placement(part: Resources, settings: Settings) -> list[Option]:
    """A test's own partition, account, QOS or reservation takes the place of the cluster's."""
    set_by_the_test = {option.name for option in options.parse(part.extra_args, _TEST_ARGS)}
    placement = []
    for key in PLACEMENT:
        if key == "partition" and part.partition:
            placement.append(Option(key, part.partition, (_RESOURCES,)))
        elif getattr(settings, key) and key not in set_by_the_test:
            placement.append(Option(key, getattr(settings, key), ("the cluster's settings",)))
    return placement


def _fallbacks(
    part: Resources, defaults: Mapping[str, str], chosen: Mapping[str, Option]
) -> list[Option]:
    """What holds unless someone asks otherwise."""
    fallbacks = [Option(key, value) for key, value in defaults.items() if value]
    ranks_per_node = _layout(part)["ntasks-per-node"]
    if ranks_per_node and (part.tasks or "ntasks" not in chosen):
        fallbacks.append(Option("ntasks-per-node", str(ranks_per_node)))
    # A requeue could move a test off the bad node, and so hide it.
    return [*fallbacks, Option("time", format_clock(part.time)), Option("no-requeue", None)]


def _may_use(nodelist: Option | None, hosts: Sequence[str]) -> bool:
    if nodelist is None:
        return True
    try:
        return set(hosts) <= set(hostlist.expand(nodelist.value or ""))
    except ValueError:
        return False


def _layout(part: Resources) -> dict[str, int | None]:
    # With the ranks a node spelled out, mpirun cannot put them all on an exclusive job's first.
    even = part.nodes and part.ranks % part.nodes == 0
    tasks_per_node = part.tasks_per_node
    if even and not tasks_per_node:
        tasks_per_node = part.ranks_per_node
    return {
        "nodes": part.nodes,
        "ntasks": part.tasks,
        "ntasks-per-node": tasks_per_node,
        "cpus-per-task": part.cpus_per_task,
    }


def _megabytes(size: int | None) -> str | None:
    return None if size is None else f"{whole_mebibytes(size)}M"


def _quoted(word: str) -> str:
    """sbatch splits a directive itself: it knows quotes and backslashes, and expands nothing."""
    if re.fullmatch(r"[\w@%+=:,./\[\]-]+", word):
        return word
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'


def submit_command(request: Request, script: str, log: str, after: str, on: Sequence[str]) -> str:
    """`on` holds the words that name the cluster, if it is not the login node's own."""
    task = "%a" if request.tasks > 1 else "0"
    output = f"--output={log.replace('%', '%%')}.{task}.log"
    # The job changes directory itself, and can say so if it cannot.
    command = shlex.join(["sbatch", "--parsable", *on, "--chdir=/", "--open-mode=append", output])
    if after:
        command += f' --kill-on-invalid-dep=yes --dependency="afterok:${{{after}%%;*}}"'
        # The command line beats a directive, so it has to repeat what that waits for.
        theirs = _options_of(request, request.parts[0], {}).get("dependency")
        if theirs and theirs.value and "?" not in theirs.value:
            command += shlex.quote(f",{theirs.value}")
    return f"{command} {shlex.quote(script)}"


def launcher(
    parts: Sequence[Resources],
    template: str,
    order: Sequence[str] = (),
    cluster_args: Sequence[str] = (),
) -> str:
    """With `order`, srun fills the nodes in that order, and not in Slurm's own."""
    template = template or "srun"
    parts = [_with_own_layout(part, cluster_args) for part in parts]
    values = launcher_values(parts)
    if filled := filled_launcher(template, values):
        return filled
    if PurePosixPath(shlex.split(template)[0]).name != "srun":
        return f"{template} -n {values['tasks']}"
    if len(parts) > 1:
        return f"{template} --het-group=0-{len(parts) - 1} --kill-on-bad-exit=1"
    layout = {**_layout(parts[0]), "ntasks": parts[0].ranks}
    words = [f"--{key}={value}" for key, value in layout.items() if value]
    if order:
        # This distribution takes a node for each rank, and newer releases refuse --nodes with it.
        ranks = ",".join(node for node in order for _ in range(parts[0].ranks_per_node))
        words = [word for word in words if not word.startswith(("--nodes=", "--ntasks-per-node="))]
        words += ["--distribution=arbitrary", shlex.quote(f"--nodelist={ranks}")]
    return " ".join([template, *words, "--kill-on-bad-exit=1"])


def _with_own_layout(part: Resources, cluster_args: Sequence[str]) -> Resources:
    """`launch` also follows a layout in the test's extra_args, and nodes in the cluster's."""
    own = options.parse(part.extra_args, _TEST_ARGS)
    for option in own:
        key = _LAYOUT_KEYS.get(option.name)
        if key and not getattr(part, key) and option.value and option.value.isdecimal():
            part = part.but(**{key: int(option.value)})
    if part.nodes or part.tasks:
        return part
    nodes = max(map(_least_nodes, own + options.parse(cluster_args, _CLUSTER_ARGS)), default=1)
    return part.but(nodes=nodes) if nodes > 1 else part


def _least_nodes(option: Option) -> int:
    """How many nodes a job gets at least, for this option."""
    value = option.value or ""
    if option.name == "nodes" and (least := re.match(r"\d+", value)):
        return int(least[0])
    if option.name == "nodelist" and "/" not in value:
        with suppress(ValueError):  # sbatch will say what is wrong with it
            return len(set(hostlist.expand(value)))
    return 1
