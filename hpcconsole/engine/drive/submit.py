"""Submits jobs exactly once: the intent is on disk before the scheduler hears of it."""

import logging
import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future

from msgspec import Struct

from hpcconsole.backends.model import Answer, Submitted
from hpcconsole.base.errors import Problem, Unreachable
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.partitions import NotYet
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.engine.drive.workdir import CANNOT_WRITE, Launch
from hpcconsole.engine.job import script
from hpcconsole.engine.job.script import Submission
from hpcconsole.engine.plan import Task
from hpcconsole.shell.protocol import Reply
from hpcconsole.store import definitions, events
from hpcconsole.store.journal import read_blob
from hpcconsole.store.model import Job, Step

_MOST_TRIES = 6
_log = logging.getLogger(__name__)


class _Batch(Struct):
    """The jobs of one round trip."""

    jobs: list[Job]
    future: Future[list[Reply]]
    tasks: dict[Job, Sequence[Task]] = {}
    """Empty for jobs that are sent again."""


class Submitter:
    """One batch is under way at a time, since its answers say how large the next can be."""

    def __init__(self, context: Context, watch: Watch) -> None:
        self._context = context
        self._watch = watch
        self._uploaded: set[str] = set()
        self._batch: _Batch | None = None
        self._rejected: deque[tuple[Job, str]] = deque()
        """With the scheduler's words, until the nodes have been read to explain them."""
        self._refused: list[Task] = []
        self._unclear_replies: dict[Job, str] = {}
        self._window = sys.maxsize
        self._pause = 1.0
        self._paused_until = 0.0

    @property
    def window(self) -> int:
        """How many tasks are worth offering now. It narrows when the site's limit refuses some."""
        if self._batch or self._context.now() < self._paused_until:
            return 0
        return self._window

    def prepare(
        self, arrays: Sequence[Sequence[Task]], *, as_steps: bool = False
    ) -> list[Submission]:
        """Writes the scripts and sends what they need. If that does not fit, they end as errors."""
        context = self._context
        jobs = [
            script.write(context.planner, array, chained=bool(_parent(array)), as_step=as_steps)
            for array in arrays
        ]
        attempts = [step.attempt for array in arrays for task in array for step in task.steps]
        uploads: dict[str, bytes | str] = {
            job.runner.name: job.runner.text
            for job in jobs
            if job.runner.name not in self._uploaded
        }
        for digest in {attempt.definition.files for attempt in attempts} - {""}:
            if (name := f"files/{digest}.tar") in self._uploaded:
                continue
            if packed := definitions.stored_archive(context.folder, digest):
                uploads[name] = packed
            else:  # the cluster may have it still; if not, just the cases that need it say so
                _log.warning("the run's copy of %s is damaged", name)
        if complaint := context.workdir.prepare(uploads):
            _log.warning("cannot write to %s: %s", context.run.remote, complaint)
            error = Verdict(Status.ERROR, causes.CannotWrite(context.run.remote, complaint))
            context.stopping |= dict.fromkeys(attempts, error)
            return []
        self._uploaded.update(uploads)
        return jobs

    def send(self, submissions: Sequence[Submission]) -> None:
        jobs = list(map(self._intend, submissions))
        batch = self._launch(
            {job: each.script for job, each in zip(jobs, submissions, strict=True)}
        )
        batch.tasks = {job: each.tasks for job, each in zip(jobs, submissions, strict=True)}

    def send_again(self, never_arrived: dict[Job, None]) -> None:
        """Takes these jobs. The script and name stay, so a second copy finds nothing to do."""
        if self._batch:
            return
        context, scripts = self._context, {}
        for job in never_arrived:
            found = job.id or job.began
            if found or all(map(context.is_being_stopped, job.steps())):
                continue
            if job.tries >= _MOST_TRIES:
                reply = self._unclear_replies.get(job, "")
                self._give_up(job, causes.SubmitUnanswered(job.tries, reply))
                continue
            _log.info("two polls have missed job %s, so it is sent again", job.name)
            try:
                stored = read_blob(context.folder, job.script)
            except OSError as error:
                _log.warning("its script is lost, so its cases go into a new job: %s", error)
                context.hand_back(list(job.steps()))
                continue
            context.emit(events.Resent(token=job.token))
            scripts[job] = stored.decode(errors="surrogateescape")
        never_arrived.clear()
        if scripts:
            self._launch(scripts)

    def take_answers(self) -> bool:
        """Whether a batch has come back."""
        batch = self._batch
        came_back = False
        if batch and batch.future.done():
            self._batch, came_back = None, True
            self._take_batch(batch)
        self._explain_rejections()
        return came_back

    def take_refused(self) -> list[Task]:
        """The tasks that a limit has turned away since the last call."""
        refused, self._refused = self._refused, []
        return refused

    def _intend(self, submission: Submission) -> Job:
        context, tasks = self._context, submission.tasks
        where = tasks[0].shape.where
        is_a_process = context.cluster.backend_for(where).name == "local"
        context.emit(
            events.Intended(
                token=submission.token,
                name=submission.name,
                at=context.clock.wall(),
                size=len(tasks),
                script=context.journal.keep(submission.script.encode(errors="surrogateescape")),
                command=submission.command,
                after=_parent(tasks),
                packed=any(len(task.steps) > 1 for task in tasks),
                where=where,
                host=context.cluster.host if is_a_process else "",
                tasks=[[step.key for step in task.steps] for task in tasks],
            )
        )
        return context.run.jobs[submission.token]

    def _launch(self, scripts: dict[Job, str]) -> _Batch:
        context, workdir = self._context, self._context.workdir
        context.journal.commit()
        launches = [
            Launch(
                token=job.token,
                name=job.name,
                script=text,
                prelude=context.cluster.backend_for(job.where).prelude,
                command=job.command,
                after=job.after,
            )
            for job, text in scripts.items()
        ]
        context.submitting.update(scripts)
        self._batch = _Batch(list(scripts), context.errands.act(lambda: workdir.submit(launches)))
        return self._batch

    def _take_batch(self, batch: _Batch) -> None:
        context = self._context
        context.submitting.difference_update(batch.jobs)
        context.sent |= dict.fromkeys(batch.jobs, context.now())
        self._watch.submitted()
        try:
            answers = list(map(self._parse, batch.jobs, batch.future.result()))
        except Unreachable as error:
            answers = [Submitted(Answer.UNCLEAR, message=str(error))] * len(batch.jobs)
        refused: list[Task] = []
        for job, answer in zip(batch.jobs, answers, strict=True):
            self._take_answer(job, answer)
            if answer.answer is Answer.BUSY:
                refused += batch.tasks.get(job, ())
        self._refused += refused
        if batch.tasks:
            self._adjust_window(offered=sum(map(len, batch.tasks.values())), refused=len(refused))

    def _parse(self, job: Job, reply: Reply) -> Submitted:
        if reply.code == CANNOT_WRITE:
            why = f"cannot write to {self._context.run.remote}: {reply.complaint}"
            return Submitted(Answer.REJECTED, message=why)
        return self._context.cluster.backend_for(job.where).parse_submit(reply)

    def _take_answer(self, job: Job, answer: Submitted) -> None:
        context, steps = self._context, list(job.steps())
        _log.info("job %s of %d tasks: %s %s", job.name, job.size, answer.answer, answer.job_id)
        if answer.answer is Answer.ACCEPTED:
            context.emit(events.Accepted(token=job.token, id=answer.job_id, warning=answer.message))
        elif job.began or not steps:
            pass  # its records have shown that a copy got in, or it has nothing left to run
        elif answer.answer is Answer.BUSY:
            context.hand_back(steps)
            context.note(steps, f"held back: {answer.message}")
        elif answer.answer is Answer.UNCLEAR:
            self._unclear_replies[job] = answer.message
            context.note(steps, f"looking for its job after an unclear reply: {answer.message}")
            self._watch.hurry()
        elif context.planner.narrow(steps):
            context.hand_back(steps)
        else:
            context.submitting.add(job)  # so that no poll takes it for lost meanwhile
            self._rejected.append((job, answer.message))

    def _adjust_window(self, *, offered: int, refused: int) -> None:
        if not refused:
            self._window, self._pause = max(self._window, 2 * offered), 1
        elif refused == offered and offered > 1:
            self._window = offered // 2
        else:  # the queue is as full as the site allows
            self._window = max(1, offered - refused)
            self._paused_until = self._context.now() + self._pause
            self._pause = min(self._pause * 2, self._context.run.settings.poll_interval)

    def _explain_rejections(self) -> None:
        while self._rejected:
            job, reply = self._rejected[0]
            step = next(job.steps(), None)
            try:
                too_large = self._what_is_too_large(step) if step else ""
            except NotYet:
                return
            self._rejected.popleft()
            self._context.submitting.remove(job)
            self._give_up(job, causes.Rejected(reply, too_large))

    def _what_is_too_large(self, step: Step) -> str:
        """Newer Slurms refuse such a job at once, without saying what they do not have."""
        planner = self._context.planner
        try:
            return planner.too_large(step, planner.partition(planner.program(step).parts[0]).name)
        except Problem:
            return ""

    def _give_up(self, job: Job, cause: causes.Cause) -> None:
        _log.info("giving up on job %s: %s", job.name, type(cause).__name__)
        steps = [step for step in job.steps() if not step.started]
        for step in steps:
            later = "" if step is step.attempt.current else step.name
            error = Verdict(Status.ERROR, cause, later_stage=later)
            self._context.stopping.setdefault(step.attempt, error)
        self._context.hand_back(steps)


def _parent(tasks: Sequence[Task]) -> str:
    """The id of the job to wait for. One that has succeeded may be forgotten, and is not named."""
    step = tasks[0].steps[0]
    if not step.index:
        return ""
    before = step.attempt.steps[step.index - 1]
    return before.job.id if before.job and not before.succeeded else ""
