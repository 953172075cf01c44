"""What a job's end means for the steps that did not end by themselves."""

from hpcconsole.backends.model import JobState, Seen
from hpcconsole.diagnosis import causes, verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.context import Context
from hpcconsole.store import events
from hpcconsole.store.model import Job, Step

OUT_OF_MEMORY = Verdict(Status.FAILED, causes.OutOfMemory())
_NOT_ITS_FAULT = (JobState.NODE_FAIL, JobState.PREEMPTED, JobState.PENDING)


def job_ended(context: Context, job: Job, task: int, seen: Seen | None) -> None:
    state = seen.state if seen else None
    steps = [step for step in job.live[task] if step is step.attempt.current]
    # A job that never got going at all would most likely do the same again.
    worth_another = state in _NOT_ITS_FAULT or (task in job.began and state != JobState.CANCELLED)
    if job.after and state in (None, JobState.NOT_LAUNCHED):
        worth_another = True  # the scheduler may have forgotten the job that it waited for
    again = []
    for step in steps:
        if worth_another and not (step.started or step.returns or step.attempt.cancelling):
            again.append(step.key)
        else:
            ending = by_scheduler(context, step, seen) or _unexplained(context, step, seen)
            context.end(step.attempt, ending, seen.nodes if seen else "")
    if again:
        context.emit(events.Returned(keys=again, counted=True))


def by_scheduler(context: Context, step: Step, seen: Seen | None) -> Verdict | None:
    """The verdict, if the scheduler ended the step's job."""
    if step.attempt.cancelling:
        return verdict.CANCELLED
    if seen is None:
        return None
    job, limit = step.shown_job, context.planner.program(step).parts[0].time
    match seen.state:
        case JobState.CANCELLED:
            return Verdict(Status.CANCELLED, causes.CancelledOutside(job))
        case JobState.TIMEOUT:
            ended = step.exit.at if step.exit else seen.ended or context.cluster.now()
            if step.started and ended - step.started >= _fair_share(context, step, limit):
                return verdict.timed_out(limit)
            return Verdict(Status.ERROR, causes.JobOutOfTime(job))
        case JobState.OUT_OF_MEMORY if step.started:
            return OUT_OF_MEMORY
        case JobState.NODE_FAIL:
            return Verdict(Status.ERROR, causes.NodeDied(job, seen.nodes or ",".join(step.nodes)))
        case JobState.PREEMPTED:
            return Verdict(Status.ERROR, causes.Preempted(job))
        case JobState.REFUSED:
            return Verdict(Status.ERROR, causes.Refused(job, seen.reason))
        case JobState.NOT_LAUNCHED if seen.reason:
            return Verdict(Status.ERROR, causes.NeverStarted(job, seen.reason))
        case JobState.PENDING:
            return Verdict(Status.ERROR, causes.Requeued(job))
    return None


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
