"""Finds jobs on whichever server has them, and works out what became of them."""

import shlex
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from hpcconsole.backends.base import TIMED_OUT
from hpcconsole.backends.listing import QueueJob
from hpcconsole.backends.model import JobState, Seen, Target
from hpcconsole.backends.pbs import qstat, reasons, replies, traces
from hpcconsole.backends.pbs.queues import Server
from hpcconsole.backends.pbs.replies import Record
from hpcconsole.backends.pbs.servers import Commands, Servers
from hpcconsole.base.errors import Problem, Unreachable
from hpcconsole.base.text import decode
from hpcconsole.shell.protocol import Reply

Found = dict[Server, dict[str, Record]]

_IDS_A_COMMAND = 1000
_MOST_LOOKUPS = 50  # each makes the server search its history, or tracejob read a day's log
_QDEL_SECONDS = 15
_A_WEEK = 7 * 86400


class _Sighting(NamedTuple):
    seen: Seen
    row: QueueJob


@dataclass
class Jobs:
    commands: Commands
    servers: Servers
    unroutable: dict[str, str] = field(default_factory=dict)
    """By a job's name, why we expect its routing queue to drop it. PBS keeps no record of that."""

    _active: dict[str, Server] = field(default_factory=dict)
    _moved: dict[str, str] = field(default_factory=dict)
    """The names of the servers that jobs have gone to."""
    _awaited: Sequence[str] = ()
    """What a run last waited for. A cancel by name has to reach the servers of those jobs."""
    _refusals: dict[str, traces.Refusal] = field(default_factory=dict)

    def poll(self, job_ids: Sequence[str]) -> tuple[list[Seen], list[QueueJob]]:
        """The user's active jobs and the awaited ones, and the rows of those in the queue.

        The history is asked only about the awaited ones, so its size costs nothing.
        """
        self._awaited = job_ids or self._awaited
        self._list_active(job_ids)
        found = self._sightings(self._status([*self._active, *job_ids], "-t"), job_ids)
        rows = [row for seen, row in found if qstat.is_listed(row) and seen.job_id in self._active]
        return [each.seen for each in found], rows

    def everyone(self) -> list[QueueJob]:
        found: Found = {}
        for server in self.servers.in_use():
            command = f"qstat -t -f -w {server.address('')}".strip()
            (reply,) = self.commands.ask_all([command], keys=qstat.KEYS)
            if not reply.code:
                found[server] = replies.records(reply.text, replies.JOB)
            elif not server.name:
                raise Unreachable(f"qstat failed: {reply.complaint}")
        return [row for _, row in self._sightings(found, ()) if qstat.is_listed(row)]

    def recall(self, jobs: Sequence[Target], since: float) -> list[Seen]:
        """What the history, the server's log and the jobs' own logs say of jobs that are gone."""
        ids = [job.job_id for job in jobs if job.job_id]
        ids += self._in_history([job.name for job in jobs if not job.job_id])
        found = self._status(ids, "-t")
        if self._track_down(_missing(ids, found)):
            found = self._status(ids, "-t")
        vanished = _missing(ids, found)
        kept = {job_id for server in found if server.history for job_id in found[server]}
        forgotten = [job for job in jobs if job.job_id not in kept]
        dropped = [
            Seen(job.name, job.job_id, (), JobState.NOT_LAUNCHED, self.unroutable[job.name])
            for job in jobs
            if job.name in self.unroutable and job.job_id and _missing([job.job_id], found)
        ]
        traced = traces.endings(self._trace(vanished), jobs) if vanished else []
        logged = self._logged(forgotten, since) if forgotten else []
        recorded = [seen for seen, _ in self._sightings(found, ids)]
        return traces.best_of(dropped, logged, traced) + recorded

    def cancel(self, targets: Sequence[Target]) -> None:
        self._list_active([*self._awaited, *(each.job_id for each in targets if each.job_id)])
        named: dict[str, list[str]] = defaultdict(list)
        running = set()
        for records in self._status(self._active).values():
            for job_id, record in records.items():
                named[record.get("Job_Name", "")].append(job_id)
                if record.get("job_state") == "R":
                    running.add(job_id)
        to_delete: list[str] = []
        for target in targets:
            ids = [i for i in named[target.name] if not (target.if_pending and i in running)]
            if not target.job_id:
                to_delete += ids
            elif qstat.whole(target.job_id) in ids:
                tasks = [qstat.task_id(target.job_id, task) for task in target.tasks]
                to_delete += tasks or [target.job_id]
        for server, ids in self._by_server(to_delete).items():
            self._delete(server, ids)

    def _delete(self, server: Server, job_ids: Sequence[str]) -> None:
        """qdel waits for each job's mom, and one that hangs never answers.

        The server has passed the request on by then, and the job ends when that mom wakes. So after
        a short wait, the jobs' records say whether anything is left to do. The server may also just
        be busy with it: an array of 10,000 tasks has taken 14 s. It gets time while it gets on.
        """
        left_before = inf
        while job_ids:
            batches = _in_batches(["qdel"], map(server.address, job_ids))
            answers = self.commands.ask_all(batches, seconds=_QDEL_SECONDS)
            for reply in answers:
                if reply.code != TIMED_OUT:
                    _check_deleted(reply)
            if all(reply.code != TIMED_OUT for reply in answers):
                return
            left = _not_deleted(self._records(server, job_ids, ["-t"]))
            if len(left) >= left_before:
                raise Unreachable(f"qdel got no answer in {_QDEL_SECONDS} s")
            left_before = len(left)
            with_their_arrays = left | set(map(qstat.whole, left))
            job_ids = [job_id for job_id in job_ids if job_id in with_their_arrays]

    def address(self, job_id: str) -> str:
        return self._holder(job_id).address(job_id)

    def _holder(self, job_id: str) -> Server:
        """A job's id names the server that took it, which may have sent it on."""
        job_id = qstat.whole(job_id)
        if job_id in self._active:
            return self._active[job_id]
        server = self.servers.of_job(self._moved.get(job_id) or job_id.partition(".")[2])
        self.servers.use(server.name)
        return server

    def _by_server(self, job_ids: Iterable[str]) -> dict[Server, list[str]]:
        grouped = defaultdict(list)
        for job_id in dict.fromkeys(job_ids):
            grouped[self._holder(job_id)].append(job_id)
        return grouped

    def _list_active(self, wanted: Sequence[str]) -> None:
        """A silent server is an error only if it has one of the wanted jobs."""
        needed = {self.servers.home, *self._by_server(wanted)}
        for server in needed:
            self.servers.check(server.name)
        active = {}
        for server in self.servers.in_use():
            reply = self.commands.ask(self._select(server))
            if reply.code:
                error = self.servers.failure(server, "qselect", reply.complaint)
                if server in needed:
                    raise error
            for job_id in replies.job_ids(reply.text):
                active[job_id] = server
                if server.name:
                    self._moved[job_id] = server.name
        self._active = active

    def _select(self, server: Server, *options: str) -> list[str]:
        where = ["-q", server.address("")] if server.name else []
        return ["qselect", *options, "-u", self.servers.account.user, *where]

    def _in_history(self, names: Sequence[str]) -> list[str]:
        lookups = [
            shlex.join([*self._select(server, "-x"), "-N", name])
            for name in names[:_MOST_LOOKUPS]
            for server in self.servers.in_use()
            if server.history
        ]
        answers = self.commands.ask_all(lookups)
        return [job_id for reply in answers for job_id in replies.job_ids(reply.text)]

    def _status(self, job_ids: Iterable[str], *options: str) -> Found:
        """Follows jobs that have moved, and leaves out the stubs that they leave behind."""
        found: Found = defaultdict(dict)
        asked: set[tuple[Server, str]] = set()
        wanted = self._by_server(job_ids)
        while wanted:
            moved = []
            for server, ids in wanted.items():
                asked.update((server, job_id) for job_id in ids)
                for job_id, record in self._records(server, ids, options).items():
                    if record.get("job_state") == "M":
                        moved.append(qstat.whole(job_id))
                        self._has_moved(job_id, record.get("queue", "").partition("@")[2])
                    else:
                        found[server][job_id] = record
            unasked = (job_id for job_id in moved if (self._holder(job_id), job_id) not in asked)
            wanted = self._by_server(unasked)
        self.servers.remember()
        return dict(found)

    def _has_moved(self, job_id: str, server_name: str) -> None:
        self._active.pop(qstat.whole(job_id), None)
        self._moved[qstat.whole(job_id)] = server_name

    def _records(
        self, server: Server, job_ids: Sequence[str], options: Sequence[str]
    ) -> dict[str, Record]:
        self.servers.check(server.name)
        # -E asks for all the ids in one request, where qstat would connect once for each.
        argv = ["qstat", "-E", *(["-x"] if server.history else []), *options, "-f", "-w"]
        batches = _in_batches(argv, map(server.address, job_ids))
        found: dict[str, Record] = {}
        for reply in self.commands.ask_all(batches, keys=qstat.KEYS):
            if server.history and replies.NO_HISTORY in decode(reply.stderr):  # with exit code 0
                server.history = False
                return self._records(server, job_ids, options)
            if not replies.only_missed_jobs(reply):
                raise self.servers.failure(server, "qstat", reply.complaint)
            found |= replies.records(reply.text, replies.JOB)
        return found

    def _track_down(self, job_ids: Sequence[str]) -> bool:
        """Whether any turned up elsewhere. Without history, a job that moves leaves no stub."""
        lost = [job_id for job_id in job_ids if not self._holder(job_id).history][:_MOST_LOOKUPS]
        if not lost:
            return False
        # Without -E, qstat follows a job for as long as that is active.
        command = shlex.join(["qstat", "-f", "-w", *lost])
        (reply,) = self.commands.ask_all([command], keys=["server"])
        if not replies.only_missed_jobs(reply):
            raise Unreachable(f"qstat failed: {reply.complaint}")
        records = replies.records(reply.text, replies.JOB)
        places = {job_id: record["server"] for job_id, record in records.items()}
        for server in self.servers.in_use():
            if server.name and server.history:
                places = dict.fromkeys(self._records(server, lost, ()), server.name) | places
        for job_id, name in places.items():
            self._has_moved(job_id, name)
        return bool(places)

    def _sightings(self, found: Found, awaited: Sequence[str]) -> list[_Sighting]:
        sightings, signalled = [], []
        for server, records in found.items():
            for seen, row, record in qstat.sightings(records, history=server.history):
                row = row._replace(partition=server.address(row.partition))
                seen = seen._replace(partition=row.partition)
                sightings.append(self._with_site_reason(seen, row, record))
                if qstat.only_signalled(record):
                    signalled.append(Target(seen.name, seen.job_id))
        awaited_ids = set(awaited)
        self._look_up_refusals(
            [
                each
                for each in sightings
                if self._is_new_refusal(each) and each.seen.job_id in awaited_ids
            ]
        )
        logged = self._logged(signalled, time.time() - _A_WEEK) if signalled else []
        return [
            _Sighting(traces.with_node_failure(self._with_refusal(seen, row), logged), row)
            for seen, row in sightings
        ]

    def _is_new_refusal(self, sighting: _Sighting) -> bool:
        return sighting.seen.state is JobState.REFUSED and sighting.row.id not in self._refusals

    def _with_site_reason(self, seen: Seen, row: QueueJob, record: Record) -> _Sighting:
        """Adds what the queues' settings say. PBS never comments on a job in a routing queue."""
        is_unexplained = seen.state is JobState.PENDING and qstat.is_unexplained(record)
        if not (is_unexplained or seen.state is JobState.NOT_LAUNCHED):
            return _Sighting(seen, row)
        routes, account = self.servers.routes(row.partition), self.servers.account
        never = reasons.never_routed(routes, qstat.amounts(record), account)
        if not is_unexplained:
            return _Sighting(seen._replace(reason=never or seen.reason), row)
        why = never or reasons.unscheduled(routes, account)
        return _Sighting(seen._replace(reason=why, hopeless=bool(never)), row._replace(reason=why))

    def _look_up_refusals(self, refused: Sequence[_Sighting]) -> None:
        """A hook's words go to the daemons' logs, and a prologue's to the job's."""
        if not refused:
            return
        traced = traces.refusals(self._trace([row.id for _, row in refused]))
        targets = [Target(seen.name, seen.job_id) for seen, _ in refused]
        logged = {
            (each.name, each.tasks): traces.Refusal(each.reason)
            for each in self._logged(targets, time.time() - _A_WEEK)
            if each.state is JobState.REFUSED
        }
        for seen, row in refused:
            from_its_log = logged.get((seen.name, traces.logged_tasks(seen)), traces.Refusal(""))
            self._refusals[row.id] = traced.get(row.id, from_its_log)

    def _with_refusal(self, seen: Seen, row: QueueJob) -> Seen:
        if seen.state is not JobState.REFUSED or row.id not in self._refusals:
            return seen
        words, host = self._refusals[row.id]
        return seen._replace(reason=words or seen.reason, nodes=host or seen.nodes)

    def _logged(self, jobs: Sequence[Target], since: float) -> list[Seen]:
        minutes = int(max(0, time.time() - since) / 60) + 60
        script = traces.logs_script(self.servers.workdir, jobs, minutes)
        return traces.from_logs(self.commands.shell.run(script, shown="").text, jobs)

    def _trace(self, job_ids: Sequence[str]) -> str:
        """Finds nothing unless this host can read the server's log."""
        argv = ["tracejob", "-alm", "-n", "2", "-w", "1000", *job_ids[:_MOST_LOOKUPS]]
        return self.commands.ask(argv).text


def _check_deleted(reply: Reply) -> None:
    if replies.only_missed_jobs(reply):
        return
    if "Unauthorized" in reply.complaint:
        raise Problem(f"qdel failed: {reply.complaint}")
    raise Unreachable(f"qdel failed: {reply.complaint}")


def _not_deleted(records: Mapping[str, Record]) -> set[str]:
    """The ids of such jobs and tasks. An array's own record does not show a qdel."""
    return {
        job_id
        for job_id, record in records.items()
        if "[]" not in job_id and not qstat.is_on_its_way_out(record)
    }


def _missing(job_ids: Sequence[str], found: Mapping[Server, Mapping[str, Record]]) -> list[str]:
    return [job_id for job_id in job_ids if not any(job_id in each for each in found.values())]


def _in_batches(argv: Sequence[str], job_ids: Iterable[str]) -> list[str]:
    ids = list(job_ids)
    starts = range(0, len(ids), _IDS_A_COMMAND)
    return [shlex.join([*argv, *ids[start : start + _IDS_A_COMMAND]]) for start in starts]
