"""A check after a repair has few nodes, and knows more than they alone can show."""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.open_fault import OpenFault
from hpcconsole.diagnosis.results import Finding, Kind, Remark, Symptom
from hpcconsole.diagnosis.rules import open_faults, wrongs
from hpcconsole.diagnosis.weighing import MOST_RUNS, Weight

Subject = tuple[str, ...]
"""A node, or the ends of a link."""


def examine(exam: Examination) -> None:
    _spare_the_lending_switch(exam)
    for fault in open_faults.tried_by(exam):
        if fault.runs_to_show > 1 and exam.width <= 2:
            for subject in fault.links or [(node,) for node in fault.nodes]:
                _try_often(exam, fault, subject)


def _spare_the_lending_switch(exam: Examination) -> None:
    """Of two switches that are slow only to each other, the one that lent partners was sound."""
    partners = set(exam.fleet.sweep.partners)
    switches = [finding for finding in exam.findings if finding.kind is Kind.SWITCH]
    own_cases = {c for each in switches if not partners.issuperset(each.nodes) for c in each.cases}

    def is_the_other_side(finding: Finding) -> bool:
        lent = partners.issuperset(finding.nodes)
        return lent and not finding.confirmed and own_cases.issuperset(finding.cases)

    if partners and own_cases:
        exam.findings = [f for f in exam.findings if not (f in switches and is_the_other_side(f))]


def _try_often(exam: Examination, fault: OpenFault, subject: Subject) -> None:
    """A fault that showed now and then is not gone after one good run, and two dips are no luck."""
    if any(set(subject).issubset(finding.nodes) for finding in exam.findings):
        return
    accused = {node for each in exam.findings if each.kind is not Kind.LINK for node in each.nodes}
    trials = [t for t in exam.trials if subject[0] in t.nodes and subject[-1] in t.nodes]
    trials = [trial for trial in trials if accused.isdisjoint(trial.nodes)]
    runs = [trial for trial in trials if exam.tells(trial)]
    weight = _weigh_again(exam, runs)
    if weight.symptom:
        _report(exam, subject, weight)
        return
    more = (MOST_RUNS if weight.shown else fault.runs_to_show) - len(runs)
    if more <= 0 or not runs:
        return
    if exam.may_add_to(trials):
        _ask(exam, subject, [run for run in runs if not run.ticket] or runs, more)
        wrongs.leave_pending(exam, subject)
    else:
        cause = causes.FaultNowAndThen(fault.test, fault.run)
        exam.doubts |= dict.fromkeys(subject, open_faults.untested(fault, cause))


def _weigh_again(exam: Examination, runs: Sequence[Trial]) -> Weight:
    if failures := [run for run in runs if run.broke and run not in exam.crowd]:
        return wrongs.failures_of(runs, failures, confirmed=False)
    passed = [run for run in runs if not run.broke]
    is_dip = exam.scores.scores[[exam.scores.row[run] for run in passed]] > 1
    if not is_dip.any():
        return Weight(runs)
    figure = int(is_dip.sum(0).argmax())
    dips = [passed[row] for row in np.flatnonzero(is_dip[:, figure]).tolist()]
    return Weight(runs, Symptom.SOMETIMES_SLOW if len(dips) > 1 else None, dips, figure=figure)


def _report(exam: Examination, subject: Subject, weight: Weight) -> None:
    if len(subject) == 1:
        exam.findings.append(wrongs.node_finding(exam, subject[0], weight))
    else:
        exam.findings.append(wrongs.link_finding(exam, subject, weight))
    excuses = (Remark.HICCUP, Remark.FAILED_ONCE)
    exam.notes = [
        note
        for note in exam.notes
        if not (note.remark in excuses and set(subject).issubset(note.nodes))
    ]


def _ask(exam: Examination, subject: Subject, like: Sequence[Trial], number: int) -> None:
    for trial in islice(cycle(like), number):
        if exam.width == 1:
            exam.planner.ask(trial.nodes, Purpose.SUSPECT, trial, subject)
        else:
            exam.planner.ask(trial.nodes, Purpose.REPEAT, trial, parent=trial.case)
