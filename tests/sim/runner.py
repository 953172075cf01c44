"""A model of the job script in `engine/job/runner/`: its claims, its records and its signals."""

from dataclasses import dataclass
from typing import NamedTuple


class Outcome(NamedTuple):
    """What a command does."""

    seconds: float = 1
    code: int = 0
    stdout: str = ""
    stderr: str = ""


@dataclass(eq=False)
class Execution:
    """One run of one step's command. A model of what cases print gets it, before `outcome`."""

    step: object
    """A `store.model.Step`: for its key, stage, case and attempt number."""
    nodes: tuple[str, ...]
    at: float
    outcome: Outcome = None
    stopped: str = ""
    reported: float | None = None
    """When its exit record was written."""
    as_step: bool = False


class Plan(NamedTuple):
    """What a task's script says."""

    token: str
    steps: list
    limits: list[int]
    packed: bool
    deadline: float | None
    """On the cluster's clock."""
    patience: float
    as_step: bool = False


class Runner:
    def __init__(self, world, plan, task, on_exit):
        self._world, self._disk, self._timeline = world, world.disk, world.timeline
        self._plan, self._task, self._on_exit = plan, task, on_exit
        self._began = self._timeline.now
        self._next = 0
        self._running = {}
        self._shared_file, self._shared_records = "", 0
        self._has_claimed = self._failed = self._told_to_end = self._gone = self._waits = False
        self._timeline.after(0.01, self._go_on)

    def terminate(self):
        self._told_to_end = True
        for execution in self._running:
            self._timeline.after(0.3, self._finish, execution, "signal")
        self._timeline.after(0.3, self._go_on)

    def kill(self):
        self._exit(137)

    def _exit(self, code):
        if not self._gone:
            self._gone = True
            self._on_exit(code)

    def _go_on(self):
        steps, lanes = self._plan.steps, self._task.job.lanes
        while not (self._gone or self._waits or self._told_to_end):
            if self._next == len(steps) or len(self._running) == lanes:
                break
            self._next += 1
            self._try(steps[self._next - 1], self._plan.limits[self._next - 1])
        if not (self._running or self._waits):
            self._close_shared_file()
            self._exit(int(self._failed))

    def _pause(self, seconds, action, *arguments):
        def resume():
            self._waits = False
            if not self._gone:
                action(*arguments)
                self._go_on()

        self._waits = True
        self._timeline.after(seconds, resume)

    def _try(self, step, limit):
        elapsed, plan = self._timeline.now - self._began, self._plan
        if step.index:
            before = f"work/{step.attempt.folder}.{step.index - 1}"
            ends_wait = (f"{before}.ok", f"{before}.bad", f"out/{step.key}.cancel")
            knows = any(name in self._disk for name in ends_wait)
            if not (knows or self._told_to_end) and elapsed < plan.patience:
                return self._pause(1, self._try, step, limit)
            if f"{before}.ok" not in self._disk:
                return self._leave("blocked")
        elif plan.deadline and self._timeline.wall > plan.deadline:
            if step.log_name("stdout") not in self._disk:
                return self._leave("deadline")
        elif plan.packed and self._has_claimed and 20 < elapsed > self._task.job.seconds - limit:
            return self._leave("time")
        return self._claim(step, limit)

    def _leave(self, why):
        first, self._next, self._failed = self._next - 1, len(self._plan.steps), True
        keys = " ".join(step.key for step in self._plan.steps[first:])
        self._record(f"{self._plan.token}.{self._task.index}.{first}", "left", why=why, keys=keys)

    def _claim(self, step, limit):
        if step.log_name("stdout") in self._disk:
            if not (self._has_claimed or f"out/{step.key}.cancel" in self._disk):
                self._exit(0)  # a duplicate, or a requeue
            return
        self._disk.write(step.log_name("stdout"))
        if self._has_claimed:
            self._start(step, limit)
        else:
            self._has_claimed = True
            self._pause(self._world.setup_seconds, self._start, step, limit)

    def _start(self, step, limit):
        nodes = tuple(node.name for node in self._task.nodes)
        execution = Execution(step, nodes, self._timeline.now, as_step=self._plan.as_step)
        execution.outcome = self._world.program(execution)
        self._world.executions.append(execution)
        self._running[execution] = None
        fields = {"job": self._task.id, "nodes": ",".join(nodes), "cpus": "0", "kernel": "6.1"}
        self._record(step.key, "start", key=step.key, at=self._timeline.wall, **fields)
        for mark in (f"{step.index}.ok", f"{step.index}.bad", "owed"):
            self._disk.remove(f"work/{step.attempt.folder}.{mark}")
        if self._told_to_end:
            self._timeline.after(0.3, self._finish, execution, "signal")
        elif execution.outcome.seconds > limit:
            self._timeline.after(limit, self._finish, execution, "timeout")
        else:
            self._timeline.after(execution.outcome.seconds, self._finish, execution, "")
        if len(self._plan.steps) > 1 or self._plan.as_step:
            self._watch_for_cancel(execution)

    def _watch_for_cancel(self, execution):
        def cancel():
            self._timeline.after(2, self._finish, execution, "cancel")

        name = f"out/{execution.step.key}.cancel"
        if name in self._disk:
            cancel()
        else:
            self._disk.watchers[name] = cancel

    def _finish(self, execution, stopped):
        if self._gone or execution not in self._running:
            return
        del self._running[execution]
        step = execution.step
        execution.stopped = stopped or ("signal" if self._told_to_end else "")
        outcome = Outcome(code=143) if execution.stopped else execution.outcome
        ok = outcome.code == 0
        self._failed |= not ok
        sizes = {}
        for stream in ("stdout", "stderr"):
            data = getattr(outcome, stream).encode()
            self._disk.write(step.log_name(stream), data)
            sizes[stream] = len(data)
        if step is not step.attempt.steps[-1]:
            folder = f"work/{step.attempt.folder}"
            self._disk.write(f"{folder}.{step.index}.{'ok' if ok else 'bad'}")
            if ok and "cleanup" in step.attempt.definition.table:
                self._disk.write(f"{folder}.owed")
        fields = {"code": outcome.code, "ok": "1" if ok else "", "stopped": execution.stopped}
        self._record(step.key, "exit", key=step.key, at=self._timeline.wall, **fields, **sizes)
        execution.reported = self._timeline.now
        self._go_on()

    def _record(self, name, kind, **fields):
        fields = {"token": self._plan.token, "task": self._task.index} | fields
        cells = [kind, *(f"{key}={value}" for key, value in fields.items()), "end\n"]
        line = "\t".join(cells).encode()
        if self._told_to_end or self._next == len(self._plan.steps):
            self._close_shared_file()
            self._disk.write(f"inbox/{name}.{kind}", line)
            return
        # The real runner stops sharing two cases sooner. Here small packs meet the faults too.
        if not self._shared_file:
            self._shared_file = f"inbox/{name}.{kind}.records"
            self._timeline.after(2, self._close_shared_file)
        self._disk.append(self._shared_file, line)
        self._shared_records += 1

    def _close_shared_file(self):
        if self._shared_file and not self._gone:
            line = f"closed\tcount={self._shared_records}\tend\n"
            self._disk.append(self._shared_file, line.encode())
            self._shared_file, self._shared_records = "", 0


class Cleanup:
    """The job that runs what a broken chain still owes. Nothing interrupts it."""

    def __init__(self, world, folder, on_exit):
        world.timeline.after(0.5, world.disk.remove, f"work/{folder}.owed")
        world.timeline.after(0.6, on_exit, 0)

    def terminate(self):
        pass

    kill = terminate
