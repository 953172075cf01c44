"""Keeps statuses, counts and what each job has yet to finish in step with the events."""

from hpcconsole.diagnosis.status import Status
from hpcconsole.store.contents import Contents
from hpcconsole.store.model import Attempt, CaseRun, Job, Step

# Going through the enum is slow enough to show in the replay of a large run.
_WAITING, _QUEUED, _RUNNING = Status.WAITING, Status.QUEUED, Status.RUNNING


def changed(run: Contents, attempt: Attempt) -> None:
    """Brings its status and the counts up to date, and tells the listener."""
    if attempt in run.live:
        step = attempt.current
        if step.started or step.exit:
            attempt.status = _RUNNING
        else:
            attempt.status = _QUEUED if step.job else _WAITING
    if attempt.status is not attempt.case.status or attempt.finding:
        recount(run, attempt.case)
    if run.on_change:
        run.on_change(attempt)


def recount(run: Contents, case: CaseRun) -> None:
    last = case.attempts[-1]
    before, case.status = case.status, (last.finding or last).status
    if case.status is not before and not case.retest:
        run.counts[case.status] += 1
        run.counts[before] -= 1


def attach(run: Contents, step: Step, job: Job, task: int) -> None:
    release(run, step)
    step.job, step.task = job, task
    job.live.setdefault(task, {})[step] = None
    run.jobs_out[job.token] = job


def release(run: Contents, step: Step) -> None:
    """Takes the step out of what its job has yet to finish."""
    if (job := step.job) and step in job.live.get(step.task, ()):
        del job.live[step.task][step]
        if not job.live[step.task]:
            del job.live[step.task]
        if not job.live:
            del run.jobs_out[job.token]
