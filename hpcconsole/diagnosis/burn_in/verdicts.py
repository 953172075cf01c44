"""What all the rounds together say about the machine."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.burn_in.folding import BROKE, OF_ONE_NODE, SLOW
from hpcconsole.diagnosis.burn_in.ledger import FindingRecord, Ledger, NodeRecord
from hpcconsole.diagnosis.results import (
    Diagnosis,
    Finding,
    Kind,
    NodeVerdict,
    Note,
    Remark,
    Standing,
    Why,
)
from hpcconsole.diagnosis.standings import accuses
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict

_NOW_AND_THEN = 0.1  # of the rounds: noise and the site's trouble come no more often
_MANY_ROUNDS = 20
_MAY_MISS = 0.2
_RANK = {verdict: rank for rank, verdict in enumerate(NodeVerdict)}
_OF_ONE_ROUND = (Remark.HICCUP, Remark.FAILED_ONCE, Remark.MOMENT, Remark.SHIFTED)


def diagnose(ledger: Ledger, last: Diagnosis, drifting: Sequence[Finding]) -> Diagnosis:
    """`last` is the last round's own."""
    standing = [record for record in ledger.findings if _stands(record, ledger)]
    found = _by_the_node_in_common([_over_all_rounds(record, ledger) for record in standing])
    found = _with_drift(found, drifting)
    found.sort(key=lambda finding: (not accuses(finding), hostlist.natural(finding.name)))
    standings = _standings(ledger, found)
    notes = [note for note in last.notes if note.remark not in _OF_ONE_ROUND or ledger.rounds == 1]
    notes += _passing_notes(ledger)
    notes += _missed_notes(ledger, standings)
    return Diagnosis(standings, tuple(found), tuple(notes), coverage=last.coverage)


def _stands(record: FindingRecord, ledger: Ledger) -> bool:
    """What is no proof by itself is cleared by later rounds, unless it keeps coming back."""
    shown = record.shown
    whole_rounds = ledger.rounds - ledger.cut_short
    recurs = shown.count > max(1, _NOW_AND_THEN * ledger.counted)
    return bool(record.alone) or shown.last >= whole_rounds or recurs


def _over_all_rounds(record: FindingRecord, ledger: Ledger) -> Finding:
    finding = record.finding
    mostly = record.shown.count > ledger.counted / 2
    confirmed = finding.confirmed and (record.alone > 0 or mostly)
    if finding.kind in OF_ONE_NODE and finding.symptom in BROKE and record.alone > 1:
        confirmed = True
    # Over many rounds, chance gets past even the retests.
    is_old = record.shown.last < ledger.rounds - ledger.cut_short
    if finding.symptom in SLOW and record.shown.count == 1 and is_old:
        confirmed = confirmed and ledger.counted < _MANY_ROUNDS
    return replace(
        finding,
        confirmed=confirmed,
        rounds=record.shown,
        of_rounds=ledger.counted,
        round=record.round,
    )


def _is_a_failed_pair(finding: Finding) -> bool:
    is_pair = finding.kind is Kind.GROUP and len(finding.nodes) == 2
    return is_pair and finding.symptom in BROKE and not finding.confirmed


def _by_the_node_in_common(found: Sequence[Finding]) -> list[Finding]:
    """Pairs that fail now and then are put down to a node that they share, or that is faulty."""
    pairs = list(filter(_is_a_failed_pair, found))
    rest = [finding for finding in found if not _is_a_failed_pair(finding)]
    broken = {f.nodes[0] for f in rest if f.kind in OF_ONE_NODE and f.symptom in BROKE}
    pairs = [pair for pair in pairs if broken.isdisjoint(pair.nodes)]
    partners = Counter(node for nodes in {frozenset(p.nodes) for p in pairs} for node in nodes)
    by_node: dict[str, list[Finding]] = defaultdict(list)
    for pair in pairs:
        fewer, more = sorted(pair.nodes, key=partners.__getitem__)
        if partners[more] > partners[fewer]:
            by_node[more].append(pair)
        else:
            rest.append(pair)
    for node, own in by_node.items():
        rounds = own[0].rounds.joined([pair.rounds for pair in own[1:]])
        rest.append(replace(own[0], kind=Kind.NODE, name=node, nodes=(node,), rounds=rounds))
    return rest


