"""Figures that jump from run to run on the same nodes, as on a machine that others use too.

Such noise has no bell shape: a few runs may agree closely by chance, and the next take four times
as long. So no spread describes it, and a fault has to lie beyond nearly all that sound nodes did.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.measuring.repeats import column_medians
from hpcconsole.diagnosis.measuring.table import Floats

LEAST_JUMP = 0.2
_SHARE_OF_MEMBERS = 0.3
_NEARLY_ALL = 0.9
_UNPICKED = (Purpose.CONTROL, Purpose.SURVEY)


def reach(trials: Sequence[Trial], logs: Floats, given: Sequence[float | None]) -> Floats:
    """For each column, how far a sound run may lie from the same nodes' best. 0 if it is steady.

    Only nodes that were repeated without being suspects tell, so one that is slow at times cannot
    excuse itself.
    """
    members = _repeated(trials)
    found = np.zeros(logs.shape[1])
    if len(members) < 2:
        return found
    own_rows = [row for member in members for row in member]
    owners = np.repeat(np.arange(len(members)), list(map(len, members)))
    behind = np.vstack([logs[member] - np.fmin.reduce(logs[member]) for member in members])
    batches = np.array([_batch_of(trials[row]) for row in own_rows])
    least = np.array([max(LEAST_JUMP, (each or 0) / 2) for each in given])
    jumps = _apart_from_stalls(behind, batches) > least
    fewest = max(2 if len(members) <= 6 else 3, _SHARE_OF_MEMBERS * len(members))
    for column in np.flatnonzero(jumps.any(0)).tolist():
        jumped = jumps[:, column]
        if len(set(owners[jumped])) >= fewest and len(set(batches[jumped])) > 1:
            found[column] = np.nanquantile(behind[:, column], _NEARLY_ALL, method="higher")
    return np.where(found > 0, np.maximum(found, least), 0)


def _batch_of(trial: Trial) -> int:
    return trial.ticket.batch if trial.ticket else 0


def _repeated(trials: Sequence[Trial]) -> list[list[int]]:
    """The rows of each node, pair or group that was run again as a control or in a survey."""
    unpicked = {t.nodes for t in trials if t.ticket and t.ticket.purpose in _UNPICKED}
    own = defaultdict(list)
    for row, trial in enumerate(trials):
        if trial.nodes in unpicked:
            own[trial.nodes].append(row)
    return [member for member in own.values() if len(member) > 1]


def _apart_from_stalls(behind: Floats, batches: Floats) -> Floats:
    """Without what each batch lost as a whole, which its controls account for."""
    left = behind.copy()
    for batch in np.unique(batches):
        own = batches == batch
        if own.sum() > 1:
            left[own] -= np.nan_to_num(column_medians(behind[own], lower=True))
    return left
