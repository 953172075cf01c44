"""From the runs of a node, link or group to a finding about it, or a note."""

from collections.abc import Sequence

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.evidence import Outcome, Trial
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.results import (
    Basis,
    Finding,
    Kind,
    NodeVerdict,
    Note,
    Remark,
    Standing,
    Symptom,
    Why,
)
from hpcconsole.diagnosis.weighing import Weight


def failures_of(runs: Sequence[Trial], shown: Sequence[Trial], *, confirmed: bool) -> Weight:
    hung = all(trial.outcome is Outcome.HUNG for trial in shown)
    return Weight(runs, Symptom.HUNG if hung else Symptom.FAILED, shown, confirmed)


def finding(
    exam: Examination, kind: Kind, name: str, nodes: Sequence[str], weight: Weight
) -> Finding:
    assert weight.symptom
    first = weight.shown[0]
    found = Finding(
        kind=kind,
        name=name,
        nodes=tuple(nodes),
        test=exam.test,
        symptom=weight.symptom,
        confirmed=weight.confirmed,
        shown=len(weight.shown),
        runs=len(weight.runs),
        controls=exam.controls_beside(weight.runs),
        cases=tuple(dict.fromkeys(trial.case for trial in weight.shown)),
        reproduce_on=first.nodes,
    )
    if weight.figure is None:
        basis = Basis.LIMIT if first.breach else None
        return replace(found, basis=basis, measure=first.breach, cause=first.cause)
    measure = exam.scores.measure(weight.shown, weight.figure)
    return replace(found, basis=exam.scores.basis(weight.figure), measure=measure)


def node_finding(exam: Examination, node: str, weight: Weight) -> Finding:
    return replace(
        finding(exam, Kind.NODE, node, [node], weight),
        named=any(node in trial.named for trial in weight.shown),
        oddities=exam.fleet.oddities.get(node, ()),
    )


def link_finding(exam: Examination, ends: Sequence[str], weight: Weight) -> Finding:
    """It has the same name in either direction."""
    name = ",".join(sorted(ends, key=hostlist.natural))
    return finding(exam, Kind.LINK, name, ends, weight)


def note_hiccup(exam: Examination, nodes: Sequence[str], weight: Weight) -> None:
    if weight.shown and weight.figure is not None:
        note = Note(
            Remark.HICCUP,
            exam.test,
            tuple(nodes),
            measure=exam.scores.measure(weight.shown, weight.figure),
            shown=len(weight.shown),
            runs=len(weight.runs),
        )
        exam.notes.append(note)


def note_failure(exam: Examination, trial: Trial, runs: int) -> None:
    """For a pair or a group that failed, and then passed. Those of a crowd get one note for all."""
    if trial not in exam.crowd:
        note = Note(Remark.FAILED_ONCE, exam.test, trial.nodes, shown=1, runs=runs)
        exam.notes.append(replace(note, cause=trial.cause))


def leave_pending(exam: Examination, nodes: Sequence[str]) -> None:
    for node in nodes:
        exam.doubts.setdefault(node, Standing(NodeVerdict.UNTESTED, Why.PENDING, test=exam.test))


def blame_named(exam: Examination, trial: Trial, runs: Sequence[Trial]) -> bool:
    """A node that the launcher named is a suspect, even if the failure does not come again.

    It is no more than that: a rank also dies of its neighbour's trouble.
    """
    named = [node for node in trial.nodes if node in trial.named]
    if not named or len(named) > min(3, len(trial.nodes) / 2) or trial in exam.crowd:
        return False
    weight = failures_of(runs, [trial], confirmed=False)
    exam.findings += [node_finding(exam, node, weight) for node in named]
    return True
