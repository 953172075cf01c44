"""One hpcconsole process: the real driver and store, on a simulated link to the cluster."""

import contextlib
import os
import shlex
from concurrent.futures import Future
from pathlib import Path
from unittest import mock

from hpcconsole.backends import detect
from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.errors import Unreachable
from hpcconsole.engine.drive.context import Outside
from hpcconsole.engine.drive.driver import Driver
from hpcconsole.engine.drive.workdir import Look
from hpcconsole.shell.files import Chunk
from hpcconsole.shell.protocol import Reply
from hpcconsole.store import events
from hpcconsole.store.folders import Stored
from hpcconsole.store.journal import Writer
from tests.sim.backend import Sim

WORKDIR = "/work"


class Killed(BaseException):
    """SIGKILL. Nothing that the process does after it has any effect."""


class Link:
    """All that goes between one process and the cluster, and all that can go wrong on the way."""

    def __init__(self, world):
        self.world = world
        self.dead = False
        self.in_errand = False
        self.ticking = False
        self.reply_takes = 0.0

    def may_die(self):
        """Each call is a point at which a kill can land."""
        if self.in_errand:
            return
        if self.world.kill_in is not None:
            self.world.kill_in -= 1
            if self.world.kill_in < 0:
                self.world.kill_in, self.dead = None, True
        if self.dead:
            raise Killed

    @contextlib.contextmanager
    def request(self):
        world = self.world
        self.may_die()
        down = world.timeline.now < world.link_down_until
        if down and not world.link_just_cut:
            raise Unreachable("The connection ended.")
        yield
        if down:  # the request got through, and its reply did not
            world.link_just_cut = False
            raise Unreachable("The connection ended.")
        self.may_die()

    def command(self, words):
        """Runs `simctl`, which may lose its request or its reply."""
        assert self.in_errand or not self.ticking, "the driver's thread waited for the scheduler"
        world, (_, verb, argument) = self.world, words
        world.commands[verb] += 1
        self.reply_takes += world.slow.get(verb, 0.02)
        if fault := world.on_command.pop(verb, None):
            fault(world)
        losses = world.losses[verb]
        loss = losses.pop() if losses else None
        if loss != "request":
            code, text = world.scheduler.command(verb, argument)
        if loss == "twice":
            world.scheduler.command(verb, argument)
        elif loss:
            code, text = 1, "Socket timed out"
        return Reply(code, b"", text.encode()) if code else Reply(0, text.encode(), b"")

    # As a Shell, for the backend.

    host = "login1"

    def run(self, script, timeout=60, *, shown):
        with self.request():
            return self.command(shlex.split(shown))

    def run_all(self, scripts, timeout=60, *, shown):
        with self.request():
            return [self.command(shlex.split(command)) for command in shown]

    # As the driver's Workers.

    def start(self, work):
        self.may_die()
        future = Future()
        lag = self.world.chance.uniform(0.001, 0.01 + self.world.slow.get("lag", 0))
        self.world.timeline.after(lag, self._run_errand, work, future)
        return future

    def wait(self, future):
        while not future.done():
            self.world.timeline.advance(self.world.timeline.next_due - self.world.timeline.now)

    def _run_errand(self, work, future):
        if self.dead and self.world.chance.random() < 0.5:
            return  # else it had been sent, and outlives its process
        self.in_errand, self.reply_takes = True, 0.0
        try:
            answer = (future.set_result, work())
        except Exception as error:
            answer = (future.set_exception, error)
        self.in_errand = False
        self.world.timeline.after(self.reply_takes, *answer)


