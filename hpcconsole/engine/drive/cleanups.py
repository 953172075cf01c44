"""Runs the cleanup of a chain that ended between two stages, when none of its jobs is left to."""

import os
import time
from dataclasses import dataclass, field
from shlex import quote

from hpcconsole.backends.model import NAME_PREFIX, Answer, Request
from hpcconsole.base.text import one_line
from hpcconsole.diagnosis import causes
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.job.script import script_path
from hpcconsole.shell import files
from hpcconsole.store.model import Attempt

_LIMIT = 300
_PATIENCE = 20  # seconds; a cancel must not wait for a busy node
_NOT_OWED = 72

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
_LOOK = 'if [[ -e $1.failed ]]; then cat "$1.failed"; else [[ ! -e $1.owed && ! -e $1.undo ]]; fi'


@dataclass
class _Sent:
    job_id: str
    at: float
    looked: float = 0


@dataclass
class Cleanups:
    context: Context
    remarks: dict[Attempt, causes.Cause | None] = field(default_factory=dict)
    """For each attempt that is through here: what went wrong with its cleanup, if anything."""
    _sent: dict[Attempt, _Sent] = field(default_factory=dict)

    def is_through(self, attempt: Attempt) -> bool:
        """Moves the cleanup on, and says whether the attempt can have its verdict."""
        table = attempt.definition.table
        if not (attempt.definition.stages and "cleanup" in table) or attempt in self.remarks:
            return True
        if attempt in self._sent:
            self._look(attempt)
        else:
            self._submit(attempt)
        return attempt in self.remarks

    def _folder(self, attempt: Attempt) -> str:
        return quote(f"{self.context.run.remote}/work/{attempt.folder}")

    def _submit(self, attempt: Attempt) -> None:
        run, planner = self.context.run, self.context.planner
        last = attempt.steps[max(0, attempt.current.index - 1)]
        backend = self.context.cluster.backend_for(planner.specs.of(attempt).where)
        token = os.urandom(5).hex()
        # One process, where that stage's script ran: what it left may lie on that node's own disk.
        wants = planner.program(last).parts[0]
        wants = wants.but(nodes=1, tasks=None, tasks_per_node=None, time=min(wants.time, _LIMIT))
        request = Request(
            f"{NAME_PREFIX}cleanup-{token}", (wants,), run.settings, 1, last.nodes[:1]
        )
        folder, path = self._folder(attempt), script_path(run.remote, token)
        lines = ["#!/bin/bash -p", *backend.directives(request), f"hc_dir={folder}"]
        text = "\n".join([*lines, _JOB.format(limit=_LIMIT)])
        command = backend.submit_command(request, path, f"{run.remote}/jobs/{token}", "")
        script = (
            f"[[ -e {folder}.owed ]] || exit {_NOT_OWED}\n"
            f"{{ {files.write_script(path, text)}; }} || exit\n"
            f"{backend.prelude}\ncd {quote(run.remote)}\ntimeout 100 {command}"
        )
        reply = self.context.cluster.shell.run(script, 120, shown=f"# clean up {attempt.case.id}")
        if reply.code == _NOT_OWED:
            self.remarks[attempt] = None
        elif (answer := backend.parse_submit(reply)).answer is Answer.ACCEPTED:
            self._sent[attempt] = _Sent(answer.job_id, time.monotonic())
        else:
            self.remarks[attempt] = causes.CleanupRejected(
                answer.message, f"{folder}.owed", tuple(request.hosts)
            )

    def _look(self, attempt: Attempt) -> None:
        sent, now = self._sent[attempt], time.monotonic()
        if now - sent.looked < 0.25:
            return
        sent.looked = now
        reply = self.context.cluster.shell.run(f"set -- {self._folder(attempt)}; {_LOOK}", shown="")
        if reply.code == 0:
            failure = one_line(reply.text.strip())
            self.remarks[attempt] = causes.CleanupFailed(failure) if failure else None
        elif now - sent.at > _PATIENCE:
            self.remarks[attempt] = causes.CleanupUnfinished(sent.job_id)
