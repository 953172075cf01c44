"""Looks after each allocation: sees its troubles, and gets the unstarted cases out of them."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from hpcconsole.backends.model import JobState, Seen
from hpcconsole.base.errors import Problem
from hpcconsole.engine.drive import sightings
from hpcconsole.engine.drive.allocations.sharing import Sharer
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.holds import Hold, StepEnd, hosts_of
from hpcconsole.engine.drive.partitions import NotYet
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.store import events
from hpcconsole.store.model import Job

# In seconds.
_SILENT_AFTER = 30
_NODE_READY_WITHIN = 60
_STEP_STARTS_WITHIN = 60
_CANCEL_WORKS_WITHIN = 40
_LOOK_AT_NODES_AFTER = 4  # in the queue
_LONGEST_QUEUE = 45

_log = logging.getLogger(__name__)


class Minder:
    def __init__(self, context: Context, watch: Watch, sharer: Sharer) -> None:
        self._context = context
        self._watch = watch
        self._sharer = sharer
        self._appetite = sharer.appetite
        self._looked_at: dict[Job, float] = {}
        self._cancelled: dict[Job, float] = {}
        self._timed: set[Hold] = set()

    def mind(self, hold: Hold, jobs: Sequence[Job]) -> None:
        """`jobs` are those that are out in it."""
        if hold.submitting:
            return
        seen = hold.seen
        if hold.polled > hold.since and not (seen and seen.state.active):
            self._mind_ended(hold, jobs, seen)
            return
        if hold.report:
            self._mind_running(hold, jobs)
        elif not hold.allocation.closed:
            self._mind_starting(hold, jobs)
        for job in jobs:
            if job.live:
                self._mind_job(hold, job)

    def _mind_ended(self, hold: Hold, jobs: Sequence[Job], seen: Seen | None) -> None:
        if seen is None and hold.polled - hold.in_state_since < 1:  # one absence proves nothing
            self._watch.hurry(1.5)
            return
        state = seen.state if seen else None
        _log.info("allocation %s is %s", hold.allocation.name, state or "not listed")
        if not hold.allocation.closed and not (hold.report and state is JobState.ENDED):
            self._appetite.had_a_mishap()
        refusing = sightings.nodes_of(seen) if seen and state is JobState.REFUSED else set()
        self._context.holds.shunned |= refusing
        if state is not JobState.CANCELLED or hold.allocation.dismissed:
            self._take_out([job for job in jobs if refusing.isdisjoint(hosts_of(job))])
        self._change(events.AllocationChanged(hold.allocation.token, closed=True, over=True))

    def _mind_starting(self, hold: Hold, jobs: Sequence[Job]) -> None:
        seen, now = hold.seen, self._context.now()
        self._watch.hurry(max(2, (now - hold.since) / 4))
        if seen is None:
            return
        waited = hold.polled - hold.in_state_since
        if seen.state is JobState.PENDING and self._waits_in_vain(hold, seen, waited):
            self._abandon(hold, jobs, "it did not start")
        elif seen.state is JobState.RUNNING and waited > self._appetite.patience:
            keys = [next(job.steps()).key for job in jobs]
            if not self._context.workdir.claimed(keys):  # else its records are merely late
                self._appetite.was_slow()
                self._abandon(hold, jobs, "a node was slow to start")

    def _waits_in_vain(self, hold: Hold, seen: Seen, waited: float) -> bool:
        if seen.hopeless:
            self._appetite.was_refused(hold.allocation)
            return True
        if waited > _LOOK_AT_NODES_AFTER and self._lacks_a_node(hold):
            self._appetite.had_a_mishap()
            return True
        # Under a limit on jobs or nodes, it gets its turn when another of ours is through.
        if any(other.report for other in self._context.holds.out()):
            hold.in_state_since = hold.polled - min(waited, _LOOK_AT_NODES_AFTER + 1)
        elif waited > _LONGEST_QUEUE:  # smaller and shorter jobs may fit where it does not
            self._appetite.was_refused(hold.allocation)
            self._appetite.had_a_mishap()
            return True
        return False

    def _lacks_a_node(self, hold: Hold) -> bool:
        """Whether one has been taken, or has gone down, since it was chosen."""
        context, allocation = self._context, hold.allocation
        name = allocation.kind[0] or context.run.settings.partition
        with suppress(NotYet, Problem):
            nodes = context.partitions.get(name, context.run.settings.reservation, 5).by_name
            found = [nodes.get(each) for each in allocation.nodes]
            idle = [bool(node and node.idle and not node.unusable) for node in found]
            return any(idle) and not all(idle)  # with none idle, it has probably just started
        return False

    def _mind_running(self, hold: Hold, jobs: Sequence[Job]) -> None:
        context, allocation, report = self._context, hold.allocation, hold.report
        assert report
        now = context.now()
        if hold not in self._timed and hold.began > hold.since:
            self._timed.add(hold)
            if hold.seen and hold.seen.state is JobState.RUNNING:
                self._appetite.began_after(hold.began - hold.in_state_since)
        self._shun(report.cold | allocation.lost)
        if now > hold.opened + _NODE_READY_WITHIN:
            self._shun(report.unready)
        if allocation.abandoned:
            return
        # It tells its age in whole seconds, which can be nearly one too many.
        polled_since = hold.polled > min(hold.opened, hold.began + 1)
        requeued = hold.seen and hold.seen.state is JobState.PENDING and polled_since
        if report.host in allocation.lost or requeued:
            self._appetite.had_a_mishap()
            why = "it was requeued" if requeued else f"its first node, {report.host}, failed"
            self._abandon(hold, jobs, why)
        elif allocation.closed:
            return
        elif report.is_ending:
            self._close(hold, jobs)
        elif report.cold.issuperset(allocation.nodes):
            _log.warning("no step can start here, so each node gets a job of its own")
            self._appetite.give_up()
            self._close(hold, jobs)
        elif self._is_silent(hold):
            _log.warning("%s does not answer for allocation %s", report.host, allocation.name)
            self._appetite.had_a_mishap()
            self._shun([report.host])
            self._close(hold, jobs)

    def _is_silent(self, hold: Hold) -> bool:
        if hold.asked is None:
            return False
        if hold.seen and hold.seen.state is JobState.RUNNING and hold.seen.reason:  # suspended
            hold.asked = None
            return False
        if self._context.now() < max(hold.asked, hold.opened) + _SILENT_AFTER:
            return False
        self._watch.hurry()
        return hold.polled > hold.asked + _SILENT_AFTER

    def _mind_job(self, hold: Hold, job: Job) -> None:
        context, now, hosts = self._context, self._context.now(), hosts_of(job)
        end = context.holds.ends.get(job)
        if end and end.noticed > self._looked_at.get(job, 0):
            self._looked_at[job] = end.noticed
            self._take_ended(job, end)
        elif end:
            return
        elif all(step.attempt.cancelling for step in job.steps()):
            if now > self._cancelled.setdefault(job, now) + _CANCEL_WORKS_WITHIN:
                context.holds.ends[job] = StepEnd("dropped", now)
                self._shun(hosts)
        elif not job.began and not hold.allocation.closed:
            since = max(hold.opened, self._sharer.post.sent.get(job, now))
            if now > max(since, self._looked_at.get(job, 0)) + _STEP_STARTS_WITHIN:
                self._looked_at[job] = now
                if self._take_out([job]):
                    self._shun(hosts)  # giving them back ends the step, should it ever start

    def _take_ended(self, job: Job, end: StepEnd) -> None:
        """Its step is gone, and some of its cases have no exit record yet."""
        steps, first = list(job.steps()), hosts_of(job)[0]
        if self._take_out([job]) and end.fate != "unready":
            _log.warning("the step of job %s did not start on %s", job.name, first)
            self._sharer.fitness.turned_back.update(steps)
        if job.live:
            self._watch.hurry()

    def _take_out(self, jobs: Sequence[Job]) -> bool:
        """Hands back the jobs that have not begun. Returns whether there were any."""
        context = self._context
        fresh = [job for job in jobs if job.live and not job.began]
        claimed = context.workdir.claimed([step.key for job in fresh for step in job.steps()])
        untouched = [
            job
            for job in fresh
            if all(
                step.key not in claimed or context.is_being_stopped(step) for step in job.steps()
            )
        ]
        steps = [step for job in untouched for step in job.steps()]
        context.hand_back([step for step in steps if not context.is_being_stopped(step)])
        return bool(untouched)

    def _shun(self, nodes: Sequence[str] | frozenset[str]) -> None:
        holds = self._context.holds
        if not holds.shunned.issuperset(nodes):
            holds.shunned.update(nodes)
            holds.changed = True

    def _close(self, hold: Hold, jobs: Sequence[Job]) -> None:
        """What is running in it goes on."""
        self._take_out(jobs)
        self._change(events.AllocationChanged(hold.allocation.token, closed=True))

    def _abandon(self, hold: Hold, jobs: Sequence[Job], why: str) -> None:
        _log.info("giving up allocation %s: %s", hold.allocation.name, why)
        self._take_out(jobs)
        self._change(events.AllocationChanged(hold.allocation.token, closed=True, abandoned=why))
        self._watch.hurry()

    def _change(self, event: events.AllocationChanged) -> None:
        context = self._context
        held = context.run.allocations[event.token].held
        context.holds.freed |= dict.fromkeys(held, context.now())
        context.holds.changed = True
        context.emit(event)
