"""Which attempt of each case stands, which retests go with it, and what a rerun cannot undo."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hpcconsole.diagnosis import noise
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.results import Finding, Kind, NodeVerdict, Symptom
from hpcconsole.diagnosis.standings import accuses


def earlier_attempts(trials: Sequence[Trial]) -> list[int]:
    """The numbers of the attempts that ran, and that a later one has replaced."""
    latest = {t.case: t.attempt for t in trials if t.attempt > 1 and t.ran and not t.ticket}
    if not latest:
        return []
    return sorted({t.attempt for t in trials if t.ran and t.attempt < latest.get(t.case, 0)})


def standing(trials: Sequence[Trial], up_to: int | None = None) -> Sequence[Trial]:
    """Each case's last attempt that ran: a rerun on a node drained since undoes nothing."""
    again = {trial.case for trial in trials if trial.attempt > 1}
    if not again:
        return trials
    attempts = defaultdict(list)
    for trial in trials:
        if trial.case in again and (up_to is None or trial.attempt <= up_to or trial.ticket):
            attempts[trial.case].append(trial)
    last = {case: max(own, key=lambda t: (t.ran, t.attempt)) for case, own in attempts.items()}

    def stands(trial: Trial) -> bool:
        if trial.case in again and last.get(trial.case) is not trial:
            return False
        ticket = trial.ticket
        if ticket and up_to is not None and ticket.attempt > up_to:
            return False
        # A control also speaks for the other suspects of its batch.
        if not ticket or ticket.purpose is Purpose.CONTROL or ticket.case not in last:
            return True
        return last[ticket.case].attempt == ticket.attempt

    return list(filter(stands, trials))


def uphold(exam: Examination, earlier: Sequence[Finding]) -> None:
    _uphold_bad_nodes(exam, earlier)
    upheld: list[Finding] = []
    for before in earlier:
        if before.test == exam.test and _is_left_open(exam, before, upheld):
            others = [each for each in exam.findings if not _is_part_of(exam, each, before)]
            upheld.append(replace(before, confirmed=False))
            exam.findings = [*others, upheld[-1]]


def _is_left_open(exam: Examination, before: Finding, upheld: Sequence[Finding]) -> bool:
    """Whether a slow switch or group is as slow as it was, and the rerun could not tell why.

    Retests tell nothing once the rest of the machine has fallen to its level, or is too noisy.
    """
    measure = before.measure
    if before.kind not in (Kind.SWITCH, Kind.GROUP) or not measure or measure.limit is None:
        return False
    named_again = any(each.name == before.name for each in exam.findings)
    if named_again or any(_is_part_of(exam, before, each) for each in upheld):
        return False
    table, cases = exam.scores.table, set(before.cases)
    runs = [trial for trial in exam.originals if trial.case in cases and trial in exam.scores.row]
    column = table.column_of(measure)
    if column is None:
        return False
    explained = {case for each in exam.findings if _is_proven(each) for case in each.cases}
    figures = [
        float(table.values[exam.scores.row[run], column])
        for run in runs
        if run.case not in explained
    ]
    slow = sum(noise.worsening(each, measure.limit, measure.better) > 0 for each in figures)
    return 2 * slow > len(runs)


def _is_part_of(exam: Examination, finding: Finding, whole: Finding) -> bool:
    """Whether it is unproven, and shown by no case of the sweep but the other's."""
    own = set(finding.cases).intersection(trial.case for trial in exam.originals)
    return not _is_proven(finding) and own.issubset(whole.cases)


def _is_proven(finding: Finding) -> bool:
    """With no control beside them, slow retests may only show that everything is slow now."""
    return finding.confirmed and (finding.controls > 0 or finding.symptom is not Symptom.SLOW)


def _uphold_bad_nodes(exam: Examination, earlier: Sequence[Finding]) -> None:
    """A node that was bad stays bad until it is cleared. Retests that were cut short do not."""
    were_bad = {each.nodes[0]: each for each in earlier if each.test == exam.test and accuses(each)}
    for node, before in were_bad.items():
        own = [f for f in exam.findings if f.kind in (Kind.NODE, Kind.DEVICE) and node in f.nodes]
        doubt = exam.doubts.get(node)
        unsettled = own or (doubt and doubt.verdict is NodeVerdict.UNTESTED)
        if unsettled and not any(map(accuses, own)):
            cases = dict.fromkeys(case for each in (before, *own) for case in each.cases)
            exam.findings = [each for each in exam.findings if each not in own]
            exam.findings.append(replace(before, cases=tuple(cases)))
