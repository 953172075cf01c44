"""Talks to PBS."""

from __future__ import annotations

import shlex
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from hpcconsole.backends.base import Backend, Details, Poll
from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import Answer, Partition, Request, Seen, Submitted, Target
from hpcconsole.backends.pbs import nodes, qstat, reasons, replies, requests, traces
from hpcconsole.backends.pbs.replies import Record
from hpcconsole.base.errors import BadInput, Problem, Unreachable, did_you_mean
from hpcconsole.base.text import decode
from hpcconsole.shell.protocol import Reply

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings

# A full record is about 1.5 kB, and a tenth of that is worth sending over the link.
_TRIM = f"LC_ALL=C grep -aE '^(Job Id:|    ({'|'.join(qstat.KEYS)}) =)'; exit ${{PIPESTATUS[0]}}"
_IDS_A_COMMAND = 1000
_MOST_LOOKUPS = 50  # each makes the server search its history, or tracejob read a day's log
_PATIENCE = 300
_A_WEEK = 7 * 86400


@dataclass
class Pbs(Backend):
    name = "pbs"
    job_environment = f"""\
hc_task=${{PBS_ARRAY_INDEX:-0}} hc_job=${{PBS_JOBID-}} hc_signal_lag=0.3
HPCCONSOLE_NODES=$(awk -F. '{{ name = /^[0-9.]+$/ ? $0 : $1 }} !seen[name]++ {{ print name }}' \\
    "$PBS_NODEFILE" | paste -sd,)
# Open MPI takes a host that is listed once to have a slot for each core, and would fill it first.
if [[ $HPCCONSOLE_NODES == *,* ]]; then
    export OMPI_MCA_orte_set_default_slots=1 PRTE_MCA_prte_set_default_slots=1
fi
PATH+=${{PBS_O_PATH:+:$PBS_O_PATH}}
trap '[[ $hc_stop != signal ]] || echo "{traces.TOLD_TO_END}" >&2' EXIT"""

    _user: str = ""
    _history: bool = False
    _hosts: dict[str, str] = field(default_factory=dict)
    """Our name for a node, and PBS's, which may have a domain."""
    _reservation_queues: dict[str, str] = field(default_factory=dict)
    _active: dict[str, None] = field(default_factory=dict)
    _limited_since: float | None = None

    def greet(self) -> None:
        commands = ["id -un", "qstat --version", "qstat -B -f -w", "qstat -Q -f -w"]
        user, version, server, queues = self._ask_all(commands)
        if replies.is_torque(version):
            raise BadInput(
                f"The scheduler on {self.shell.host} is Torque, which hpcconsole does not support. "
                "It supports Slurm, OpenPBS and PBS Pro."
            )
        self.config = next(iter(replies.records(server.text, replies.SERVER).values()), {})
        if server.code or "pbs_version" not in self.config:
            raise Unreachable(
                f"PBS is installed on {self.shell.host} but does not answer: {server.complaint}. "
                "Try again later. Only if that is no login node, --scheduler local runs jobs on it."
            )
        self._user, self.version = user.text.strip(), self.config["pbs_version"]
        self._history = self.config.get("job_history_enable") == "True"
        limited = [self.config, *replies.records(queues.text, replies.QUEUE).values()]
        sizes = [int(each["max_array_size"]) for each in limited if "max_array_size" in each]
        self.max_array = max(1, min(sizes, default=10_000))

    def directives(self, request: Request) -> list[str]:
        reservation = request.settings.reservation
        if reservation and reservation not in self._reservation_queues:
            self._reservation(reservation)
        hosts = tuple(self._hosts.get(name, name) for name in request.hosts)
        queue = self._reservation_queues.get(reservation, "")
        return requests.directives(replace(request, hosts=hosts), queue)

    def submit_command(self, request: Request, script: str, log: str, after: str) -> str:
        return requests.submit_command(request, script, log, after)

    def parse_submit(self, reply: Reply) -> Submitted:
        answer = replies.submitted(reply)
        if answer.answer is Answer.ACCEPTED:
            self._limited_since = None
        elif replies.limits_a_resource(answer.message):
            self._limited_since = self._limited_since or time.monotonic()
            if time.monotonic() - self._limited_since > _PATIENCE:
                return replace(answer, answer=Answer.REJECTED)
        return answer

    def launcher(self, parts: Sequence[Resources], settings: Settings) -> str:
        return requests.launcher(parts, settings.launcher)

    def poll(self, job_ids: Sequence[str]) -> Poll:
        # The history is asked only about the jobs that we wait for, so its size costs nothing.
        self._active = own = dict.fromkeys(self._active_ids())
        pairs = self._sightings({**own, **dict.fromkeys(job_ids)})
        rows = (row for each, row in pairs if each.state.active and each.job_id in own)
        return Poll([each for each, _ in pairs], Listing.of(rows))

    def recall(self, jobs: Sequence[Target], since: float) -> list[Seen]:
        ids = [job.job_id for job in jobs if job.job_id]
        if not self._history:
            vanished = [job_id for job_id in ids if job_id not in self._active]
            return self._deleted(vanished) + self._logged(jobs, since)
        select = ["qselect", "-x", "-u", self._user, "-N"]
        lookups = [shlex.join([*select, job.name]) for job in jobs if not job.job_id]
        for reply in self._ask_all(lookups[:_MOST_LOOKUPS]):
            ids += replies.job_ids(reply.text)
        return [each for each, _ in self._sightings(ids)]

    def everyone(self) -> Listing:
        (reply,) = self._ask_all(["qstat -t -f -w"], trimmed=True)
        if reply.code:
            raise Unreachable(f"qstat failed: {reply.complaint}")
        pairs = qstat.sightings(replies.records(reply.text, replies.JOB), history=False)
        return Listing.of(row for each, row in pairs if each.state.active)

    def details(self, job: QueueJob) -> Details:
        reply = self.ask(["qstat", "-f", "-w", job.id])
        return Details(reply.complaint) if reply.code else qstat.details(reply.text, job.id)

    def cancel(self, targets: Sequence[Target]) -> None:
        named: dict[str, list[str]] = {}
        for job_id, record in self._status(self._active_ids()).items():
            named.setdefault(record.get("Job_Name", ""), []).append(job_id)
        doomed: list[str] = []
        for target in targets:
            ids = named.get(target.name, [])
            if not target.job_id:
                doomed += ids
            elif qstat.whole(target.job_id) in ids:
                doomed += [qstat.task_id(target.job_id, t) for t in target.tasks] or [target.job_id]
        for reply in self._ask_all(_in_batches(["qdel"], dict.fromkeys(doomed))):
            if not replies.only_missed_jobs(reply):
                refused = "Unauthorized" in reply.complaint
                raise (Problem if refused else Unreachable)(f"qdel failed: {reply.complaint}")

    def partition(self, name: str, reservation: str) -> Partition:
        listed, described = self._ask_all(["qstat -Q -f -w", "pbsnodes -a -v"])
        if listed.code:
            raise Unreachable(f"qstat failed: {listed.complaint}")
        if described.code and "no node list" not in described.complaint:
            raise Unreachable(f"pbsnodes failed: {described.complaint}")
        queues = replies.records(listed.text, replies.QUEUE)
        vnodes = replies.records(described.text, replies.VNODE)
        hosts = (nodes.host_of(*each) for each in vnodes.items())
        self._hosts = {replies.short_host(host): host for host in hosts}
        name = name or self.config.get("default_queue", "")
        limit = None
        if reservation:
            record = self._reservation(reservation)
            name, vnodes = record["queue"], nodes.of_reservation(record, vnodes)
        elif name:
            queue = name.partition("@")[0]
            if queue not in queues:
                raise BadInput(
                    f"PBS has no queue '{name}'.{did_you_mean(name, queues)} "
                    f"It has: {', '.join(queues)}."
                )
            vnodes = nodes.of_queue(queue, queues, vnodes)
            limit = nodes.max_time(queue, queues, self.config)
        found = nodes.hosts(vnodes, reserved_for_us=bool(reservation))
        return Partition(name or "the cluster", found, limit, tuple(queues))

    @staticmethod
    def drain_command(nodes: Sequence[str], reason: str) -> str:
        return shlex.join(["pbsnodes", "-o", "-C", reason, *nodes])

    def explain(self, reason: str) -> str:
        return reasons.explain(reason)

    def _ask_all(self, commands: Sequence[str], *, trimmed: bool = False) -> list[Reply]:
        layout = f"TZ=UTC timeout 100 {{}} | {_TRIM}" if trimmed else "timeout 100 {}"
        scripts = [f"{self.prelude}\n{layout.replace('{}', command)}" for command in commands]
        return self.shell.run_all(scripts, 120, shown=commands)

    def _active_ids(self) -> list[str]:
        return replies.job_ids(self.output_of(["qselect", "-u", self._user]))

    def _status(self, job_ids: Iterable[str], *options: str) -> dict[str, Record]:
        # -E asks for all the ids in one request, where qstat would connect once for each.
        argv = ["qstat", "-E", *["-x"] * self._history, *options, "-f", "-w"]
        found: dict[str, Record] = {}
        for reply in self._ask_all(_in_batches(argv, job_ids), trimmed=True):
            if self._history and replies.NO_HISTORY in decode(reply.stderr):  # with exit code 0
                self._history = False
                return self._status(job_ids, *options)
            if not replies.only_missed_jobs(reply):
                raise Unreachable(f"qstat failed: {reply.complaint}")
            found |= replies.records(reply.text, replies.JOB)
        return found

    def _sightings(self, job_ids: Iterable[str]) -> list[tuple[Seen, QueueJob]]:
        found = self._status(job_ids, "-t")
        pairs = list(qstat.sightings(found, history=self._history))
        killed = [Target(s.name, s.job_id) for s, r in pairs if qstat.only_signalled(found[r.id])]
        logged = self._logged(killed, time.time() - _A_WEEK) if killed else []
        return [
            (replace(traces.with_node_failure(seen, logged), partition=row.partition), row)
            for seen, row in pairs
        ]

    def _logged(self, jobs: Sequence[Target], since: float) -> list[Seen]:
        script = traces.logs_script(self.workdir, jobs, int((time.time() - since) / 60) + 60)
        return traces.from_logs(self.shell.run(script, shown="").text, jobs)

    def _deleted(self, job_ids: Sequence[str]) -> list[Seen]:
        """Finds nothing unless this host can read the server's log."""
        argv = ["tracejob", "-alm", "-n", "2", "-w", "1000", *job_ids[:_MOST_LOOKUPS]]
        return traces.deleted(self.ask(argv).text) if job_ids else []

    def _reservation(self, wanted: str) -> Record:
        """By its id, its queue or its name."""
        known = replies.records(self.output_of(["pbs_rstat", "-f"]), replies.RESERVATION)
        found = [
            record
            for key, record in known.items()
            if "queue" in record and wanted in (key, record["queue"], record.get("Reserve_Name"))
        ]
        if len(found) != 1:
            raise BadInput(
                f"PBS has {'more than one' if found else 'no'} reservation '{wanted}'. "
                f"It has: {', '.join(known) or 'none'}."
            )
        self._reservation_queues[wanted] = found[0]["queue"]
        return found[0]


def _in_batches(argv: Sequence[str], job_ids: Iterable[str]) -> list[str]:
    ids = list(job_ids)
    starts = range(0, len(ids), _IDS_A_COMMAND)
    return [shlex.join([*argv, *ids[start : start + _IDS_A_COMMAND]]) for start in starts]
