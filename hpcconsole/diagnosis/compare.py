"""What changed between two runs: verdicts and coverage here, and metrics in `moves`."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from hpcconsole.diagnosis import tracks
from hpcconsole.diagnosis.changes import CaseResult, Change, ChangeKind, Differences, RunResults
from hpcconsole.diagnosis.moves import Moves
from hpcconsole.diagnosis.results import Diagnosis, Finding, NodeVerdict
from hpcconsole.diagnosis.status import Status

_WRONG = (Status.FAILED, Status.ERROR)
_ORDER = {kind: place for place, kind in enumerate(ChangeKind)}


def compare(old: RunResults, new: RunResults, threshold: float | None = None) -> Differences:
    """`threshold` is the least change that counts, as a share. None fits it to the noise."""
    matched, gone, added = _match(old.cases, new.cases)
    changes = [change for pair in matched if (change := _status_change(*pair))]
    changes += _coverage_lost(gone, new.cases, added)
    changes += _cases_added(added, old.cases)
    moves = Moves(threshold, new.thresholds)
    regrouped = list(_regrouped(gone, added, matched))
    for before, now in (*matched, *regrouped):
        if before.metrics:
            found, losses = tracks.follow(before, now)
            moves.add(now, found)
            changes += losses
    changes += moves.changes()
    if old.diagnosis and new.diagnosis:
        changes += _verdict_changes(old.diagnosis, new.diagnosis, changes)
    changes.sort(key=lambda change: _ORDER[change.kind])
    return Differences(
        changes,
        compared=len(regrouped) + sum(before.ran and now.ran for before, now in matched),
        still_failing=sum(
            before.status in _WRONG and now.status in _WRONG for before, now in matched
        ),
        limits=moves.limits,
    )


def _identity(case: CaseResult) -> Hashable:
    """A pair is the same pair whichever node is first."""
    return (case.test, frozenset(case.nodes)) if case.swept else case.id


def _match(
    old: Sequence[CaseResult], new: Sequence[CaseResult]
) -> tuple[list[tuple[CaseResult, CaseResult]], list[CaseResult], list[CaseResult]]:
    """The cases of both runs, side by side; those of the old run only; and of the new only."""
    earlier = {case.id: case for case in old}
    matched, unmatched = [], []
    for case in new:
        if before := earlier.pop(case.id, None):
            matched.append((before, case))
        else:
            unmatched.append(case)
    turned = {_identity(case): case.id for case in earlier.values()}
    added = []
    for case in unmatched:
        if before := earlier.pop(turned.get(_identity(case), ""), None):
            matched.append((before, case))
        else:
            added.append(case)
    return matched, list(earlier.values()), added


def _about(kind: ChangeKind, case: CaseResult, result: CaseResult | None) -> Change:
    return Change(kind, case.test, case.id, case.nodes, result=result)


def _status_change(before: CaseResult, now: CaseResult) -> Change | None:
    if now.status is Status.PASSED:
        return _about(ChangeKind.FIXED, now, before) if before.status in _WRONG else None
    if now.status is Status.FAILED:
        return None if before.status is Status.FAILED else _about(ChangeKind.NEW_FAILURE, now, now)
    if now.status is Status.ERROR and not now.untested and before.status not in _WRONG:
        return _about(ChangeKind.NEW_FAILURE, now, now)
    return _about(ChangeKind.NOT_RUN, now, now) if before.ran else None


def _sweep_of(case: CaseResult) -> tuple[str, int]:
    """Its test, and whether that ran on single nodes, pairs or larger groups."""
    return case.test, min(len(case.nodes), 3)


def _nodes_covered(cases: Sequence[CaseResult]) -> dict[tuple[str, int], set[str]]:
    covered: dict[tuple[str, int], set[str]] = defaultdict(set)
    for case in cases:
        if case.swept and case.ran:
            covered[_sweep_of(case)].update(case.nodes)
    return covered


def _coverage_lost(
    gone: Sequence[CaseResult], new: Sequence[CaseResult], added: Sequence[CaseResult]
) -> Iterator[Change]:
    """Other pairs of the same nodes are no loss, as long as there are as many."""
    if not gone:
        return
    covered = _nodes_covered(new)
    balance = Counter(_sweep_of(case) for case in added if case.ran)
    balance.subtract(_sweep_of(case) for case in gone if case.ran)
    for case in gone:
        sweep = _sweep_of(case)
        replaced = case.swept and balance[sweep] >= 0 and covered[sweep].issuperset(case.nodes)
        if case.ran and not replaced:
            yield _about(ChangeKind.NOT_RUN, case, None)


def _cases_added(added: Sequence[CaseResult], old: Sequence[CaseResult]) -> Iterator[Change]:
    if not added:
        return
    covered = _nodes_covered(old)
    for case in added:
        known = case.swept and covered[_sweep_of(case)].issuperset(case.nodes)
        if case.untested and known:
            yield _about(ChangeKind.NOT_RUN, case, case)
        elif case.status in _WRONG:
            yield _about(ChangeKind.NEW_FAILURE, case, case)
        elif not known:
            yield _about(ChangeKind.ADDED, case, case)


def _regrouped(
    gone: Sequence[CaseResult],
    added: Sequence[CaseResult],
    matched: Sequence[tuple[CaseResult, CaseResult]],
) -> Iterator[tuple[CaseResult, CaseResult]]:
    """For each node that has none of its old partners, the median of its cases in either run."""
    if not (gone and added):
        return
    same_partners = _nodes_covered([now for _, now in matched])
    before, now = _by_node(gone), _by_node(added)
    for (sweep, node), cases in now.items():
        if (sweep, node) in before and node not in same_partners[sweep]:
            yield tracks.of_node(node, before[sweep, node]), tracks.of_node(node, cases)


def _by_node(cases: Sequence[CaseResult]) -> dict[tuple[tuple[str, int], str], list[CaseResult]]:
    found = defaultdict(list)
    for case in cases:
        if case.swept and case.status is Status.PASSED:
            for node in case.nodes:
                found[_sweep_of(case), node].append(case)
    return found


def _verdict_changes(old: Diagnosis, new: Diagnosis, known: Sequence[Change]) -> list[Change]:
    """What the two diagnoses say, where the changes of the cases have not said it already."""
    failed = {change.case for change in known if change.kind is ChangeKind.NEW_FAILURE}
    fixed = {change.case for change in known if change.kind is ChangeKind.FIXED}
    before = {_name(finding) for finding in old.findings}
    confirmed = {_name(finding) for finding in old.findings if finding.confirmed}
    changes = [
        _about_finding(ChangeKind.NEW_FINDING, finding)
        for finding in new.findings
        if _name(finding) not in (confirmed if finding.confirmed else before)
        and failed.isdisjoint(finding.cases)
    ]
    good = set(new.nodes(NodeVerdict.GOOD))
    remaining = {_name(finding) for finding in new.findings}
    changes += [
        _about_finding(ChangeKind.FIXED, finding)
        for finding in old.findings
        if _name(finding) not in remaining
        and good.issuperset(finding.nodes)
        and fixed.isdisjoint(finding.cases)
    ]
    regressions = (change for change in (*known, *changes) if change.kind.is_regression)
    named = {node for change in regressions for node in change.nodes}
    return changes + list(_grounds_lost(old, new, named))


def _name(finding: Finding) -> tuple[str, str, str]:
    return finding.kind, finding.name, finding.test


def _about_finding(kind: ChangeKind, finding: Finding) -> Change:
    return Change(kind, finding.test, finding.test, finding.nodes, finding=finding)


def _grounds_lost(old: Diagnosis, new: Diagnosis, named: set[str]) -> Iterator[Change]:
    """The nodes that were good, and of which the new run cannot say that."""
    were_good = set(old.nodes(NodeVerdict.GOOD)) - named
    for standing in new.standings:
        nodes = tuple(node for node in standing.nodes if node in were_good)
        if nodes and standing.verdict is not NodeVerdict.GOOD:
            yield Change(
                ChangeKind.NOT_JUDGED, standing.test, standing.test, nodes, standing=standing
            )
