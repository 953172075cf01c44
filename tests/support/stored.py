"""Stored runs that no lab could produce in the time. Their results are synthetic."""

import random
import time

from hpcconsole.backends.model import Node
from hpcconsole.backends.topology import Topology
from hpcconsole.config import Settings
from hpcconsole.diagnosis.causes import ExitCode
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import PASSED, Verdict
from hpcconsole.engine.pairs import pairs
from hpcconsole.engine.retests import new_cases
from hpcconsole.engine.sweep import hardware_seen
from hpcconsole.readers.metrics import Series
from hpcconsole.store import events, fleet, folders
from hpcconsole.store.definitions import Specs
from hpcconsole.store.events import CasesAdded, Concluded, Defined, Judged, NewCase
from hpcconsole.store.model import Definition, Options
from hpcconsole.store.state import Run

SIZES = [1 << power for power in range(23)]


def sweep(count, *, with_jobs=False):
    """Three rounds of pairs with an OSU-sized curve each, and their retests.

    A quarter of the nodes are of a smaller kind, and one in 500 is 30% slow. `with_jobs` adds
    the jobs, records and logs that a real sweep has.
    """
    chance, now = random.Random(1), time.time()
    nodes = [Node(f"n{n}", "idle", 64 if n % 4 else 32, 1 << 38) for n in range(count)]
    speed = {node.name: node.cpus for node in nodes}
    for node in nodes[7::500]:
        speed[node.name] *= 0.7
    run = Run(
        folders.new_id(), now, Settings("test", scheduler="slurm"), Options("bw", each="pair")
    )
    with folders.creating(run.id, run.settings, run.options) as (_, journal):

        def emit(event):
            journal.add(event)
            run.apply(event)

        emit(Defined.of(Definition("bw", "bw", "", {"command": "true"})))
        emit(hardware_seen(nodes, Topology(), {}))
        groups = pairs(nodes, Topology(), 3, 0)
        cases = [NewCase(f"bw@{','.join(group)}", {}, "bw", group) for group in groups]
        while cases:
            emit(CasesAdded(now, cases))
            for case in run.cases[-len(cases) :]:
                rate = min(map(speed.get, case.nodes))
                values = [round(size**0.5 * rate * chance.gauss(1, 0.02), 2) for size in SIZES]
                metrics = [Series("", "bandwidth", "MB/s", "higher", SIZES, values)]
                logs = ran(journal, emit, case, metrics[0], now) if with_jobs else []
                emit(Concluded(case.index, 1, now, PASSED, metrics=metrics, logs=logs))
            diagnosis, experiments = fleet.judge_run(run, may_retest=True)
            cases = new_cases(run, Specs(), experiments)
        emit(Judged(diagnosis))
    stored = folders.Stored(folders.root() / run.id)
    stored.save_summary()
    return stored.run


def ran(journal, emit, case, series, at):
    """In a job of its own, with a log."""
    key, token, job = f"{case.index}.1.0", f"{case.index:010x}", str(case.index + 1)
    emit(events.Intended(token, "bw", at, 1, journal.keep(b"#!/bin/bash\n"), "sbatch", [[key]]))
    emit(events.Accepted(token, job))
    emit(events.Started(key, token, 0, at, job, case.nodes))
    log = _log(journal, series)
    emit(events.Exited(at, 0, key=key, ok=True, stdout=log.size))
    return [log]


def _log(journal, series):
    output = "".join(f"{size} {value}\n" for size, value in series.points()).encode()
    return events.KeptLog(0, "stdout", len(output), len(output), journal.keep(output))


def plain(count, *, sizes=SIZES, seed=1):
    """The folder of a packed run with a curve a case, or with no sizes a number. 1 in 100 fails."""
    chance, now = random.Random(seed), time.time()
    run_id, settings = folders.new_id(), Settings("test", scheduler="slurm")
    with folders.creating(run_id, settings, Options("curve", pack=True)) as (_, journal):
        journal.add(Defined.of(Definition("curve", "curve", "", {"command": "true"})))
        journal.add(
            CasesAdded(now, [NewCase(f"curve:i={i}", {"i": str(i)}, "curve") for i in range(count)])
        )
        for first in range(0, count, 500):
            indexes, token = range(first, min(first + 500, count)), f"{first:010x}"
            keys = [[f"{index}.1.0" for index in indexes]]
            script = journal.keep(b"#!/bin/bash\n")
            journal.add(
                events.Intended(token, "curve", now, 1, script, "sbatch", keys, packed=True)
            )
            journal.add(events.Accepted(token, str(first + 1)))
            for index in indexes:
                journal.add(events.Started(f"{index}.1.0", token, 0, now, str(first + 1), ("n1",)))
                values = [chance.randrange(100, 109) + 0.5 for _ in sizes or [0]]
                end(journal, index, Series("", "rate", "", "higher", list(sizes), values), now + 1)
    return folders.root() / run_id


def end(journal, index, series, at, attempt=1):
    code = 0 if index % 100 or attempt > 1 else 1
    log = _log(journal, series)
    verdict = Verdict(Status.FAILED, ExitCode(code, (0,))) if code else PASSED
    key = f"{index}.{attempt}.0"
    journal.add(events.Exited(at, code, key=key, ok=not code, stdout=log.size))
    journal.add(Concluded(index, attempt, at, verdict, metrics=[series], logs=[log]))
