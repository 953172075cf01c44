"""Gives nodes back once they are done with, and ends allocations."""

import logging
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from math import inf

from hpcconsole.backends.model import JobState, Target
from hpcconsole.backends.steps import Steps
from hpcconsole.base.errors import Problem
from hpcconsole.engine import phases
from hpcconsole.engine.drive.allocations.sharing import Sharer
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.holds import Hold, hosts_of
from hpcconsole.engine.drive.leftovers import Leftovers
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.engine.job import allocation as script
from hpcconsole.store import events
from hpcconsole.store.model import Job

# In seconds.
_FOR_RETESTS = 6  # for which an idle node is kept
_FOR_CASES_TO_COME = 90  # since the allocation last started a step
_FOR_OTHER_JOBS = 1
_AFTER_A_SHRINK, _AFTER_A_REFUSAL = 3, 60
_ENDS_WITHIN = 3  # after it was asked to; then it is cancelled

_log = logging.getLogger(__name__)


class Releaser:
    def __init__(
        self, context: Context, steps: Steps, sharer: Sharer, leftovers: Leftovers, watch: Watch
    ) -> None:
        self._context = context
        self._steps = steps
        self._sharer = sharer
        self._leftovers = leftovers
        self._watch = watch
        self._shrinks: dict[Hold, Future[None]] = {}
        self._shrunk: dict[Hold, float] = {}
        self._refused: set[Hold] = set()
        self._asked_to_end: dict[Hold, float] = {}
        self._awaited: set[str] = set()
        self._awaited_at = -inf
        self._diagnosis: object = None
        self._for_phases: set[str] | None = None

    def release(self, hold: Hold, jobs: Sequence[Job], wanted_by_jobs: Collection[str]) -> None:
        """`jobs` are out in it. The other nodes named are wanted by jobs of their own."""
        allocation, now = hold.allocation, self._context.now()
        if hold.submitting:
            return
        in_use = {node for job in jobs if job.live for node in hosts_of(job)}
        if allocation.abandoned or (allocation.closed and not in_use):
            self._end(hold)
            return
        if not allocation.closed:
            in_use |= allocation.held & self._sharer.wanted_here
        hold.used |= dict.fromkeys(in_use, now)
        spare = self._spare(hold, allocation.held - in_use, wanted_by_jobs)
        host = hold.report.host if hold.report else ""
        # The node that runs its script cannot be given back, nor any before that has begun.
        cannot_shrink = host in spare or (bool(spare) and (not host or hold in self._refused))
        if not in_use and (cannot_shrink or 2 * len(spare) >= len(allocation.held)):
            self._context.emit(events.AllocationChanged(allocation.token, closed=True))
            self._end(hold)
        elif host:
            self._shrink(hold, spare - {host})
        if not allocation.closed:
            self._keep_alive(hold)

    def _keep_alive(self, hold: Hold) -> None:
        """One request is enough for an allocation that has not begun."""
        is_due = self._context.now() > hold.last_request + script.PATIENCE / 3
        if is_due and (hold.report or hold.last_request < hold.since):
            self._sharer.post.say(hold, script.STAY)

    def _spare(self, hold: Hold, idle: set[str], wanted_by_jobs: Collection[str]) -> set[str]:
        context, now = self._context, self._context.now()
        is_through = not (context.run.live or context.run.undiagnosed)
        if not idle or is_through or context.run.cancelled or hold.allocation.closed:
            return idle
        awaited = self._awaited_nodes()
        spare, nearly = set(), set()
        for node in idle:
            used = hold.used.get(node, hold.since)
            if node in context.holds.shunned:
                kept = 0
            elif node in wanted_by_jobs or node in self._sharer.wanted_elsewhere:
                kept = _FOR_OTHER_JOBS
            elif node in awaited:
                kept, used = _FOR_CASES_TO_COME, max(used, hold.last_step)
            else:
                kept = _FOR_RETESTS
            idle_for = now - used
            if idle_for >= kept:
                spare.add(node)
            elif idle_for >= kept / 3 and node not in awaited:
                nearly.add(node)
        return spare | nearly if spare else spare  # Slurm may allow only one shrink

    def _awaited_nodes(self) -> set[str]:
        """By retests and later phases, unless keeping them might keep a job of ours waiting."""
        context = self._context
        if context.now() > self._awaited_at + 1:
            self._awaited_at = context.now()
            seen = (hold.seen for hold in context.holds.out() if not hold.report)
            queued = any(each and each.state is JobState.PENDING for each in seen)
            anywhere = any(not hosts_of(job) for job in context.seen_pending if job.live)
            self._awaited = set() if queued or anywhere else self._for_cases_to_come()
        return self._awaited

    def _for_cases_to_come(self) -> set[str]:
        run = self._context.run
        # Phases change only with a diagnosis, and working them out costs the number of cases.
        if run.diagnosis is not self._diagnosis or self._for_phases is None:
            self._diagnosis, self._for_phases = run.diagnosis, phases.awaited(run)
        in_line = (a for a in run.live if a.case.batch and not a.current.job)
        return self._for_phases.union(*(attempt.hosts for attempt in in_line))

    def _shrink(self, hold: Hold, spare: set[str]) -> None:
        context, allocation, now = self._context, hold.allocation, self._context.now()
        if hold in self._shrinks:
            if not self._shrinks[hold].done():
                return
            self._shrunk[hold] = now
            try:
                self._shrinks.pop(hold).result()
                self._refused.discard(hold)
            except Problem as error:
                _log.warning("allocation %s keeps its nodes: %s", allocation.name, error)
                self._refused.add(hold)
                self._watch.hurry()
        last = self._shrunk.get(hold, -inf)
        if hold.polled > last and (kept := _still_has(hold)):
            context.emit(events.AllocationChanged(allocation.token, kept=kept))
            context.holds.changed = True
        if not spare or now < last + (
            _AFTER_A_REFUSAL if hold in self._refused else _AFTER_A_SHRINK
        ):
            return
        _log.info("giving back %d nodes of allocation %s", len(spare), allocation.name)
        context.emit(events.AllocationChanged(allocation.token, given_back=tuple(sorted(spare))))
        context.journal.commit()  # or a later driver would take them for lost
        context.holds.changed = True
        target, keep = Target(allocation.name, allocation.id), sorted(allocation.held)
        self._shrinks[hold] = context.errands.act(lambda: self._steps.shrink(target, keep))

    def _end(self, hold: Hold) -> None:
        """By itself if it can, so that a step's last words are not cut short."""
        context, allocation, report = self._context, hold.allocation, hold.report
        token, now = allocation.token, context.now()
        if report and not allocation.abandoned:
            if hold not in self._asked_to_end:
                self._asked_to_end[hold] = now
                self._sharer.post.say(hold, script.END)
            if not report.is_ending and now < self._asked_to_end[hold] + _ENDS_WITHIN:
                return
        context.holds.freed |= dict.fromkeys(allocation.held, now)
        context.holds.changed = True
        dismissed = bool(allocation.abandoned) or not (report and report.is_ending)
        context.emit(events.AllocationChanged(token, dismissed=dismissed, over=True))
        if dismissed:
            context.journal.commit()
            self._leftovers.add_allocation(allocation)


def _still_has(hold: Hold) -> tuple[str, ...]:
    """The nodes that were given back, and that the scheduler lists in it all the same."""
    if not hold.listed_nodes or hold.listed_nodes <= hold.allocation.held:
        return ()
    allocation = hold.allocation
    return tuple(sorted(hold.listed_nodes.intersection(allocation.nodes) - allocation.held))
