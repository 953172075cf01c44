"""Talks to Slurm."""

from __future__ import annotations

import re
import shlex
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from hpcconsole.backends.base import Backend, Details, Poll
from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import (
    Answer,
    Conflict,
    Node,
    Partition,
    Request,
    Seen,
    Submitted,
    Target,
)
from hpcconsole.backends.slurm import (
    cancelling,
    environment,
    nodes,
    options,
    outputs,
    reasons,
    replies,
    requests,
    topology,
)
from hpcconsole.backends.slurm.commands import Commands, Rows, mark
from hpcconsole.backends.slurm.endings import Endings
from hpcconsole.backends.slurm.limits import Limits
from hpcconsole.backends.slurm.options import Option
from hpcconsole.backends.topology import Topology
from hpcconsole.base import hostlist
from hpcconsole.base.errors import BadInput, Unreachable, did_you_mean
from hpcconsole.shell.protocol import Reply

if TYPE_CHECKING:
    from hpcconsole.backends.steps import Steps
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings

_PATIENCE = 300  # seconds for which a submit is tried again under a limit that Slurm does not name
_MOST_IDS = 1000


@dataclass
class Slurm(Backend):
    name = "slurm"
    job_environment = environment.IN_JOB

    _elsewhere: str = ""
    """The cluster that takes the jobs, unless it is the login node's own."""
    _own_cluster: str = ""
    _given: dict[str, str] = field(default_factory=dict)
    """The options in the cluster's extra_args."""
    _vague_since: float | None = None
    """Since when submits have been refused under a limit with no name."""
    _watchers: dict[str, tuple[Limits, Endings]] = field(default_factory=dict)
    _partitions_of: dict[str, set[str]] = field(default_factory=dict)
    """By node."""

    def aim(self, site: str, extra_args: Sequence[str]) -> None:
        super().aim(site, extra_args)
        try:
            given = options.parse(extra_args, "extra_args")
        except Conflict:
            given = []  # each case will say what is wrong with them
        self._given = {option.name: option.value or "" for option in given}

    def greet(self) -> None:
        show = environment.show_script(self.prelude)
        self.prelude = environment.BEFORE_SETUP + self.prelude + environment.AFTER_SETUP
        command = "scontrol show config"
        scripts = [show, f"{self.prelude}timeout 100 {command}"]
        shown, reply = self.shell.run_all(scripts, 120, shown=["", command])
        # Not by the exit code: under a rate limit, scontrol prints it all and then exits 1.
        self.config = replies.settings(reply.text)
        if "ClusterName" not in self.config:
            raise Unreachable(
                f"Slurm is installed on {self.shell.host} but does not answer: {reply.complaint}. "
                "Try again later. Only if that is no login node, --scheduler local runs jobs on it."
            )
        self._own_cluster = self.config["ClusterName"]
        variables = environment.parse(shown.text)
        self._choose_cluster(variables)
        self.version = self.config.get("SLURM_VERSION", "")
        self.max_array = max(1, int(self.config.get("MaxArraySize", 1)))
        if limit := re.search(r"max_array_tasks=(\d+)", self.config.get("SchedulerParameters", "")):
            self.max_array = min(self.max_array, int(limit[1]))
        self.defaults = environment.defaults(variables)
        self.defaults |= {
            key: value for key, value in self._given.items() if key in environment.PLACEMENT
        }
        self.notes += environment.notes(variables)

    def _choose_cluster(self, variables: dict[str, str]) -> None:
        if self.site:
            who, wanted = "The run", self.site
        elif self._given.get("clusters"):
            who, wanted = "--clusters", self._given["clusters"]
        else:
            who, wanted = environment.cluster(variables)
        self.site = wanted or self._own_cluster
        if self.site == self._own_cluster:
            return
        if not re.fullmatch(r"\w[\w.-]*", wanted) or wanted.lower() == "all":
            raise BadInput(
                f"{who} names '{wanted}', and a run tests one cluster. "
                "Name that one, as in --extra-args=--clusters=NAME."
            )
        reply = self.ask(["scontrol", f"--clusters={wanted}", "show", "config"])
        self.config = replies.settings(reply.text)
        if self.config.get("ClusterName", "").lower() != wanted.lower():
            raise Unreachable(
                f"{who} names the cluster '{wanted}', which Slurm on {self.shell.host} cannot "
                f"reach: {reply.complaint}. The login node's own is '{self._own_cluster}'."
            )
        self._elsewhere = self.config["ClusterName"]
        self.notes.append(f"{who} sends the jobs to the cluster {wanted}.")

    def _commands(self, site: str) -> Commands:
        return Commands(self.outputs_of, site)

    def _watchers_of(self, site: str) -> tuple[Limits, Endings]:
        if site not in self._watchers:
            commands = self._commands(site)
            limits = Limits(commands, site or self._own_cluster)
            self._watchers[site] = (limits, Endings(commands, self.config))
        return self._watchers[site]

    def directives(self, request: Request) -> list[str]:
        return requests.directives(request, self.defaults, self.site)

    def submit_command(self, request: Request, script: str, log: str, after: str) -> str:
        on = self._commands(self._elsewhere).on
        return requests.submit_command(request, script, log, after, on)

    def parse_submit(self, reply: Reply) -> Submitted:
        answer = replies.submitted(reply, self._own_cluster)
        if answer.answer is Answer.ACCEPTED:
            self._vague_since = None
        elif replies.names_no_limit(answer.message):  # it may be one that waiting cures
            self._vague_since = self._vague_since or time.monotonic()
            if time.monotonic() - self._vague_since < _PATIENCE:
                return answer._replace(answer=Answer.BUSY)
        return answer

    def launcher(self, parts: Sequence[Resources], settings: Settings) -> str:
        return requests.launcher(parts, settings.launcher, cluster_args=settings.extra_args)

    def pair_launcher(
        self, parts: Sequence[Resources], settings: Settings, pair: Sequence[str]
    ) -> str:
        return requests.launcher(parts, settings.launcher, pair)

    def arrival_script(self) -> str:
        return environment.RUN_PROLOGS if replies.has_late_prologs(self.config) else ""

    def steps(self) -> Steps | None:
        from hpcconsole.backends.slurm import steps  # only sweeps need it

        return steps.SlurmSteps(self) if steps.has_steps(self.version) else None

    def move_script(self, pair: Sequence[str], script: str) -> str:
        return environment.move_script(pair, script)

    def topology(self, partition: Partition) -> Topology:
        found = topology.read(self.ask_all, self._commands(self._elsewhere).on, partition.name)
        return replace(found, partitions=partition.parts)

    def lacks(self, node: Node, wants: Resources, settings: Settings) -> str:
        try:
            wanted = options.parse([*settings.extra_args, *wants.extra_args], "extra_args")
        except Conflict:
            return ""  # the case ends as an error that names it
        wanted += [Option("gres", ",".join(wants.gres)), Option("gres", f"gpu:{wants.gpus}")]
        return nodes.lacks(node, wanted, wants.node_count, self._partitions_of.get(node.name, ()))

    def poll(self, job_ids: Sequence[str]) -> Poll:
        seen: list[Seen] = []
        active = Listing([], mark())
        for site in sorted({self._elsewhere, *map(_site_of, job_ids)}):
            # By user, never by ids: a list of ids makes the controller send every job it has.
            listing = self._commands(site).queue("--me", "--states=all")
            sightings = [
                replies.Sighting(job, replies.seen(job, site)) for job in replies.ours(listing)
            ]
            limits, endings = self._watchers_of(site)
            seen += endings.explain(limits.judge(sightings))
            if site == self._elsewhere:
                active = replies.active(listing)
        return Poll(seen, active)

    def recall(self, jobs: Sequence[Target], since: float) -> list[Seen]:
        if "slurmdbd" not in self.config.get("AccountingStorageType", ""):
            return []
        by_site = defaultdict(list)
        for job in jobs[:_MOST_IDS]:
            by_site[_site_of(job.job_id) if job.job_id else self._elsewhere].append(job)
        return [seen for site, some in by_site.items() for seen in self._recall(site, some, since)]

    def _recall(self, site: str, jobs: Sequence[Target], since: float) -> list[Seen]:
        hours = int(max(0, time.time() - since) / 3600) + 2
        argv = ["sacct", "-nXP", f"--delimiter={mark()}", f"--starttime=now-{hours}hours"]
        argv += [*self._commands(site).on, "--format=JobID,State,NodeList,End,JobName"]
        if all(job.job_id for job in jobs):  # a job that was held shows only by its id
            argv.append(f"--jobs={','.join(job.job_id.partition(';')[0] for job in jobs)}")
        # Names are compared here, since sacct's --name would miss one that a filter has changed.
        names = {job.name for job in jobs}
        found = replies.accounted(self.ask(argv).text, mark(), site)
        _, endings = self._watchers_of(site)
        return endings.explain_forgotten([each for each in found if each.seen.name in names])

    def everyone(self) -> Listing:
        return self._commands(self._elsewhere).queue()

    def details(self, job: QueueJob) -> Details:
        return outputs.details(self.ask, self._commands(self._elsewhere), job.id)

    def cancel(self, targets: Sequence[Target]) -> None:
        by_site = defaultdict(list)
        for target in targets:
            by_site[_site_of(target.job_id) or self._elsewhere].append(target)
        commands = []
        for site, some in by_site.items():
            slurm = self._commands(site)
            commands += cancelling.commands(some, replies.ours(slurm.queue("--me")), slurm.on)
        scripts = [f"{self.prelude}\ntimeout 100 {command}" for command in commands]
        for reply in self.shell.run_all(scripts, 120, shown=commands):
            cancelling.check(reply)

    def partition(self, name: str, reservation: str) -> Partition:
        name = name or self.defaults.get("partition", "")
        reservation = reservation or self.defaults.get("reservation", "")
        partition_rows, node_rows = self._commands(self._elsewhere).partitions_and_nodes()
        every = nodes.rules(partition_rows)
        wanted = name.split(",") if name else [each.name for each in every.values() if each.default]
        for each in wanted:
            if each not in every:
                raise BadInput(
                    f"Slurm has no partition '{each}'.{did_you_mean(each, every)} "
                    f"It has: {', '.join(every)}."
                )
        chosen = [every[each] for each in wanted or every]
        closed = [rules.closed for rules in chosen]
        return Partition(
            name=",".join(wanted),
            nodes=self._nodes(node_rows, {rules.name for rules in chosen}, reservation),
            max_time=min((rules.max_time for rules in chosen if rules.max_time), default=None),
            others=tuple(every),
            closed="; ".join(closed) if all(closed) else "",
            max_nodes=min((rules.max_nodes for rules in chosen if rules.max_nodes), default=None),
            parts=tuple(_members(node_rows, each) for each in wanted) if len(wanted) > 1 else (),
        )

    def _nodes(self, listed: Rows, partitions: set[str], reservation: str) -> tuple[Node, ...]:
        rows = {}
        partitions_of = defaultdict(set)
        for marked, *cells in listed:
            partition, name = marked.rstrip("*"), cells[0]
            partitions_of[name].add(partition)
            if name and partition in partitions:
                rows[name] = cells
        self._partitions_of = partitions_of
        if reservation:
            reserved = set(self._reserved(reservation))
            rows = {name: cells for name, cells in rows.items() if name in reserved}
        return tuple(nodes.node(row, reserved_for_us=bool(reservation)) for row in rows.values())

    def _reserved(self, reservation: str) -> tuple[str, ...]:
        on = self._commands(self._elsewhere).on
        reply = self.ask(["scontrol", *on, "--oneliner", "show", "reservation", reservation])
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


def _site_of(job_id: str) -> str:
    return job_id.partition(";")[2]


def _members(node_rows: Rows, partition: str) -> tuple[str, ...]:
    return tuple(name for marked, name, *_ in node_rows if marked.rstrip("*") == partition)
