"""Runs the cleanup of a chain that ended between two stages, when none of its jobs is left to."""

import logging
import os
from concurrent.futures import Future
from shlex import quote

from msgspec import Struct

from hpcconsole.backends.base import Backend
from hpcconsole.backends.model import NAME_PREFIX, Answer, Request
from hpcconsole.base.errors import Unreachable
from hpcconsole.base.text import one_line
from hpcconsole.diagnosis import causes
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.workdir import Launch
from hpcconsole.engine.job.script import script_path
from hpcconsole.shell.protocol import Reply
from hpcconsole.store.model import Attempt

# In seconds.
_LIMIT = 300
_PATIENCE = 20  # a cancel must not wait for a busy node
_LOOK_EVERY = 0.25

# The rename is the claim, so a job that goes in twice runs the cleanup once.
_JOB = """\
mv -- "$hc_dir.owed" "$hc_dir.undo" || exit 0
(umask 077 && : >"$hc_dir.cleanup")
if timeout -k 3 {limit} env -i SSH_AUTH_SOCK="$SSH_AUTH_SOCK" PATH=/usr/bin:/bin \\
    bash "$hc_dir.undo" </dev/null >>"$hc_dir.cleanup" 2>&1; then
    rm -f -- "$hc_dir.undo" "$hc_dir.cleanup"
else
    hc_code=$? hc_said=$(tail -n 1 "$hc_dir.cleanup" | head -c 300)
    echo "exit code $hc_code${{hc_said:+: $hc_said}}" >"$hc_dir.failing"
    mv -- "$hc_dir.failing" "$hc_dir.failed"
fi
"""
_log = logging.getLogger(__name__)


class _Submitting(Struct):
    attempt: Attempt
    backend: Backend
    hosts: tuple[str, ...]
    future: Future[Reply | None]


class _Sent(Struct):
    job_id: str
    at: float
    looked: float = 0


class Cleanups:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._submitting: _Submitting | None = None
        self._sent: dict[Attempt, _Sent] = {}
        self._troubles: dict[Attempt, causes.Cause | None] = {}
        """For each attempt that is through: what went wrong with its cleanup, if anything."""

    def is_through(self, attempt: Attempt) -> bool:
        """Moves the cleanup on, and says whether the attempt can have its verdict."""
        definition = attempt.definition
        if not (definition.stages and "cleanup" in definition.table):
            return True
        if self._submitting and self._submitting.future.done():
            submitting, self._submitting = self._submitting, None
            self._take_answer(submitting)
        if attempt in self._sent:
            self._look(attempt)
        elif attempt not in self._troubles and not self._submitting:
            self._submitting = self._submit(attempt)
        return attempt in self._troubles

    def take_trouble(self, attempt: Attempt) -> causes.Cause | None:
        return self._troubles.pop(attempt, None)

    def _folder(self, attempt: Attempt) -> str:
        return quote(f"{self._context.run.remote}/work/{attempt.folder}")

    def _submit(self, attempt: Attempt) -> _Submitting:
        context, run, planner = self._context, self._context.run, self._context.planner
        last = attempt.steps[max(0, attempt.current.index - 1)]
        backend = context.cluster.backend_for(planner.specs.of(attempt).where)
        token = os.urandom(5).hex()
        # One process, where that stage's script ran: what it left may lie on that node's own disk.
        wants = planner.program(last).parts[0]
        wants = wants.but(nodes=1, tasks=None, tasks_per_node=None, time=min(wants.time, _LIMIT))
        name = f"{NAME_PREFIX}cleanup-{token}"
        request = Request(name, (wants,), run.settings, hosts=last.nodes[:1])
        lines = ["#!/bin/bash -p", *backend.directives(request), f"hc_dir={self._folder(attempt)}"]
        path, log = script_path(run.remote, token), f"{run.remote}/jobs/{token}"
        launch = Launch(
            token=token,
            name=name,
            script="\n".join([*lines, _JOB.format(limit=_LIMIT)]),
            prelude=backend.prelude,
            command=backend.submit_command(request, path, log, ""),
        )
        workdir, folder = context.workdir, attempt.folder
        future = context.errands.act(lambda: workdir.submit_cleanup(launch, folder))
        return _Submitting(attempt, backend, request.hosts, future)

    def _take_answer(self, submitting: _Submitting) -> None:
        attempt = submitting.attempt
        try:
            reply = submitting.future.result()
        except Unreachable:
            return  # it is sent again
        if reply is None:
            self._troubles[attempt] = None
            return
        answer = submitting.backend.parse_submit(reply)
        _log.info("the cleanup of %s: %s %s", attempt.folder, answer.answer, answer.job_id)
        if answer.answer is Answer.ACCEPTED:
            self._sent[attempt] = _Sent(answer.job_id, self._context.now())
        else:
            script = f"{self._folder(attempt)}.owed"
            self._troubles[attempt] = causes.CleanupRejected(
                answer.message, script, submitting.hosts
            )

    def _look(self, attempt: Attempt) -> None:
        sent, now = self._sent[attempt], self._context.now()
        if now - sent.looked < _LOOK_EVERY:
            return
        sent.looked = now
        failure = self._context.workdir.cleanup_outcome(attempt.folder)
        if failure is not None:
            self._troubles[attempt] = causes.CleanupFailed(one_line(failure)) if failure else None
        elif now - sent.at > _PATIENCE:
            self._troubles[attempt] = causes.CleanupUnfinished(sent.job_id)
        else:
            return
        del self._sent[attempt]
