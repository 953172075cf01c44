"""A stored check of a machine with switches, judged by the real diagnosis. It is synthetic."""

import random
import time

from hpcconsole.backends.model import Node
from hpcconsole.backends.topology import Switch, Topology
from hpcconsole.config import Settings
from hpcconsole.diagnosis.verdict import PASSED
from hpcconsole.engine.pairs import pairs
from hpcconsole.engine.retests import new_cases
from hpcconsole.engine.sweep import hardware_seen
from hpcconsole.readers.facts import Compare, Rule, Sheet
from hpcconsole.readers.metrics import Series
from hpcconsole.store import fleet, folders
from hpcconsole.store.definitions import Specs
from hpcconsole.store.events import (
    CasesAdded,
    Concluded,
    Defined,
    Judged,
    KeptFacts,
    NewCase,
    SheetAdded,
)
from hpcconsole.store.model import Definition, Options
from hpcconsole.store.state import Run
from tests.support.stored import ran

SIZES = [1, 1024, 1 << 20]
_FACTS = ["serial", "bios", *(f"setting_{number}" for number in range(58))]
_SHEET = Sheet(
    dict.fromkeys(_FACTS, Rule()) | {"serial": Rule(Compare.NEVER)}, dict.fromkeys(_FACTS, "2.1")
)


def machine(count=32, leaf=8, more_tests=(), *, in_full=False):
    """n3's memory is 20% slow, n6's gpu2 is 50% slow, and so is leaf2's uplink.

    n5 is slow once. `more_tests` run on each node, and find nothing. `in_full` adds what else a
    real check has: each node's facts, and each case's job and log.
    """
    chance, now = random.Random(1), time.time()
    nodes = [Node(f"n{n}", "idle", 64, 1 << 38) for n in range(1, count + 1)]
    names = tuple(node.name for node in nodes)
    leaves = [Switch(f"leaf{n // leaf + 1}", names[n : n + leaf]) for n in range(0, count, leaf)]
    topology = Topology((*leaves, Switch("spine", names, 1)))

    run = Run(folders.new_id(), now, Settings("test", scheduler="slurm"), Options("check"))
    with folders.creating(run.id, run.settings, run.options) as (_, journal):

        def emit(event):
            journal.add(event)
            run.apply(event)

        tests = ("memory", "gpu", *more_tests)
        if in_full:
            tests += ("facts",)
            emit(SheetAdded(_SHEET))
        for test in (*tests, "net"):
            emit(Defined.of(Definition(test, test, "", {"command": "true"})))
        emit(hardware_seen(nodes, topology, {}))
        cases = [NewCase(f"{test}@{node}", {}, test, (node,)) for test in tests for node in names]
        for pair in pairs(nodes, topology, 3, 0):
            cases.append(NewCase(f"net@{','.join(pair)}", {}, "net", pair))
        while cases:
            emit(CasesAdded(now, cases))
            for case in run.cases[-len(cases) :]:
                if case.test == "facts":
                    emit(Concluded(case.index, 1, now, PASSED, facts=_facts_of(case.nodes[0])))
                    continue
                metrics = _measured(case, topology, chance)
                logs = ran(journal, emit, case, metrics[0], now) if in_full else []
                emit(Concluded(case.index, 1, now, PASSED, metrics=metrics, logs=logs))
            diagnosis, experiments = fleet.judge_run(run, may_retest=True)
            cases = new_cases(run, Specs(), experiments)
        emit(Judged(diagnosis))
    stored = folders.Stored(folders.root() / run.id)
    stored.save_summary()
    return stored.run


def _facts_of(node):
    """n3 has an older BIOS."""
    own = {"serial": f"S-{node}"}
    if node == "n3":
        own["bios"] = "1.9"
    return KeptFacts(0, own)


def _measured(case, topology, chance):
    def near(value):
        return round(value * chance.gauss(1, 0.003), 2)

    if case.test == "net":
        ends = {topology.leaf_of[node] for node in case.nodes}
        rate = 12000 if len(ends) == 2 and "leaf2" in ends else 24000
        values = [near(rate / 1000), near(rate / 10), near(rate)]
        return [Series.of("bandwidth", values, unit="MB/s", better="higher", sizes=SIZES)]
    if case.test == "gpu":
        rates = [25, 25, 12.5 if case.nodes == ("n6",) else 25, 25]
        return [
            Series.of("copy", [near(rate)], unit="GB/s", better="higher", series=f"gpu{n}")
            for n, rate in enumerate(rates)
        ]
    slow = case.nodes == ("n3",) or (case.nodes == ("n5",) and not case.retest)
    rate = 800 if slow and case.test == "memory" else 1000
    return [Series.of("triad", [near(rate)], unit="MB/s", better="higher")]
