"""From a sweep's evidence to its diagnosis, and the retests that would settle the rest."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis import reruns
from hpcconsole.diagnosis.evidence import Outcome, Sweep, Trial
from hpcconsole.diagnosis.examination import Examination, Record
from hpcconsole.diagnosis.experiments import Experiment
from hpcconsole.diagnosis.facts import borrowed, explaining, gaps
from hpcconsole.diagnosis.facts.counters import rise_findings
from hpcconsole.diagnosis.facts.findings import fact_findings
from hpcconsole.diagnosis.facts.peers import Peers, peers_of
from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.results import Diagnosis, Finding, Kind, Note, Remark
from hpcconsole.diagnosis.rules import (
    collectives,
    controls,
    grounds,
    kin,
    lacking,
    machine,
    many,
    missing,
    moments,
    open_faults,
    pairs,
    remarks,
    repairs,
    scatter,
    singles,
    surveys,
)
from hpcconsole.diagnosis.standings import accuses, standings

_ORDER = {kind: place for place, kind in enumerate(Kind)}


def judge(sweep: Sweep) -> tuple[Diagnosis, list[Experiment]]:
    """Call it again, with the retests among the trials, until it asks for no more."""
    earlier = _before_reruns(sweep)
    fleet = Fleet(sweep)
    trials = reruns.standing(sweep.trials)
    exams, crowds = _examine(fleet, trials, earlier)
    peers, lenders = borrowed.peers_with_lenders(trials, fleet)
    for exam in exams:
        reruns.uphold(exam, earlier)
    findings = _findings(fleet, exams, peers, lenders, rise_findings(trials, fleet.kind))
    notes = [note for exam in exams for note in exam.notes]
    experiments = [experiment for exam in exams for experiment in exam.experiments()]
    in_question = {
        n for finding in findings if finding.kind is not Kind.LINK for n in finding.nodes
    }
    were_bad = {each.nodes[0]: each for each in earlier if accuses(each)}
    doubts = [*gaps.doubts(peers), *open_faults.doubts_of_gaps(sweep)]
    diagnosis = Diagnosis(
        standings=standings(fleet, exams, findings, were_bad, doubts),
        findings=tuple(findings),
        notes=(
            *map(_moment, crowds),
            *notes,
            *open_faults.notes_of_gaps(sweep),
            *borrowed.own_notes(list(gaps.notes(peers)), lenders),
        ),
        cleared=tuple(each for node, each in were_bad.items() if node not in in_question),
        coverage=tuple(filter(None, map(remarks.coverage, exams))),
        settled=not experiments and all(t.outcome is not Outcome.PENDING for t in sweep.trials),
    )
    return diagnosis, experiments


def _before_reruns(sweep: Sweep) -> list[Finding]:
    found: list[Finding] = []
    for attempt in reruns.earlier_attempts(sweep.trials):
        fleet = Fleet(replace(sweep, may_retest=False))
        trials = reruns.standing(sweep.trials, attempt)
        exams, _ = _examine(fleet, trials, [])
        found += fact_findings(peers_of(trials, fleet.kind), sweep.cluster)
        found += rise_findings(trials, fleet.kind)
        found += [finding for exam in exams for finding in exam.findings]
    return found


def _examine(
    fleet: Fleet, trials: Sequence[Trial], earlier: Sequence[Finding]
) -> tuple[list[Examination], list[list[Trial]]]:
    void = moments.void_retests(trials)
    crowds = moments.crowds(trials, void)
    if fleet.sweep.retests_declined:
        crowds = [crowd for crowd in crowds if not moments.spared_others(crowd, trials)]
    in_a_crowd = {trial for crowd in crowds for trial in crowd}
    records = _records(fleet, trials, earlier)
    exams = [Examination(record, fleet, void, in_a_crowd) for record in records]
    for exam in exams:
        _apply_rules(exam)
    # A crowd is nobody's fault only once its nodes have passed again.
    accused = {case for exam in exams for finding in exam.findings for case in finding.cases}
    tested = {exam.test for exam in exams if exam.retests}
    crowds = [[t for t in crowd if t.case not in accused and t.test in tested] for crowd in crowds]
    return exams, list(filter(None, crowds))


def _records(fleet: Fleet, trials: Sequence[Trial], earlier: Sequence[Finding]) -> list[Record]:
    sweep, known = fleet.sweep, fleet.kind.keys() | fleet.stand_ins.keys()
    own, past = defaultdict(list), defaultdict(list)
    for trial in trials:
        own[trial.test].append(trial)
    for trial in reruns.standing(sweep.baseline):
        if trial.outcome is Outcome.PASSED and all(node in known for node in trial.nodes):
            past[trial.test].append(trial)
    last_batch: dict[str, int] = defaultdict(int)
    for trial in sweep.trials:
        if trial.ticket:
            last_batch[trial.test] = max(last_batch[trial.test], trial.ticket.batch)
    watched: dict[str, set[str]] = defaultdict(set)
    for finding in earlier:
        if finding.kind in (Kind.NODE, Kind.DEVICE):
            watched[finding.test].update(finding.nodes)
    return [
        Record(test, own[test], past[test], last_batch[test] + 1, watched[test])
        for test in own
        if not all(trial.ticket for trial in own[test])
    ]


def _apply_rules(exam: Examination) -> None:
    if exam.width > 2:
        collectives.examine(exam)
    elif not missing.failed_everywhere(exam):
        if surveys.ask(exam):
            exam.planner.close()
        (singles if exam.width == 1 else pairs).examine(exam)
    repairs.examine(exam)
    many.merge(exam)
    scatter.examine(exam)
    machine.examine(exam)
    controls.examine(exam)
    missing.examine(exam)
    grounds.examine(exam)
    kin.examine(exam)
    missing.odd_remarks(exam)
    open_faults.add_doubts(exam)
    remarks.add_notes(exam)


def _findings(
    fleet: Fleet,
    exams: Sequence[Examination],
    peers: Sequence[Peers],
    lenders: set[str],
    rises: Sequence[Finding],
) -> list[Finding]:
    found = [finding for exam in exams for finding in exam.findings]
    found = explaining.explained(found, peers)
    of_facts = borrowed.own_findings(list(fact_findings(peers, fleet.sweep.cluster)), lenders)
    found += list(explaining.not_yet_said(of_facts, found))
    explained = {finding.nodes[0] for finding in found if finding.oddities}
    explained |= lenders
    found += [each for each in lacking.lacking_hardware(fleet) if each.nodes[0] not in explained]
    found += rises
    return sorted(found, key=lambda f: (not accuses(f), _ORDER[f.kind], hostlist.natural(f.name)))


def _moment(crowd: list[Trial]) -> Note:
    nodes = sorted({node for trial in crowd for node in trial.nodes}, key=hostlist.natural)
    return Note(Remark.MOMENT, crowd[0].test, tuple(nodes), shown=len(crowd), cause=crowd[0].cause)
