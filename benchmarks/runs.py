"""Running tests, beside ReFrame and beside bare Slurm."""

import os
import random
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Timing, line, medians
from tests.support.relay import Relay

CASES = 200
LONG_JOB = 120


def short_cases(bench):
    bench.define(CASES)

    def each():
        return bench.ours("run", "echo")

    def reframe():
        return bench.reframe(CASES, "-r")

    def bare():
        done = bench.folder / "done"
        done.unlink(missing_ok=True)
        began = time.perf_counter()
        bench.time("sbatch", "-c4", "-t5", "-o", "bare", f"--wrap={_bare_commands(4)}; touch done")
        while not done.exists():
            time.sleep(0.01)
        return Timing(time.perf_counter() - began, 0)

    packed, floor = bench.in_turns(
        4 * bench.repeats,
        packed=_at_any_moment(lambda: bench.ours("run", "echo", "--pack")),
        floor=_at_any_moment(bare),
    )
    jobs, peer = bench.in_turns(jobs=each, peer=reframe)
    line("200 cases, --pack", packed.wall, ReFrame=peer.wall, bare_commands=floor.wall)
    line("200 cases, a job each", jobs.wall, ReFrame=peer.wall)
    line("  client CPU", jobs.cpu, ReFrame=peer.cpu)
    line("  scheduler commands", bench.counting(each), "", ReFrame=bench.counting(reframe))


def _bare_commands(at_once):
    """A shell for each case, with nothing claimed, recorded or judged."""
    return f"seq {CASES} | xargs -n1 -P{at_once} bash -c 'echo hello'"


def _at_any_moment(work):
    """Slurm starts jobs once a second, and each turn would begin at the same point of it."""

    def later():
        time.sleep(random.random())
        return work()

    return later


class Spent(NamedTuple):
    wall: float
    busy: float
    """CPU seconds of the whole machine: the client, Slurm and the jobs."""


def beside_an_array(bench):
    """Many turns, since Slurm leaves its nodes idle for up to a second several times in each."""
    bench.define(CASES)

    def bare():
        bench.time("sbatch", f"--array=1-{CASES}", "-t5", "-o", "bare-%a", "--wrap=echo hello")
        waiting = [bench.folder / f"bare-{task + 1}" for task in range(CASES)]
        while waiting := [path for path in waiting if not (path.exists() and path.stat().st_size)]:
            time.sleep(0.05)

    def spent(work):
        for path in bench.folder.glob("bare-*"):
            path.unlink()
        began, busy = time.perf_counter(), _busy_seconds()
        work()
        return Spent(time.perf_counter() - began, _busy_seconds() - busy)

    turns = bench.turns(
        3 * bench.repeats,
        ours=_at_any_moment(lambda: spent(lambda: bench.ours("run", "echo"))),
        array=_at_any_moment(lambda: spent(bare)),
    )
    ours, array = map(medians, turns)
    line("200 cases, a job each", ours.wall, array=array.wall)
    for name, pick in (("fastest", min), ("slowest", max)):
        own, other = (pick(turn.wall for turn in each) for each in turns)
        line(f"  {name} turn", own, array=other)
    line("  CPU of the whole machine", ours.busy, array=array.busy)


def _busy_seconds():
    user, nice, system, _idle, _disk, *interrupts = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, (user, nice, system, *interrupts))) / os.sysconf("SC_CLK_TCK")


def local(bench):
    bench.define(CASES)
    ours, peer, floor = bench.in_turns(
        ours=lambda: bench.ours("run", "echo", "--scheduler", "local"),
        peer=lambda: bench.reframe(CASES, "-r", scheduler="local"),
        floor=lambda: bench.time("sh", "-c", _bare_commands("$(nproc)")),
    )
    line("200 cases, local backend", ours.wall, ReFrame=peer.wall, bare_commands=floor.wall)


def verdict_delay(bench):
    """From the job's last act to the client's exit. One run each: they take two minutes."""
    ended = bench.folder / "ended"
    command = f"sleep {LONG_JOB}; echo hello; touch {ended}"
    bench.define(1, command)

    def measure(work):
        calls = bench.counting(work)
        return time.time() - ended.stat().st_mtime, calls

    delay, calls = measure(lambda: bench.ours("run", "echo"))
    tuned = measure(lambda: bench.reframe(1, "-r", COMMAND=command))
    usual = measure(lambda: bench.reframe(1, "-r", mode="default", COMMAND=command))
    line("verdict after a 2-minute job", delay, ReFrame_tuned=tuned[0], ReFrame=usual[0])
    line("  scheduler commands", calls, "", ReFrame_tuned=tuned[1], ReFrame=usual[1])


def listing(bench):
    bench.define(10_000)
    (ours,) = bench.in_turns(ours=lambda: bench.ours("list", "echo"))
    (peer,) = bench.in_turns(1, peer=lambda: bench.reframe(10_000, "-l"))
    line("list 10,000 cases", ours.wall, ReFrame=peer.wall)


def slow_link(bench):
    bench.define(CASES)
    with Relay(bench.lab.ssh_port, round_trip=0.04) as relay:
        far = ("--ssh", "lab", "--ssh-config", relay.ssh_config(bench.lab, bench.folder / "far"))
        for packing in ((), ("--pack",)):
            slow, near = bench.in_turns(
                slow=lambda packing=packing: bench.ours("run", "echo", *packing, *far),
                near=lambda packing=packing: bench.ours("run", "echo", *packing, *bench.over_ssh),
            )
            what = f"200 cases over SSH at 40 ms {' '.join(packing)}"
            line(what, slow.wall, loopback=near.wall)
