"""Which nodes a launcher or an MPI library names when a parallel program fails.

When one rank dies the launcher ends the others, and reports those too. So the kinds of message
are tried from the most telling down, and the first kind that names some node decides.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from hpcconsole.base import hostlist

_HOST = r"(?P<host>\w[\w.-]{0,200})"
_SRUN_TASKS = r"srun: error: (?P<host>\w[\w.,\[\]-]{0,2000}): tasks? [\d,-]+: "
_HYDRA = rf"PID \d+ RUNNING AT {_HOST}\s+= +"
_CRASH = "(?:4|6|7|8|11)"  # SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV

_LOST = (
    rf"Node failure on {_HOST}",
    rf"Task launch for \S+ failed on node {_HOST}",
    rf"Remote daemon *: \S+ on node {_HOST}",
)
_CRASHED = (
    _SRUN_TASKS + "(?:Segmentation fault|Bus error|Illegal instruction|Floating point|Out Of Mem)",
    rf"noticed that process rank \d+ with PID \d+ on node {_HOST} exited on\s+signal",
    rf"^\[{_HOST}:\d+\] Signal: [\w -]+ \((?:4|7|8|11)\)",
    rf"^\[{_HOST}:mpi_rank_\d+\]\[error_sighandler\]",
    _HYDRA + rf"(?:KILLED BY SIGNAL: {_CRASH}|EXIT CODE: (?:{_CRASH}|13[24569]))\b",
    rf"^{_HOST}: rank \d+ died from signal {_CRASH}\b",
)
_GAVE_UP = (
    rf"due to process rank \d+ with PID \d+ on\s+node {_HOST} exiting",
    r"Process name: \[\S+,(?P<rank>\d{1,9})\]\s+Exit code:",
    r"MPI_ABORT was invoked on rank (?P<rank>\d{1,9})",
    _HYDRA + r"EXIT (?:CODE|STATUS): (?!(?:9|15|137|143)\b)\d+",
    rf"^{_HOST}: rank \d+ exited with code",
)
_KILLED = (_HYDRA + r"(?:KILLED BY SIGNAL|EXIT CODE): (?:9|137)\b",)
_ENDED_FIRST = (_SRUN_TASKS + "(?:Aborted|Killed|Exited with exit code)",)
_SRUN_STEPS_IN = re.compile("Terminating (?:StepId|job step)|Job step aborted")


def named_nodes(output: str, nodes: Sequence[str], ranks_per_node: int) -> tuple[str, ...]:
    """Those of the job's nodes, which come in rank order. To name them all is to name none."""
    for patterns in (_LOST, _CRASHED, _GAVE_UP, _KILLED, _ENDED_FIRST):
        if patterns is _ENDED_FIRST:
            output = _SRUN_STEPS_IN.split(output, maxsplit=1)[0]
        if named := among(_hosts(patterns, output, nodes, ranks_per_node), nodes):
            return named if len(named) < len(nodes) else ()
    return ()


def among(hosts: Iterable[str], nodes: Sequence[str]) -> tuple[str, ...]:
    """The nodes that these host names stand for, with or without a domain."""
    short_names = set(map(_short, hosts))
    return tuple(node for node in nodes if _short(node) in short_names)


def _hosts(
    patterns: Sequence[str], output: str, nodes: Sequence[str], ranks_per_node: int
) -> Iterator[str]:
    for pattern in patterns:
        for match in re.finditer(pattern, output, re.MULTILINE):
            if "rank" in match.re.groupindex:
                place = int(match["rank"]) // ranks_per_node
                yield from nodes[place : place + 1]
                continue
            try:
                yield from hostlist.expand(match["host"])
            except ValueError:
                continue


def _short(host: str) -> str:
    host = host.rstrip(".")
    return host if host.replace(".", "").isdecimal() else host.partition(".")[0]
