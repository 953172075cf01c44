"""A batch scheduler in memory, after Slurm: nodes, arrays, dependencies, limits and a controller.

It does not know what a job is. `launch(task, on_exit)` starts one, and returns something with
`terminate()` and `kill()`: the model in `runner.py`, or a real bash in `live.py`.
"""

import itertools
import json
from dataclasses import dataclass, field

from hpcconsole.backends.model import JobState

_OVER_TIME = 30  # seconds that a job may run past its limit
_KILL_WAIT = 5  # seconds between TERM and KILL


@dataclass(eq=False)
class Node:
    name: str
    cpus: int = 2
    used: int = 0
    drained: str = ""
    """Why no job starts on it."""
    dead: bool = False
    """Nothing runs on it, which the scheduler may not know yet."""
    slow_start: float = 0
    """Seconds that its prolog takes beyond the site's, at an allocation's first step."""
    finishing: bool = False


@dataclass(frozen=True)
class Site:
    """A site's rules, and what things cost there in seconds."""

    submit_limit: int | None = None
    """Of tasks in the queue."""
    max_array: int = 1000
    max_time: int | None = None
    """Longer jobs are rejected, and sinfo does not tell."""
    keeps_ended: float = 300
    accounting: bool = False
    schedule_every: float = 0.5
    prolog: float = 0
    epilog: float = 0
    running_limit: int | None = None
    """Of tasks that run at once."""
    max_nodes: int | None = None
    """Larger jobs are rejected, and sinfo does not tell."""
    has_steps: bool = False
    """Whether its backend offers them."""
    forbids_steps: bool = False
    forbids_shrinking: bool = False
    step: float = 0.1
    """To start one."""
    steps_a_second: float = 100
    """That one allocation can start."""


@dataclass(eq=False)
class Job:
    id: str
    name: str
    script: str
    log: str
    node_count: int
    cpus: int | None
    """On each node. None: all."""
    seconds: int
    hosts: list[str]
    lanes: int
    parent: "Job | None"
    tasks: list["Task"] = field(default_factory=list)


@dataclass(eq=False)
class Task:
    job: Job
    index: int
    state: JobState = JobState.PENDING
    nodes: list[Node] = field(default_factory=list)
    process: object = None
    fate: JobState = JobState.ENDED
    """What it becomes once its process is gone."""
    code: int | None = None
    ended: float | None = None
    runs: int = 0

    @property
    def id(self):
        return f"{self.job.id}_{self.index}" if len(self.job.tasks) > 1 else self.job.id


class Refusal(Exception):
    def __init__(self, code, message):
        self.code, self.message = code, message


DOWN, LIMIT, INVALID = 1, 2, 3


