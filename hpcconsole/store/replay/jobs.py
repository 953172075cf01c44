"""What the events about jobs, and about the driver that follows them, do to a run."""

from msgspec.structs import asdict

from hpcconsole.store import events
from hpcconsole.store.contents import Contents
from hpcconsole.store.model import Allocation, Job
from hpcconsole.store.replay import progress


def on_intended(run: Contents, event: events.Intended) -> None:
    fields = asdict(event)
    del fields["tasks"]
    job = run.jobs[event.token] = Job(**fields)
    if allocation := run.allocations.get(job.allocation):
        job.id, job.warning = allocation.id, allocation.warning
    for task, keys in enumerate(event.tasks):
        for key in keys:
            step = run.steps[key]
            progress.attach(run, step, job, task)
            step.attempt.wait_reason = ""
            progress.changed(run, step.attempt)


def on_allocating(run: Contents, event: events.Allocating) -> None:
    run.allocations[event.token] = Allocation(**asdict(event), held=set(event.nodes))


def on_allocation_changed(run: Contents, event: events.AllocationChanged) -> None:
    allocation = run.allocations[event.token]
    allocation.held.difference_update(event.given_back, event.lost)
    allocation.held.update(event.kept)
    allocation.lost.update(event.lost)
    for name in ("id", "warning", "closed", "abandoned", "dismissed", "over"):
        if value := getattr(event, name):
            setattr(allocation, name, value)


def on_resent(run: Contents, event: events.Resent) -> None:
    run.jobs[event.token].tries += 1


def on_accepted(run: Contents, event: events.Accepted) -> None:
    job = run.jobs[event.token]
    job.id, job.warning = event.id, event.warning
    for step in job.steps():
        if step.attempt.definition.stages and run.on_change:
            run.on_change(step.attempt)  # its next stage can go in now


def on_returned(run: Contents, event: events.Returned) -> None:
    for key in event.keys:
        step = run.steps[key]
        progress.release(run, step)
        step.job = None
        if event.counted:
            step.returns += 1
        progress.changed(run, step.attempt)


def on_noted(run: Contents, event: events.Noted) -> None:
    for key in event.keys:
        if (attempt := run.steps[key].attempt) in run.live:
            attempt.wait_reason = event.reason


def on_started(run: Contents, event: events.Started) -> None:
    step, job, task = run.steps[event.key], run.jobs[event.token], event.task
    job.began.add(task)
    if step.attempt in run.live:
        step.attempt.wait_reason = ""
        if not step.exit and (step.job is not job or step.task != task):
            progress.attach(run, step, job, task)
    step.started, step.job_id = event.at, event.job
    step.nodes, step.cpus = event.nodes, event.cpus
    progress.changed(run, step.attempt)


def on_exited(run: Contents, event: events.Exited) -> None:
    step = run.steps[event.key]
    step.exit = event.exit
    progress.release(run, step)
    progress.changed(run, step.attempt)


def on_link_changed(run: Contents, event: events.LinkChanged) -> None:
    run.stale = (event.since, event.why) if event.why else None


def on_lease_taken(run: Contents, event: events.LeaseTaken) -> None:
    run.stale = None


def on_lease_released(run: Contents, event: events.LeaseReleased) -> None:
    pass