class SimWorkdir:
    """What the scripts of `engine/drive/workdir.py` do, on the simulated disk."""

    def __init__(self, link):
        self._link, self._world, self.disk = link, link.world, link.world.disk

    def read_inbox(self, stored, spent, extra):
        with self._link.request():
            self._delete(stored, spent)
            shown = ((name, self.disk.seen_from_login_node(name)) for name in self.disk.inbox)
            files = sorted((name, data) for name, data in shown if data is not None)
            most = self._world.records_a_look + extra
            lines = (
                f"{name[6:]}:".encode() + line
                for name, data in files[:most]
                for line in data.splitlines()
            )
            return Look(b"\n".join(lines), more=len(files) > most)

    def delete(self, stored, spent):
        with self._link.request():
            self._delete(stored, spent)

    def _delete(self, stored, spent):
        for name in [f"inbox/{name}" for name in stored] + list(filter(self.disk.is_empty, spent)):
            self.disk.remove(name)

    def forget_rounds(self, but, stems):
        with self._link.request():
            self.disk.forget_rounds(but, stems)

    def read_heads(self, names, most):
        with self._link.request():
            shown = {name: self.disk.seen_from_login_node(name) for name in names}
            return {name: data[:most] for name, data in shown.items() if data is not None}

    def read_chunks(self, wanted):
        with self._link.request():
            return [self._chunk(*each) for each in wanted]

    def _chunk(self, name, offset, length):
        if (data := self.disk.seen_from_login_node(name)) is None:
            return None
        start = max(0, len(data) + offset) if offset < 0 else offset
        return Chunk(len(data), start, data[start : start + length])

    def prepare(self, uploads):
        with self._link.request():
            return ""

    def claim(self, keys):
        if not keys:
            return set()
        with self._link.request():
            claimed = {key for key in keys if f"out/{key}.out" in self.disk}
            for key in set(keys) - claimed:
                self.disk.write(f"out/{key}.cancel", b"ours")
                self.disk.write(f"out/{key}.out")
            marks = {key: f"out/{key}.cancel" for key in claimed}
            return {k for k, m in marks.items() if m not in self.disk or self.disk.is_empty(m)}

    def claimed(self, keys):
        with self._link.request():
            return {key for key in keys if f"out/{key}.out" in self.disk}

    def mark_cancelled(self, keys):
        if keys:
            with self._link.request():
                for key in keys:
                    self.disk.write(f"out/{key}.cancel")

    def submit(self, launches):
        with self._link.request():
            for launch in launches:
                assert launch.token in self._world.plans, (
                    "a job went out before its intent was safe"
                )
            return list(map(self._submit, launches))

    def submit_allocation(self, launch, folder):
        with self._link.request():
            assert launch.token in self._world.allocations, "it went out before its intent was safe"
            return self._submit(launch)

    def post(self, scripts, requests):
        with self._link.request():
            for name in scripts:
                assert Path(name).stem in self._world.plans, (
                    "it went out before its intent was safe"
                )
            for name, text in requests.items():
                token = Path(name).parents[1].stem
                self._world.requests[token] += text.splitlines()
                if allocation := self._world.allocations[token]:
                    allocation.wake()
            return ""

    def submit_cleanup(self, launch, folder):
        with self._link.request():
            self._world.cleanups[launch.token] = folder
            return self._submit(launch) if f"work/{folder}.owed" in self.disk else None

    def _submit(self, launch):
        return self._link.command(shlex.split(launch.command.replace("$hc_after", launch.after)))

    def cleanup_outcome(self, folder):
        with self._link.request():
            return None if f"work/{folder}.owed" in self.disk else ""


class Journal(Writer):
    """The real one, in which a kill can land before, within and after a write."""

    def __init__(self, stored, link):
        super().__init__(stored.folder, stored.reader.tenure + 1)
        self._run, self._link = stored.run, link
        self._added = []

    def add(self, event):
        super().add(event)
        self._added.append(event)
        if isinstance(event, events.Concluded):
            world = self._link.world
            world.concluded_at[event.case, event.attempt] = world.timeline.now

    def commit(self):
        if self._link.dead:
            raise Killed
        if not self._added:
            return
        self._link.may_die()
        before, added, self._added = self.size, self._added, []
        super().commit()
        try:
            self._link.may_die()
        except Killed:
            kept = self._link.world.chance.randint(before, self.size)
            os.truncate(self._folder / f"journal-{self.tenure}.jsonl", kept)
            raise
        finally:
            for event in added:
                if isinstance(event, events.Intended):
                    self._link.world.note_intent(event, self._run)
                elif isinstance(event, events.Allocating):
                    self._link.world.allocations[event.token] = None
        self._link.may_die()


class _Cluster(Cluster):
    def partition(self, name, reservation, max_age=20):
        """An errand's work takes no simulated time, so its answer is kept back until it is due."""
        link = self.shell
        if not link.in_errand:
            return super().partition(name, reservation, max_age)
        found = self.backend.partition(name, reservation)

        def arrive():
            self._partitions[name, reservation] = (self.clock.monotonic(), found)

        link.world.timeline.after(link.reply_takes, arrive)
        return found


def connect(world, link):
    """A real Cluster, but for the script that looks for a scheduler."""
    found = detect.Found("sim", WORKDIR, "login1", "user", -world.clock.jumped, "")
    with mock.patch.multiple(detect, probe=lambda *_, **__: found, backend_class=lambda _: Sim):
        cluster = _Cluster(link, world.settings)
    cluster.clock = world.clock
    return cluster


class Client:
    def __init__(self, world, *, submits=True):
        """Raises Unreachable, or Killed."""
        self.link = Link(world)
        self.submits = submits
        self.cluster = cluster = connect(world, self.link)
        self.stored = Stored(world.folder)
        self.journal = Journal(self.stored, self.link)
        outside = Outside(world.clock, SimWorkdir(self.link), workers=self.link)
        self.driver = Driver(self.stored, self.journal, cluster, submits=submits, outside=outside)
        self.link.ticking = True

    def close(self):
        with contextlib.suppress(Unreachable):
            self.driver.close()
        self.journal.commit()
        self.journal.close()
        self.link.dead = True
