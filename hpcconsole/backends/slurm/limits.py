"""Tells a job that waits for its turn under a limit from one that alone is past it.

Slurm gives both the same reason.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from hpcconsole.backends.listing import QueueJob
from hpcconsole.backends.model import JobState, Seen
from hpcconsole.backends.slurm import nodes, reasons
from hpcconsole.backends.slurm.commands import Commands
from hpcconsole.backends.slurm.replies import Sighting
from hpcconsole.base.errors import Unreachable
from hpcconsole.base.text import count
from hpcconsole.base.units import parse_size

_TRES = "(Cpu|Node|Mem|Memory|GRES|Billing|License|Unknown)"
# A reason, and the table and column of sacctmgr's that hold its limit.
_COLUMNS = {
    f"QOSMax{_TRES}PerUser(Limit)?": ("qos", "MaxTRESPU"),
    f"Max{_TRES}PerAccount": ("qos", "MaxTRESPA"),
    f"QOSGrp{_TRES}(Limit)?": ("qos", "GrpTRES"),
    "QOSMaxJobsPerUserLimit": ("qos", "MaxJobsPU"),
    "MaxJobsPerAccount": ("qos", "MaxJobsPA"),
    "QOSGrpJobsLimit": ("qos", "GrpJobs"),
    f"AssocGrp{_TRES}(Limit)?": ("assoc", "GrpTRES"),
    "AssocMaxJobsLimit": ("assoc", "MaxJobs"),
    "AssocGrpJobsLimit": ("assoc", "GrpJobs"),
}
_JOBS = "jobs"
Amounts = dict[str, int]


class _Association(NamedTuple):
    account: str
    parent: str
    user: str
    """Empty for the account's own."""
    partition: str
    limit: str


@dataclass
class Limits:
    """For one cluster. A job is held against its limit once for each reason that it shows."""

    commands: Commands
    cluster: str
    _verdicts: dict[tuple[str, str], str] = field(default_factory=dict)
    """By job and pending reason: why it can never start, or nothing if it can."""
    _answers: dict[tuple[str, ...], list[list[str]]] = field(default_factory=dict)

    def judge(self, sightings: list[Sighting]) -> list[Sighting]:
        """The same sightings, with those that are past a limit marked as hopeless."""
        verdicts: dict[tuple[str, str], str] = {}
        self._answers.clear()
        judged = []
        for job, seen in sightings:
            if seen.state is JobState.PENDING and "," not in job.partition:
                key = (seen.job_id if seen.tasks else job.id, job.reason)
                if key not in verdicts:
                    verdicts[key] = self._verdicts[key] if key in self._verdicts else self._why(job)
                seen = _given_up(seen, verdicts[key])
            judged.append(Sighting(job, seen))
        # A job that is about to be given up is looked at afresh, in case the limit was raised.
        self._verdicts = {key: why for key, why in verdicts.items() if not why}
        return judged

    def _why(self, job: QueueJob) -> str:
        with suppress(Unreachable):  # a site may hide its limits, and then the job just waits
            if job.reason == "PartitionNodeLimit":
                return self._outside_partition(job)
            for pattern, (table, column) in _COLUMNS.items():
                if re.fullmatch(pattern, job.reason):
                    return self._past_limit(job, table, column)
        return ""

    def _once(self, key: tuple[str, ...], ask: Callable[[], list[list[str]]]) -> list[list[str]]:
        """A thousand jobs under one limit cost one question a poll."""
        if key not in self._answers:
            self._answers[key] = []  # what stays if it fails
            self._answers[key] = ask()
        return self._answers[key]

    def _outside_partition(self, job: QueueJob) -> str:
        rows = self._once(("sinfo",), lambda: self.commands.sinfo(nodes.PARTITION_FIELDS))
        rules = nodes.rules(rows).get(job.partition)
        if not rules or not job.node_count.isdecimal():
            return ""
        asked = int(job.node_count)
        if asked > rules.size:
            bound = f"has {rules.size}"
        elif rules.max_nodes is not None and asked > rules.max_nodes:
            bound = f"allows a job at most {rules.max_nodes} (MaxNodes)"
        elif asked < rules.min_nodes:
            bound = f"allows a job no fewer than {rules.min_nodes} (MinNodes)"
        else:
            return ""
        return f"it asks for {count(asked, 'node')}; {rules.name} {bound}"

    def _past_limit(self, job: QueueJob, table: str, column: str) -> str:
        fields = ("JobArrayID", "Account", "QOS", "tres-alloc")
        rows = self._once(("squeue",), lambda: self.commands.job_fields(fields, "--me", "-tPD"))
        found = next((row for row in rows if row[0] == job.id), None)
        if not found:
            return ""
        _, account, qos, tres = found
        if table == "qos":
            limits = self._of_qos(column, {*qos.split(","), self._partition_qos(job.partition)})
        else:
            limits = self._of_account(column, account, job)
        asked = _amounts(tres) | {_JOBS: 1}
        if any(asked.get(name, 0) > limit for name, limit in limits.items()):
            return f"even alone it is outside {reasons.limit_named(job.reason)}"
        return ""

    def _partition_qos(self, partition: str) -> str:
        argv = ["scontrol", *self.commands.on, "--all", "--oneliner"]
        argv += ["show", "partition", partition]
        rows = self._once(tuple(argv), lambda: [self.commands.output_of(argv).split()])
        for word in chain.from_iterable(rows):
            if word.startswith("QoS="):
                return word.removeprefix("QoS=")
        raise Unreachable(f"scontrol does not show the partition {partition}")

    def _of_qos(self, column: str, names: set[str]) -> Amounts:
        """The job's QOS and the partition's can each overrule the other, so take the looser."""
        rows = self._once(("qos", column), lambda: self.commands.records("qos", ("Name", column)))
        return _bounds((_amounts(limit) for name, limit in rows if name in names), max)

    def _of_account(self, column: str, account: str, job: QueueJob) -> Amounts:
        """The user's own limits, and the group limits of the account and of those above it."""
        fields = ("Account", "ParentName", "User", "Partition", column)
        where = f"cluster={self.cluster}"
        rows = self._once(("assoc", column), lambda: self.commands.records("assoc", fields, where))
        associations = [_Association(*row) for row in rows]
        by_partition = {
            each.partition: each.limit
            for each in associations
            if each.account == account and each.user == job.user
        }
        limits = [by_partition.get(job.partition, by_partition.get("", ""))]
        if column.startswith("Grp"):
            accounts = {each.account: each for each in associations if not each.user}
            while association := accounts.pop(account, None):
                limits.append(association.limit)
                account = association.parent
        return _bounds(map(_amounts, limits), min)


def _given_up(seen: Seen, why: str) -> Seen:
    return seen._replace(hopeless=True, reason=why) if why else seen


def _amounts(text: str) -> Amounts:
    """Of `cpu=4,mem=1G`. A bare number is a number of jobs."""
    if text.isdecimal():
        return {_JOBS: int(text)}
    amounts = {}
    for name, _, amount in (entry.partition("=") for entry in text.split(",")):
        with suppress(ValueError):
            amounts[name] = parse_size(amount, bare_is_bytes=True)
    return amounts


def _bounds(limits: Iterable[Mapping[str, int]], pick: Callable[[Sequence[int]], int]) -> Amounts:
    every: dict[str, list[int]] = {}
    for each in limits:
        for name, limit in each.items():
            every.setdefault(name, []).append(limit)
    return {name: pick(found) for name, found in every.items()}
