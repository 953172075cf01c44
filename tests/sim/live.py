"""The simulated scheduler in real time, with real job scripts, for the backends' contract suite."""

import contextlib
import os
import selectors
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

from tests.sim.clock import Timeline
from tests.sim.scheduler import Node, Scheduler, Site

_SIMCTL = """\
#!/bin/bash -p
exec 3<>/dev/tcp/127.0.0.1/{port} || exit
printf '%s %s\\n' "$1" "$2" >&3
read -r code <&3
if ((code)); then cat <&3 >&2; else cat <&3; fi
exit "$code"
"""


class _Process:
    def __init__(self, task, on_exit):
        self.on_exit = on_exit
        job = task.job
        nodes = ",".join(node.name for node in task.nodes)
        with open(f"{job.log}.{task.index}.log", "ab") as log:
            self.popen = subprocess.Popen(
                ["bash", "-p", job.script],
                env=os.environ
                | {"SIM_TASK": str(task.index), "SIM_JOB": task.id, "SIM_NODES": nodes},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def terminate(self):
        self.popen.terminate()

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)


class LiveScheduler:
    """It answers `simctl` in a user's work directory, and is their backend `sim`."""

    def __init__(self, user):
        self._timeline = Timeline(epoch=time.time())
        self._processes = []
        nodes = [Node("n1", cpus=4), Node("n2", cpus=4)]
        self._scheduler = Scheduler(self._timeline, nodes, Site(schedule_every=0.05), self._launch)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        port = self._listener.getsockname()[1]
        user.write(user.workdir / "simctl", _SIMCTL.format(port=port)).chmod(0o700)
        package = "packages/sim-1.dist-info"
        user.write(f"{package}/METADATA", "Metadata-Version: 2.1\nName: sim\nVersion: 1\n")
        user.write(
            f"{package}/entry_points.txt", "[hpcconsole.backends]\nsim=tests.sim.backend:Sim"
        )
        user.env["PYTHONPATH"] = f"{user.home / 'packages'}:{Path(__file__).parents[2]}"
        user.configure(scheduler="sim")

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._thread.join()
        self._listener.close()
        for process in self._processes:
            process.kill()
            process.popen.wait()

    def _launch(self, task, on_exit):
        self._processes.append(_Process(task, on_exit))
        return self._processes[-1]

    def _serve(self):
        began = time.monotonic()
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            while not self._closing.is_set():
                called = selector.select(0.02)
                self._timeline.advance(time.monotonic() - began - self._timeline.now)
                self._reap()
                if called:
                    self._answer()

    def _reap(self):
        for process in list(self._processes):
            if (code := process.popen.poll()) is not None:
                self._processes.remove(process)
                process.on_exit(code if code >= 0 else 128 - code)

    def _answer(self):
        connection, _ = self._listener.accept()
        with connection, connection.makefile() as request, contextlib.suppress(OSError):
            if (line := request.readline()).endswith("\n"):
                verb, _, argument = line.partition(" ")
                code, text = self._scheduler.command(verb, argument)
                connection.sendall(f"{code}\n{text}\n".encode())
