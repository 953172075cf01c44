"""What the benchmarks share: a clean user, the peers, timing and printing."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.support.tools import with_peak
from tests.support.user import User

HERE = Path(__file__).parent
PEERS = HERE.parent / ".bench"
HPCCONSOLE = str(Path(sys.executable).with_name("hpcconsole"))
SCHEDULER_COMMANDS = ("sbatch", "squeue", "sinfo", "sacct", "scontrol", "scancel")


def install_peers():
    if not (PEERS / "bin/turm").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin/pip", "install", "-q", "reframe-hpc", "turm"], check=True)


class Timing(NamedTuple):
    wall: float
    cpu: float
    """With the commands that it started."""


class Bench:
    def __init__(self, folder, lab, repeats):
        self.folder, self.lab, self.repeats = folder, lab, repeats
        self.user = User(folder)
        self.user.configure(scheduler="slurm")
        self.user.env |= lab.env | {
            "XDG_CONFIG_HOME": str(folder / "config"),
            "XDG_DATA_HOME": str(folder / "data"),
            "LANG": "C.UTF-8",
        }
        self.over_ssh = ("--ssh", "lab", "--ssh-config", lab.ssh_config)

    def env(self, **more):
        return os.environ | self.user.env | more

    def time(self, *argv, status=0, **env):
        with open(self.folder / "printed", "wb") as output:
            began = time.perf_counter()
            process = subprocess.Popen(
                list(map(str, argv)),
                env=self.env(**env),
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )
            _, result, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(result)
        assert process.returncode == status, (self.folder / "printed").read_text()[-2000:]
        return Timing(wall, usage.ru_utime + usage.ru_stime)

    def ours(self, *words, **options):
        return self.time(HPCCONSOLE, *words, **options)

    def ours_with_memory(self, *words, **options):
        return self.time_with_memory(HPCCONSOLE, *words, **options)

    def time_with_memory(self, *argv, **options):
        peak = self.folder / "peak"
        timing = self.time(*with_peak(peak), *argv, **options)
        return timing, int(peak.read_text()) / 1024

    def each_of(self, *commands):
        for command in commands:
            line(f"  {command}", self.ours(*command.split()).wall)

    def reframe(self, cases, *words, scheduler="squeue", mode="tuned", **env):
        files = ("-C", HERE / "peer/reframe_settings.py", "-c", HERE / "peer/reframe_checks.py")
        env |= {"N": str(cases), "SCHED": scheduler, "MODE": mode, "HOME": str(self.folder)}
        return self.time(PEERS / "bin/reframe", *files, *words, **env)

    def define(self, cases, command="echo hello"):
        """The same test as peer/reframe_checks.py."""
        self.user.define(f"""
            [tests.echo]
            matrix.i = {list(range(cases))}
            resources.time = "5m"
            command = "{command}"
            expect.stdout = "^hello$"
        """)

    def turns(self, repeats=None, *, clear=True, **contestants):
        """Each one's figures. They take turns, so that drift hits them alike."""
        results = {name: [] for name in contestants}
        for _ in range(repeats or self.repeats):
            for name, contestant in contestants.items():
                results[name].append(contestant())
                if clear:
                    self.lab.clear()
        return list(results.values())

    def in_turns(self, *how, **contestants):
        return list(map(medians, self.turns(*how, **contestants)))

    def counting(self, work):
        """How many scheduler commands it runs. Counting slows it, so this is a run of its own."""
        calls = self.user.write("calls", "")
        for command in SCHEDULER_COMMANDS:
            self.user.stand_in(command, 'echo >>HERE/calls; exec $real "$@"')
        try:
            work()
        finally:
            del self.user.env["PATH"]
        return len(calls.read_text())


def medians(turns):
    return type(turns[0])(*map(median, zip(*turns, strict=True)))


def line(what, ours, unit="s", **peers):
    text = f"{what:<46}{ours:>10{',' if isinstance(ours, int) else '.4g'}} {unit:<3}"
    for name, value in peers.items():
        text += f"  {name.replace('_', ' ')} {value:.4g} ({value / ours:.2f}x ours)"
    print(text, flush=True)
