"""Stored runs that no lab could produce in the time. Their results are synthetic."""

import random
import time

from hpcconsole.backends.model import Node
from hpcconsole.backends.topology import Topology
from hpcconsole.config import Settings
from hpcconsole.diagnosis.verdict import PASSED
from hpcconsole.engine.pairs import pairs
from hpcconsole.engine.retests import new_cases
from hpcconsole.engine.sweep import hardware_seen
from hpcconsole.readers.metrics import Series
from hpcconsole.store import fleet, folders
from hpcconsole.store.definitions import Specs
from hpcconsole.store.events import CasesAdded, Concluded, Defined, Judged, NewCase
from hpcconsole.store.model import Definition, Options
from hpcconsole.store.state import Run

SIZES = [1 << power for power in range(23)]


def sweep(count):
    """Three rounds of pairs with an OSU-sized curve each, and their retests.

    A quarter of the nodes are of a smaller kind, and one in 500 is 30% slow.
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
                emit(Concluded(case.index, 1, now, PASSED, metrics=metrics))
            diagnosis, experiments = fleet.judge_run(run, may_retest=True)
            cases = new_cases(run, Specs(), experiments)
        emit(Judged(diagnosis))
    stored = folders.Stored(folders.root() / run.id)
    stored.save_summary()
    return stored.run
