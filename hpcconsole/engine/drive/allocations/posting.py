"""Sends requests to allocations, through the work directory. Any may be sent twice."""

import logging
import os
from collections.abc import Mapping, Sequence

from hpcconsole.backends.model import Node
from hpcconsole.backends.steps import Steps
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.holds import Hold
from hpcconsole.engine.job import allocation, script
from hpcconsole.engine.job.script import Submission
from hpcconsole.store import events
from hpcconsole.store.journal import read_blob
from hpcconsole.store.model import Job

_log = logging.getLogger(__name__)


class Post:
    def __init__(self, context: Context, steps: Steps) -> None:
        self._context = context
        self._steps = steps
        # An earlier driver may have died before it sent these, or after it read of their end.
        self._unsent: dict[Job, str | None] = {
            job: None for job in context.run.jobs_out.values() if job.allocation
        }
        """With its script, unless that has to be read back."""
        self._words: dict[Hold, str] = {}
        self.sent: dict[Job, float] = {}

    @property
    def busy(self) -> bool:
        return bool(self._unsent or self._words)

    def start(self, hold: Hold, submission: Submission, nodes: Sequence[Node]) -> None:
        """Stores the intent. `flush` sends it."""
        context, (task,) = self._context, submission.tasks
        arguments = self._steps.arguments(task.shape.parts[0], nodes, hold.allocation.gpus)
        context.emit(
            events.Intended(
                token=submission.token,
                name=submission.name,
                at=context.clock.wall(),
                size=1,
                script=context.journal.keep(submission.script.encode(errors="surrogateescape")),
                command=allocation.step_request(submission.token, task.shape.hosts, arguments),
                packed=len(task.steps) > 1,
                tasks=[[step.key for step in task.steps]],
                allocation=hold.allocation.token,
                hosts=task.shape.hosts,
            )
        )
        job = context.run.jobs[submission.token]
        context.sent[job] = context.now()
        self._unsent[job] = submission.script

    def say(self, hold: Hold, request: str) -> None:
        self._words[hold] = request

    def flush(self) -> None:
        """Raises Unreachable, and then tries again at the next call."""
        if not self.busy:
            return
        context = self._context
        context.journal.commit()
        scripts: dict[str, str] = {}
        requests: dict[str, list[str]] = {}
        for job, text in self._unsent.items():
            if job.live and not context.run.allocations[job.allocation].over:
                if not job.began:
                    scripts[script.script_name(job.token)] = text or self._stored_script(job)
                requests.setdefault(job.allocation, []).append(job.command)
        for hold, request in self._words.items():
            requests.setdefault(hold.allocation.token, []).append(request)
        if complaint := context.workdir.post(scripts, _as_files(requests)):
            _log.warning("cannot write to %s: %s", context.run.remote, complaint)
        now = context.now()
        self.sent |= dict.fromkeys(self._unsent, now)
        for hold in self._words:
            hold.last_request = now
            hold.asked = hold.asked or now
        self._unsent, self._words = {}, {}

    def _stored_script(self, job: Job) -> str:
        try:
            return read_blob(self._context.folder, job.script).decode(errors="surrogateescape")
        except OSError as error:  # its step ends at once, and its cases go into another job
            _log.warning("the script of job %s is lost: %s", job.name, error)
            return "exit 1\n"


def _as_files(requests: Mapping[str, Sequence[str]]) -> dict[str, str]:
    name = os.urandom(5).hex()
    return {
        f"{allocation.folder(token)}/requests/{name}.sh": "\n".join([*lines, ""])
        for token, lines in requests.items()
    }
