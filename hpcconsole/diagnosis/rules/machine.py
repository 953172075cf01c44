"""All nodes of a kind at once, against the baseline and against what their hardware says."""

import math

import numpy as np
from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.measuring.curves import sustained
from hpcconsole.diagnosis.measuring.peers import PeerKey
from hpcconsole.diagnosis.results import Basis, Finding, Kind, Measure, Note, Remark, Symptom
from hpcconsole.diagnosis.rules.many import as_one
from hpcconsole.diagnosis.weighing import RETESTS

_SAMPLE = 4
_NEARLY_ALL = 0.9


def examine(exam: Examination) -> None:
    scores = exam.scores
    suspicions = [(key, Basis.HARDWARE, m) for key, m in scores.short_of_hardware.items()]
    for key in scores.past:
        if not scores.norms[key].peerless and (measure := _drift(exam, key)):
            suspicions.append((key, Basis.HISTORY, measure))
    found = [each for suspicion in suspicions if (each := _confirmed(exam, *suspicion))]
    measured = {node for trial in scores.trials for node in trial.nodes} if found else set()
    for basis in (Basis.HARDWARE, Basis.HISTORY):
        if own := [finding for finding in found if finding.basis is basis]:
            whole = as_one(own, Kind.MACHINE, exam.fleet.sweep.cluster or "machine")
            nearly_all = len(whole.nodes) >= _NEARLY_ALL * len(measured)
            # Repaired nodes are only a part of the machine.
            exam.findings += [whole] if nearly_all and not exam.fleet.sweep.after_repair else own
    if losses := [_loss(finding) for finding in found]:
        exam.findings = [_in_doubt(finding, max(losses)) for finding in exam.findings]


def _loss(finding: Finding) -> float:
    measure = finding.measure
    if not measure or measure.value is None or measure.expected is None:
        return math.inf
    return noise.worsening(measure.value, measure.expected, measure.better)


def _in_doubt(finding: Finding, common_loss: float) -> Finding:
    """Whatever costs them all so much may well cost some a little more."""
    slight = finding.basis is Basis.PEERS and _loss(finding) < common_loss / 4
    return replace(finding, confirmed=False) if slight else finding


def _drift(exam: Examination, key: PeerKey) -> Measure | None:
    """The figure in which these peers have lost most since the baseline, if that is too much."""
    scores, table = exam.scores, exam.scores.table
    now, then = scores.norms[key], scores.past[key]
    error = np.hypot(*(n.spread / np.sqrt(np.maximum(n.counts, 1)) for n in (now, then)))
    least = noise.LEAST_CHANGE if len(then.members) > 1 else noise.UNKNOWN_NOISE_CHANGE
    thresholds = list(scores.terms.given)
    for place, given in enumerate(thresholds):
        # The closer limit for a repaired fault is not for the whole machine.
        if given and exam.fleet.closer_limit(exam.test, table.columns[place].metric):
            thresholds[place] = max(given, least)
    # The median of few figures is uncertain, and by a quarter more than their mean.
    limits = [
        noise.limit(1.25 * each, len(error), least=least, given=given)
        for each, given in zip(error, thresholds, strict=True)
    ]
    limit = np.maximum(limits, np.maximum(now.erratic, then.erratic)) + now.rounding
    loss = sustained((now.usual - then.usual)[None], limit[None], table.columns)[0]
    if not (loss > limit).any():
        return None
    column = int(np.nanargmax(loss / limit))
    return replace(
        table.heading(column),
        value=table.value_of(now.usual[column], column),
        expected=table.value_of(then.usual[column], column),
        limit=table.value_of((now.usual[column] + then.usual[column]) / 2, column),
        spread=float(now.seen[column]),
        peers=int(then.counts[column]),
    )


def _confirmed(exam: Examination, key: PeerKey, basis: Basis, measure: Measure) -> Finding | None:
    """Runs a few of them again, since a stall during the sweep looks the same. None if it was."""
    scores = exam.scores
    trials = [scores.trials[row] for row in scores.rows[key]]
    originals = [trial for trial in trials if not trial.ticket]
    if not originals:
        return None
    again = [
        t for t in trials if purpose_of(t) in (Purpose.CONTROL, Purpose.SURVEY, Purpose.REPEAT)
    ]
    asked = [t for t in exam.retests if t.ticket and t.ticket.parent == _name(key)]
    batches = {trial.ticket.batch for trial in again if trial.ticket}
    if len(batches) < RETESTS and not asked and exam.may_ask:
        sample = [trial for trial in originals if trial in exam.fine][:_SAMPLE]
        for trial in sample * RETESTS:
            exam.planner.ask(trial.nodes, Purpose.REPEAT, trial, parent=_name(key))
    shown = [trial for trial in [*originals, *again] if _is_beyond(exam, trial, measure)]
    still = sum(1 for trial in shown if trial.ticket)
    nodes = sorted({node for trial in originals for node in trial.nodes}, key=hostlist.natural)
    if not shown or (len(batches) >= RETESTS and 2 * still < len(again)):
        exam.notes.append(
            Note(Remark.HICCUP, exam.test, tuple(nodes), measure, 1, 1 + len(batches))
        )
        return None
    return Finding(
        kind=Kind.GROUP,
        name=hostlist.fold(nodes),
        nodes=tuple(nodes),
        test=exam.test,
        symptom=Symptom.SLOW,
        confirmed=len(batches) >= RETESTS,
        basis=basis,
        measure=measure,
        shown=len(shown),
        runs=len(originals) + len(again),
        cases=tuple(trial.case for trial in shown),
        reproduce_on=shown[0].nodes,
    )


def _name(key: PeerKey) -> str:
    return f"peers {key.kinds} {key.distance}"


def _is_beyond(exam: Examination, trial: Trial, measure: Measure) -> bool:
    table = exam.scores.table
    column = table.column_of(measure)
    assert column is not None
    value = float(table.values[exam.scores.row[trial], column])
    limit = math.nan if measure.limit is None else measure.limit
    return value < limit if measure.better == "higher" else value > limit
