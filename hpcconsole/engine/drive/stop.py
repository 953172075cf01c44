"""Ends attempts early: on a cancel, at the deadline, or when they can never start."""

import time
from collections import defaultdict
from collections.abc import Iterable
from shlex import quote

from hpcconsole.backends.model import Target
from hpcconsole.base.errors import Problem
from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.watch import Watch
from hpcconsole.store.model import Attempt, Job, Step


class Stopper:
    def __init__(self, context: Context, watch: Watch) -> None:
        self._context = context
        self._watch = watch
        self._signalled: set[Attempt] = set()
        self._deadlines: set[float] = set()
        self._strays: list[Step] = []
        self._retry_at = 0.0

    @property
    def busy(self) -> bool:
        return bool(self._context.stopping or self._strays)

    def consider(self, attempts: Iterable[Attempt]) -> None:
        for attempt in attempts:
            if attempt not in self._context.run.live:
                # The later stages of a chain that has stopped.
                self._strays += [s for s in attempt.steps[attempt.current.index + 1 :] if s.job]
            elif attempt.cancelling and (attempt not in self._signalled or not attempt.current.job):
                self._context.stopping[attempt] = verdict.CANCELLED
            elif attempt.deadline:
                self._deadlines.add(attempt.deadline)

    def tick(self) -> None:
        context = self._context
        if passed := {deadline for deadline in self._deadlines if deadline < time.time()}:
            for attempt in context.run.live:
                if attempt.deadline in passed and not attempt.started and not attempt.current.index:
                    self._context.stopping.setdefault(attempt, self._too_late(attempt))
            self._deadlines -= passed
        if self.busy and time.monotonic() >= self._retry_at:
            try:
                self._stop()
                context.troubles.pop("cancel", None)
            except Problem as error:
                context.troubles["cancel"] = str(error)
                self._retry_at = time.monotonic() + 5

    def _too_late(self, attempt: Attempt) -> Verdict:
        planner, busy = self._context.planner, []
        if attempt.hosts:
            nodes = planner.partition(planner.program(attempt.current).resources, 5).by_name
            busy = [name for name in attempt.hosts if name in nodes and not nodes[name].idle]
        cause = causes.QueuedAtDeadline(bool(attempt.hosts), tuple(busy), attempt.wait_reason)
        return verdict.untested(cause, allowed=self._context.run.options.allow_untested)

    def _stop(self) -> None:
        context = self._context
        wanted = {a: v for a, v in self._context.stopping.items() if a in context.run.live}
        # Claiming a step's log first means that no job can start it, whatever else happens.
        unstarted = [s for a in wanted for s in a.steps if s.job and not (s.started or s.exit)]
        running = {s for a in wanted for s in a.steps if s.started and not s.exit}
        beaten = self._claim(unstarted)
        running |= beaten
        for step in running:
            if wanted.get(step.attempt, verdict.CANCELLED).kind is Kind.UNTESTED:
                del wanted[step.attempt]  # it got in just ahead of the deadline
        self._mark([step for step in running if step.attempt in wanted])
        self._cancel_jobs([s for a in wanted for s in a.steps if not s.exit] + self._strays)
        for attempt, ending in wanted.items():
            self._signalled.add(attempt)
            if attempt.current in running and ending is verdict.CANCELLED:
                self._watch.hurry(2)  # its exit record, or the scheduler, will say when it is over
            elif not attempt.current.exit:
                context.end(attempt, ending)
        self._context.stopping.clear()
        self._strays.clear()

    def _claim(self, steps: list[Step]) -> set[Step]:
        """Returns the steps that a job had claimed first."""
        loop = (
            '[[ -e $key.cancel && ! -s $key.out && $(<"$key.cancel") ]] && continue\n'
            'if [[ -e $key.out ]]; then echo "$key"; continue; fi\n'
            ': >|"$key.cancel"; if : >"$key.out"; then echo ours >|"$key.cancel"\n'
            'elif [[ -e $key.out ]]; then rm -f "$key.cancel"; echo "$key"; fi'
        )
        beaten = set(self._for_each(steps, loop).split())
        return {step for step in steps if step.key in beaten}

    def _mark(self, steps: list[Step]) -> None:
        """A pack that goes on with its other cases looks for this file."""
        self._for_each([s for s in steps if s.job and s.job.packed], ': >|"$key.cancel"')

    def _for_each(self, steps: list[Step], body: str) -> str:
        if not steps:
            return ""
        keys = " ".join(step.key for step in steps)
        script = f"cd {quote(self._context.run.remote)}/out || exit; set -C\n"
        script += f"for key in {keys}; do\n{body}\ndone"
        return self._context.cluster.shell.run(script, 300, shown="").text

    def _cancel_jobs(self, steps: list[Step]) -> None:
        """Only tasks with nothing else left to do."""
        ending = set(steps)
        tasks: dict[Job, set[int]] = defaultdict(set)
        for job, task in {(step.job, step.task) for step in steps if step.job}:
            if ending.issuperset(job.live.get(task, ())):
                tasks[job].add(task)
        targets = defaultdict(list)
        for job, chosen in tasks.items():
            if chosen.issuperset(job.live):
                # By name, which takes any duplicate too, unless the id says which cluster.
                elsewhere = self._context.cluster.backend_for(job.where).is_elsewhere(job.id)
                targets[job.where].append(Target(job.name, job.id if elsewhere else ""))
            elif job.id:
                targets[job.where].append(Target(job.name, job.id, tuple(sorted(chosen))))
        for where, batch in targets.items():
            self._context.cluster.backend_for(where).cancel(batch)
