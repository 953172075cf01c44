"""What changed between two runs: verdicts and coverage here, and metrics in `moves`."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from hpcconsole.diagnosis.comparing import tracks
from hpcconsole.diagnosis.comparing.changes import (
    CaseResult,
    Change,
    ChangeKind,
    Differences,
    Night,
    RunResults,
)
from hpcconsole.diagnosis.comparing.moves import Moves
from hpcconsole.diagnosis.comparing.tracks import ABSENT
from hpcconsole.diagnosis.results import Diagnosis, Finding, NodeVerdict
from hpcconsole.diagnosis.status import Status

_WRONG = (Status.FAILED, Status.ERROR)
_ORDER = {kind: place for place, kind in enumerate(ChangeKind)}
_PASSED = Status.PASSED  # going through the enum would show with many cases

Sweep = tuple[str, int]
"""A test, and whether it ran on single nodes, pairs or larger groups."""


def compare(
    old: RunResults,
    new: RunResults,
    threshold: float | None = None,
    history: Iterable[Night] = (),
) -> Differences:
    """`threshold` is the least change that counts, as a share. None fits it to the noise.

    `history` has the runs before the new one, newest first.
    """
    partners = _match(old.cases, new.cases)
    pairs = zip(partners, new.cases, strict=True)
    matched = [(old.cases[at], now) for at, now in pairs if at != ABSENT]
    gone = [old.cases[at] for at in sorted(set(range(len(old.cases))).difference(partners))]
    added = [case for at, case in zip(partners, new.cases, strict=True) if at == ABSENT]
    eventful = [pair for pair in matched if not pair[0].status is pair[1].status is _PASSED]
    changes = [change for pair in eventful if (change := _status_change(*pair))]
    changes += _coverage_lost(gone, new.cases, added)
    changes += _cases_added(added, old.cases)
    compared = len(matched) - sum(not (before.ran and now.ran) for before, now in eventful)
    if regrouped := _regrouped(gone, added, matched):
        partners += range(len(old.cases), len(old.cases) + len(regrouped))
        old = _with_nodes(old, {node: before for node, (before, _) in regrouped.items()})
        new = _with_nodes(new, {node: now for node, (_, now) in regrouped.items()})
    with np.errstate(all="ignore"):  # any finite figure may come, and NaN marks a gap
        moves = Moves(old, new, np.array(partners, np.intp), threshold, history)
        changes += moves.changes()
    if old.diagnosis and new.diagnosis:
        changes += _verdict_changes(old.diagnosis, new.diagnosis, changes)
    changes.sort(key=lambda change: _ORDER[change.kind])
    return Differences(
        changes,
        compared=compared + len(regrouped),
        still_failing=sum(
            before.status in _WRONG and now.status in _WRONG for before, now in eventful
        ),
        limits=moves.limits,
        passed_both=len(matched) - len(eventful) + len(regrouped),
        metrics=moves.metrics,
        fitted=moves.fitted,
    )


def _identity(case: CaseResult) -> Hashable:
    """A pair is the same pair whichever node is first."""
    return (case.test, frozenset(case.nodes)) if case.swept else case.id


def _match(old: Sequence[CaseResult], new: Sequence[CaseResult]) -> list[int]:
    """For each new case, its index among the old ones, or ABSENT."""
    earlier = {case.id: at for at, case in enumerate(old)}
    partners = [earlier.pop(case.id, ABSENT) for case in new]
    if turned := {_identity(old[at]): at for at in earlier.values()}:
        for at, case in enumerate(new):
            if partners[at] == ABSENT:
                partners[at] = turned.pop(_identity(case), ABSENT)
    return partners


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


def _sweep_of(case: CaseResult) -> Sweep:
    return case.test, min(len(case.nodes), 3)


def _nodes_covered(cases: Sequence[CaseResult]) -> dict[Sweep, set[str]]:
    covered: dict[Sweep, set[str]] = defaultdict(set)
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
) -> dict[tuple[Sweep, str], tuple[list[CaseResult], list[CaseResult]]]:
    """For each node that has none of its old partners, its cases in either run."""
    if not (gone and added):
        return {}
    same_partners = _nodes_covered([now for _, now in matched])
    before = _by_node(gone)
    return {
        (sweep, node): (before[sweep, node], cases)
        for (sweep, node), cases in _by_node(added).items()
        if (sweep, node) in before and node not in same_partners[sweep]
    }


def _with_nodes(run: RunResults, nodes: dict[tuple[Sweep, str], list[CaseResult]]) -> RunResults:
    """The run with one more case for each of these nodes: the median of those that it had."""
    index = {case.id: at for at, case in enumerate(run.cases)}
    metrics = run.values.metrics_of([index[case.id] for own in nodes.values() for case in own])
    cases, medians = list(run.cases), []
    for (_, node), own in nodes.items():
        medians.append((len(cases), tracks.medians([metrics[index[case.id]] for case in own])))
        cleared = all(case.cleared for case in own)
        case_id = f"{own[0].test}@{node}"
        cases.append(structs.replace(own[0], id=case_id, nodes=(node,), cleared=cleared))
    return replace(run, cases=cases, values=run.values.extended(medians))


def _by_node(cases: Sequence[CaseResult]) -> dict[tuple[Sweep, str], list[CaseResult]]:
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
