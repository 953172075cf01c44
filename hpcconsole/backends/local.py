"""The embedded scheduler: real processes on the shell's machine, a CPU's worth at a time."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole.backends.base import Backend, Poll, filled_launcher, launcher_values
from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import (
    Answer,
    Inexpressible,
    JobState,
    Node,
    OneNodeOnly,
    Partition,
    Request,
    Seen,
    Submitted,
    Target,
)
from hpcconsole.base.errors import Unreachable
from hpcconsole.base.units import format_clock, format_size
from hpcconsole.shell.protocol import Reply

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings

_STATES = {
    "PENDING": JobState.PENDING,
    "RUNNING": JobState.RUNNING,
    "ENDED": JobState.ENDED,
    "CANCELLED": JobState.CANCELLED,
    "KILLED": JobState.NOT_LAUNCHED,
}
_MACHINE = """
shopt -s nullglob; gpus=(/dev/nvidia[0-9]*); read -r _ memory _ </proc/meminfo
type setsid flock >/dev/null || exit
echo "${HOSTNAME%%.*} $(unset OMP_NUM_THREADS; nproc) $memory ${#gpus[@]} $(id -un)"
"""
_WAITING = "waiting for CPUs, or for another job"


@dataclass
class Local(Backend):
    name = "local"
    job_environment = """\
hc_task=0 hc_job=${HC_JOB:-$$} hc_lanes=${HC_LANES:-1} HPCCONSOLE_NODES=${HOSTNAME%%.*}"""
    always_packs = True

    shares_cpus: bool = True
    """False for `where = "login"`, whose jobs mostly wait on something else."""
    _machine: Node | None = None
    _user: str = ""

    def greet(self) -> None:
        reply = self.shell.run(_MACHINE, shown="")
        if reply.code:
            raise Unreachable(f"The local backend needs Linux with util-linux: {reply.complaint}")
        host, cpus, memory, gpus, self._user = reply.text.split()
        gres = {"gpu": int(gpus)} if int(gpus) else {}
        self._machine = Node(host, "up", cpus=int(cpus), memory=int(memory) * 1024, gres=gres)

    @property
    def machine(self) -> Node:
        if self._machine is None:
            self.greet()
            return self.machine
        return self._machine

    @cached_property
    def _library(self) -> str:
        return "shopt -s extglob; unset FUNCNEST\n" + Path(__file__).with_suffix(".sh").read_text()

    @property
    def _queue(self) -> str:
        return f"{self.workdir}/local/{self.machine.name}"

    def directives(self, request: Request) -> list[str]:
        part, machine = request.parts[0], self.machine
        unmet = {
            "a heterogeneous job": len(request.parts) > 1,
            f"{part.node_count} nodes": part.node_count > 1,
            f"the nodes {','.join(request.hosts)}": set(request.hosts) - {machine.name},
            f"{part.cpus_per_node} CPUs, of {machine.cpus}": part.cpus_per_node > machine.cpus,
            f"{format_size(part.memory_per_node)} of memory": part.memory_per_node > machine.memory,
            f"gpus = {part.gpus}": part.gpus > machine.gres.get("gpu", 0),
            "gres": part.gres,
            "a partition": part.partition,
            "extra_args": part.extra_args,
        }
        for what, is_unmet in unmet.items():
            if is_unmet:
                error = OneNodeOnly if part.node_count > 1 else Inexpressible
                raise error(f"it asks for {what}, which the local backend cannot give")
        return []

    def submit_command(self, request: Request, script: str, log: str, after: str) -> str:
        part, cpus = request.parts[0], self.machine.cpus
        if not self.shares_cpus:
            cpus_a_lane = 0
        elif part.exclusive or part.gpus:
            cpus_a_lane = cpus
        else:
            cpus_a_lane = part.cpus_per_node // request.lanes
        words = [self._queue, request.name, script, f"{log}.0.log"]
        words += map(str, (cpus_a_lane, request.lanes, cpus))
        body = shlex.quote(f'{self._library}\nhc_submit "$@"')
        earlier_job = f'"${after}"' if after else "''"
        return f"bash -p -c {body} hpcconsole {shlex.join(words)} {earlier_job}"

    def parse_submit(self, reply: Reply) -> Submitted:
        if reply.code or not reply.text.strip().isdecimal():
            return Submitted(Answer.REJECTED, message=reply.complaint)
        return Submitted(Answer.ACCEPTED, reply.text.strip())

    def launcher(self, parts: Sequence[Resources], settings: Settings) -> str:
        template = settings.launcher if self.shares_cpus else ""
        values = launcher_values(parts)
        if filled := filled_launcher(template, values):
            return filled
        if parts[0].ranks == 1 and not template:
            return ""
        return f"{template or 'mpiexec'} -n {values['tasks']}"

    def poll(self, job_ids: Sequence[str]) -> Poll:
        seen, active = [], []
        for line in self._call("hc_list", self._queue).splitlines():
            pid, word, since, age, _, name = line.split(" ", 5)
            state = _STATES[word]
            reason = _WAITING if state is JobState.PENDING else ""
            ended = None if state.active else float(since)
            seen.append(Seen(name, pid, (), state, reason, nodes=self.machine.name, ended=ended))
            if state.active:
                row = QueueJob(
                    id=pid,
                    user=self._user,
                    state=word,
                    partition="local",
                    node_count="1",
                    elapsed=format_clock(int(age)),
                    nodes="" if state is JobState.PENDING else self.machine.name,
                    reason=reason,
                    name=name,
                )
                active.append(row)
        return Poll(seen, Listing.of(active))

    def cancel(self, targets: Sequence[Target]) -> None:
        for target in targets:
            self._call("hc_cancel", self._queue, target.name, target.job_id)

    def _call(self, *words: str) -> str:
        command = shlex.join(words)
        reply = self.shell.run(f"{self._library}\n{command}", shown=command)
        if reply.code:
            raise Unreachable(f"The local queue cannot be read: {reply.complaint}")
        return reply.text

    def partition(self, name: str, reservation: str) -> Partition:
        return Partition("local", (self.machine,))
