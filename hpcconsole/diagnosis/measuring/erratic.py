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
_FEWEST_ALL_OVER = 3
_UNPICKED = (Purpose.CONTROL, Purpose.SURVEY)


def reach(trials: Sequence[Trial], logs: Floats, given: Sequence[float | None]) -> Floats:
    """For each column, how far a sound run may lie from the same nodes' best. 0 if it is steady."""
    least = np.array([max(LEAST_JUMP, (each or 0) / 2) for each in given])
    found = _beside_sound_ones(trials, logs, least)
    found = np.where(found > 0, found, _all_over(trials, logs, least))
    return np.where(found > 0, np.maximum(found, least), 0)


def _beside_sound_ones(trials: Sequence[Trial], logs: Floats, least: Floats) -> Floats:
    """Suspects count only beside others that jump too, so none can excuse itself."""
    unpicked, suspects = _repeated(trials)
    members = [*unpicked, *suspects]
    found = np.zeros(logs.shape[1])
    if len(members) < 2:
        return found
    owners = np.repeat(np.arange(len(members)), list(map(len, members)))
    behind = np.vstack([logs[member] - np.fmin.reduce(logs[member]) for member in members])
    batches = np.array([_batch_of(trials[row]) for member in members for row in member])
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
    return found


def _all_over(trials: Sequence[Trial], logs: Floats, least: Floats) -> Floats:
    """Noise can put all of a small fleet in question, which leaves it no controls.

    Then it shows as jumps in most of what was repeated, with no node that is in all of them. Only
    runs on the very same nodes are compared, so a steady fault makes no jump.
    """
    found = np.zeros(logs.shape[1])
    if any(trial.ticket and trial.ticket.purpose is Purpose.CONTROL for trial in trials):
        return found
    members = _on_the_same_nodes(trials)
    if len(members) < _FEWEST_ALL_OVER:
        return found
    rows = [row for member in members for row in member]
    owners = np.repeat(np.arange(len(members)), list(map(len, members)))
    behind = np.vstack([logs[member] - np.fmin.reduce(logs[member]) for member in members])
    batches = np.array([_batch_of(trials[row]) for row in rows])
    # Nothing accounts for what a batch of suspects alone lost as a whole.
    surveyed = np.isin(batches, [0, *map(_batch_of, filter(_is_unpicked, trials))])
    jumps = np.where(surveyed[:, None], _apart_from_stalls(behind, batches), behind) > least
    fell = np.vstack([logs[m] - np.fmin.accumulate(logs[m]) for m in members]) > least
    rose = np.vstack([np.fmax.accumulate(logs[m]) - logs[m] for m in members]) > least
    everyone = {node for trial in trials for node in trial.nodes}
    for column in np.flatnonzero(fell.any(0) & rose.any(0)).tolist():
        jumped = jumps[:, column]
        jumpers = [set(trials[members[owner][0]].nodes) for owner in set(owners[jumped])]
        if len(jumpers) < max(_FEWEST_ALL_OVER, len(members) / 2) or len(set(batches[jumped])) < 2:
            continue
        if 2 * len(set.union(*jumpers)) > len(everyone) and not set.intersection(*jumpers):
            found[column] = np.nanquantile(behind[:, column], _NEARLY_ALL, method="higher")
    return found


def _on_the_same_nodes(trials: Sequence[Trial]) -> list[list[int]]:
    """The rows of each node, pair or group that was repeated, without a suspect's first run."""
    unpicked = {trial.nodes for trial in trials if _is_unpicked(trial)}
    own = defaultdict(list)
    for row, trial in enumerate(trials):
        if trial.ticket or trial.nodes in unpicked:
            own[trial.nodes].append(row)
    return _with_repeats(trials, own.values())


def _is_unpicked(trial: Trial) -> bool:
    return trial.ticket is not None and trial.ticket.purpose in _UNPICKED


def _are_many(jumpers: set[int], members: int, *, few: int) -> bool:
    """Among so `few`, two are many."""
    return len(jumpers) >= max(2 if members <= few else 3, _SHARE_OF_MEMBERS * members)


def _batch_of(trial: Trial) -> int:
    return trial.ticket.batch if trial.ticket else 0


def _repeated(trials: Sequence[Trial]) -> tuple[list[list[int]], list[list[int]]]:
    """The rows of each control or surveyed member, and those of each suspect's retests.

    A suspect's first run is left out: it was picked for being far off.
    """
    unpicked = {trial.nodes for trial in trials if _is_unpicked(trial)}
    own: dict[tuple[str, ...], list[int]] = defaultdict(list)
    retests: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for row, trial in enumerate(trials if unpicked else ()):
        if trial.nodes in unpicked:
            own[trial.nodes].append(row)
        elif ticket := trial.ticket:
            # Whichever sound partners it had.
            seats = tuple(n if n in (ticket.about or trial.nodes) else "" for n in trial.nodes)
            retests[seats, ticket.parent].append(row)
    return _with_repeats(trials, own.values()), _with_repeats(trials, retests.values())


def _with_repeats(trials: Sequence[Trial], members: Iterable[list[int]]) -> list[list[int]]:
    """In the order in which they ran: a rerun's row comes before those of earlier retests."""
    repeated = (rows for rows in members if len(rows) > 1)
    return [sorted(rows, key=lambda row: trials[row].started or 0) for rows in repeated]


def _apart_from_stalls(behind: Floats, batches: Floats) -> Floats:
    """Without what each batch lost as a whole, which its controls account for."""
    left = behind.copy()
    for batch in np.unique(batches):
        own = batches == batch
        if own.sum() > 1:
            left[own] -= np.nan_to_num(column_medians(behind[own], lower=True))
    return left
