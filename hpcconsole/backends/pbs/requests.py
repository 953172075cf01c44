"""Builds PBS's directives and command lines."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from hpcconsole.backends.base import filled_launcher, launcher_values
from hpcconsole.backends.model import Inexpressible, Node, Request
from hpcconsole.backends.pbs import options, queues
from hpcconsole.backends.pbs.options import Given, Option
from hpcconsole.base.units import format_clock, whole_mebibytes

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings

_OUR_CHUNK_KEYS = ("ncpus", "mpiprocs", "ompthreads", "mem", "host")
_GRES = re.compile(r"([A-Za-z][\w-]*)(?::(\d+[KMGkmg]?)|=([\w.-]+))?", re.ASCII)
_CHAIN = Path(__file__).with_name("chain.sh")

UNROUTED = 75
"""chain.sh's exit code while the stage before has yet to reach the server that will run it."""


def directives(
    request: Request, reservation_queue: str = "", walltime: int = 0, whole: Sequence[Node] = ()
) -> list[str]:
    """The #PBS lines. `walltime` replaces the request's, whose limit the runner holds anyway.

    `whole` has the node of each of the request's hosts, if the job is to ask for all of them.
    """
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
    chunks, place = _layout(parts, request.hosts, whole)
    select = "+".join(f"{len(list(same))}:{chunk}" for chunk, same in groupby(chunks))
    queue = reservation_queue or parts[0].partition or settings.partition
    asked = [
        Given(Option("-q", "", queue), "the reservation" if reservation_queue else "partition"),
        Given(Option("-A", "", settings.account), "account"),
        Given(Option("-l", "select", select), "the resources"),
        Given(Option("-l", "place", place), "the resources"),
        Given(Option("-l", "walltime", format_clock(walltime or parts[0].time)), "the resources"),
    ]
    asked = [each for each in asked if each.option.value]
    found = options.combined(asked + _extras(parts, settings))
    lines = [["-N", request.name]]
    # A rerun could move a test off the bad node, and so hide it. An array must allow one, and
    # has to say so where the site's default is -r n.
    is_array = request.tasks > 1
    if is_array:
        lines.append(["-J", f"0-{request.tasks - 1}"])
    # These get a line each, and the rest of extra_args share one.
    alone = [found.pop("-r", Option("-r", "", "y" if is_array else "n"))]
    alone += [found.pop(each.option.name) for each in asked]
    alone.append(found.pop("-m", Option("-m", "", "n")))
    lines += [options.as_words([option]) for option in alone]
    lines.append(options.as_words(list(found.values())))
    # qsub splits a directive as a shell would, and expands nothing.
    return [f"#PBS {shlex.join(words)}" for words in lines if words]


def _extras(parts: Sequence[Resources], settings: Settings) -> list[Given]:
    return [
        *options.parse(settings.extra_args, "the cluster's extra_args"),
        *options.parse(parts[0].extra_args, "the test's extra_args"),
    ]


def extra(name: str, parts: Sequence[Resources], settings: Settings) -> str:
    """The value that extra_args give an option, or nothing."""
    values = (each.option.value for each in _extras(parts, settings) if each.option.name == name)
    return next(values, "") or ""


def totals(
    parts: Sequence[Resources], hosts: Sequence[str] = (), whole: Sequence[Node] = ()
) -> dict[str, int]:
    """The sums that PBS holds against a queue's limits."""
    chunks, _ = _layout(parts, hosts, whole)
    sums = Counter(nodect=len(chunks))
    for chunk, times in Counter(chunks).items():
        for name, _, value in (item.partition("=") for item in chunk.split(":")):
            if name not in ("host", "ompthreads"):
                sums[name] += times * (queues.amount(name, value) or 0)
    asked = {name: total for name, total in sums.items() if total > 0}
    return asked | {"walltime": parts[0].time}


def site_resources(part: Resources) -> dict[str, str]:
    """What each chunk asks for beside CPUs and memory."""
    values = {"ngpus": str(part.gpus)} if part.gpus else {}
    for entry in part.gres:
        found = _GRES.fullmatch(entry)
        if not found:
            raise Inexpressible(
                f"it asks for the gres {entry}; PBS takes a site's resource as NAME:COUNT "
                "or NAME=VALUE"
            )
        name, count, value = found.groups()
        if name in _OUR_CHUNK_KEYS:
            raise Inexpressible(f"it asks for the gres {entry}, which has a key or flag of its own")
        if name == "gpu":
            name = "ngpus"
        if name in values:
            raise Inexpressible(f"it asks for {name} twice")
        values[name] = count or value or "1"
    return values


