"""Controls that go wrong. They say nothing of the suspects, but they are no longer good."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.measuring.erratic import LEAST_JUMP
from hpcconsole.diagnosis.measuring.table import Flags, Floats
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Note, Remark, Symptom
from hpcconsole.diagnosis.rules import wrongs
from hpcconsole.diagnosis.weighing import RETESTS, Weight

Batch = list[Trial]


def examine(exam: Examination) -> None:
    if batches := _batches(exam):
        _failed(exam, batches)
        _slowed(exam, batches[-RETESTS:])


def _batches(exam: Examination) -> list[Batch]:
    """Those whose controls ran, in order. A control whose nodes were rerun since is left out."""
    rerun_at: dict[str, float] = defaultdict(float)
    for trial in exam.originals:
        if trial.attempt > 1 and trial.started:
            for node in trial.nodes:
                rerun_at[node] = max(rerun_at[node], trial.started)
    by_number = defaultdict(list)
    for trial in exam.retests:
        outdated = any(rerun_at[node] > (trial.started or 0) for node in trial.nodes)
        if trial.ticket and trial.ran and not outdated and not exam.is_a_part(trial):
            by_number[trial.ticket.batch].append(trial)
    return [batch for _, batch in sorted(by_number.items()) if _controls(batch)]


def _controls(batch: Batch) -> list[Trial]:
    return [trial for trial in batch if purpose_of(trial) is Purpose.CONTROL]


def _failed(exam: Examination, batches: list[Batch]) -> None:
    """Where most of a batch's controls fail, no other rule sees them. It may have passed since."""
    failures = [[t for t in _controls(each) if t.broke and not exam.tells(t)] for each in batches]
    failed = [trial for each in failures for trial in each]
    if not failed:
        return
    if not failures[-1]:
        nodes = _nodes_of(failed)
        exam.notes.append(
            Note(Remark.MOMENT, exam.test, nodes, shown=len(failed), cause=failed[0].cause)
        )
        return
    again = len(failures) > 1 and bool(failures[-2])
    _add(exam, _finding(exam, wrongs.failures_of(failed, failed, confirmed=again)))


def _slowed(exam: Examination, batches: list[Batch]) -> None:
    """If the suspects beside them were at full speed, it is not the whole machine that slowed."""
    scores = exam.scores
    if len(batches) < RETESTS or not scores.table.columns:
        return
    behind = np.logical_and.reduce([_left_behind(exam, batch) for batch in batches])
    if not behind.any():
        return
    column = int(behind.argmax())
    runs = [trial for batch in batches for trial in _controls(batch) if trial in scores.row]
    slow = [trial for trial in runs if _loss(exam, trial)[column] > LEAST_JUMP]
    if not slow:
        return
    row = scores.row[slow[0]]
    usual, own = scores.views[0].expected[row, column], scores.logs[row, column]
    measure = replace(
        scores.measure(slow[:1], column),
        expected=scores.table.value_of(usual, column),
        limit=scores.table.value_of((usual + own) / 2, column),
    )
    found = _finding(exam, Weight(runs, Symptom.SLOW, slow))
    _add(exam, replace(found, basis=Basis.PEERS, measure=measure, controls=0))


def _left_behind(exam: Examination, batch: Batch) -> Flags:
    """For each column, whether the controls had lost much, and none of the suspects had."""
    scores, peers = exam.scores, exam.scores.views[0]
    suspects = [t for t in batch if purpose_of(t) is Purpose.SUSPECT and t in scores.row]
    behind = np.full(len(scores.table.columns), bool(suspects))
    for trial in suspects:
        row = scores.row[trial]
        behind &= peers.holds[row] & (_loss(exam, trial) < peers.limit[row])
        behind &= scores.shifts[row] > LEAST_JUMP + peers.limit[row]
    return behind


def _loss(exam: Examination, trial: Trial) -> Floats:
    """Against its peers in the sweep, whatever its controls did."""
    row = exam.scores.row[trial]
    loss: Floats = exam.scores.logs[row] - exam.scores.views[0].expected[row]
    return loss


def _finding(exam: Examination, weight: Weight) -> Finding:
    """It accuses no node, since nothing sound ran beside them."""
    named = {node for each in exam.findings if each.kind is not Kind.LINK for node in each.nodes}
    nodes = [node for node in _nodes_of(weight.shown) if node not in named]
    if len(nodes) == 1:
        return wrongs.node_finding(exam, nodes[0], replace(weight, confirmed=False))
    return wrongs.finding(exam, Kind.GROUP, hostlist.fold(nodes), nodes, weight)


def _add(exam: Examination, finding: Finding) -> None:
    if finding.nodes:
        exam.findings.append(finding)


def _nodes_of(trials: Sequence[Trial]) -> tuple[str, ...]:
    nodes = {node for trial in trials for node in trial.nodes}
    return tuple(sorted(nodes, key=hostlist.natural))
