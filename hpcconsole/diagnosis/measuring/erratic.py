"""Figures that jump from run to run on the same nodes, as on a machine that others use too.

Such noise has no bell shape: a few runs may agree closely by chance, and the next take four times
as long. So no spread describes it, and a fault has to lie beyond nearly all that sound nodes did.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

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

    Suspects count only beside others that jump too, so nodes that are slow at times cannot excuse
    themselves.
    """
    unpicked, suspects = _repeated(trials)
    members = [*unpicked, *suspects]
    found = np.zeros(logs.shape[1])
    if len(members) < 2:
        return found
    owners = np.repeat(np.arange(len(members)), list(map(len, members)))
    behind = np.vstack([logs[member] - np.fmin.reduce(logs[member]) for member in members])
    batches = np.array([_batch_of(trials[row]) for member in members for row in member])
    least = np.array([max(LEAST_JUMP, (each or 0) / 2) for each in given])
    jumps = _apart_from_stalls(behind, batches) > least
    is_unpicked = owners < len(unpicked)
    # A machine that slows down once, and stays so, is not erratic.
    steps = np.vstack([np.diff(logs[member], axis=0) for member in members])
    up_and_down = (steps > least).any(0) & (steps < -least).any(0)
    for column in np.flatnonzero(up_and_down & (behind[is_unpicked] > least).any(0)).tolist():
        jumped = jumps[:, column]
        by_themselves = _are_many(set(owners[jumped & is_unpicked]), len(unpicked), few=6)
        in_all = _are_many(set(owners[jumped]), len(members), few=2)
        if (by_themselves or in_all) and len(set(batches[jumped])) > 1:
            found[column] = np.nanquantile(behind[:, column], _NEARLY_ALL, method="higher")
    return np.where(found > 0, np.maximum(found, least), 0)


def _are_many(jumpers: set[int], members: int, *, few: int) -> bool:
    """Among so `few`, two are many."""
    return len(jumpers) >= max(2 if members <= few else 3, _SHARE_OF_MEMBERS * members)


def _batch_of(trial: Trial) -> int:
    return trial.ticket.batch if trial.ticket else 0


def _repeated(trials: Sequence[Trial]) -> tuple[list[list[int]], list[list[int]]]:
    """The rows of each control or surveyed member, and those of each suspect's retests.

    A suspect's first run is left out: it was picked for being far off.
    """
    unpicked = {t.nodes for t in trials if t.ticket and t.ticket.purpose in _UNPICKED}
    own: dict[tuple[str, ...], list[int]] = defaultdict(list)
    retests: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for row, trial in enumerate(trials if unpicked else ()):
        if trial.nodes in unpicked:
            own[trial.nodes].append(row)
        elif ticket := trial.ticket:
            # Whichever sound partners it had.
            seats = tuple(n if n in (ticket.about or trial.nodes) else "" for n in trial.nodes)
            retests[seats, ticket.parent].append(row)
    return _with_repeats(own.values()), _with_repeats(retests.values())


def _with_repeats(members: Iterable[list[int]]) -> list[list[int]]:
    return [rows for rows in members if len(rows) > 1]


def _apart_from_stalls(behind: Floats, batches: Floats) -> Floats:
    """Without what each batch lost as a whole, which its controls account for."""
    left = behind.copy()
    for batch in np.unique(batches):
        own = batches == batch
        if own.sum() > 1:
            left[own] -= np.nan_to_num(column_medians(behind[own], lower=True))
    return left
