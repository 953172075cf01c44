"""Good needs grounds: each metric of a node has to have been held against something."""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from hpcconsole.diagnosis import causes, noise
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.measuring.norms import Norm
from hpcconsole.diagnosis.measuring.table import Flags
from hpcconsole.diagnosis.results import Measure, NodeVerdict, Standing, Why
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict

_NOISE = (Why.TOO_NOISY, Why.TOO_FEW)


def examine(exam: Examination) -> None:
    _void_metrics(exam)
    scores = exam.scores
    held: Flags = np.logical_or.reduce([view.holds for view in scores.views])
    present = scores.table.present[: len(scores.trials)]
    if exam.width > 2:
        whole = [not exam.is_a_part(trial) for trial in scores.trials]
        present = present & np.array(whole, dtype=bool)[:, None]
    for columns in _metrics(exam):
        # A curve is judged if most of its sizes are.
        loose = (present & ~held)[:, columns]
        unheld = 2 * loose.sum(1) > present[:, columns].sum(1)
        if not unheld.any():
            continue
        grounded = np.flatnonzero(~unheld & present[:, columns].any(1)).tolist()
        judged = {node for row in grounded for node in scores.trials[row].nodes}
        standings: dict[tuple[Norm, int], Standing] = {}
        for row in np.flatnonzero(unheld).tolist():
            trial = scores.trials[row]
            key = scores.norm_of(trial), columns[int(loose[row].argmax())]
            standing = standings.get(key) or standings.setdefault(key, _unjudged(exam, *key))
            for node in trial.nodes:
                # Pairs inside a leaf do not make up for noise across it.
                if node not in judged or (standing.why in _NOISE and not trial.ticket):
                    exam.doubts.setdefault(node, standing)


def _void_metrics(exam: Examination) -> None:
    """They have no column. In pairs and groups, another trial may have measured the same."""
    trials = [trial for trial in exam.scores.trials if not exam.is_a_part(trial)]
    voids = [(t, each) for t in trials for each in t.metrics if each.void and each.better]
    if not voids:
        return
    measured = {
        (node, series.label)
        for trial in trials
        for series in trial.metrics
        if not series.void
        for node in trial.nodes
    }
    for trial, series in voids:
        measure = Measure(series.metric, series.series, series.unit, series.better)
        cause = Verdict(Status.PASSED, causes.Remark(series.void))
        standing = Standing(
            NodeVerdict.UNJUDGED, Why.VOID, test=exam.test, measure=measure, cause=cause
        )
        for node in trial.nodes:
            if (node, series.label) not in measured:
                exam.doubts.setdefault(node, standing)


def _metrics(exam: Examination) -> list[list[int]]:
    """The columns of each metric that has no bounds of its own."""
    found = defaultdict(list)
    for index, column in enumerate(exam.scores.table.columns):
        if not column.worst and (exam.test, column.metric) not in exam.fleet.sweep.bounded:
            found[column.metric].append(index)
    return list(found.values())


def _unjudged(exam: Examination, norm: Norm, column: int) -> Standing:
    measure, why = exam.scores.table.heading(column), Why.NO_PEERS
    spread = max(norm.seen[column], norm.repeats[column])
    if norm.erratic[column] and spread <= noise.TOO_NOISY:
        why = Why.TOO_NOISY  # by its jumps, which its spread does not show
    elif _only_lacks_figures(exam, norm, column, spread):
        why = Why.TOO_FEW
    elif not norm.peerless and (norm.counts[column] > 1 or norm.noisy[column]):
        why = Why.TOO_COARSE if norm.coarse[column] else Why.TOO_NOISY
        measure = replace(measure, spread=float(spread), peers=int(norm.counts[column]))
        figures, value_of = norm.figures[:, column], exam.scores.table.value_of
        # Where the spread lies between repeats, the members' medians are no example of it.
        if why is Why.TOO_NOISY and np.fmax.reduce(figures) - np.fmin.reduce(figures) >= spread:
            worst, best = (value_of(pick(figures), column) for pick in (np.nanmax, np.nanmin))
            measure = replace(measure, value=worst, expected=best)
    return Standing(NodeVerdict.UNJUDGED, why, test=exam.test, measure=measure)


def _only_lacks_figures(exam: Examination, norm: Norm, column: int, spread: float) -> bool:
    """A few figures may agree by chance, so they are taken to spread more than they did."""
    given = exam.scores.terms.given[column]
    if given is None or norm.peerless or norm.coarse[column] or norm.erratic[column]:
        return False
    return bool(norm.noisy[column]) and not noise.too_noisy(spread, given)