class Scheduler:
    def __init__(self, timeline, nodes, site, launch):
        self.timeline = timeline
        self.nodes = {node.name: node for node in nodes}
        self.site = site
        self.jobs = {}
        self.active = {}
        """The tasks that have not ended, oldest first."""
        self.down_until = 0.0
        self._launch = launch
        self._ids = itertools.count(100)
        self._pass_is_due = False

    def command(self, verb, argument):
        """What `simctl VERB JSON` does: its exit code, and what it prints."""
        try:
            if self.timeline.now < self.down_until:
                raise Refusal(DOWN, "the controller does not answer")
            return 0, json.dumps(getattr(self, f"_{verb}")(**json.loads(argument)))
        except Refusal as refusal:
            return refusal.code, refusal.message

    def _config(self):
        return {"max_array": self.site.max_array, "has_steps": self.site.has_steps}

    def _nodes(self):
        return [[n.name, n.cpus, n.used, n.drained, n.finishing] for n in self.nodes.values()]

    def _shrink(self, name, keep):
        for task in self.active:
            if task.job.name == name and task.state is JobState.RUNNING:
                if self.site.forbids_shrinking or not set(keep) <= {
                    node.name for node in task.nodes
                }:
                    raise Refusal(INVALID, "the job cannot be shrunk to those nodes")
                for node in [node for node in task.nodes if node.name not in set(keep)]:
                    self.take_away(task, node)

    def take_away(self, task, node):
        """The job goes on without the node."""
        task.nodes.remove(node)
        node.finishing = True
        if task.process:
            task.process.node_left(node)
        self.timeline.after(self.site.epilog, self._free, task, node)

    def _free(self, task, node):
        node.used -= task.job.cpus or node.cpus
        node.finishing = False
        self.wake()

    def _submit(self, tasks, after, **request):
        site = self.site
        if site.max_time and request["seconds"] > site.max_time:
            raise Refusal(INVALID, "the time limit is too long")
        if site.max_nodes and request["node_count"] > site.max_nodes:
            raise Refusal(INVALID, "it asks for too many nodes")
        if site.submit_limit and len(self.active) + tasks > site.submit_limit:
            raise Refusal(LIMIT, "the limit on submitted jobs is reached")
        job = Job(str(next(self._ids)), parent=self.jobs.get(after), **request)
        job.tasks = [Task(job, index) for index in range(tasks)]
        self.jobs[job.id] = job
        self.active |= dict.fromkeys(job.tasks)
        self.wake()
        return int(job.id)

    def _queue(self):
        forgotten = self.timeline.wall - self.site.keeps_ended
        tasks = (task for job in self.jobs.values() for task in job.tasks)
        return [self._row(task) for task in tasks if task.state.active or task.ended > forgotten]

    def _account(self, names):
        jobs = [job for job in self.jobs.values() if job.name in names and self.site.accounting]
        return [self._row(task) for job in jobs for task in job.tasks]

    def _cancel(self, targets):
        by_name = {}
        for task in self.active:
            by_name.setdefault(task.job.name, []).append(task)
        for name, job_id, indexes, if_pending in targets:
            for task in by_name.get(name, ()):
                named = job_id in ("", task.job.id) and (not indexes or task.index in indexes)
                if named and (task.state is JobState.PENDING or not if_pending):
                    self.end(task, JobState.CANCELLED)

    def _row(self, task):
        job, pending = task.job, task.state is JobState.PENDING
        return {
            "id": job.id,
            "name": job.name,
            "task": task.index if len(job.tasks) > 1 else None,
            "state": task.state,
            "hopeless": pending and job.node_count > len(self.nodes),
            "nodes": [node.name for node in task.nodes],
            "ended": task.ended and int(task.ended),
        }

    def wake(self):
        """Has a scheduling pass follow."""
        if not self._pass_is_due:
            self._pass_is_due = True
            wait = max(self.site.schedule_every, self.down_until - self.timeline.now)
            self.timeline.after(wait, self._schedule)

    def _schedule(self):
        self._pass_is_due = False
        pending = [task for task in self.active if task.state is JobState.PENDING]
        running = len(self.active) - len(pending)
        for task in pending:
            if running == self.site.running_limit:
                break
            parent = task.job.parent and task.job.parent.tasks[0]
            if parent and parent.state.active:
                continue
            if parent and (parent.state, parent.code) != (JobState.ENDED, 0):
                self.end(task, JobState.CANCELLED)
            elif nodes := self._room_for(task.job):
                self._start(task, nodes)
                running += 1

    def _room_for(self, job):
        wanted = max(job.node_count, len(job.hosts))
        candidates = map(self.nodes.get, job.hosts) if job.hosts else self.nodes.values()
        free = (n for n in candidates if not n.drained and n.used + (job.cpus or n.cpus) <= n.cpus)
        found = list(itertools.islice(free, wanted))
        return found if len(found) == wanted else None

    def _start(self, task, nodes):
        task.state, task.nodes, task.fate = JobState.RUNNING, nodes, JobState.ENDED
        task.runs += 1
        for node in nodes:
            node.used += task.job.cpus or node.cpus
        self._later(self.site.prolog + nodes[0].slow_start, task, self._begin)

    def _later(self, seconds, task, action):
        """Unless the task has been requeued, or has ended, by then."""
        run = task.runs

        def act():
            if task.runs == run and task.state in (JobState.RUNNING, JobState.ENDING):
                action(task)

        self.timeline.after(seconds, act)

    def _begin(self, task):
        if task.state is JobState.RUNNING and not task.nodes[0].dead:
            task.process = self._launch(task, lambda code: self._exited(task, code))
            limit = task.job.seconds + _OVER_TIME
            self._later(limit, task, lambda task: self.end(task, JobState.TIMEOUT))

    def end(self, task, fate, *, at_once=False):
        """A fate of PENDING requeues it. `at_once` is for a node that dies, and sends no TERM."""
        if task.state is JobState.PENDING and fate is not JobState.PENDING:
            self._retire(task, fate)
        is_being_requeued = task.state is JobState.ENDING and task.fate is JobState.PENDING
        if is_being_requeued and fate is JobState.CANCELLED:
            task.fate = fate
        if task.state is not JobState.RUNNING:
            return
        task.state, task.fate = JobState.ENDING, fate
        if not task.process:
            self._exited(task, 137)
        elif at_once:
            task.process.kill()
        else:
            task.process.terminate()
            self._later(_KILL_WAIT, task, lambda task: task.process and task.process.kill())

    def _exited(self, task, code):
        task.state, task.process, task.code = JobState.ENDING, None, code
        if code > 128 and task.fate is JobState.ENDED:
            task.fate = JobState.NOT_LAUNCHED
        for node in task.nodes:
            node.finishing = True
        self._later(self.site.epilog, task, self._release)

    def _release(self, task):
        for node in task.nodes:
            self._free(task, node)
        if task.fate is JobState.PENDING:
            task.state, task.nodes = JobState.PENDING, []
            self.wake()
        else:
            self._retire(task, task.fate)

    def _retire(self, task, state):
        task.state, task.ended = state, self.timeline.wall
        del self.active[task]
        self.wake()