def _with_drift(found: list[Finding], drifting: Sequence[Finding]) -> list[Finding]:
    """Where rounds have found the same nodes slow, the drift tells more about that."""
    slow = {
        (finding.test, node): place
        for place, finding in enumerate(found)
        if finding.symptom in SLOW and finding.kind is not Kind.LINK
        for node in finding.nodes
    }
    for drift in drifting:
        places = {slow.get((drift.test, node)) for node in drift.nodes}
        if None in places:
            found.append(drift)
        elif len(places) == 1 and (place := places.pop()) is not None:
            same = found[place].nodes == drift.nodes
            confirmed = found[place].confirmed or (same and drift.confirmed)
            found[place] = replace(found[place], warming=drift.warming, confirmed=confirmed)
    return found


def _standings(ledger: Ledger, found: Sequence[Finding]) -> tuple[Standing, ...]:
    own = {node: _by_its_rounds(record, ledger) for node, record in ledger.nodes.items()}
    for index, finding in enumerate(found):
        verdict = NodeVerdict.BAD if accuses(finding) else NodeVerdict.SUSPECT
        if finding.kind is Kind.LINK:
            continue
        for node in own.keys() & set(finding.nodes):
            if _RANK[verdict] < _RANK[own[node].verdict]:
                own[node] = Standing(verdict, Why.FINDING, test=finding.test, finding=index)
    nodes: dict[Standing, list[str]] = defaultdict(list)
    for node in sorted(own, key=hostlist.natural):
        nodes[own[node]].append(node)
    grouped = [replace(standing, nodes=tuple(names)) for standing, names in nodes.items()]
    return tuple(sorted(grouped, key=lambda standing: _RANK[standing.verdict]))


def _by_its_rounds(record: NodeRecord, ledger: Ledger) -> Standing:
    """For a node that no finding is about."""
    latest, missed = record.latest, record.missed
    if record.doubt and record.doubt.verdict is NodeVerdict.UNTESTED:
        return record.doubt
    if latest and missed.count >= ledger.counted - ledger.cut_short and missed.count:
        return latest
    cause = latest.cause if latest and latest.verdict is NodeVerdict.UNTESTED else None
    # A node that is gone at the end may have died between two rounds.
    is_gone = missed.count and missed.last >= ledger.rounds - ledger.cut_short
    excused = cause is not None and cause.kind is causes.Kind.SITE
    if missed.count > max(1, _MAY_MISS * ledger.counted) or (is_gone and not excused):
        why = causes.MissedRounds(missed, ledger.counted)
        verdict = Verdict(Status.ERROR, why, symptom=cause.cause if cause else None)
        return Standing(NodeVerdict.UNTESTED, Why.NOT_RUN, cause=verdict)
    if record.doubt:
        return record.doubt
    # Only the first round is held against a baseline, and it says nothing of a warm node.
    was_good_once = record.good == 1 and ledger.counted > 1
    is_alone_since = was_good_once and latest and latest.why is Why.NO_PEERS
    if record.good and not is_alone_since:
        return Standing(NodeVerdict.GOOD, Why.PASSED)
    return latest or Standing(NodeVerdict.UNTESTED, Why.NO_FAIR_TRIAL)


def _passing_notes(ledger: Ledger) -> Iterator[Note]:
    for record in ledger.findings:
        if not _stands(record, ledger):
            finding, shown = record.finding, record.shown.count
            yield Note(
                Remark.PASSING, finding.test, finding.nodes, shown=shown, runs=ledger.counted
            )


def _missed_notes(ledger: Ledger, standings: Sequence[Standing]) -> Iterator[Note]:
    nodes: dict[int, list[str]] = defaultdict(list)
    for standing in standings:
        if standing.verdict in (NodeVerdict.GOOD, NodeVerdict.UNJUDGED):
            for node in standing.nodes:
                nodes[ledger.nodes[node].missed.count].append(node)
    for count, names in nodes.items():
        if count:
            yield Note(Remark.MISSED, "", tuple(names), shown=count, runs=ledger.counted)
