"""The noise between repeats, and how the machine moved from one batch of retests to the next."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.measuring.table import Floats
from hpcconsole.diagnosis.noise import MAD_TO_SIGMA

_ENOUGH = 3
_LEAST_SHIFT = 0.02
_LEAST_FALL = 0.1
_NO_NOISE = 1e-6  # 0 stands for unknown


def column_medians(block: Floats, *, lower: bool = False) -> Floats:
    """Leaves out what is missing. `lower` takes the lower of two middle values."""
    ordered = np.sort(block, axis=0)
    counts = (~np.isnan(block)).sum(0)
    columns = np.arange(block.shape[1])
    below: Floats = ordered[np.maximum(counts - 1, 0) // 2, columns]
    return below if lower else (below + ordered[counts // 2, columns]) / 2


def between_repeats(trials: Sequence[Trial], logs: Floats, rows: Sequence[int]) -> Floats:
    """Each column's spread between runs on the same nodes, or 0 if there are too few.

    A suspect's first run is left out: it was picked for being far off.
    """
    last: dict[tuple[str, ...], int] = {}
    steps: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: trials[row].started or 0):
        trial = trials[row]
        before = last.get(trial.nodes)
        last[trial.nodes] = row
        if before is None:
            continue
        ticket = trial.ticket
        fair = not ticket or ticket.purpose in (Purpose.CONTROL, Purpose.SURVEY)
        if fair or trials[before].ticket:
            steps[ticket.batch if ticket else 0].append((before, row))
    changes = [logs[[b for _, b in own]] - logs[[a for a, _ in own]] for own in steps.values()]
    if sum(map(len, changes)) < _ENOUGH:
        return np.zeros(logs.shape[1])
    fall = _lasting_fall(np.vstack(changes))
    changes = [np.where(own > _LEAST_FALL, own - fall, own) for own in changes]
    spread = column_medians(np.abs(np.vstack(changes))) * MAD_TO_SIGMA / np.sqrt(2)
    # What moved a whole batch is no noise of the nodes, and cancels between two of them.
    apart = np.vstack([np.diff(own, axis=0) for own in changes])
    if len(apart) >= _ENOUGH:
        spread = np.fmin(spread, column_medians(np.abs(apart)) * MAD_TO_SIGMA / 2)
    return np.asarray(np.nan_to_num(np.maximum(spread, _NO_NOISE)))


def _lasting_fall(changes: Floats) -> Floats:
    """What several lost alike and none regained, or 0. That is the machine's, and no noise."""
    falls = np.where(changes > _LEAST_FALL, changes, np.nan)
    least, most = np.fmin.reduce(falls), np.fmax.reduce(falls)
    alike = ((changes > _LEAST_FALL).sum(0) > 1) & (most - least < least / 4)
    regained = (changes < -_LEAST_FALL).any(0)
    return np.where(alike & ~regained, column_medians(falls), 0)


def survey_shifts(trials: Sequence[Trial], logs: Floats) -> Floats:
    """For each run of surveyed nodes, how far its whole batch lay from those nodes' medians."""
    shifts = np.zeros_like(logs)
    surveyed = {t.nodes for t in trials if t.ticket and t.ticket.purpose is Purpose.SURVEY}
    rows_of: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for row, trial in enumerate(trials if surveyed else ()):
        if trial.nodes in surveyed and (not trial.ticket or trial.ticket.purpose is Purpose.SURVEY):
            rows_of[trial.nodes].append(row)
    batches: dict[int, dict[int, Floats]] = defaultdict(dict)
    for rows in rows_of.values():
        middle = column_medians(logs[rows], lower=True)
        for row in rows if len(rows) > 1 else ():
            ticket = trials[row].ticket
            batches[ticket.batch if ticket else 0][row] = logs[row] - middle
    moved = {batch: _common_move(list(moves.values())) for batch, moves in batches.items()}
    # If the machine has slowed since the sweep, the sweep's level is the one to go by.
    base = np.minimum(moved.get(0, 0), 0)
    for batch, moves in batches.items():
        shifts[list(moves)] = moved[batch] - base
    return shifts


def _common_move(moves: list[Floats]) -> Floats:
    """Of two middle values, the one that takes the machine to have moved less."""
    block = np.array(moves)
    low, high = column_medians(block, lower=True), -column_medians(-block, lower=True)
    moved = np.nan_to_num(np.clip(0, low, high))
    return np.where((np.abs(moved) > _LEAST_SHIFT) & (len(moves) > 1), moved, 0.0)


def shift(moves: Floats, spread: Floats) -> Floats:
    """How far a batch's controls moved together, or 0 where that may be their own noise."""
    moved = np.nan_to_num(column_medians(moves, lower=True))
    return np.where(np.abs(moved) > 2.5 * spread / np.sqrt(len(moves)), moved, 0.0)
