"""What can go wrong. Each is applied to a World at its moment. `pick` chooses its victim."""

from dataclasses import dataclass
from pathlib import Path

from hpcconsole.backends.model import JobState
from hpcconsole.diagnosis.status import BAD, LIVE
from hpcconsole.engine.rerun import retry_row
from hpcconsole.store import events, requests


def _one_of(things, pick):
    things = list(things)
    return things[pick % len(things)] if things else None


@dataclass(frozen=True)
class Kill:
    """SIGKILL, at one of the client's next contacts with its journal or the cluster."""

    contacts: int = 0
    away: float = 0
    then_show: bool = False

    def __call__(self, world):
        world.kill_in, world.away_for, world.glances = self.contacts, self.away, self.then_show


@dataclass(frozen=True)
class KillOn:
    """The same, just after the scheduler's next such command."""

    verb: str
    contacts: int = 0
    away: float = 0

    def __call__(self, world):
        world.on_command[self.verb] = Kill(self.contacts, self.away)


@dataclass(frozen=True)
class Quit:
    """Ctrl+C."""

    away: float = 0

    def __call__(self, world):
        world.wants_to_quit, world.away_for = True, self.away


@dataclass(frozen=True)
class Lose:
    """The next commands' `request` or `reply` is lost, or they are carried out `twice`."""

    verb: str
    what: str
    times: int = 1

    def __call__(self, world):
        world.losses[self.verb] += [self.what] * self.times


@dataclass(frozen=True)
class Slow:
    verb: str
    seconds: float
    lasting: float = 30

    def __call__(self, world):
        world.slow[self.verb] = self.seconds
        world.timeline.after(self.lasting, world.slow.pop, self.verb, None)


@dataclass(frozen=True)
class LinkDown:
    seconds: float

    def __call__(self, world):
        world.link_down_until, world.link_just_cut = world.timeline.now + self.seconds, True


@dataclass(frozen=True)
class Outage:
    """Of the controller."""

    seconds: float

    def __call__(self, world):
        world.scheduler.down_until = world.timeline.now + self.seconds


@dataclass(frozen=True)
class LateFiles:
    """From now on files show late and torn, though well within `output_wait`."""

    share: float

    def __call__(self, world):
        world.disk.lateness = self.share * world.settings.output_wait


@dataclass(frozen=True)
class ClockJump:
    seconds: float

    def __call__(self, world):
        world.clock.jumped += self.seconds


@dataclass(frozen=True)
class EndJob:
    """The scheduler or an admin ends a task: PENDING is a requeue, and NOT_LAUNCHED a SIGKILL."""

    fate: JobState
    pick: int = 0

    def __call__(self, world):
        scheduler = world.scheduler
        tasks = [
            task for task in scheduler.active if world.plan_of(task) or world.is_allocation(task)
        ]
        if self.fate is not JobState.CANCELLED:
            tasks = [task for task in tasks if task.state is JobState.RUNNING]
        if task := _one_of(tasks, self.pick):
            world.blow(_token(task), self.fate, task.index)
            at_once = self.fate in (JobState.NODE_FAIL, JobState.NOT_LAUNCHED)
            scheduler.end(task, self.fate, at_once=at_once)
        elif world.timeline.now < 30:
            world.timeline.after(0.7, self, world)


@dataclass(frozen=True)
class EndStep:
    """Someone kills one step of an allocation."""

    pick: int = 0

    def __call__(self, world):
        steps = [(a, token) for a in world.allocations.values() if a for token in a.running()]
        if steps:
            allocation, token = _one_of(steps, self.pick)
            world.blow(token, JobState.NOT_LAUNCHED)
            allocation.steps[token].kill()
        elif world.timeline.now < 30:
            world.timeline.after(0.7, self, world)


@dataclass(frozen=True)
class NodeDies:
    """Under an allocation, which outlives it. The scheduler notices only later."""

    pick: int = 0
    noticed_after: float = 20

    def __call__(self, world):
        running = [task for task in world.scheduler.active if task.process]
        tasks = [task for task in running if world.is_allocation(task)]
        if task := _one_of(tasks, self.pick):
            node = _one_of(task.nodes, self.pick)
            node.dead = True
            world.died_at.setdefault(node.name, world.timeline.now)
            task.process.node_died(node)
            if node is task.process.host:
                world.blow(_token(task), JobState.CUT_OFF)
            world.timeline.after(self.noticed_after, _set_down, world, node)
        elif world.timeline.now < 30:
            world.timeline.after(0.7, self, world)


def _set_down(world, node):
    scheduler, node.drained = world.scheduler, "down"
    for task in [task for task in scheduler.active if node in task.nodes]:
        if world.is_allocation(task) and task.state is JobState.RUNNING and len(task.nodes) > 1:
            scheduler.take_away(task, node)
        elif world.plan_of(task) or world.is_allocation(task):
            world.blow(_token(task), JobState.NODE_FAIL, task.index)
            scheduler.end(task, JobState.NODE_FAIL, at_once=True)
        else:
            scheduler.end(task, JobState.NODE_FAIL, at_once=True)


def _token(task):
    return Path(task.job.script).stem


@dataclass(frozen=True)
class SlowStart:
    """From now on a node's prolog takes so much longer."""

    pick: int
    seconds: float

    def __call__(self, world):
        _one_of(world.scheduler.nodes.values(), self.pick).slow_start = self.seconds


@dataclass(frozen=True)
class Occupy:
    """Someone else's job takes what is free of a node."""

    pick: int
    seconds: float

    def __call__(self, world):
        node = _one_of(world.scheduler.nodes.values(), self.pick)
        taken, node.used = node.cpus - node.used, node.cpus

        def release():
            node.used -= taken
            world.scheduler.wake()

        world.timeline.after(self.seconds, release)


@dataclass(frozen=True)
class Drain:
    pick: int
    seconds: float

    def __call__(self, world):
        node = _one_of(world.scheduler.nodes.values(), self.pick)
        node.drained = "drained"

        def resume():
            node.drained = "down" if node.dead else ""
            world.scheduler.wake()

        world.timeline.after(self.seconds, resume)


@dataclass(frozen=True)
class Cancel:
    """The user cancels one case, or with no `pick` the run."""

    pick: int | None = None

    def __call__(self, world):
        live = [case for case in world.run.cases if case.status in LIVE]
        if live:
            whole_run = self.pick is None
            cases = live if whole_run else [_one_of(live, self.pick)]
            requests.cancel(world.folder, cases, whole_run=whole_run)
            world.cancel_was_asked = True


@dataclass(frozen=True)
class Rerun:
    """The user reruns a case that did not pass."""

    pick: int = 0

    def __call__(self, world):
        failed = [case for case in world.run.cases if case.status in BAD and not case.retest]
        if case := _one_of(failed, self.pick):
            row = retry_row(case.last, case.last.definition, retries=0)
            now, allowed = world.clock.wall(), world.run.options.deadline
            deadline = now + allowed if allowed else None
            world.deadlines.setdefault(deadline, world.timeline.now + allowed)
            requests.post(world.folder, [events.AttemptsAdded(now, [row], deadline, asked=True)])
