"""Builds PBS's directives and command lines."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from hpcconsole.backends.base import filled_launcher, launcher_values
from hpcconsole.backends.model import Conflict, Inexpressible, Request
from hpcconsole.base.units import format_clock

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources

# We find our jobs by name, and number, chain and size them ourselves.
_OUR_OPTIONS = re.compile(r"-[NJoejkRCIz]|--")
_OUR_VALUES = {"-l": {"select", "walltime", "ncpus", "nodes"}, "-W": {"depend", "block"}}
_OUR_CHUNK_KEYS = ("ncpus", "mpiprocs", "ompthreads", "mem", "host")
_GRES = re.compile(r"([A-Za-z][\w-]*)(?::(\d+[KMGkmg]?)|=([\w.-]+))?", re.ASCII)

# PBS deletes a job whose parent it has forgotten, even one that succeeded. Such a job goes in
# again without the dependency; the runner checks the parent's record in any case.
_CHAINED = """\
gone() { qstat "$1" &>/dev/null; [[ $? == 35 || $? == 153 ]]; }
said=$(qsub -W "depend=afterok:$1" "${@:2}"); code=$?
if gone "$1" && { ((code)) || gone "$(tail -n 1 <<<"$said")"; }; then exec qsub "${@:2}"; fi
echo "$said"; exit $code"""


def directives(request: Request, reservation_queue: str = "") -> list[str]:
    parts, settings = request.parts, request.settings
    if settings.qos:
        raise Inexpressible(f"it asks for the qos {settings.qos}, and PBS has no such thing")
    for key in ("partition", "exclusive", "extra_args"):
        if len({getattr(part, key) for part in parts}) > 1:
            raise Inexpressible(f"its components differ in {key}, and a PBS job has only one")
    if reservation_queue and parts[0].partition:
        raise Inexpressible(
            f"it asks for the queue {parts[0].partition}, and a PBS reservation is a queue itself"
        )
    chunks, place = _layout(parts, request.hosts)
    select = "+".join(f"{len(list(same))}:{chunk}" for chunk, same in groupby(chunks))
    options = [
        ("-N", request.name),
        # A rerun could move a test off the bad node, and so hide it. Arrays must allow one.
        ("-J", f"0-{request.tasks - 1}") if request.tasks > 1 else ("-r", "n"),
        ("-q", reservation_queue or parts[0].partition or settings.partition),
        ("-A", settings.account),
        ("-l", f"select={select}"),
        ("-l", place and f"place={place}"),
        ("-l", f"walltime={format_clock(parts[0].time)}"),
        ("-m", "n"),
    ]
    lines: list[Sequence[str]] = [option for option in options if option[1]]
    for extra in filter(None, (settings.extra_args, parts[0].extra_args)):
        if taken := next(_taken(extra, placed=bool(place)), None):
            raise Conflict(f"extra_args cannot hold {taken}: {_why_not(taken)}")
        lines.append(extra)
    # qsub splits a directive as a shell would, and expands nothing.
    return [f"#PBS {shlex.join(words)}" for words in lines]


def _layout(parts: Sequence[Resources], hosts: Sequence[str]) -> tuple[list[str], str]:
    """The chunks, and how they are placed."""
    first = parts[0]
    by_node = first.nodes or first.tasks_per_node or first.memory or first.gpus or first.gres
    if len(parts) == 1 and not (by_node or hosts):  # only tasks, which may land anywhere
        chunks, arrangement = [_chunk(first, 1)] * first.ranks, "free"
    else:
        chunks, arrangement = [], "scatter"
        for part in parts:
            nodes = max(part.node_count, len(hosts) if len(parts) == 1 else 0)
            each, more = divmod(max(part.ranks, nodes), nodes)
            chunks += [_chunk(part, each + (index < more)) for index in range(nodes)]
        chunks[: len(hosts)] = [f"{c}:host={host}" for c, host in zip(chunks, hosts, strict=False)]
    return chunks, ":".join([arrangement] * (len(chunks) > 1) + ["exclhost"] * first.exclusive)


def _chunk(part: Resources, ranks: int) -> str:
    if part.memory == 0 or part.memory_per_cpu == 0:
        raise Inexpressible("it asks for memory = 0, a node's whole memory, which PBS cannot name")
    threads = part.cpus_per_task or 1
    memory = part.memory or (part.memory_per_cpu or 0) * ranks * threads
    values: dict[str, object] = {
        "ncpus": ranks * threads,
        "mpiprocs": ranks,
        "ompthreads": threads if ranks > 1 else None,  # left out, it is the chunk's ncpus
        "mem": memory and f"{-(-memory >> 20)}mb",
        "ngpus": part.gpus,
    }
    for entry in part.gres:
        found = _GRES.fullmatch(entry)
        if found and found[1] in _OUR_CHUNK_KEYS:
            raise Inexpressible(f"it asks for the gres {entry}, which has a key or flag of its own")
        if not found:
            raise Inexpressible(
                f"it asks for the gres {entry}; PBS takes a site's resource as NAME:COUNT "
                "or NAME=VALUE"
            )
        name = "ngpus" if found[1] == "gpu" else found[1]
        if values.get(name):
            raise Inexpressible(f"it asks for {name} twice")
        values[name] = found[2] or found[3] or 1
    return ":".join(f"{key}={value}" for key, value in values.items() if value)


def _taken(extra: Sequence[str], *, placed: bool) -> Iterator[str]:
    for word, following in pairwise([*extra, ""]):
        if _OUR_OPTIONS.match(word):
            yield word
        ours = _OUR_VALUES.get(word[:2], set()) | ({"place"} if placed else set())
        if word[:2] in _OUR_VALUES:
            keys = (item.partition("=")[0].strip() for item in (word[2:] or following).split(","))
            yield from (f"{word[:2]} {key}" for key in keys if key in ours)


def _why_not(option: str) -> str:
    return "qsub has no such option" if option[:2] == "--" else "hpcconsole sets that itself"


def submit_command(request: Request, script: str, log: str, after: str) -> str:
    task = "^array_index^" if request.tasks > 1 else "0"
    # -f: leave no daemon on the login node. -R: copy the log back only from a job that failed.
    options = shlex.join(["-f", "-C", "#PBS", "-j", "oe", "-R", "oe", "-o", f"{log}.{task}.log"])
    words = f'{options} -W "umask=$(umask)" {shlex.quote(script)}'
    if after:
        return f'bash -c {shlex.quote(_CHAINED)} hpcconsole "${after}" {words}'
    return f"qsub {words}"


def launcher(parts: Sequence[Resources], template: str) -> str:
    values = launcher_values(parts) | {"hostfile": '"$PBS_NODEFILE"'}
    if filled := filled_launcher(template, values):
        return filled
    if not template and values["tasks"] == "1":
        return ""
    template = template or "mpiexec"
    # An MPI that was built without PBS's library knows the job's nodes only from the file.
    is_mpi = PurePosixPath(shlex.split(template)[0]).name.startswith(("mpiexec", "mpirun"))
    return f"{template} -n {values['tasks']}" + f" --hostfile {values['hostfile']}" * is_mpi
