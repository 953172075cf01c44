"""Talks to Slurm."""

from __future__ import annotations

import os
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from hpcconsole.backends.base import Backend, Details, Poll
from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import Answer, Partition, Request, Seen, Submitted, Target
from hpcconsole.backends.slurm import reasons, replies, requests
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput, Problem, Unreachable, did_you_mean
from hpcconsole.base.units import parse_duration
from hpcconsole.shell.protocol import Reply

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings

# These beat #SBATCH lines, hide jobs from squeue, or tie a job to the allocation we run in.
_INHERITED = '"${!SBATCH_@}" "${!SQUEUE_@}" "${!SACCT_@}" "${!SINFO_@}" "${!SCANCEL_@}"'
_SCRUB = f"""
if [[ ${{SLURM_JOB_ID-}} ]]; then
    for hc_name in "${{!SLURM_@}}" "${{!SLURMD_@}}" "${{!SRUN_@}}" "${{!PMI@}}"; do
        [[ $hc_name =~ ^SLURM_(CONF|JWT|MPI_TYPE) ]] || unset "$hc_name"
    done
fi
unset {_INHERITED} SLURM_CLUSTERS
export SLURM_BITSTR_LEN=0 SLURM_TIME_FORMAT=%s
"""
_QUEUE_FIELDS = ("%i", "%u", "%T", "%P", "%D", "%M", "%l", "%N", "%r", "%e", "%j")
_NODE_FIELDS = ("%P", "%l", "%N", "%T", "%c", "%m", "%G", "%f", "%E")
_KEPT = ("partition", "account", "qos", "reservation")
_PATIENCE = 300


@cache
def _mark() -> str:
    """Control characters, so that filtering a listing's raw rows never matches the mark."""
    return "".join(chr(0x0E + byte % 13) for byte in os.urandom(6))


