"""Stored sweeps with a diagnosis that the test chooses."""

import time

from hpcconsole.catalog.ids import case_id
from hpcconsole.config import Settings
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.results import (
    Basis,
    Coverage,
    Diagnosis,
    Finding,
    Kind,
    Measure,
    NodeVerdict,
    Oddity,
    Scope,
    Standing,
    Symptom,
    Why,
)
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import PASSED, Verdict
from hpcconsole.readers.metrics import Series
from hpcconsole.store import folders
from hpcconsole.store.events import CasesAdded, Concluded, Defined, HardwareSeen, Judged, NewCase
from hpcconsole.store.model import Definition, Options

SLOW = Measure(
    "bw", "", "MB/s", "higher", value=939, expected=1000, limit=970, spread=0.004, peers=29
)
DRAINED = Verdict(Status.ERROR, causes.NodeUnusable("", "drained: awaiting parts"))


def names(first, last):
    return tuple(f"n{number}" for number in range(first, last + 1))


def finding(kind, name, nodes, **more):
    usual = {"test": "t", "symptom": Symptom.SLOW, "confirmed": True, "basis": Basis.PEERS}
    usual |= {"measure": SLOW, "shown": 3, "runs": 3, "reproduce_on": nodes[:1]}
    usual["cases"] = tuple(f"t@{node}" for node in nodes)
    return Finding(kind, name, nodes, **usual | more)


ODD_MEMORY = Oddity("memory", str(496 << 30), str(512 << 30), peers=3)
ODD = finding(
    Kind.NODE,
    "n2",
    ("n2",),
    symptom=Symptom.DIFFERS,
    measure=None,
    cases=(),
    oddities=(ODD_MEMORY,),
)
"""A finding that fails no case."""


def diagnosis_with(count, findings=(), standings=(), **more):
    """The nodes that no finding or standing is about are good."""
    standings = list(standings)
    for index, each in enumerate(findings):
        bad = each.confirmed and each.kind in (Kind.NODE, Kind.DEVICE)
        verdict = NodeVerdict.BAD if bad else NodeVerdict.SUSPECT
        if each.kind is not Kind.LINK:
            standings.append(Standing(verdict, Why.FINDING, each.nodes, finding=index))
    taken = {node for standing in standings for node in standing.nodes}
    if good := tuple(node for node in names(1, count) if node not in taken):
        standings.append(Standing(NodeVerdict.GOOD, Why.PASSED, good))
    standings.sort(key=lambda standing: list(NodeVerdict).index(standing.verdict))
    return Diagnosis(tuple(standings), tuple(findings), **more)


def of_every_kind(count=32):
    memory = Oddity("memory", str(496 << 30), str(512 << 30), peers=31)
    gpu = Measure("bw", "gpu3", "GB/s", "higher", value=12.2, expected=24, peers=239)
    noisy = Measure("iops", spread=0.14)
    return diagnosis_with(
        count,
        [
            finding(Kind.NODE, "n1", ("n1",), oddities=(memory,), cases=("t@n1", "t:retest=1@n1")),
            finding(Kind.DEVICE, "n2/gpu3", ("n2",), measure=gpu),
            finding(Kind.NODE, "n3", ("n3",), confirmed=False, shown=1, runs=1),
            finding(Kind.LINK, "n4,n5", ("n4", "n5"), cases=()),
            finding(Kind.SWITCH, "leaf2", names(9, 16), scope=Scope.ACROSS),
            finding(Kind.GROUP, "n[17-20]", names(17, 20)),
        ],
        [
            Standing(NodeVerdict.UNTESTED, Why.NOT_RUN, names(21, 23), "t", cause=DRAINED),
            Standing(NodeVerdict.UNJUDGED, Why.TOO_NOISY, names(24, 25), "t", measure=noisy),
            Standing(NodeVerdict.GOOD, Why.PASSED, ("n26",), was_bad=True),
        ],
        cleared=(finding(Kind.NODE, "n26", ("n26",)),),
        coverage=(Coverage("t", 4, not_across=("leaf4",)),),
    )


def store(diagnosis, params=None, **options):
    """Each node has one case, and n1 a retest. All of them passed their own checks."""
    now, params = time.time(), params or {}
    nodes = names(1, len(diagnosis.by_node()))
    cases = [NewCase(case_id("t", params, [node]), params, "t", (node,)) for node in nodes]
    retest = case_id("t", params | {"retest": "1"}, ["n1"])
    cases.append(NewCase(retest, params, "t", ("n1",), retest=True))
    slow = {node for each in diagnosis.findings for node in each.nodes}
    events = [
        Defined.of(Definition("t", "t", "", {"command": "true"})),
        HardwareSeen({"64 CPUs, 512G": list(nodes)}),
        CasesAdded(now, cases),
    ]
    for index, case in enumerate(cases):
        value = 939.0 if case.nodes[0] in slow else 1000.0
        metrics = [Series.of("bw", [value], unit="MB/s", better="higher")]
        events.append(Concluded(index, 1, now, PASSED, metrics=metrics))
    run_id, settings = folders.new_id(), Settings("test", scheduler="slurm")
    with folders.creating(run_id, settings, Options("t", each="node", **options)) as (_, journal):
        for event in [*events, Judged(diagnosis)]:
            journal.add(event)
    stored = folders.Stored(folders.root() / run_id)
    stored.save_summary()
    return stored.run
