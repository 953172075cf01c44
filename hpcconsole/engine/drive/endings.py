"""What a job's end means for the steps that did not end by themselves."""

from hpcconsole.backends.model import JobState, Seen
from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.survey import job_number
from hpcconsole.store.model import Job, Step

OUT_OF_MEMORY = Verdict(Status.FAILED, causes.OutOfMemory())
_NOT_ITS_FAULT = (JobState.NODE_FAIL, JobState.PREEMPTED, JobState.PENDING, JobState.CUT_OFF)


def job_ended(context: Context, job: Job, task: int, seen: Seen | None) -> None:
    """Ends the task's steps, or gives those that it never started one more chance."""
    steps = [step for step in job.live[task] if step is step.attempt.current]
    again: dict[Step, None] = {}
    if _is_worth_another(job, task, seen):
        untried = [s for s in steps if not (s.started or s.returns or context.is_being_stopped(s))]
        # A step that was claimed can never start again, and a pack that began with it would
        # take itself for a duplicate.
        claimed = context.workdir.claimed([step.key for step in untried])
        again = {step: None for step in untried if step.key not in claimed}
    for step in steps:
        if step not in again:
            context.end(step.attempt, _verdict(context, step, seen), seen.nodes if seen else "")
    context.hand_back(again, counted=True)


def _is_worth_another(job: Job, task: int, seen: Seen | None) -> bool:
    state = seen.state if seen else None
    if job.after and state in (None, JobState.NOT_LAUNCHED):
        return True  # the scheduler may have forgotten the job that it waited for
    if job.after and state is JobState.CANCELLED and _waited_for_a_duplicate(job, task):
        return True
    # A job that never got going at all would most likely do the same again.
    return state in _NOT_ITS_FAULT or (task in job.began and state is not JobState.CANCELLED)


def _waited_for_a_duplicate(job: Job, task: int) -> bool:
    """The scheduler drops a stage if the job before it fails, even a copy that did no work."""
    step = next(iter(job.live[task]))
    ran_in = step.attempt.steps[step.index - 1].job_id
    return bool(ran_in) and job_number(ran_in) != job_number(job.after)


def _verdict(context: Context, step: Step, seen: Seen | None) -> Verdict:
    ours = context.stopping.get(step.attempt)
    if ours and not step.started:  # a poll saw our own cancel before its answer was back
        return ours
    return by_scheduler(context, step, seen) or _unexplained(context, step, seen)


def by_scheduler(context: Context, step: Step, seen: Seen | None) -> Verdict | None:
    """The verdict, if the scheduler ended the step's job."""
    if step.attempt.cancelling:
        return verdict.CANCELLED
    if seen is None:
        return None
    if seen.state is JobState.CANCELLED:
        ours = step.attempt.stopping
        if ours and ours.kind is not causes.Kind.UNTESTED:  # a deadline spares what has begun
            return ours
        return Verdict(Status.CANCELLED, causes.CancelledOutside(step.shown_job))
    if seen.state is JobState.TIMEOUT:
        return _out_of_time(context, step, seen)
    if seen.state is JobState.OUT_OF_MEMORY and step.started:
        return OUT_OF_MEMORY
    cause = _interruption(step, seen)
    return Verdict(Status.ERROR, cause) if cause else None


def spoilt_as_a_step(context: Context, step: Step, found: Verdict, output: bytes) -> Verdict | None:
    """The verdict of a case that might have passed in a job of its own."""
    if found.status is Status.PASSED or not (step.job and step.job.allocation):
        return None
    steps = context.cluster.backend.steps()
    if not (steps and steps.were_in_the_way(output)):
        return None
    return Verdict(Status.ERROR, causes.CutOff(step.shown_job, as_a_step=True))


def _interruption(step: Step, seen: Seen) -> causes.Cause | None:
    job = step.shown_job
    match seen.state:
        case JobState.NODE_FAIL:
            return causes.NodeDied(job, seen.nodes or ",".join(step.nodes))
        case JobState.CUT_OFF:
            return causes.CutOff(job, seen.reason)
        case JobState.PREEMPTED:
            return causes.Preempted(job)
        case JobState.REFUSED:
            return causes.Refused(job, seen.reason)
        case JobState.NOT_LAUNCHED if seen.reason:
            return causes.NeverStarted(job, seen.reason)
        case JobState.PENDING:
            return causes.Requeued(job)
    return None


def _out_of_time(context: Context, step: Step, seen: Seen) -> Verdict:
    limit = context.planner.program(step).parts[0].time
    ended = step.exit.at if step.exit else (seen.ended or context.cluster.now())
    if context.planner.specs.of(step.attempt).build:  # only its record tells how long that took
        if step.started and step.exit and ended - step.started - step.exit.building >= limit:
            return verdict.timed_out(limit)
    elif step.started and ended - step.started >= _fair_share(context, step, limit):
        return verdict.timed_out(limit)
    return Verdict(Status.ERROR, causes.JobOutOfTime(step.shown_job))


def _fair_share(context: Context, step: Step, limit: int) -> float:
    """How long a step must have run for its job's timeout to count as its own."""
    if step.job and step.job.packed:
        return limit
    return limit / 2 if context.run.settings.setup else 0  # a slow setup takes from its time


def _unexplained(context: Context, step: Step, seen: Seen | None) -> Verdict:
    job = step.shown_job
    if seen is None:
        return Verdict(Status.ERROR, causes.Lost(job))
    if step.started:
        return Verdict(Status.ERROR, causes.Killed(job))
    return Verdict(Status.ERROR, causes.NoRecord(job, seen.nodes, context.run.settings.workdir))
