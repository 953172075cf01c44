"""Runs a sweep's jobs as steps of a Slurm allocation."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole.backends.base import Backend
from hpcconsole.backends.model import Conflict, Node, Request, Target
from hpcconsole.backends.slurm import replies, requests
from hpcconsole.backends.steps import StepLimits, Steps
from hpcconsole.base import hostlist
from hpcconsole.base.errors import Problem
from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.base.units import divided_up, whole_mebibytes

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings

_FIRST_RELEASE = (22, 5)  # before it, --overlap does not cover memory and GPUs
_AT_ONCE = 512  # each srun takes about 9 MB of the batch host
_PORTS_AN_SRUN = 5
_SPARE_PORTS = 50  # for the sruns of the batch host's own case
# Options that say where a job goes and who pays. They mean the same for an allocation.
_SHARED_OPTIONS = {
    *("account", "partition", "qos", "reservation", "clusters", "wckey"),
    *("constraint", "prefer", "exclude", "nodelist"),
    *("comment", "mail-type", "mail-user", "nice", "priority", "no-requeue", "export"),
}
_REACHES_OUT = lazy_regex(
    r"/(?:srun|scontrol)\b"  # by its path, so past ours
    r"|\b(?:squeue|sacct|sstat|sbcast|sgather|sattach|scancel|salloc|pyslurm)\b"
    r"|\bscontrol\b.{0,80}(?:\b[Jj]ob|\bstep)"
    r"|SLURM_(?:HOSTFILE|TASK_PROLOG)|--task-prolog|--export[= ](?!ALL)"
    # A file that is named after the job would be shared by all steps.
    r"|[/._>-]\"?\$\{?SLURM_JOB_?ID|SLURM_JOB_?ID\}?\"?[/.]|mkdir.{0,80}SLURM_JOB_?ID"
)
_IN_THE_WAY = lazy_regex(
    r"srun: (?:error|fatal): .*(?:Step limit reached|Slurm Hostfile|from hostfile"
    r"|--distribution=arbitrary|arbitrary distribution)"
)
_WARM_UP = """\
for pause in 0.1 0.1 0.2 0.2 0.2 0.3 0.5 0.5 1 1 2 4 0; do
    said=$(timeout -k 5 120 srun "$@" --overlap --mem=0 --mpi=none --cpu-bind=none --quiet \\
        --chdir=/ /bin/true 2>&1)
    [[ $said == *pending* ]] || break
    sleep "$pause"
done"""
# Slurm goes on counting an exclusive job on the nodes that are taken from it. From then on, each
# exclusive job there leaves them unusable for minutes. 22.05 and 26.05 both do that.
_SHRINK = """\
job=$(timeout 100 scontrol {on} show job {id}) && [[ $job == *{name}* ]] || exit
if [[ $job == *' Exclusive='* ]]; then
    [[ $job != *' Exclusive=NODE'* && $job != *' Exclusive=TOPO'* ]]
else
    [[ $job != *' OverSubscribe=NO'* ]]
