"""Stored runs that no lab could produce in the time. Their results are synthetic."""

import random
import time

from hpcconsole.backends.topology import Topology
from hpcconsole.config import Settings
from hpcconsole.diagnosis.verdict import PASSED
from hpcconsole.engine.pairs import pairs
from hpcconsole.readers.metrics import Series
from hpcconsole.store import fleet, folders
from hpcconsole.store.events import CasesAdded, Concluded, Defined, Diagnosed, HardwareSeen, NewCase
from hpcconsole.store.model import Definition, Options
from tests.support.fleet import Fleet

SIZES = [1 << power for power in range(23)]


def sweep(count):
    """Three rounds of pairs with an OSU-sized curve each. One node in 500 is 30% slow."""
    machine, chance, now = Fleet(count, 1), random.Random(1), time.time()
    for node in machine.nodes[7::500]:
        machine.speed[node.name] *= 0.7
    definition = Definition("bw", "bw", "", {"command": "true"})
    groups = list(pairs(machine.nodes, Topology(), 3, 0))
    kinds = {kind: [] for kind in machine.hardware.values()}
    for name, kind in machine.hardware.items():
        kinds[kind].append(name)
    rows = [NewCase(f"bw@{','.join(group)}", {}, "bw", group) for group in groups]
    events = [Defined.of(definition), HardwareSeen(kinds), CasesAdded(now, rows)]
    for index, group in enumerate(groups):
        speed = min(map(machine.speed.get, group))
        values = [round(size**0.5 * speed * chance.gauss(1, 0.02), 2) for size in SIZES]
        metrics = [Series("", "bandwidth", "MB/s", "higher", SIZES, values)]
        events.append(Concluded(index, 1, now, PASSED, metrics=metrics))
    run_id = folders.new_id()
    settings, options = Settings("test", scheduler="slurm"), Options("bw", each="pair")
    with folders.creating(run_id, settings, options) as (folder, journal):
        for event in events:
            journal.add(event)
        journal.commit()
        journal.add(Diagnosed.of(fleet.examine(folders.Stored(folder).run, may_retest=False)))
    stored = folders.Stored(folders.root() / run_id)
    stored.save_summary()
    return stored.run
