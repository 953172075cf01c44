"""Asks the scheduler, now and then, about the jobs that the records do not account for."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from hpcconsole.backends.model import JobState, Seen, Target
from hpcconsole.base.errors import Problem, Unreachable
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive import endings
from hpcconsole.engine.drive.context import Context
from hpcconsole.store import events
from hpcconsole.store.model import Job, Step

_SHORT_GRACE = 2.0
Slot = tuple[Job, int]


@dataclass
class _Gone:
    """A task that the scheduler no longer counts as active."""

    due: float
    seen: Seen | None


@dataclass
class Watch:
    context: Context
    lost: list[Job] = field(default_factory=list)
    """Submissions that never arrived, for the dispatcher to send again."""
    _due: float = 0
    _gap: float = 1
    _polled: float = float("-inf")
    _seen: dict[str, list[Seen]] = field(default_factory=dict)
    _listed: dict[Job, dict[int, Seen]] = field(default_factory=dict)
    _gone: dict[Slot, _Gone] = field(default_factory=dict)
    _absent: dict[Slot, float] = field(default_factory=dict)
    _hopeless: set[Slot] = field(default_factory=set)
    _asked: dict[Job, None] = field(default_factory=dict)

    def submitted(self) -> None:
        """Briefly faster after a submit, but not all through a run that keeps submitting."""
        if time.monotonic() - self._polled > 10 or self._gap > 16:
            self._gap = 2
            self._due = min(self._due, time.monotonic() + 2) if self._due else time.monotonic() + 2

    def hurry(self, within: float = 1) -> None:
        if "scheduler" not in self.context.troubles:
            self._due = min(self._due, max(time.monotonic() + 0.2, self._polled + within))

    def tick(self) -> None:
        run, now = self.context.run, time.monotonic()
        # Before the poll, so that a look at the inbox always comes between it and a verdict.
        for slot, gone in list(self._gone.items()):
            if slot[1] not in slot[0].live:
                del self._gone[slot]
            elif gone.due <= now:
                del self._gone[slot]
                endings.job_ended(self.context, *slot, gone.seen)
        if not (run.jobs_out or self._asked):
            self.context.troubles.pop("scheduler", None)
        elif now >= self._due or self.context.cluster.polled_at() > self._polled + 1:
            self._gap = min(self._gap * 2, run.settings.poll_interval)
            try:
                self._poll(max(self._polled, now - 10) if now < self._due else now - 0.1)
                self.context.troubles.pop("scheduler", None)
            except Unreachable as error:
                self.context.troubles["scheduler"] = str(error)
                self._due = time.monotonic() + self._gap

    def word_on(self, step: Step) -> tuple[bool, Seen | None]:
        """Whether the scheduler has had its say on the job of a step that ended oddly, and what."""
        job, now = step.job, time.monotonic()
        if not job or not step.exit:
            return True, None
        noticed = self.context.noticed.setdefault(step, now - 0.1)
        seen = self._listed.get(job, {}).get(step.task)
        unsettled = (JobState.ENDING, JobState.RUNNING) if step.exit.stopped else (JobState.ENDING,)
        if (
            self._polled > noticed
            and job in self._listed
            and not (seen and seen.state in unsettled)
        ):
            return True, seen
        if now - noticed > 10 and not step.exit.stopped:
            return True, None  # it has an exit code of its own, and that stands
        if now - noticed > 120 and self._polled > noticed:
            return True, None
        self._asked[job] = None
        self.hurry(max(1, (now - noticed) / 3))
        return False, None

    def _poll(self, newer_than: float) -> None:
        context, cluster = self.context, self.context.cluster
        jobs = list({**dict.fromkeys(context.run.jobs_out.values()), **self._asked})
        seen: dict[str, list[Seen]] = defaultdict(list)
        began = time.monotonic()
        for where in {job.where for job in jobs}:
            ids = [job.id for job in jobs if job.id and job.where == where]
            for each in cluster.poll(newer_than, ids, where).seen:
                seen[each.name].append(each)
            began = min(began, cluster.polled_at(where))
        self._seen, self._polled = seen, began
        self._due = time.monotonic() + self._gap
        unlisted = [job for job in jobs if job.where == "job" and self._has_unlisted(job)]
        if unlisted:
            since = min(job.at for job in unlisted)
            for each in cluster.backend.recall(
                [Target(job.name, job.id) for job in unlisted], since
            ):
                seen[each.name].append(each)
        self._asked.clear()
        self._listed = {job: self._by_task(job) for job in jobs}
        for job in jobs:
            if time.time() - job.at >= time.monotonic() - began:  # else the poll is the older
                self._judge(job)
        self._cancel_leftovers()

    def _has_unlisted(self, job: Job) -> bool:
        listed = self._by_task(job)
        unlisted = (task for task in job.live if task not in listed)
        return any((job, t) not in self._gone for t in unlisted) or (
            job in self._asked and len(listed) < job.size
        )

    def _by_task(self, job: Job) -> dict[int, Seen]:
        """By name, so a reused id means nothing, and a duplicate counts while it is active."""
        rank = {JobState.RUNNING: 3, JobState.ENDING: 2, JobState.PENDING: 1}
        sightings = sorted(
            self._seen.get(job.name, ()), key=lambda s: (rank.get(s.state, 0), s.job_id == job.id)
        )
        return {task: seen for seen in sightings for task in _tasks(seen, job)}

    def _judge(self, job: Job) -> None:
        context, listed = self.context, self._listed[job]
        if not job.id and listed:
            context.emit(events.Accepted(token=job.token, id=next(iter(listed.values())).job_id))
        notes: dict[str, list[Step]] = defaultdict(list)
        for task, steps in list(job.live.items()):
            slot, seen = (job, task), listed.get(task)
            if seen is None:
                self._judge_absent(slot)
                continue
            self._absent.pop(slot, None)
            if not seen.state.active:
                self._mark_gone(slot, seen)
            elif seen.state is JobState.PENDING and self._was_requeued(job, task):
                self._gone.setdefault(slot, _Gone(time.monotonic() + _SHORT_GRACE, seen))
            else:
                self._gone.pop(slot, None)
                # A poll from before a case began must not put its old reason back.
                current = seen.state is not JobState.PENDING
                notes[seen.reason] += (step for step in steps if current or not step.started)
                if seen.state is JobState.PENDING:
                    self._judge_pending(slot, seen)
        for reason, waiting in notes.items():
            context.note((step for step in waiting if not step.attempt.cancelling), reason)

    def _was_requeued(self, job: Job, task: int) -> bool:
        began = (self.context.noticed.get(s, float("-inf")) for s in job.live[task] if s.started)
        return any(moment < self._polled for moment in began) or (job, task) in self._gone

    def _judge_pending(self, slot: Slot, seen: Seen) -> None:
        planner, steps = self.context.planner, list(slot[0].live[slot[1]])
        if steps[0] is not steps[0].attempt.current:
            return  # the stage before it decides
        try:
            too_large = planner.too_large(steps[0], seen.partition)
            why = too_large or (seen.reason if seen.hopeless else "")
            obstacle = planner.host_obstacle(steps[0].attempt)
        except Problem:
            return
        if why and slot in self._hopeless:  # twice, in case the scheduler was just being changed
            if not too_large and planner.narrow(steps):
                # The next poll finds the job with nothing left to do, and cancels it.
                self.context.emit(events.Returned(keys=[step.key for step in steps]))
                self._asked[slot[0]] = None
                self.hurry()
                return
            obstacle = Verdict(Status.ERROR, causes.NeverRuns(why))
        if why:
            self._hopeless.add(slot)
            self.hurry(2)
        else:
            self._hopeless.discard(slot)
        if obstacle:
            self.context.stopping |= {step.attempt: obstacle for step in steps}

    def _judge_absent(self, slot: Slot) -> None:
        """Absence proves nothing: it takes two polls, and then time for the records to show."""
        job, task = slot
        if job.host and job.host != self.context.cluster.host:
            limit = sum(self.context.planner.program(s).parts[0].time for s in job.live[task])
            if time.time() - job.at < limit + 600:
                return  # a process on another login node cannot be seen from this one
        if slot in self._gone:
            return
        if self._polled - self._absent.setdefault(slot, self._polled) < 1:
            self.hurry(1.5 * job.tries)
        elif job.id or any(step.started for step in job.steps()):
            self._mark_gone(slot, None)
        elif job not in self.lost:
            self.lost.append(job)
            self._absent = {other: at for other, at in self._absent.items() if other[0] is not job}

    def _mark_gone(self, slot: Slot, seen: Seen | None) -> None:
        job, task = slot
        grace: float = self.context.run.settings.output_wait
        if all(step.attempt.cancelling for step in job.live[task]):
            grace = 0
        elif seen and seen.state is not JobState.ENDED:
            # The scheduler's word explains the missing record of one step. Others, in a pack, may
            # have ended in good order, and their records may still be on their way.
            packed = len(job.live[task]) > 1 and seen.state is not JobState.CANCELLED
            grace = min(grace, 10 if packed else _SHORT_GRACE)
        if seen and seen.ended:
            grace -= self.context.cluster.now() - seen.ended - 1
        self._gone.setdefault(slot, _Gone(time.monotonic() + grace, seen))
        self._absent.pop(slot, None)
        self.context.note(job.live[task], "its job has ended; waiting for its records")

    def _cancel_leftovers(self) -> None:
        """Duplicates, requeued jobs and the rest of a broken chain would only hold a place."""
        targets = defaultdict(list)
        for job in self.context.run.jobs.values():
            for seen in self._seen.get(job.name, ()):
                if idle := _in_the_way(seen, job):
                    tasks = idle if job.size > 1 else ()
                    targets[job.where].append(Target(job.name, seen.job_id, tasks))
        for where, batch in targets.items():
            self.context.cluster.backend_for(where).cancel(batch)


def _in_the_way(seen: Seen, job: Job) -> tuple[int, ...]:
    if seen.state is JobState.PENDING:
        return tuple(task for task in _tasks(seen, job) if task not in job.live)
    if seen.state is JobState.REFUSED:  # a scheduler may hold such a job for ever
        return tuple(task for task in _tasks(seen, job) if task in job.live)
    return ()


def _tasks(seen: Seen, job: Job) -> Iterator[int]:
    return chain.from_iterable(seen.tasks or [range(job.size)])
