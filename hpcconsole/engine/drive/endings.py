"""What a job's end means for the steps that did not end by themselves."""

from hpcconsole.backends.model import JobState, Seen
from hpcconsole.diagnosis import verdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.engine.drive.context import Context
from hpcconsole.store import events
from hpcconsole.store.model import Job, Step

OUT_OF_MEMORY = Verdict(Status.FAILED, "it ran past its memory limit")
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
    job, limit = f"job {step.shown_job}", context.planner.program(step).parts[0].time
    match seen.state:
        case JobState.CANCELLED:
            return Verdict(Status.CANCELLED, f"{job} was cancelled outside hpcconsole")
        case JobState.TIMEOUT:
            ended = step.exit.at if step.exit else seen.ended or context.cluster.now()
            if step.started and ended - step.started >= _fair_share(context, step, limit):
                return verdict.timed_out(limit)
            return _by_the_site(f"{job} ran out of time before this case had had its own")
        case JobState.OUT_OF_MEMORY if step.started:
            return OUT_OF_MEMORY
        case JobState.NODE_FAIL:
            reason = f"a node failed under {job} ({seen.nodes or ','.join(step.nodes)})"
            return Verdict(Status.ERROR, reason, verdict.NODE_FAILURE)
        case JobState.PREEMPTED:
            return _by_the_site(f"{job} was preempted")
        case JobState.REFUSED:
            reason = f"{job} was not let onto its node: {seen.reason}"
            return Verdict(Status.ERROR, reason, verdict.REFUSED)
        case JobState.NOT_LAUNCHED if seen.reason:
            return _by_the_site(f"{job} never started: {seen.reason}")
        case JobState.PENDING:
            return _by_the_site(f"{job} was interrupted and requeued")
    return None


def _fair_share(context: Context, step: Step, limit: int) -> float:
    """How long a step must have run for its job's timeout to count as its own."""
    if step.job and step.job.packed:
        return limit
    return limit / 2 if context.run.settings.setup else 0  # a slow setup takes from its time


def _by_the_site(reason: str) -> Verdict:
    return Verdict(Status.ERROR, reason, verdict.SITE)


def _unexplained(context: Context, step: Step, seen: Seen | None) -> Verdict:
    job = f"job {step.shown_job}"
    if seen is None:
        return Verdict(Status.ERROR, f"lost: {job} left the queue with no exit record")
    if step.started:
        return Verdict(Status.ERROR, f"{job} was killed, or could not write its exit record")
    workdir = context.run.settings.workdir
    where = seen.nodes or "the compute nodes"
    return Verdict(Status.ERROR, f"{job} ended with no record; can {where} write to {workdir}?")
