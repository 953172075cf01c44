"""Like nodes that lie far apart, with no gap between sound and slow, and each steadily so.

No node stands out from such a spread, and yet the machine is not well.
"""

import math

import numpy as np
from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.measuring.norms import Norm
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Symptom
from hpcconsole.diagnosis.weighing import RETESTS

_AT_EACH_END = 3
_FAR = math.log(1.4)
_PARENT = "the ends of a spread"


def examine(exam: Examination) -> None:
    if exam.width > 1 or exam.findings:
        return
    for key, norm in exam.scores.norms.items():
        if key in exam.scores.past:
            continue  # the baseline says what each of them should reach
        gaps = {
            column: _gap(norm, column)
            for column in np.flatnonzero(norm.noisy & (norm.erratic == 0)).tolist()
            if norm.counts[column] >= 2 * _AT_EACH_END
        }
        if gaps and max(gaps.values()) > _least(exam, column := max(gaps, key=gaps.__getitem__)):
            _try_the_ends(exam, norm, column)


def _least(exam: Examination, column: int) -> float:
    return max(_FAR, exam.scores.terms.given[column] or 0)


def _in_order(norm: Norm, column: int) -> list[int]:
    """The members that have the figure, the best first."""
    figures = norm.figures[:, column]
    return list(np.argsort(figures)[: np.count_nonzero(~np.isnan(figures))].tolist())


def _gap(norm: Norm, column: int) -> float:
    order, figures = _in_order(norm, column), norm.figures[:, column]
    if len(order) < 2 * _AT_EACH_END:
        return 0
    middle = _AT_EACH_END // 2
    return float(figures[order[-1 - middle]] - figures[order[middle]])


def _try_the_ends(exam: Examination, norm: Norm, column: int) -> None:
    """Noise brings the best and the worst together when they are repeated. This does not."""
    order = _in_order(norm, column)
    best = [norm.members[place] for place in order[:_AT_EACH_END]]
    worst = [norm.members[place] for place in order[-_AT_EACH_END:]]
    ends = {trial.nodes for trial in [*best, *worst]}
    again = [t for t in exam.retests if t.nodes in ends]
    if not any(t.ticket and t.ticket.parent == _PARENT for t in again):
        for trial in [*best, *worst] * RETESTS:
            exam.planner.ask(trial.nodes, Purpose.REPEAT, trial, parent=_PARENT)
        return
    fast, slow = (_figures(exam, again, end, column) for end in (best, worst))
    if min(len(fast), len(slow)) < _AT_EACH_END * RETESTS or min(slow) <= max(fast):
        return
    if np.median(slow) - np.median(fast) > _least(exam, column):
        exam.findings.append(_finding(exam, norm, column, order))


def _figures(exam: Examination, again: list[Trial], end: list[Trial], column: int) -> list[float]:
    scores, nodes = exam.scores, {trial.nodes for trial in end}
    rows = [scores.row[trial] for trial in again if trial.nodes in nodes and trial in scores.row]
    return [each for each in scores.logs[rows, column].tolist() if not math.isnan(each)]


def _finding(exam: Examination, norm: Norm, column: int, order: list[int]) -> Finding:
    """Names those that are nearer to the worst than to the best."""
    table, figures = exam.scores.table, norm.figures[:, column]
    middle = _AT_EACH_END // 2
    best, worst = figures[order[middle]], figures[order[-1 - middle]]
    bound = (best + worst) / 2
    behind = [norm.members[place] for place in order if figures[place] > bound]
    nodes = sorted((trial.nodes[0] for trial in behind), key=hostlist.natural)
    measure = replace(
        table.heading(column),
        value=table.value_of(float(np.median(figures[figures > bound])), column),
        expected=table.value_of(best, column),
        limit=table.value_of(bound, column),
        peers=_AT_EACH_END,
    )
    return Finding(
        kind=Kind.GROUP,
        name=hostlist.fold(nodes),
        nodes=tuple(nodes),
        test=exam.test,
        symptom=Symptom.SLOW,
        confirmed=True,
        basis=Basis.PEERS,
        measure=measure,
        cases=tuple(trial.case for trial in behind),
        reproduce_on=behind[-1].nodes,
    )