@dataclass
class Slurm(Backend):
    name = "slurm"
    job_environment = """\
hc_task=${SLURM_ARRAY_TASK_ID:-0} hc_job=${SLURM_JOB_ID-}
[[ -z ${SLURM_ARRAY_JOB_ID-} ]] || hc_job=${SLURM_ARRAY_JOB_ID}_$hc_task
HPCCONSOLE_NODES=${SLURM_JOB_NODELIST-}
for ((hc_i = 1; hc_i < ${SLURM_HET_SIZE:-1}; hc_i++)); do
    hc_name=SLURM_JOB_NODELIST_HET_GROUP_$hc_i && HPCCONSOLE_NODES+=,${!hc_name}
done
if [[ $HPCCONSOLE_NODES == *[,[]* ]]; then
    HPCCONSOLE_NODES=$(scontrol show hostnames "$HPCCONSOLE_NODES" | awk '!seen[$0]++' | paste -sd,)
fi
if ((${SLURM_HET_SIZE:-1} > 1)); then
    # srun would apply the first component's values to the others too, and die of the clash.
    unset SLURM_{CPUS,TRES}_PER_TASK SLURM_MEM_PER_{CPU,GPU,NODE}
    # Nor can it take memory of two kinds. A step that asks for none gets all of its component's.
    hc_name=${!SLURM_MEM_PER_*}
    [[ $hc_name != *_PER_CPU_*_PER_NODE_* ]] || unset $hc_name
    for ((hc_i = 0; hc_i < SLURM_HET_SIZE; hc_i++)); do # 22.05 reads only SRUN_CPUS_PER_TASK
        hc_name=SLURM_CPUS_PER_TASK_HET_GROUP_$hc_i
        export "SRUN_CPUS_PER_TASK_HET_GROUP_$hc_i=${!hc_name:-1}"
    done
fi
unset SLURM_TIME_FORMAT SLURM_BITSTR_LEN
export SLURM_EXPORT_ENV=ALL
((hc_lanes == 1)) || export SLURM_OVERLAP=1"""

    _vague_since: float | None = None

    def greet(self) -> None:
        show = f'for hc_name in {_INHERITED}; do printf "%s\\0" "$hc_name=${{!hc_name}}"; done'
        command = "scontrol show config"
        scripts = [f"{self.prelude}\n{show}", f"{self.prelude}{_SCRUB}timeout 100 {command}"]
        inherited, reply = self.shell.run_all(scripts, 120, shown=["", command])
        self.config = replies.settings(reply.text)
        if reply.code or "ClusterName" not in self.config:
            raise Unreachable(
                f"Slurm is installed on {self.shell.host} but does not answer: {reply.complaint}. "
                "Try again later. Only if that is no login node, --scheduler local runs jobs on it."
            )
        self.prelude += _SCRUB
        self.version = self.config.get("SLURM_VERSION", "")
        self.max_array = max(1, int(self.config.get("MaxArraySize", 1)))
        if limit := re.search(r"max_array_tasks=(\d+)", self.config.get("SchedulerParameters", "")):
            self.max_array = min(self.max_array, int(limit[1]))
        dropped = []
        for name, _, value in (each.partition("=") for each in inherited.text.split("\0")):
            key = name.removeprefix("SBATCH_").lower()
            if key in _KEPT and value.isprintable():
                self.defaults[key] = value
            elif name.startswith("SBATCH_"):
                dropped.append(name)
        if dropped:
            self.notes.append(f"Ignoring {', '.join(dropped)}, which would change the jobs.")

    def directives(self, request: Request) -> list[str]:
        return requests.directives(request, self.defaults)

    def submit_command(self, request: Request, script: str, log: str, after: str) -> str:
        return requests.submit_command(request, script, log, after)

    def parse_submit(self, reply: Reply) -> Submitted:
        answer = replies.submitted(reply, self.config.get("ClusterName", ""))
        if answer.answer is Answer.ACCEPTED:
            self._vague_since = None
        elif replies.names_no_limit(answer.message):  # it may be one that waiting cures
            self._vague_since = self._vague_since or time.monotonic()
            if time.monotonic() - self._vague_since < _PATIENCE:
                return replace(answer, answer=Answer.BUSY)
        return answer

    def launcher(self, parts: Sequence[Resources], settings: Settings) -> str:
        return requests.launcher(parts, settings.launcher)

    def poll(self, job_ids: Sequence[str]) -> Poll:
        seen: list[Seen] = []
        active = Listing([], _mark())
        for site in sorted({"", *(job_id.partition(";")[2] for job_id in job_ids)}):
            # By user, never by ids: a list of ids makes the controller send every job it has.
            listing = self._squeue("--me", "--states=all", *_on(site))
            seen += (replies.seen(job, site) for job in replies.ours(listing))
            active = active if site else replies.active(listing)
        return Poll(seen, active)

    def recall(self, jobs: Sequence[Target], since: float) -> list[Seen]:
        if "slurmdbd" not in self.config.get("AccountingStorageType", ""):
            return []
        mark = _mark()
        hours = int((time.time() - since) / 3600) + 2
        argv = ["sacct", "-nXP", f"--delimiter={mark}", f"--starttime=now-{hours}hours"]
        argv.append("--format=JobID,State,NodeList,End,JobName")
        argv.append(f"--name={','.join(job.name for job in jobs[:1000])}")
        if all(job.job_id.isdecimal() for job in jobs):  # a job that was held shows only by its id
            argv.append(f"--jobs={','.join(job.job_id for job in jobs[:1000])}")
        return replies.accounted(self.ask(argv).text, mark)

    def everyone(self) -> Listing:
        return self._squeue()

    def _squeue(self, *options: str) -> Listing:
        mark = _mark()
        layout = "".join(mark + field for field in _QUEUE_FIELDS)
        argv = ["squeue", "--noheader", "--all", *options, f"--format={layout}"]
        return replies.listing(self.output_of(argv), mark)

    def details(self, job: QueueJob) -> Details:
        reply = self.ask(["scontrol", "show", "job", job.id.partition("_[")[0]])
        if reply.code:
            return Details(reply.complaint)
        logs = (replies.job_log(reply.text, key, job) for key in ("StdOut", "StdErr"))
        text = re.sub(r"(?<=Time=)\d{10}\b", lambda epoch: _moment(epoch[0]), reply.text)
        return Details(text, *logs)

    def cancel(self, targets: Sequence[Target]) -> None:
        ids: dict[tuple[str, str], list[str]] = defaultdict(list)
        for target in targets:
            job_id, _, site = target.job_id.partition(";")
            job_id = re.sub(r"%\d+\]", "]", job_id)
            tasks = f"_[{','.join(map(str, target.tasks))}]" if target.tasks else ""
            ids[target.name, site] += [job_id + tasks] if job_id else []
        # With a name, scancel skips an id that has since gone to another job.
        commands = [
            f'scancel --user="$UID" {shlex.join([f"--name={name}", *_on(site), *jobs])}'
            for (name, site), jobs in ids.items()
        ]
        scripts = [f"{self.prelude}\ntimeout 100 {command}" for command in commands]
        for reply in self.shell.run_all(scripts, 120, shown=commands):
            lines = [line for line in reply.complaint.split("; ") if "error" in line]
            gone = re.compile("Invalid job id|already complet|already finished")
            if (reply.code or lines) and not (lines and all(map(gone.search, lines))):
                refused = "permission denied" in reply.complaint.lower()
                raise (Problem if refused else Unreachable)(f"scancel failed: {reply.complaint}")

    def partition(self, name: str, reservation: str) -> Partition:
        name = name or self.defaults.get("partition", "")
        reservation = reservation or self.defaults.get("reservation", "")
        mark = _mark()
        layout = "".join(mark + field for field in _NODE_FIELDS)
        text = self.output_of(["sinfo", "--noheader", "--all", "--Node", f"--format={layout}"])
        rows = [row.split(mark) for row in replies.listing(text, mark).rows]
        names = tuple(dict.fromkeys(row[0].rstrip("*") for row in rows))
        wanted = name.split(",") if name else [row[0][:-1] for row in rows if row[0][-1] == "*"][:1]
        for each in set(wanted) - set(names):
            raise BadInput(
                f"Slurm has no partition '{each}'.{did_you_mean(each, names)} "
                f"It has: {', '.join(names)}."
            )
        rows = [row for row in rows if row[0].rstrip("*") in wanted or not wanted]
        if reservation:
            reserved = set(self._reserved(reservation))
            rows = [row for row in rows if row[2] in reserved]
        nodes = {row[2]: replies.node(row[2:], reserved_for_us=bool(reservation)) for row in rows}
        limits = []
        for limit in {row[1] for row in rows}:
            with suppress(ValueError):  # "infinite"
                limits.append(parse_duration(limit))
        return Partition(",".join(wanted), tuple(nodes.values()), min(limits, default=None), names)

    def _reserved(self, reservation: str) -> tuple[str, ...]:
        reply = self.ask(["scontrol", "--oneliner", "show", "reservation", reservation])
        if found := re.search(r"\bNodes=([^\s(]*)", reply.text):
            return hostlist.expand(found[1])
        kind = BadInput if re.search("not found|No reservations", reply.complaint) else Unreachable
        raise kind(f"Cannot read the reservation {reservation}: {reply.complaint}")

    @staticmethod
    def drain_command(nodes: Sequence[str], reason: str) -> str:
        names = f"NodeName={hostlist.fold(nodes)}"
        return shlex.join(["scontrol", "update", names, "State=DRAIN", f"Reason={reason}"])

    def explain(self, reason: str) -> str:
        return reasons.explain(reason)


def _on(site: str) -> list[str]:
    return [f"--clusters={site}"] if site else []


def _moment(epoch: str) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(int(epoch)))
