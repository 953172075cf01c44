"""A model of `engine/job/allocation.sh`, and of the steps that it starts."""

import shlex
from types import SimpleNamespace

from hpcconsole.backends.model import JobState
from hpcconsole.engine.job import allocation as script
from tests.sim.runner import Runner

_LOOKS_EVERY = 0.2
_FAILS_AFTER = 5  # a step's launch on a node that does not answer
_OPENS_AFTER = 6  # if some node has not answered its probe


class Allocation:
    def __init__(self, world, token, task, on_exit):
        self._world, self._timeline, self._site = world, world.timeline, world.scheduler.site
        self._token, self.task, self._on_exit = token, task, on_exit
        self._began = self._heard = self._next_launch = self._timeline.now
        self.host = task.nodes[0]
        self.steps = {}
        """By a job's token: its Runner, None before that, or its fate once it has ended."""
        self._nodes_of = {}
        self._unready, self._cold = {node.name for node in task.nodes}, set()
        self._open = self._gone = False
        self._ending, self._records = "", 0
        if f"{script.folder(token)}/began" in world.disk:
            self._timeline.after(0.01, self._exit, 0)  # a second copy
            return
        world.disk.write(f"{script.folder(token)}/began")
        world.allocations[token] = self
        self._tell_status()
        for node in task.nodes:
            takes = _FAILS_AFTER if node.dead else self._site.step + node.slow_start
            self._timeline.after(takes, self._probed, node)
        self._timeline.after(_OPENS_AFTER, self._opens)

    def _probed(self, node):
        self._unready.remove(node.name)
        if node.dead or self._site.forbids_steps:
            self._cold.add(node.name)
        if self._open:
            self._tell_status()
        elif not self._unready:
            self._opens()

    def _opens(self):
        if not self._open:
            self._open, self._heard = True, self._timeline.now
            self._tell_status()
            self.wake()

    def wake(self):
        self._timeline.after(_LOOKS_EVERY, self._look)

    def _look(self):
        if self._gone or self._ending or not self._open or self.host.dead:
            return
        now, requests = self._timeline.now, self._world.requests.pop(self._token, ())
        for verb, *words in map(shlex.split, requests):
            self._heard = now
            if verb == script.END:
                self._ending = "asked"
            elif verb == script.STAY:
                self._tell_status()
            else:
                self._step(words[0], words[1].split(","), int(words[2]))
        if now > self._heard + script.PATIENCE and not self._has_steps():
            self._ending = "forsaken"
        if self._ending:
            self._tell_status()
            self._leave()
        elif requests or now <= self._heard + 1:
            self._timeline.after(script.PATIENCE + 1, self._look)

    def _has_steps(self):
        return any(not isinstance(each, str) for each in self.steps.values())

    def _leave(self):
        if not self._has_steps():
            self._exit(0)
        elif self._ending != "signal":
            self._timeline.after(35, self.kill, 0)

    def _step(self, token, hosts, seconds):
        if token in self.steps:
            if isinstance(self.steps[token], str):
                self._tell(token, job=token, fate=self.steps[token])
        elif (self._unready | self._cold) & set(hosts):
            self._ended(token, "unready")
        else:
            self.steps[token], self._nodes_of[token] = None, hosts
            self._next_launch = max(self._next_launch, self._timeline.now)
            self._next_launch += 1 / self._site.steps_a_second
            takes = self._next_launch - self._timeline.now + self._site.step
            self._timeline.after(takes, self._launch, token, seconds)

    def _launch(self, token, seconds):
        nodes = [self._world.scheduler.nodes[name] for name in self._nodes_of[token]]
        if self.steps[token] is not None or self._gone:
            return
        if self._ending == "signal" or any(n.dead or n not in self.task.nodes for n in nodes):
            self._timeline.after(_FAILS_AFTER, self._ended, token, "killed")
            return
        job = SimpleNamespace(lanes=1, seconds=seconds)
        step = SimpleNamespace(job=job, index=0, nodes=nodes, id=self.task.id)

        def exited(code):
            if not any(node.dead for node in nodes):  # else it hangs until that is set down
                self._ended(token, "killed" if code > 128 else "ended")

        self.steps[token] = Runner(self._world, self._world.plans[token][0], step, exited)

    def _ended(self, token, fate):
        self.steps[token] = fate
        self._tell(token, job=token, fate=fate)
        if self._ending:
            self._leave()
        else:
            self.wake()

    def running(self, node=None):
        """The tokens of its running steps, or of those on a node."""
        runs = (token for token, each in self.steps.items() if isinstance(each, Runner))
        return [token for token in runs if not node or node.name in self._nodes_of[token]]

    def node_died(self, node):
        for token in self.running(node):
            self._world.blow(token, JobState.NODE_FAIL)
            self.steps[token].kill()

    def node_left(self, node):
        """It was set down, or given back."""
        for token in self.running(node):
            if node.dead:  # a step that began after the node had died
                self._world.blow(token, JobState.NODE_FAIL)
            self.steps[token].kill()
            self._ended(token, "killed")

    def terminate(self):
        self._ending = "signal"
        for token in self.running():
            self.steps[token].terminate()
        self._leave()

    def kill(self, code=137):
        if not self._gone:
            self._gone = True
            for token in self.running():
                self.steps[token].kill()
            self._on_exit(code)

    def _exit(self, code):
        if not self.host.dead:
            self.kill(code)

    def _tell_status(self):
        self._records += 1
        self._tell(
            f"{self._token}.{self._records}",
            number=self._records,
            host=self.host.name,
            age=int(self._timeline.now) - int(self._began),  # as bash counts $SECONDS
            open="1" if self._open else "",
            unready=" ".join(self._unready),
            cold=" ".join(self._cold),
            ending=self._ending,
        )

    def _tell(self, name, **fields):
        if not (self._gone or self.host.dead):
            cells = [f"{key}={value}" for key, value in ({"token": self._token} | fields).items()]
            line = "\t".join(["allocation", *cells, "end\n"])
            self._world.disk.write(f"inbox/{name}.allocation", line.encode())
