"""Talks to PBS."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hpcconsole.backends.base import Backend, Details, Poll
from hpcconsole.backends.listing import Listing, QueueJob
from hpcconsole.backends.model import (
    Answer,
    Inexpressible,
    Node,
    Partition,
    Request,
    Seen,
    Submitted,
    Target,
)
from hpcconsole.backends.pbs import (
    nodes,
    qstat,
    queues,
    reasons,
    replies,
    requests,
    topology,
    traces,
)
from hpcconsole.backends.pbs.jobs import Jobs
from hpcconsole.backends.pbs.queues import Route, Server
from hpcconsole.backends.pbs.replies import Record
from hpcconsole.backends.pbs.servers import Commands, Servers
from hpcconsole.backends.topology import Topology
from hpcconsole.base.errors import BadInput, Unreachable, did_you_mean
from hpcconsole.shell.protocol import Reply

if TYPE_CHECKING:
    from hpcconsole.catalog.resources import Resources
    from hpcconsole.config import Settings

_PATIENCE = 300  # seconds for which a submit is tried again under a limit on a resource
_DEFAULT_ARRAY_SIZE = 10_000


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
{traces.LAST_WORDS}"""

    _hosts: dict[str, str] = field(default_factory=dict)
    """Our name for a node, and PBS's, which may have a domain."""
    _nodes: dict[str, dict[str, Node]] = field(default_factory=dict)
    """As last read, for each reservation or queue. One may hold only a part of a host."""
    _node_resources: dict[str, str] = field(default_factory=dict)
    """Those that some node has, and their types."""
    _pnames: set[str] = field(default_factory=set)
    """The resources by which the vnodes advise grouping them."""
    _reservation_queues: dict[str, str] = field(default_factory=dict)
    _array_sizes: dict[tuple[object, ...], int] = field(default_factory=dict)
    _offering_arrays: bool = False
    """Whether the latest submits were arrays, so that a refusal may be about that."""
    _limited_since: float | None = None

    def __post_init__(self) -> None:
        self._commands = Commands(self.shell, self.prelude)
        self._servers = Servers(self._commands, self.workdir)
        self._jobs = Jobs(self._commands, self._servers)

    def greet(self) -> None:
        self._servers.greet()
        self.config = self._servers.home.config
        self.version = self.config["pbs_version"]
        self.max_array = max(1, int(self.config.get("max_array_size", _DEFAULT_ARRAY_SIZE)))

    def directives(self, request: Request) -> list[str]:
        routes = self._routes(request.parts, request.settings)
        whole = self._whole_nodes(request, routes)
        job = requests.totals(request.parts, request.hosts, whole)
        walltime = queues.walltime(routes, job, self._servers.account)
        hosts = tuple(self._hosts.get(name, name) for name in request.hosts)
        queue = self._reservation_queue(request.settings)
        return requests.directives(request._replace(hosts=hosts), queue, walltime, whole)

    def largest_array(self, parts: Sequence[Resources], settings: Settings) -> int:
        key = (*parts, settings.partition, settings.reservation, settings.extra_args)
        if key not in self._array_sizes:
            routes, job = self._routes(parts, settings), requests.totals(parts)
            size = queues.largest_array(routes, job, self._servers.account, self.max_array)
            forbids_reruns = requests.extra("-r", parts, settings) == "n"
            self._array_sizes[key] = 1 if forbids_reruns else size
        return min(self._array_sizes[key], self.max_array)

    def lacks(self, node: Node, wants: Resources, settings: Settings) -> str:
        try:
            asked, routes = requests.site_resources(wants), self._routes([wants], settings)
        except Inexpressible:
            return ""  # the case is skipped for that, on every node
        return nodes.lacks(node, asked, routes, self._node_resources)

    def submit_command(self, request: Request, script: str, log: str, after: str) -> str:
        routes, account = self._routes(request.parts, request.settings), self._servers.account
        for route in routes:
            self._servers.use(route.last.server.name)
        job = requests.totals(request.parts, request.hosts, self._whole_nodes(request, routes))
        job["walltime"] = queues.walltime(routes, job, account)
        if why := reasons.never_routed(routes, job, account):
            self._jobs.unroutable[request.name] = why
        if request.tasks > 1 or self.max_array == 1:
            self._offering_arrays = request.tasks > 1
        may_move = bool(after) and len(self._servers.in_use()) > 1
        command = requests.submit_command(request, script, log, after, may_move=may_move)
        # A site's hook may yet change the job, so only PBS can refuse it. It never names the limit.
        if len(routes) == 1 and (limit := queues.refusal((routes[0].first,), job, account)):
            return requests.with_note_on_failure(command, limit)
        return command

    def parse_submit(self, reply: Reply) -> Submitted:
        if reply.code == requests.UNROUTED and not reply.stderr:
            return Submitted(Answer.BUSY, message="the stage before it has yet to be routed")
        answer = replies.submitted(reply)
        if answer.answer is Answer.ACCEPTED:
            self._limited_since = None
            self._servers.remember()
        elif self._offering_arrays and replies.forbids_arrays(answer):
            self.max_array = 1  # the tasks are offered again, as plain jobs
            return answer._replace(answer=Answer.BUSY)
        elif replies.limits_a_resource(answer.message):
            self._limited_since = self._limited_since or time.monotonic()
            if time.monotonic() - self._limited_since > _PATIENCE:
                return answer._replace(answer=Answer.REJECTED)
        return answer

    def launcher(self, parts: Sequence[Resources], settings: Settings) -> str:
        return requests.launcher(parts, settings.launcher)

    def poll(self, job_ids: Sequence[str]) -> Poll:
        seen, rows = self._jobs.poll(job_ids)
        return Poll(seen, Listing.of(rows))

    def recall(self, jobs: Sequence[Target], since: float) -> list[Seen]:
        return self._jobs.recall(jobs, since)

    def everyone(self) -> Listing:
        return Listing.of(self._jobs.everyone())

    def details(self, job: QueueJob) -> Details:
        reply = self.ask(["qstat", "-f", "-w", self._jobs.address(job.id)])
        return Details(reply.complaint) if reply.code else qstat.details(reply.text, job.id)

    def cancel(self, targets: Sequence[Target]) -> None:
        self._jobs.cancel(targets)

    def partition(self, name: str, reservation: str) -> Partition:
        self._array_sizes.clear()
        partition = self._reserved(reservation) if reservation else self._queue(name)
        self._nodes[reservation or name] = partition.by_name
        return partition

    def _queue(self, name: str) -> Partition:
        self._servers.refresh(self._servers.queue(name).server)
        queue = self._servers.queue(name)
        known = tuple(map(queue.server.address, queue.server.queues))
        if not queue.name:
            found = nodes.hosts(self._vnodes(queue.server), queue.server.types)
            return Partition("the cluster", found, others=known)
        if not queue.record:
            raise BadInput(
                f"PBS has no queue '{name}'.{did_you_mean(name, known)} It has: {', '.join(known)}."
            )
        routes = self._servers.routes(name)
        by_name: dict[str, Node] = {}
        for server in dict.fromkeys(route.last.server for route in routes):
            last = [route.last for route in routes if route.last.server is server]
            vnodes = nodes.of_queues(last, self._vnodes(server))
            by_name |= {node.name: node for node in nodes.hosts(vnodes, server.types)}
        closed = queues.closed(routes, self._servers.account)
        if not routes:
            closed = f"no destination of the routing queue {queue} can be reached"
        return Partition(
            name=str(queue),
            nodes=tuple(by_name.values()),
            max_time=queues.max_time(routes),
            others=known,
            closed=closed,
        )

    def topology(self, partition: Partition) -> Topology:
        home = self._servers.home
        queue = home.queues.get(partition.name, {})
        grouping = queue.get("node_group_key") or home.config.get("node_group_key", "")
        keys = {key.strip() for key in grouping.split(",")}
        if grouping and home.config.get("node_group_enable") == "True":
            scheduler = self._commands.ask(["qmgr", "-c", "list sched"]).text
            if topology.forbids_spanning(scheduler):
                return topology.placement_sets(partition.nodes, keys)
        keys |= {key.strip() for text in self._pnames for key in text.split(",")}
        return topology.from_labels(partition.nodes, keys)

    @staticmethod
    def drain_command(nodes: Sequence[str], reason: str) -> str:
        return shlex.join(["pbsnodes", "-o", "-C", reason, *nodes])

    def explain(self, reason: str) -> str:
        return reasons.explain(reason)

    def _routes(self, parts: Sequence[Resources], settings: Settings) -> list[Route]:
        named = self._reservation_queue(settings) or parts[0].partition or settings.partition
        return self._servers.routes(named or requests.extra("-q", parts, settings))

    def _whole_nodes(self, request: Request, routes: Sequence[Route]) -> list[Node]:
        """The nodes that an exclusive job names, if the site lets it ask for all of each.

        exclhost only keeps others away. A cgroups hook would confine the job to the CPUs and GPUs
        of its chunk, and a node would be called good on a test of one core.
        """
        first, settings = request.parts[0], request.settings
        known = self._nodes.get(settings.reservation or first.partition or settings.partition, {})
        if not (first.exclusive and request.hosts and known.keys() >= set(request.hosts)):
            return []
        whole = [known[name] for name in request.hosts]
        job = requests.totals(request.parts, request.hosts)
        grown = requests.totals(request.parts, request.hosts, whole)
        return whole if queues.may_grow(routes, job, grown, self._servers.account) else []

    def _vnodes(self, server: Server) -> dict[str, Record]:
        where = f" -s {server.name}" if server.name else ""
        commands = [f"pbsnodes -a -v{where}", f"qmgr -c 'list resource' {server.name}".strip()]
        described, defined = self._commands.ask_all(commands)
        if described.code and "no node list" not in described.complaint:
            raise Unreachable(f"pbsnodes failed: {described.complaint}")
        resources = replies.records(defined.text, replies.RESOURCE)
        server.types = {name: record.get("type", "") for name, record in resources.items()}
        vnodes = replies.records(described.text, replies.VNODE)
        self._pnames |= {vnode["pnames"] for vnode in vnodes.values() if "pnames" in vnode}
        hosts = (nodes.host_of(name, vnode) for name, vnode in vnodes.items())
        self._hosts |= {replies.short_host(host): host for host in hosts}
        for name in sorted(nodes.resource_names(vnodes)):
            self._node_resources[name] = server.types.get(name, "")
        return vnodes

    def _reserved(self, reservation: str) -> Partition:
        home = self._servers.home
        self._servers.refresh(home)
        record = self._reservation(reservation)
        vnodes = nodes.of_reservation(record, self._vnodes(home))
        found = nodes.hosts(vnodes, home.types, reserved_for_us=True)
        return Partition(record["queue"], found, others=tuple(home.queues))

    def _reservation_queue(self, settings: Settings) -> str:
        if settings.reservation and settings.reservation not in self._reservation_queues:
            self._reservation(settings.reservation)
        return self._reservation_queues.get(settings.reservation, "")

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
