"""Adds a round to the ledger."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.burn_in import tracks
from hpcconsole.diagnosis.burn_in.ledger import CaseRecord, FindingRecord, Ledger, NodeRecord
from hpcconsole.diagnosis.causes import ACCUSING
from hpcconsole.diagnosis.causes import Kind as CauseKind
from hpcconsole.diagnosis.results import (
    Diagnosis,
    Finding,
    Kind,
    NodeVerdict,
    Remark,
    Standing,
    Symptom,
    Why,
)
from hpcconsole.diagnosis.rounds import Rounds
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.readers.metrics import Series

BROKE = (Symptom.FAILED, Symptom.HUNG)
SLOW = (Symptom.SLOW, Symptom.SOMETIMES_SLOW)
OF_ONE_NODE = (Kind.NODE, Kind.DEVICE)
_CROWD = 3
_MOST_NODES_NAMED = 16
_MOST_BLIPS = 1000
_LASTING_DOUBTS = (Why.MISSING, Why.SKIPPED, Why.UNREADABLE, Why.VOID, Why.ODD_REMARK)


class Result(Struct, frozen=True):
    """How a case did in one round."""

    case: str
    test: str
    nodes: tuple[str, ...]
    ran_on: tuple[str, ...]
    verdict: Verdict
    """Of the attempt that went wrong, if one did."""
    began: bool
    metrics: Sequence[Series]


class Round(Struct, frozen=True):
    number: int
    results: Sequence[Result]
    diagnosis: Diagnosis
    seconds: float
    cut_short: bool


def fold(ledger: Ledger, new: Round) -> Ledger:
    idle = not any(result.began for result in new.results)
    ledger = _with_room(ledger, new.number)
    # Of a round that did not run its course, only what went wrong says anything.
    is_whole = not (idle or new.cut_short) or not ledger.nodes
    return replace(
        ledger,
        rounds=new.number,
        idle=ledger.idle.plus(new.number) if idle else ledger.idle,
        cut_short=new.cut_short,
        seconds=ledger.seconds + (0 if idle else new.seconds),
        cases=ledger.cases if idle and ledger.cases else _cases(ledger, new),
        findings=_findings(ledger.findings, new),
        nodes=_nodes(ledger.nodes, new) if is_whole else ledger.nodes,
    )


def _with_room(ledger: Ledger, number: int) -> Ledger:
    most = tracks.most_means(sum(len(case.tracks) for case in ledger.cases.values()))
    while number > most * ledger.stretch:
        cases = {
            name: replace(
                case, tracks=tuple(tracks.coarser(t, ledger.stretch) for t in case.tracks)
            )
            for name, case in ledger.cases.items()
        }
        ledger = replace(ledger, cases=cases, stretch=2 * ledger.stretch)
    return ledger


def _cases(ledger: Ledger, new: Round) -> dict[str, CaseRecord]:
    """A check pairs its nodes anew when one drops out, and such passing pairs are forgotten."""
    present = {result.case for result in new.results}
    cases = {
        name: case
        for name, case in ledger.cases.items()
        if name in present or case.since == 1 or case.cause or new.cut_short
    }
    place = (new.number - 1) // ledger.stretch
    for result in new.results:
        case = cases.get(result.case) or CaseRecord(result.test, result.nodes, since=new.number)
        case = _with_outcome(case, result, new.number)
        cases[result.case] = replace(
            case, tracks=tracks.extended(case.tracks, result.metrics, place)
        )
    return cases


def _with_outcome(case: CaseRecord, result: Result, number: int) -> CaseRecord:
    verdict = result.verdict
    if verdict.status is Status.PASSED:
        return replace(case, passed=case.passed + 1)
    if verdict.kind in ACCUSING:
        nodes = () if case.nodes else tuple(dict.fromkeys([*case.failed_on, *result.ran_on]))
        return replace(
            case,
            failed=case.failed.plus(number),
            cause=case.cause if case.failed.count else verdict,
            failed_on=nodes[:_MOST_NODES_NAMED],
        )
    if is_own_error(verdict, began=result.began):
        return replace(case, erred=case.erred.plus(number), cause=case.cause or verdict)
    return replace(case, missed=case.missed + 1)


def is_own_error(verdict: Verdict, *, began: bool) -> bool:
    own = verdict.kind in (CauseKind.UNKNOWN, CauseKind.TEST)
    return began and own and verdict.status is Status.ERROR


def identity(finding: Finding) -> Hashable:
    """Equal for the findings of different rounds that are one fault."""
    symptom = next((each for each in (BROKE, SLOW) if finding.symptom in each), finding.symptom)
    oddities = () if symptom in (BROKE, SLOW) else tuple(each.name for each in finding.oddities)
    return finding.kind, finding.name, finding.test, symptom, oddities


def _findings(known: Sequence[FindingRecord], new: Round) -> tuple[FindingRecord, ...]:
    records = {identity(record.finding): record for record in known}
    seen = [*new.diagnosis.findings, *new.diagnosis.cleared, *_failed_pairs(new)]
    crowded = _crowded_tests(known, seen, new.results)
    for finding in seen:
        if new.cut_short and not finding.confirmed and finding.symptom in SLOW:
            continue  # its retests never had their say
        key = identity(finding)
        record = records.get(key) or FindingRecord(finding, new.number, Rounds())
        if record.shown.last == new.number:
            continue
        is_proof = _is_proof(finding, crowded)
        if (is_proof, finding.confirmed) > (bool(record.alone), record.finding.confirmed):
            record = replace(record, finding=finding, round=new.number)
        shown = record.shown.plus(new.number)
        records[key] = replace(record, shown=shown, alone=record.alone + is_proof)
    blips = [key for key, record in records.items() if not record.alone]
    blips.sort(key=lambda key: (records[key].shown.count, records[key].shown.last))
    for key in blips[:-_MOST_BLIPS]:
        if records[key].shown.last < new.number:
            del records[key]
    return tuple(records.values())


def _is_proof(finding: Finding, crowded: set[str]) -> bool:
    """Whether it stands even if every other round is clean."""
    if finding.symptom in SLOW:
        return finding.confirmed and finding.kind in OF_ONE_NODE and finding.test not in crowded
    return finding.symptom not in BROKE or finding.test not in crowded


def _crowded_tests(
    known: Sequence[FindingRecord], seen: Sequence[Finding], results: Sequence[Result]
) -> set[str]:
    """The tests that went wrong on most of the sound nodes at once, as the site's trouble does."""
    faulty = {node for record in known if record.alone for node in record.finding.nodes}
    tested: dict[str, set[str]] = defaultdict(set)
    off: dict[str, set[str]] = defaultdict(set)
    for result in results:
        tested[result.test].update(node for node in result.nodes if node not in faulty)
    for finding in seen:
        if finding.symptom in (*BROKE, *SLOW):
            off[finding.test].update(node for node in finding.nodes if node not in faulty)
    return {test for test, nodes in off.items() if len(nodes) >= max(_CROWD, len(tested[test]) / 2)}


