"""Many nodes that are off together are one finding, and none of them is accused."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.results import Finding, Kind, Oddity, Symptom

_FEWEST_IN_A_PLACE = 3
_FEWEST = 5
_A_GREAT_MANY = 32


def merge(exam: Examination) -> None:
    alike = defaultdict(list)
    for finding in exam.findings:
        # A node that lacks something has a reason of its own.
        if finding.kind is Kind.NODE and not finding.oddities:
            metric = finding.measure.metric if finding.measure else ""
            alike[finding.symptom, metric].append(finding)
    for (symptom, _), own in alike.items():
        if len(own) < _FEWEST_IN_A_PLACE:
            continue
        left = {finding.name: finding for finding in own}
        merged = [*_by_place(exam, left), *_by_number(exam, left, symptom)]
        gone = {id(finding) for finding in own if finding.name not in left}
        exam.findings = [each for each in exam.findings if id(each) not in gone] + merged


def as_one(findings: Sequence[Finding], kind: Kind = Kind.GROUP, name: str = "") -> Finding:
    """With the figures of the middle one."""
    nodes = sorted({node for each in findings for node in each.nodes}, key=hostlist.natural)
    ordered = sorted(findings, key=lambda each: (each.measure and each.measure.value) or 0)
    return replace(
        ordered[len(ordered) // 2],
        kind=kind,
        name=name or hostlist.fold(nodes),
        nodes=tuple(nodes),
        confirmed=2 * sum(each.confirmed for each in findings) > len(findings),
        shown=sum(each.shown for each in findings),
        runs=sum(each.runs for each in findings),
        cases=tuple(dict.fromkeys(case for each in findings for case in each.cases)),
        named=False,
        oddities=(),
    )


def too_many(count: int, of: int) -> bool:
    """Whether so many like nodes are unlikely to have gone wrong one by one."""
    share = count / of
    return (count >= _FEWEST and share > 1 / 3) or (count >= _A_GREAT_MANY and share > 0.15)


def _measured(exam: Examination) -> set[str]:
    return {node for trial in exam.originals if trial.ran for node in trial.nodes}


def _by_place(exam: Examination, left: dict[str, Finding]) -> Iterator[Finding]:
    """Takes from `left` those that make up a whole switch or rack, the largest first."""
    measured = _measured(exam)
    if 2 * len(left) > len(measured):
        return  # most nodes are off, so whole places are by chance
    places = [(name, Kind.SWITCH, set(nodes)) for name, nodes in exam.fleet.switches.items()]
    places += [(name, Kind.GROUP, nodes) for name, nodes in exam.fleet.places.items()]
    for name, kind, nodes in sorted(places, key=lambda place: -len(place[2])):
        off = [node for node in sorted(nodes) if node in left]
        if len(off) < max(_FEWEST_IN_A_PLACE, 0.9 * len(nodes & measured)) or nodes >= measured:
            continue
        own = [left.pop(node) for node in off]
        if kind is Kind.SWITCH:
            yield as_one(own, kind, name)
        else:
            yield replace(as_one(own), oddities=(Oddity("feature", name, sharing=len(off)),))


def _by_number(exam: Examination, left: dict[str, Finding], symptom: Symptom) -> Iterator[Finding]:
    """Takes from `left` those that are too many of their kind to have gone wrong one by one."""
    kind_of = exam.scores.peers.kind
    sizes = Counter(kind_of.get(node) for node in _measured(exam))
    by_kind = defaultdict(list)
    for node in left:
        by_kind[kind_of.get(node)].append(node)
    for kind, nodes in by_kind.items():
        count, share = len(nodes), len(nodes) / sizes[kind]
        if symptom in (Symptom.FAILED, Symptom.HUNG):
            many = count >= _FEWEST_IN_A_PLACE and share >= 0.9
        else:
            many = too_many(count, sizes[kind])
        if many:
            yield as_one([left.pop(node) for node in nodes])