def _layout(
    parts: Sequence[Resources], hosts: Sequence[str], whole: Sequence[Node]
) -> tuple[list[str], str]:
    """The chunks, and how they are placed."""
    first = parts[0]
    by_node = first.nodes or first.tasks_per_node or first.memory or first.gpus or first.gres
    if len(parts) == 1 and not (by_node or hosts):  # only tasks, which may land anywhere
        chunks, arrangement = [_chunk(first, 1)] * first.ranks, "free"
    else:
        chunks, arrangement = _node_chunks(parts, hosts, whole), "scatter"
    place = []
    if len(chunks) > 1:
        place.append(arrangement)
    if first.exclusive:
        place.append("exclhost")
    return chunks, ":".join(place)


def _node_chunks(
    parts: Sequence[Resources], hosts: Sequence[str], whole: Sequence[Node]
) -> list[str]:
    """A chunk a node, with the ranks spread as evenly as they go."""
    shares = []
    for part in parts:
        nodes = part.node_count
        if len(parts) == 1:
            nodes = max(nodes, len(hosts))
        ranks_each, nodes_with_one_more = divmod(max(part.ranks, nodes), nodes)
        shares += [(part, ranks_each + 1)] * nodes_with_one_more
        shares += [(part, ranks_each)] * (nodes - nodes_with_one_more)
    chunks = [
        _chunk(part, ranks, whole[index] if index < len(whole) else None)
        for index, (part, ranks) in enumerate(shares)
    ]
    for index, host in enumerate(hosts[: len(chunks)]):
        chunks[index] += f":host={host}"
    return chunks


def _chunk(part: Resources, ranks: int, whole: Node | None = None) -> str:
    """With `whole`, it takes all of that node's CPUs, and all of its GPUs if it asks for any."""
    if part.memory == 0 or part.memory_per_cpu == 0:
        raise Inexpressible("it asks for memory = 0, a node's whole memory, which PBS cannot name")
    threads = part.cpus_per_task or 1
    memory = part.memory or (part.memory_per_cpu or 0) * ranks * threads
    cpus, others = ranks * threads, site_resources(part)
    if whole:
        cpus = max(cpus, whole.cpus)
        if others.get("ngpus", "").isdecimal():
            others["ngpus"] = str(max(int(others["ngpus"]), whole.gres.get("gpu", 0)))
    values: dict[str, object] = {
        "ncpus": cpus,
        "mpiprocs": ranks,
        "ompthreads": threads if threads < cpus else None,  # left out, it is the chunk's ncpus
        "mem": f"{whole_mebibytes(memory)}mb" if memory else None,
        **others,
    }
    return ":".join(f"{key}={value}" for key, value in values.items() if value)


def submit_command(
    request: Request, script: str, log: str, after: str, *, may_move: bool = False
) -> str:
    """`may_move` says that the job to wait for may be routed to another server."""
    task = "^array_index^" if request.tasks > 1 else "0"
    # -f: leave no daemon on the login node. -R: copy the log back only from a job that failed.
    fixed = shlex.join(["-f", "-C", "#PBS", "-j", "oe", "-R", "oe", "-o", f"{log}.{task}.log"])
    if not extra("-W umask", request.parts, request.settings):
        fixed += ' -W "umask=$(umask)"'
    words = f"{fixed} {shlex.quote(script)}"
    if not after:
        return f"qsub {words}"
    lines = (line.strip() for line in _CHAIN.read_text().splitlines())
    chain = "\n".join(line for line in lines if line and not line.startswith("#"))
    return f'bash -c {shlex.quote(chain)} hpcconsole "${after}" {int(may_move)} {words}'


def with_note_on_failure(command: str, note: str) -> str:
    script = '"${@:2}" || { code=$?; echo "$1" >&2; exit $code; }'
    return f"bash -c {shlex.quote(script)} hpcconsole {shlex.quote(note)} {command}"


def launcher(parts: Sequence[Resources], template: str) -> str:
    values = launcher_values(parts) | {"hostfile": '"$PBS_NODEFILE"'}
    if filled := filled_launcher(template, values):
        return filled
    if not template and values["tasks"] == "1":
        return ""
    template = template or "mpiexec"
    words = f"{template} -n {values['tasks']}"
    # An MPI that was built without PBS's library knows the job's nodes only from the file.
    if PurePosixPath(shlex.split(template)[0]).name.startswith(("mpiexec", "mpirun")):
        words += f" --hostfile {values['hostfile']}"
    return words
