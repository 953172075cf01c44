"""Finds each waiting job a place: a step in an allocation, a new allocation, or the queue."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from math import inf

from hpcconsole.backends.model import Partition
from hpcconsole.backends.steps import Steps
from hpcconsole.base.errors import Problem
from hpcconsole.engine.drive.allocations.appetite import Appetite
from hpcconsole.engine.drive.allocations.fitness import Fitness
from hpcconsole.engine.drive.allocations.posting import Post
from hpcconsole.engine.drive.allocations.taking import Taker, kind_of, needs_gpus
from hpcconsole.engine.drive.context import Context
from hpcconsole.engine.drive.holds import Hold, hosts_of
from hpcconsole.engine.drive.partitions import NotYet
from hpcconsole.engine.drive.submit import Submitter
from hpcconsole.engine.plan import Task
from hpcconsole.store.model import Batch, Job, Step

_STEPS_A_CASE = 4  # at a guess; a case that finds the limit reached runs again in a job
_STEPS_A_TICK = 512
# In seconds.
_FRESH = 2  # for which the nodes' states will do for a new allocation
_TIME_TO_SPARE = 30
_STILL_OURS = 3  # after we let go of a node, until the scheduler says so
_LONGEST_EPILOG = 60
_WAIT_FOR_MANY, _WAIT_FOR_A_FEW = 20, 2
Sift = Callable[[list[Step]], list[Step]]


class _Nodes(Enum):
    IDLE = auto()
    COMING = auto()
    """Some are ours, or are finishing a job."""
    BUSY = auto()


class Sharer:
    def __init__(self, context: Context, steps: Steps, submitter: Submitter) -> None:
        self._context = context
        self._limits = steps.limits()
        self._submitter = submitter
        self.fitness = Fitness(context, steps)
        self.appetite = Appetite(self._limits)
        self.post = Post(context, steps)
        self.taker = Taker(context, steps, self.appetite)
        self._waiting: list[Task] = []
        self._coming_since: dict[str, float] = {}
        self._idle_since = inf
        """Since when some jobs have had idle nodes, and waited for others to share with."""
        self.awaits_nodes = False
        self.wanted_here: set[str] = set()
        """Nodes for which a job waits that their allocation can run."""
        self.wanted_elsewhere: set[str] = set()
        """Nodes for which a job waits that it cannot."""

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    def offer(self, tasks: Iterable[Task]) -> list[Task]:
        """Returns those that have to be jobs of their own."""
        others: list[Task] = []
        for task in tasks:
            (self._waiting if self.fitness.allows(task) else others).append(task)
        self._context.holds.changed = True
        return others

    def place(self, still_waiting: Sift, on_sent: Callable[[Iterable[Step]], None]) -> list[Task]:
        """Starts steps and allocations. Returns the tasks that are left to the queue after all."""
        holds = self._context.holds.by_node()
        inside: list[tuple[Task, Hold]] = []
        outside, left = [], []
        for task in self._waiting:
            task.steps = still_waiting(task.steps)
            if not task.steps:
                continue
            hold = holds.get(task.shape.hosts[0])
            if not self._context.holds.shunned.isdisjoint(task.shape.hosts):
                left.append(task)
            elif hold and self._can_run(hold, task):
                inside.append((task, hold))
            else:
                outside.append(task)
        if stuck := self._stuck_batches(outside + left):
            # They would wait for that member in the allocation, and so keep it from ending.
            outside += [task for task, _ in inside if _batch_of(task) in stuck]
            inside = [(task, hold) for task, hold in inside if _batch_of(task) not in stuck]
        self.wanted_here = {node for task, _ in inside for node in task.shape.hosts}
        self.wanted_elsewhere = {node for task in outside for node in task.shape.hosts}
        gone = set(self._start(inside))
        on_sent(step for task in gone for step in task.steps)
        left += self._find_nodes(outside, set(holds))
        gone.update(left)
        self._waiting = [task for task in self._waiting if task.steps and task not in gone]
        return left

    def _stuck_batches(self, outside: Iterable[Task]) -> set[Batch]:
        """Those with a retest that is no step, and that needs a node of one of our allocations."""
        context = self._context
        needs = [(_batch_of(task), task.shape.hosts) for task in outside]
        for job in context.run.jobs_out.values():
            if not (job.allocation or job.began):
                needs.append((_batch_in(job), hosts_of(job)))
        needs = [(batch, hosts) for batch, hosts in needs if batch and batch.patience]
        if not needs:
            return set()
        # A node that is being given back may yet be kept.
        held = {n for each in context.holds.out() for n in each.allocation.held | each.listed_nodes}
        return {batch for batch, hosts in needs if batch and not held.isdisjoint(hosts)}

    def _can_run(self, hold: Hold, task: Task) -> bool:
        allocation, hosts = hold.allocation, task.shape.hosts
        if not hold.takes_steps or allocation.kind != kind_of(task):
            return False
        if not allocation.held.issuperset(hosts):
            return False
        if not allocation.gpus and needs_gpus(task, self._partition_of(task).by_name[hosts[0]]):
            return False
        if hold.steps_spent + _steps_of(task) > self._limits.in_all - len(allocation.nodes):
            return False
        if hold.steps_spent == 0 or hold.opened == inf:  # it was made for these
            return task.shape.parts[0].time <= allocation.seconds
        left = hold.began + allocation.seconds - self._context.now()
        return task.shape.parts[0].time + _TIME_TO_SPARE <= left

    def _partition_of(self, task: Task) -> Partition:
        return self._context.planner.partition(task.shape.parts[0], max_age=inf)

    def _start(self, inside: Sequence[tuple[Task, Hold]]) -> list[Task]:
        """Returns those that it has started. No two have a node at once."""
        context = self._context
        out = list(context.run.jobs_out.values())
        taken = {node for job in out if job.allocation for node in hosts_of(job)}
        steps_in = Counter(job.allocation for job in out)
        jobs_of = Counter(next(job.steps()).attempt.case.test for job in out)
        chosen: dict[Task, Hold] = {}
        for task, hold in inside:
            test, token = task.steps[0].attempt.case.test, hold.allocation.token
            if not (taken.isdisjoint(task.shape.hosts) and _is_ready(hold, task)):
                continue
            if jobs_of[test] >= (task.spec.max_parallel or inf):
                continue
            if steps_in[token] >= self._limits.at_once or not self._can_run(hold, task):
                continue
            chosen[task] = hold
            taken.update(task.shape.hosts)
            jobs_of[test] += 1
            steps_in[token] += 1
            if len(chosen) == _STEPS_A_TICK:
                context.holds.changed = True
                break
        submissions = (
            self._submitter.prepare([[t] for t in chosen], as_steps=True) if chosen else []
        )
        for submission in submissions:
            (task,) = submission.tasks
            nodes = self._partition_of(task).by_name
            chosen[task].steps_spent += _steps_of(task)
            chosen[task].last_step = context.now()
            self.post.start(chosen[task], submission, [nodes[name] for name in task.shape.hosts])
        return [submission.tasks[0] for submission in submissions]

    def _find_nodes(self, tasks: Sequence[Task], held: set[str]) -> list[Task]:
        """Returns the tasks that no new allocation will take."""
        context, now = self._context, self._context.now()
        self.awaits_nodes = False
        if self.appetite.is_gone:
            return list(tasks)
        ours = held | self._nodes_of_jobs()
        context.holds.freed |= dict.fromkeys(ours, now)
        sorted_out: dict[_Nodes, list[Task]] = defaultdict(list)
        try:
            for task in tasks:
                sorted_out[self._nodes_of(task, ours)].append(task)
        except NotYet:
            self.awaits_nodes = True
            return []
        except Problem:
            return list(tasks)
        idle, coming = sorted_out[_Nodes.IDLE], sorted_out[_Nodes.COMING]
        if not idle:
            self._idle_since = inf
            return sorted_out[_Nodes.BUSY]
        self._idle_since = min(self._idle_since, now)
        wait = _WAIT_FOR_MANY if 10 * len(coming) > len(idle) else _WAIT_FOR_A_FEW
        if coming and self._is_waited_for(idle):
            wait = 0
        if self.taker.busy or (coming and now < self._idle_since + wait):
            return []
        partition = self._partition_of(idle[0])
        alike = [task for task in idle if self._partition_of(task) is partition]
        if left := self.taker.take(alike, partition):
            context.holds.changed = True
        # The jobs of busy nodes go in last, so that they take no place that an allocation needs.
        return left

    def _is_waited_for(self, tasks: Iterable[Task]) -> bool:
        """Whether one of them is a retest whose batch has begun as steps."""
        out = self._context.run.jobs_out.values()
        begun = {_batch_in(job) for job in out if job.allocation} - {None}
        return any(_batch_of(task) in begun for task in tasks)

    def _nodes_of_jobs(self) -> set[str]:
        """Those that the run's other jobs have, or are about to get."""
        context = self._context
        return {
            node
            for job in context.run.jobs_out.values()
            if not job.allocation and (job.began or job not in context.seen_pending)
            for node in hosts_of(job)
        }

    def _nodes_of(self, task: Task, ours: set[str]) -> _Nodes:
        """Raises NotYet, or Problem."""
        context, now, hosts = self._context, self._context.now(), task.shape.hosts
        if not ours.isdisjoint(hosts):
            return _Nodes.COMING
        if task.spec.max_parallel and not context.run.later:
            return _Nodes.BUSY  # most of the nodes would stand idle, waiting for their turn
        nodes = context.planner.partition(task.shape.parts[0], _FRESH).by_name
        state = _Nodes.IDLE
        for name in hosts:
            node = nodes.get(name)
            if node is None or node.unusable or node.asleep:
                return _Nodes.BUSY
            if node.idle:
                self._coming_since.pop(name, None)
                continue
            just_freed = now < context.holds.freed.get(name, -inf) + _STILL_OURS + _FRESH
            if not (just_freed or node.finishing):
                return _Nodes.BUSY
            if now > self._coming_since.setdefault(name, now) + _LONGEST_EPILOG:
                return _Nodes.BUSY
            state = _Nodes.COMING
        if task.shape.parts[0].gpus and len({nodes[n].gres.get("gpu") for n in hosts}) > 1:
            return _Nodes.BUSY  # no allocation could ask for all of their GPUs
        return state


def _batch_of(task: Task) -> Batch | None:
    return task.steps[0].attempt.case.batch


def _batch_in(job: Job) -> Batch | None:
    return next(job.steps()).attempt.case.batch


def _steps_of(task: Task) -> int:
    return 1 + _STEPS_A_CASE * len(task.steps)


def _is_ready(hold: Hold, task: Task) -> bool:
    """Until it has opened, it takes any job, and then turns back those on unready nodes."""
    if not hold.allocation.id or hold.submitting:
        return False
    report = hold.report
    if not (report and report.is_open):
        return True
    return report.unready.isdisjoint(task.shape.hosts) and report.cold.isdisjoint(task.shape.hosts)