fi || {{ echo 'it is an exclusive job' >&2; exit 1; }}
folder=$(mktemp -d) && cd "$folder" || exit # for the two scripts that scontrol writes
timeout 100 {command}
code=$?
rm -rf -- "$folder"
exit "$code"
"""


def has_steps(version: str) -> bool:
    release = re.match(r"(\d+)\.(\d+)", version)
    return release is not None and (int(release[1]), int(release[2])) >= _FIRST_RELEASE


class SlurmSteps(Steps):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def limits(self) -> StepLimits:
        config, at_once = self._backend.config, _AT_ONCE
        first, _, last = config.get("SrunPortRange", "").partition("-")
        if first.isdecimal() and last.isdecimal() and int(last):
            at_once = min(at_once, (int(last) - int(first) - _SPARE_PORTS) // _PORTS_AN_SRUN)
        in_all = config.get("MaxStepCount", "")
        return StepLimits(at_once, int(in_all) if in_all.isdecimal() else 40_000)

    def can_give(self, wants: Resources, settings: Settings) -> bool:
        if wants.gres or wants.ranks % wants.node_count:
            return False
        try:
            extra = requests.extra_options(wants, settings)
        except Conflict:
            return False
        return all(option.name in _SHARED_OPTIONS for option in extra)

    def can_confine(self, text: bytes) -> bool:
        return not _REACHES_OUT.search(text.decode("latin-1"))

    def were_in_the_way(self, output: bytes) -> bool:
        return bool(_IN_THE_WAY.search(output.decode("latin-1")))

    def directives(self, request: Request) -> list[str]:
        # The list says how many. Were a site to shorten it, --nodes would fill up with others.
        lines = self._backend.directives(request)
        kept = [line for line in lines if not line.startswith("#SBATCH --nodes=")]
        return [*kept, "#SBATCH --no-kill"]

    def functions(self) -> str:
        config, folder = self._backend.config, Path(__file__).with_name("stepping")
        defaults = " ".join(
            f"{key}={config.get(key, '')}" for key in ("DefMemPerCPU", "DefMemPerNode")
        )
        lines = [f"hc_site_memory={shlex.quote(defaults)}"]
        for name in ("enter", "srun", "narrowed", "rank"):
            lines.append(f"hc_{name}_text={shlex.quote((folder / f'{name}.sh').read_text())}")
        return "\n".join([*lines, (folder / "launch.sh").read_text()])

    def arguments(self, wants: Resources, nodes: Sequence[Node], gpus: int) -> list[str]:
        first = nodes[0]
        own = [
            # The case's own limit comes first. This one is for a node that no longer keeps it.
            f"--time={divided_up(wants.time, 60) + 1}",
            *(["--whole", "--cpu-bind=none"] if wants.exclusive else _only(wants.cpus_per_node)),
        ]
        for_ranks = [] if wants.exclusive else _only(wants.cpus_per_task)
        if gpus:
            own.append(_gres(gpus if wants.exclusive else wants.gpus))
            if wants.gpus or not wants.exclusive:
                for_ranks.append(_gres(wants.gpus))
        memory = [wants.memory, wants.memory_per_cpu]
        return [
            *("" if size is None else str(whole_mebibytes(size)) for size in memory),
            str(first.cpus if wants.exclusive else wants.cpus_per_node),
            str(first.memory >> 20),
            " ".join(own),
            *_variables(wants, nodes),
            f"HPCCONSOLE_STEP_OPTIONS={' '.join(for_ranks)}",
        ]

    def warm_up(self, job_id: str, node_count: int) -> None:
        """Slurm would run the other nodes' prologs only after the batch host's."""
        backend = self._backend
        if not replies.has_late_prologs(backend.config) or backend.is_elsewhere(job_id):
            return
        words = ["bash", "-c", _WARM_UP, "warm-up", f"--jobid={job_id}"]
        words += [f"--nodes={node_count}", f"--ntasks={node_count}", "--ntasks-per-node=1"]
        script = f"{backend.prelude}\nsetsid {shlex.join(words)} </dev/null &>/dev/null &"
        backend.shell.run(script, 120, shown=f"srun --jobid={job_id} /bin/true")

    def shrink(self, job: Target, keep: Sequence[str]) -> None:
        number, _, site = job.job_id.partition(";")
        on = [f"--clusters={site}"] if site else []
        update = ["update", f"JobId={number}", f"NodeList={hostlist.fold(keep)}"]
        command = shlex.join(["scontrol", *on, *update])
        script = _SHRINK.format(on=shlex.join(on), id=number, name=job.name, command=command)
        reply = self._backend.shell.run(f"{self._backend.prelude}\n{script}", 240, shown=command)
        if reply.code:
            raise Problem(f"scontrol failed: {reply.complaint}")


def _only(cpus: int | None) -> list[str]:
    return ["--exact", f"--cpus-per-task={cpus}"] if cpus else ["--exact"]


def _gres(gpus: int) -> str:
    return f"--gres=gpu:{gpus}" if gpus else "--gres=none"


def _variables(wants: Resources, nodes: Sequence[Node]) -> list[str]:
    """What a job of the case's own would find in its environment."""
    by_name = {node.name: node for node in nodes}
    names = hostlist.fold(by_name)
    cpus = [by_name[name].cpus for name in hostlist.expand(names)]
    if not wants.exclusive:
        cpus = [wants.cpus_per_node] * len(nodes)
    values = {
        "JOB_NODELIST": names,
        "NODELIST": names,
        "JOB_NUM_NODES": len(nodes),
        "NNODES": len(nodes),
        "NTASKS": wants.ranks,
        "NPROCS": wants.ranks,
        "NTASKS_PER_NODE": wants.ranks_per_node,
        "TASKS_PER_NODE": _repeats([wants.ranks_per_node] * len(nodes)),
        "JOB_CPUS_PER_NODE": _repeats(cpus),
        "CPUS_PER_TASK": wants.cpus_per_task,
    }
    return [f"SLURM_{name}={value}" for name, value in values.items() if value]


def _repeats(numbers: Sequence[int]) -> str:
    """As Slurm writes them: 4(x2),8."""
    runs = ((number, len(list(same))) for number, same in groupby(numbers))
    return ",".join(f"{number}(x{count})" if count > 1 else str(number) for number, count in runs)
