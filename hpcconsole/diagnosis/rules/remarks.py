"""What a test shows beside its findings: splits, tiers, shifts, and the switches covered."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.evidence import Outcome
from hpcconsole.diagnosis.examination import Examination, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.results import Coverage, Note, Remark


def add_notes(exam: Examination) -> None:
    for label, nodes in exam.scores.peers.splits.items():
        exam.notes.append(Note(Remark.SPLIT, exam.test, tuple(nodes), label=label))
    if exam.width == 2:  # among the parts of a group, the slow tier is the culprit's
        _note_tiers(exam)
    _note_shift(exam)


def _note_tiers(exam: Examination) -> None:
    table = exam.scores.table
    for norm in exam.scores.norms.values():
        if norm.tiers:
            column, cut = max(norm.tiers.items(), key=lambda item: item[1].gap)
            measure = replace(
                table.heading(column),
                value=table.value_of(cut.slow.centre, column),
                expected=table.value_of(cut.fast.centre, column),
            )
            nodes = sorted({n for pair in norm.members for n in pair.nodes}, key=hostlist.natural)
            exam.notes.append(Note(Remark.PATHS, exam.test, tuple(nodes), measure))


def _note_shift(exam: Examination) -> None:
    """Only if most controls saw it. After a rerun, those since then."""
    scores, table = exam.scores, exam.scores.table
    beside = (Purpose.CONTROL, Purpose.SURVEY)
    controls = [t for t in exam.retests if purpose_of(t) in beside and t in scores.row]
    rerun = max((t.started or 0 for t in exam.originals if t.attempt > 1), default=0)
    controls = [t for t in controls if (t.started or 0) >= rerun] or controls
    if not controls or not table.columns:
        return
    rows, peers = [scores.row[trial] for trial in controls], scores.views[0]
    moved = np.abs(scores.shifts[rows]) > peers.limit[rows]
    column = int(moved.sum(0).argmax())
    if 2 * moved[:, column].sum() > len(rows):
        row = rows[int(moved[:, column].argmax())]
        usual = peers.expected[row, column]
        measure = replace(
            table.heading(column),
            value=table.value_of(usual + scores.shifts[row, column], column),
            expected=table.value_of(usual, column),
        )
        nodes = sorted({node for trial in controls for node in trial.nodes}, key=hostlist.natural)
        exam.notes.append(Note(Remark.SHIFTED, exam.test, tuple(nodes), measure))


def coverage(exam: Examination) -> Coverage | None:
    fleet = exam.fleet
    leaves = dict.fromkeys(fleet.leaf.values())
    if exam.width == 1 or not leaves:
        return None
    if {trial.outcome for trial in exam.trials} - {Outcome.NOT_RUN} == {Outcome.SKIPPED}:
        return None  # a note says that it did not run at all, and why
    inside: set[str | None] = set()
    across: set[str | None] = set()
    for own in {tuple(map(fleet.leaf.get, trial.nodes)) for trial in exam.trials if trial.ran}:
        distinct = set(own)
        if len(distinct) < len(own):
            inside.update(leaf for leaf, count in Counter(own).items() if count > 1)
        if len(distinct) > 1:
            across |= distinct
    return Coverage(
        exam.test,
        len(leaves),
        not_inside=tuple(s for s in leaves if s not in inside and len(fleet.switches[s]) > 1),
        not_across=tuple(s for s in leaves if s not in across),
    )
