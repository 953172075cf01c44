"""Gives each node the worst verdict that any test or finding has for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.results import Finding, Kind, NodeVerdict, Remark, Standing, Why

_RANK = {verdict: rank for rank, verdict in enumerate(NodeVerdict)}


def accuses(finding: Finding) -> bool:
    return finding.confirmed and finding.kind in (Kind.NODE, Kind.DEVICE)


def standings(
    fleet: Fleet,
    exams: Sequence[Examination],
    findings: Sequence[Finding],
    were_bad: Collection[str],
    other_doubts: Iterable[tuple[str, Standing]],
) -> tuple[Standing, ...]:
    worst: dict[str, Standing] = {}

    def offer(node: str, standing: Standing) -> None:
        if node not in worst or _RANK[standing.verdict] < _RANK[worst[node].verdict]:
            worst[node] = standing

    for index, finding in enumerate(findings):
        if finding.kind is not Kind.LINK:
            verdict = NodeVerdict.BAD if accuses(finding) else NodeVerdict.SUSPECT
            standing = Standing(verdict, Why.FINDING, test=finding.test, finding=index)
            for node in finding.nodes:
                offer(node, standing)
    for exam in exams:
        for node, standing in exam.doubts.items():
            offer(node, standing)
    for node, standing in other_doubts:
        offer(node, standing)
    passed = {node for exam in exams for trial in exam.scores.trials for node in trial.nodes}
    if never := fleet.kind.keys() - passed - worst.keys():
        worst |= _never_ran(exams, never)
    return _grouped(fleet, worst, were_bad)


def _never_ran(exams: Sequence[Examination], nodes: set[str]) -> dict[str, Standing]:
    found = dict.fromkeys(nodes, Standing(NodeVerdict.UNTESTED, Why.NOT_RUN))
    for note in (note for exam in exams for note in exam.notes if note.remark is Remark.NOT_MEANT):
        skipped = Standing(NodeVerdict.UNTESTED, Why.SKIPPED, test=note.test, cause=note.cause)
        found |= dict.fromkeys(nodes.intersection(note.nodes), skipped)
    return found


def _grouped(
    fleet: Fleet, worst: dict[str, Standing], were_bad: Collection[str]
) -> tuple[Standing, ...]:
    good = Standing(NodeVerdict.GOOD, Why.PASSED)
    nodes: dict[Standing, list[str]] = defaultdict(list)
    plainly_good = nodes[good]
    for node in fleet.kind:
        if node in fleet.sweep.partners:
            continue
        standing = worst.get(node, good)
        if node in were_bad and standing.verdict is not NodeVerdict.BAD:
            standing = replace(standing, was_bad=True)
        (plainly_good if standing is good else nodes[standing]).append(node)
    found = [replace(standing, nodes=tuple(own)) for standing, own in nodes.items() if own]
    return tuple(sorted(found, key=lambda standing: _RANK[standing.verdict]))