def _failed_pairs(new: Round) -> Iterator[Finding]:
    """One sweep forgives a pair that fails once. That is just what a burn-in is looking for."""
    failed = {
        (result.test, frozenset(result.nodes)): result
        for result in new.results
        if len(result.nodes) == 2 and result.verdict.kind in ACCUSING
    }
    for note in new.diagnosis.notes:
        result = failed.get((note.test, frozenset(note.nodes)))
        if note.remark is Remark.FAILED_ONCE and result:
            yield Finding(
                kind=Kind.GROUP,
                name=hostlist.fold(result.nodes),
                nodes=result.nodes,
                test=result.test,
                symptom=Symptom.HUNG if result.verdict.kind is CauseKind.HANG else Symptom.FAILED,
                confirmed=False,
                cases=(result.case,),
                reproduce_on=result.nodes,
                cause=result.verdict,
            )


def _nodes(known: Mapping[str, NodeRecord], new: Round) -> dict[str, NodeRecord]:
    nodes = dict(known)
    standings = new.diagnosis.standings
    untested: Counter[str] = Counter()
    for standing in standings:
        if standing.verdict is NodeVerdict.UNTESTED:
            untested[standing.test] += len(standing.nodes)
    ran = {(result.test, node) for result in new.results for node in result.nodes}
    sizes = Counter(test for test, _ in ran)
    for standing in standings:
        shared = untested[standing.test] >= max(_CROWD, sizes[standing.test] / 2)
        plain = replace(standing, nodes=(), was_bad=False)
        for node in standing.nodes:
            record = nodes.get(node, NodeRecord())
            nodes[node] = _with_standing(record, plain, new.number, shared=shared)
    return nodes


def _with_standing(
    record: NodeRecord, standing: Standing, number: int, *, shared: bool
) -> NodeRecord:
    """`shared`: most nodes were untested by the same test."""
    if standing.verdict is NodeVerdict.GOOD:
        return replace(record, good=record.good + 1)
    if standing.finding is not None:
        return record
    unexplained = standing.cause is not None and standing.cause.kind is CauseKind.UNKNOWN
    lasts = unexplained or standing.why in (*_LASTING_DOUBTS, Why.FAILED_EVERYWHERE)
    if lasts and not (shared and standing.verdict is NodeVerdict.UNTESTED):
        is_worse = record.doubt is None or record.doubt.verdict is NodeVerdict.UNJUDGED
        return replace(record, doubt=standing if is_worse else record.doubt)
    if standing.verdict is NodeVerdict.UNJUDGED:
        return replace(record, latest=standing)
    return replace(record, latest=standing, missed=record.missed.plus(number))
