"""Running tests, beside ReFrame and beside bare Slurm."""

import os
import random
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import line, medians
from tests.support.relay import Relay

CASES = 200
LONG_JOB = 120


def short_cases(bench):
    bench.define(CASES)

    def each():
        return bench.ours("run", "echo")

    def reframe():
        return bench.reframe(CASES, "-r")

    packed, jobs, peer = bench.in_turns(
        packed=lambda: bench.ours("run", "echo", "--pack"), jobs=each, peer=reframe
    )
    line(
        "200 cases, --pack",
        packed.wall,
        ReFrame=peer.wall,
        target="5x",
        met=peer.wall >= 5 * packed.wall,
    )
    line("200 cases, a job each", jobs.wall, ReFrame=peer.wall)
    line("  client CPU", jobs.cpu, ReFrame=peer.cpu, target="4x", met=peer.cpu >= 4 * jobs.cpu)
    calls = bench.counting(each)
    line(
        "  scheduler commands",
        calls,
        "",
        ReFrame=bench.counting(reframe),
        target="15",
        met=calls <= 15,
    )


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
        time.sleep(random.random())  # or each would start at the same point of Slurm's second
        began, busy = time.perf_counter(), _busy_seconds()
        work()
        return Spent(time.perf_counter() - began, _busy_seconds() - busy)

    turns = bench.turns(
        6 * bench.repeats,
        ours=lambda: spent(lambda: bench.ours("run", "echo")),
        array=lambda: spent(bare),
    )
    ours, array = map(medians, turns)
    met = ours.wall <= 1.2 * array.wall
    line("200 cases, a job each", ours.wall, array=array.wall, target="within 1.2x", met=met)
    for name, pick in (("fastest", min), ("slowest", max)):
        own, other = (pick(turn.wall for turn in each) for each in turns)
        line(f"  {name} turn", own, array=other)
    line("  CPU of the whole machine", ours.busy, array=array.busy)


def _busy_seconds():
    user, nice, system, _idle, _disk, *interrupts = Path("/proc/stat").read_text().split()[1:8]
    return sum(map(int, (user, nice, system, *interrupts))) / os.sysconf("SC_CLK_TCK")


def local(bench):
    bench.define(CASES)
    ours, peer = bench.in_turns(
        ours=lambda: bench.ours("run", "echo", "--scheduler", "local"),
        peer=lambda: bench.reframe(CASES, "-r", scheduler="local"),
    )
    line(
        "200 cases, local backend",
        ours.wall,
        ReFrame=peer.wall,
        target="3x",
        met=peer.wall >= 3 * ours.wall,
    )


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
    line(
        "verdict after a 2-minute job",
        delay,
        ReFrame_tuned=tuned[0],
        ReFrame=usual[0],
        target="1 s",
        met=delay <= 1,
    )
    line(
        "  scheduler commands",
        calls,
        "",
        ReFrame_tuned=tuned[1],
        ReFrame=usual[1],
        target="12",
        met=calls <= 12,
    )


def listing(bench):
    bench.define(10_000)
    (ours,) = bench.in_turns(ours=lambda: bench.ours("list", "echo"))
    (peer,) = bench.in_turns(min(bench.repeats, 3), peer=lambda: bench.reframe(10_000, "-l"))
    line(
        "list 10,000 cases",
        ours.wall,
        ReFrame=peer.wall,
        target="50x",
        met=peer.wall >= 50 * ours.wall,
    )


def slow_link(bench):
    bench.define(CASES)
    with Relay(bench.lab.ssh_port, round_trip=0.04) as relay:
        far = ("--ssh", "lab", "--ssh-config", relay.ssh_config(bench.lab, bench.folder / "far"))
        for packing in ((), ("--pack",)):
            slow, near = bench.in_turns(
                slow=lambda packing=packing: bench.ours("run", "echo", *packing, *far),
                near=lambda packing=packing: bench.ours("run", "echo", *packing, *bench.over_ssh),
            )
            what, met = (
                f"200 cases over SSH at 40 ms {' '.join(packing)}",
                slow.wall <= near.wall + 1.5,
            )
            line(what, slow.wall, loopback=near.wall, target="1.5 s more", met=met)
