"""Submits jobs exactly once: the intent is on disk before the scheduler hears of it."""

import sys
import time
from collections.abc import Sequence
from shlex import quote

from hpcconsole.backends.model import Answer, Submitted
from hpcconsole.base.errors import Problem
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.engine.job import script
from hpcconsole.engine.job.script import Submission
from hpcconsole.engine.plan import Task
from hpcconsole.shell import files
from hpcconsole.store import definitions, events
from hpcconsole.store.journal import read_blob
from hpcconsole.store.model import Job, Step

_MOST_TRIES = 6
_CANNOT_WRITE = 73


class Submitter:
    def __init__(self, context: Context, watch: Watch) -> None:
        self._context = context
        self._watch = watch
        self._uploaded: set[str] = set()
        self._window = sys.maxsize
        self._pause = 1.0
        self._paused_until = 0.0

    @property
    def window(self) -> int:
        """How many tasks are worth offering. It narrows when the site's limit refuses some."""
        return 0 if time.monotonic() < self._paused_until else self._window

    def prepare(self, arrays: Sequence[Sequence[Task]]) -> list[Submission]:
        """Writes the scripts and sends what they need. If that does not fit, they end as errors."""
        context, remote = self._context, self._context.run.remote
        jobs = [
            script.write(context.planner, a, chained=bool(_parent(a[0].steps[0]))) for a in arrays
        ]
        attempts = [step.attempt for array in arrays for task in array for step in task.steps]
        uploads: dict[str, bytes | str] = dict(
            job.runner for job in jobs if job.runner.name not in self._uploaded
        )
        for digest in {attempt.definition.files for attempt in attempts} - {""}:
            if (name := f"files/{digest}.tar") not in self._uploaded:
                uploads[name] = definitions.archive_path(context.folder, digest).read_bytes()
        # One mkdir here saves one in each job.
        folders = " ".join(attempt.folder for attempt in attempts)
        scripts = [script.make_folders(remote)]
        scripts += [files.write_script(f"{remote}/{name}", data) for name, data in uploads.items()]
        scripts.append(f"cd {quote(remote)}/work && echo {folders} | xargs mkdir -p")
        for reply in context.cluster.shell.run_all(scripts, 300, shown=[""] * len(scripts)):
            if reply.code:
                context.stopping |= dict.fromkeys(
                    attempts, Verdict(Status.ERROR, causes.CannotWrite(remote, reply.complaint))
                )
                return []
        self._uploaded.update(uploads)
        return jobs

    def send(self, jobs: Sequence[Submission]) -> list[Task]:
        """Returns the tasks that have to wait for room."""
        context = self._context
        batch = []
        arrays = [written.tasks for written in jobs]
        for written, array in zip(jobs, arrays, strict=True):
            shape, parent = array[0].shape, _parent(array[0].steps[0])
            in_process = context.cluster.backend_for(shape.where).name == "local"
            context.emit(
                events.Intended(
                    token=written.token,
                    name=written.name,
                    at=time.time(),
                    size=len(array),
                    script=context.journal.keep(written.script.encode(errors="surrogateescape")),
                    command=written.command,
                    after=parent,
                    packed=any(len(task.steps) > 1 for task in array),
                    where=shape.where,
                    host=context.cluster.host if in_process else "",
                    tasks=[[step.key for step in task.steps] for task in array],
                )
            )
            batch.append((context.run.jobs[written.token], written.script))
        answers = self._submit(batch)
        refused = [t for a, busy in zip(arrays, answers, strict=True) if busy for t in a]
        offered = sum(map(len, arrays))
        if not refused:
            self._window, self._pause = max(self._window, 2 * offered), 1
        elif offered > 1 and len(refused) == offered:
            self._window = offered // 2
        else:
            self._window = max(1, offered - len(refused))
            self._paused_until = time.monotonic() + self._pause
            self._pause = min(self._pause * 2, self._context.run.settings.poll_interval)
        return refused

    def resend_lost(self) -> None:
        """The same script under the same name: if both arrive, the second finds nothing to do."""
        context, batch = self._context, []
        while self._watch.lost:
            job = self._watch.lost.pop()
            if job.id or not job.live or any(step.attempt.cancelling for step in job.steps()):
                continue
            if job.tries >= _MOST_TRIES:
                self._reject(job, causes.SubmitUnanswered(job.tries, job.warning))
                continue
            context.emit(events.Resent(token=job.token))
            text = read_blob(context.folder, job.script).decode(errors="surrogateescape")
            batch.append((job, text))
        if batch:
            self._submit(batch)

    def _submit(self, batch: list[tuple[Job, str]]) -> list[bool]:
        context = self._context
        context.journal.commit()
        scripts = []
        for job, text in batch:
            write = files.write_script(script.script_path(context.run.remote, job.token), text)
            scripts.append(
                f"{{ {write}; }} || exit {_CANNOT_WRITE}\n"
                f"{context.cluster.backend_for(job.where).prelude}\n"
                f'cd {quote(context.run.remote)}; umask "$hc_umask"; hc_after={quote(job.after)}\n'
                f"timeout 100 {job.command}"
            )
        shown = [
            job.command if len(job.command) < 2000 else f"# start {job.name}" for job, _ in batch
        ]
        try:
            replies = context.cluster.shell.run_all(scripts, 120, shown=shown)
        finally:
            self._watch.submitted()
        busy = []
        for (job, _), reply in zip(batch, replies, strict=True):
            answer = context.cluster.backend_for(job.where).parse_submit(reply)
            if reply.code == _CANNOT_WRITE:
                why = f"cannot write to {context.run.remote}: {reply.complaint}"
                answer = Submitted(Answer.REJECTED, message=why)
            self._record(job, answer)
            busy.append(answer.answer is Answer.BUSY)
        return busy

    def _record(self, job: Job, answer: Submitted) -> None:
        context, steps = self._context, list(job.steps())
        if answer.answer is Answer.ACCEPTED:
            context.emit(events.Accepted(token=job.token, id=answer.job_id, warning=answer.message))
        elif answer.answer is Answer.REJECTED:
            if context.planner.narrow(steps):
                context.emit(events.Returned(keys=[step.key for step in steps]))
            else:
                self._reject(
                    job, causes.Rejected(answer.message, self._what_is_too_large(steps[0]))
                )
        elif answer.answer is Answer.BUSY:
            context.emit(events.Returned(keys=[step.key for step in steps]))
            context.note(steps, f"held back: {answer.message}")
        else:
            job.warning = answer.message
            context.note(steps, f"looking for its job after an unclear reply: {answer.message}")
            self._watch.hurry()

    def _reject(self, job: Job, cause: causes.Cause) -> None:
        for step in job.steps():
            later = "" if step is step.attempt.current else step.name
            self._context.stopping[step.attempt] = Verdict(Status.ERROR, cause, later_stage=later)
        self._context.emit(events.Returned(keys=[step.key for step in job.steps()]))

    def _what_is_too_large(self, step: Step) -> str:
        """Newer Slurms refuse such a job at once, without saying what they do not have."""
        planner = self._context.planner
        try:
            return planner.too_large(step, planner.partition(planner.program(step).parts[0]).name)
        except Problem:
            return ""


def _parent(step: Step) -> str:
    """The job to wait for. One that has succeeded may be forgotten, and is not named."""
    before = step.attempt.steps[step.index - 1]
    return before.job.id if step.index and before.job and not before.succeeded else ""
