"""Asks the scheduler, now and then, about the jobs that the records do not account for."""

import logging
from collections import defaultdict
from concurrent.futures import Future
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from hpcconsole.backends.model import JobState, Seen
from hpcconsole.base.errors import Unreachable
from hpcconsole.engine.drive import sightings, survey
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.holds import Hold
from hpcconsole.engine.drive.leftovers import Leftovers
from hpcconsole.engine.drive.missing import Missing, Slot
from hpcconsole.engine.drive.pending import Pending
from hpcconsole.engine.drive.survey import Question, Survey
from hpcconsole.store import events
from hpcconsole.store.model import Job, Step

# In seconds.
_AFTER_A_SUBMIT = 2
_SHARED_POLL_AGE = 10  # a poll that the console made for its queue serves us, up to this age
_EXIT_CODE_STANDS_AFTER = 10
_SIGNAL_STANDS_AFTER = 120

_log = logging.getLogger(__name__)


class Word(NamedTuple):
    """The scheduler's last word on a step's job."""

    seen: Seen | None = None
    """None if it has nothing to say."""


class _Poll(NamedTuple):
    jobs: list[Job]
    holds: list[Hold]
    future: Future[Survey]


class Watch:
    def __init__(self, context: Context, missing: Missing, leftovers: Leftovers) -> None:
        self._context = context
        self._missing = missing
        self._leftovers = leftovers
        self._pending = Pending(context, leftovers, self._ask_again)
        self._poll: _Poll | None = None
        self._polled = -inf
        """When the last poll that was answered began."""
        self._due: float | None = None
        """None until there has been a poll or a submit. A first poll is due at once."""
        self._gap = 1.0
        self._within = inf
        """How soon after the last poll someone wants the next."""
        self._survey = Survey(-inf, {})
        self._listed: dict[Job, dict[int, Seen]] = {}
        self._asked: dict[Job, None] = {}
        """Jobs to ask about even if none of their steps is still out."""
        self.just_answered = False
        """Whether the last tick took an answer, which the phases before it have yet to see."""

    def submitted(self) -> None:
        """Briefly faster after a submit, but not all through a run that keeps submitting."""
        now = self._context.now()
        if now - self._polled > 10 or self._gap > 16:
            self._gap = _AFTER_A_SUBMIT
            self._due = min(self._due or inf, now + _AFTER_A_SUBMIT)

    def hurry(self, within: float = 1) -> None:
        """Brings the next poll forward, to so many seconds after the last."""
        if "scheduler" in self._context.troubles:
            return
        if self._poll:
            self._within = min(self._within, within)
        elif self._due is not None:
            self._due = min(self._due, max(self._context.now() + 0.2, self._polled + within))

    def word_on(self, step: Step) -> Word | None:
        """For a step that ended oddly. None until the scheduler has had its say."""
        context, job = self._context, step.job
        if not job or not step.exit:
            return Word()
        noticed = context.noticed.setdefault(step, context.now() - 0.1)
        waited, polled_since = context.now() - noticed, self._polled > noticed
        if polled_since and job in self._listed:
            seen = self._listed[job].get(step.task)
            if seen and seen.state is JobState.PENDING and step.job_id:
                seen = self._where_it_ran(step, job)
            state = seen.state if seen else None
            told_to_end = state is JobState.RUNNING and step.exit.stopped
            if not (state is JobState.ENDING or told_to_end):
                return Word(seen)
        # A slow answer is waited for: without it, a node's failure would read as the test's.
        has_tried = polled_since or "scheduler" in context.troubles
        if has_tried and not step.exit.stopped and waited > _EXIT_CODE_STANDS_AFTER:
            return Word()
        if polled_since and waited > _SIGNAL_STANDS_AFTER:
            return Word()
        self._asked[job] = None
        if not self._poll:
            self.hurry(max(1, waited / 3))
        return None

    def _where_it_ran(self, step: Step, job: Job) -> Seen | None:
        """A duplicate that still waits is no sign that the step's own job was requeued."""
        if not job.allocation:
            return self._survey.of_one(job.name, step.job_id, step.task, job.size)
        holds = self._context.holds
        hold = holds[job.allocation]
        whole = self._survey.of_one(hold.allocation.name, step.job_id, 0, 1)
        return sightings.of_job(replace(hold, seen=whole), job, holds.ends.get(job))

    def tick(self) -> None:
        context = self._context
        self.just_answered = False
        if self._poll and self._poll.future.done():
            self._take_answer(self._poll)
            self.just_answered = True
        self._pending.tick()
        if not (context.run.jobs_out or self._asked or context.holds.out()):
            context.troubles.pop("scheduler", None)
        elif not self._poll:
            self._poll_if_due()

    def _ask_again(self, job: Job, within: float) -> None:
        self._asked[job] = None
        self.hurry(within)

    def _poll_if_due(self) -> None:
        context, cluster, now = self._context, self._context.cluster, self._context.now()
        if self._due is None or now >= self._due:
            newer_than = max(now - 0.1, context.began)
        elif cluster.polled_at() > self._polled + 1:
            newer_than = max(now - _SHARED_POLL_AGE, self._polled)
        else:
            return
        wanted = dict.fromkeys(context.run.jobs_out.values()) | self._asked
        jobs = [job for job in wanted if job not in context.submitting]
        shared = {context.holds[job.allocation] for job in jobs if job.allocation}
        holds = [hold for hold in shared.union(context.holds.out()) if not hold.submitting]
        if not (jobs or holds):
            return
        questions = [self._question(job) for job in jobs if not job.allocation]
        for each in (hold.allocation for hold in holds):
            questions.append(Question(each.name, each.id, "job", 1, each.at, frozenset([0])))
        self._gap = min(self._gap * 2, context.run.settings.poll_interval)
        future = context.errands.ask(lambda: survey.take(cluster, questions, newer_than))
        self._poll = _Poll(jobs, holds, future)

    def _question(self, job: Job) -> Question:
        if job in self._asked:
            expected = frozenset(range(job.size))
        else:
            expected = frozenset(t for t in job.live if not self._missing.has_gone(Slot(job, t)))
        return Question(job.name, job.id, job.where, job.size, job.at, expected)

    def _take_answer(self, poll: _Poll) -> None:
        context, within = self._context, self._within
        self._poll, self._within, self._due = None, inf, context.now() + self._gap
        try:
            answer = poll.future.result()
        except Unreachable as error:
            context.troubles["scheduler"] = str(error)
            return
        context.troubles.pop("scheduler", None)
        _log.debug("polled %d jobs in %.2f s", len(poll.jobs), context.now() - answer.began)
        self._survey, self._polled = answer, answer.began
        self._listed = {}
        self._pending.forget_sightings()
        context.seen_pending = {}
        self.hurry(within)
        for hold in poll.holds:
            if hold.since <= answer.began:
                listed = answer.by_task(hold.allocation.name, hold.allocation.id, 1)
                sightings.note(context, hold, listed.get(0), answer.began)
        for job in poll.jobs:
            self._asked.pop(job, None)
            # A poll that began before a job's last submit had ended proves nothing about it.
            if (
                job not in context.submitting
                and context.sent.get(job, context.began) <= answer.began
            ):
                self._listed[job] = self._tasks_of(job, answer)
                self._take_job(job, self._listed[job])
        self._leftovers.find(answer)

    def _tasks_of(self, job: Job, answer: Survey) -> dict[int, Seen]:
        if not job.allocation:
            return answer.by_task(job.name, job.id, job.size)
        holds = self._context.holds
        seen = sightings.of_job(holds[job.allocation], job, holds.ends.get(job))
        return {0: seen} if seen else {}

    def _take_job(self, job: Job, listed: dict[int, Seen]) -> None:
        context = self._context
        if not job.id and listed:
            job_id = next(iter(listed.values())).job_id
            _log.info("found job %s in the queue, as %s", job.name, job_id)
            context.emit(events.Accepted(token=job.token, id=job_id))
        notes: dict[str, list[Step]] = defaultdict(list)
        for task, steps in job.live.items():
            slot, seen = Slot(job, task), listed.get(task)
            if seen is None:
                if self._missing.absent(slot, self._polled):
                    self.hurry(1.5 * job.tries)
            elif not seen.state.active:
                self._missing.ended(slot, seen)
            elif seen.state is not JobState.PENDING:
                self._missing.active(slot)
                self._pending.saw_launched(slot, seen)
                notes[seen.reason] += steps
            elif self._was_requeued(slot):
                self._take_requeue(slot, seen)
            else:
                self._missing.active(slot)
                if not job.allocation:  # whether that can start is not its steps' concern
                    context.seen_pending[job] = self._polled
                    self._pending.saw(slot, seen)
                # A poll from before a step began must not put its old reason back.
                notes[seen.reason] += (step for step in steps if not step.started)
        for reason, waiting in notes.items():
            context.note((step for step in waiting if not step.attempt.cancelling), reason)

    def _take_requeue(self, slot: Slot, seen: Seen) -> None:
        """Or else the job has ended, and what waits is a duplicate, which will run nothing."""
        step = next((step for step in slot.steps if step.started), None)
        own = self._where_it_ran(step, slot.job) if step else seen
        if own is None or not own.state.active:
            self._missing.ended(slot, own)
        else:
            self._missing.requeued(slot, seen)

    def _was_requeued(self, slot: Slot) -> bool:
        """Of a task that the poll lists as pending: whether it had run before that."""
        started = (step for step in slot.steps if step.started)
        noticed = (self._context.noticed.get(step, -inf) for step in started)
        return any(moment < self._polled for moment in noticed) or self._missing.has_gone(slot)
