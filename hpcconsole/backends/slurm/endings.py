"""Finds the causes that a job's state hides: a failed prolog, and preemption with a grace time."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from hpcconsole.backends.model import JobState, Seen
from hpcconsole.backends.slurm.commands import Commands
from hpcconsole.backends.slurm.replies import Sighting, is_set
from hpcconsole.base import hostlist
from hpcconsole.base.text import one_line

_DRAINED_BY_SLURM = ("Prolog error", "Job env setup error", "Prolog/Epilog failure")
# No exit code, or ESLURMD_PROLOG_FAILED: raw on 22.05, and later read as a signal.
_NEVER_RAN = ("0", "0:0", "4022", "0:54")
_SLACK = 5  # seconds between a node's drain and the end of the job that it refused


class _Facts(NamedTuple):
    began: float
    exit_code: str
    preempted: bool


class _Drain(NamedTuple):
    at: float
    reason: str


@dataclass
class Endings:
    """For one cluster. Each ended job is looked into once."""

    commands: Commands
    config: Mapping[str, str]
    _settled: dict[Sighting, Seen] = field(default_factory=dict)

    def explain(self, sightings: list[Sighting]) -> list[Seen]:
        """What became of jobs that the queue lists, with any hidden cause put in."""
        known = {each: self._settled[each] for each in sightings if each in self._settled}
        fresh = [each for each in sightings if each not in known and self._may_hide(each)]
        facts = self._facts() if fresh else {}
        drains = self._drains() if any(map(_was_cancelled_on_nodes, fresh)) else {}
        for each in fresh:
            if each.job.id in facts:
                known[each] = self._cause(each, facts[each.job.id], drains)
        self._settled = {each: seen for each, seen in known.items() if not seen.state.active}
        return _shared_by_components(sightings, known)

    def explain_forgotten(self, sightings: list[Sighting]) -> list[Seen]:
        """The same for jobs from accounting.

        That does not say whether a script began, so only the drains that Slurm made itself count.
        """
        cancelled = list(filter(_was_cancelled_on_nodes, sightings))
        by_slurm = _made_by_slurm(self._drains()) if cancelled else {}
        refused = {}
        for each in cancelled:
            if refusal := _refusal(each.seen, each.seen.ended or 0, by_slurm):
                refused[each] = refusal
        return _shared_by_components(sightings, refused)

    def _may_hide(self, sighting: Sighting) -> bool:
        if _was_cancelled_on_nodes(sighting):
            return True
        return is_set(self.config, "PreemptType") and sighting.job.state in ("RUNNING", "FAILED")

    def _cause(self, sighting: Sighting, facts: _Facts, drains: Mapping[str, _Drain]) -> Seen:
        seen = sighting.seen
        if facts.preempted:
            # Its steps have had their SIGTERM, so what follows is no fault of the test's.
            return seen._replace(state=JobState.PREEMPTED)
        if seen.state is not JobState.CANCELLED:
            return seen
        if facts.exit_code not in _NEVER_RAN:  # another node's prolog runs at the first step
            return _refusal(seen, facts.began, _made_by_slurm(drains)) or seen
        if refusal := _refusal(seen, facts.began, drains):
            return refusal
        if is_set(self.config, "PrologSlurmctld"):
            why = "it was cancelled before its script began, as when PrologSlurmctld fails"
            return seen._replace(state=JobState.NOT_LAUNCHED, reason=why)
        return seen

    def _facts(self) -> dict[str, _Facts]:
        fields = ("JobArrayID", "StartTime", "exit_code", "PreemptTime")
        rows = self.commands.job_fields(fields, "--me", "--states=all")
        return {
            job_id: _Facts(began=float(began), exit_code=code, preempted=preempted_at.isdecimal())
            for job_id, began, code, preempted_at in rows
            if began.isdecimal()
        }

    def _drains(self) -> dict[str, _Drain]:
        rows = self.commands.sinfo(("%N", "%H", "%E"), "--Node", "--states=drain,down,fail")
        return {name: _Drain(float(at), why) for name, at, why in rows if at.isdecimal()}


def _made_by_slurm(drains: Mapping[str, _Drain]) -> dict[str, _Drain]:
    return {
        name: drain for name, drain in drains.items() if drain.reason.startswith(_DRAINED_BY_SLURM)
    }


def _was_cancelled_on_nodes(sighting: Sighting) -> bool:
    return sighting.seen.state is JobState.CANCELLED and bool(sighting.seen.nodes)


def _refusal(seen: Seen, began: float, drains: Mapping[str, _Drain]) -> Seen | None:
    """The job as refused, if one of its nodes was drained while it had it.

    Slurm cancels a job that it may not requeue, without a word, and drains the node.
    """
    earliest, latest = began - _SLACK, (seen.ended or 0) + _SLACK
    drained = {}
    with suppress(ValueError):
        for name in hostlist.expand(seen.nodes):
            if name in drains and earliest <= drains[name].at <= latest:
                drained[name] = one_line(drains[name].reason, 200)
    if not drained:
        return None
    nodes = hostlist.fold(drained)
    reason = f"{nodes} was drained: {'; '.join(dict.fromkeys(drained.values()))}"
    return seen._replace(state=JobState.REFUSED, reason=reason, nodes=nodes)


def _shared_by_components(
    sightings: Iterable[Sighting], known: Mapping[Sighting, Seen]
) -> list[Seen]:
    """What ends one component of a heterogeneous job is why the others were cancelled."""
    causes = {
        seen.job_id: seen
        for each, seen in known.items()
        if "+" in each.job.id and seen.state in (JobState.REFUSED, JobState.PREEMPTED)
    }
    return [causes.get(each.seen.job_id) or known.get(each, each.seen) for each in sightings]
