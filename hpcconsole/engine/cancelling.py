"""Cancels cases, also when the disk is too full to store that or the run's driver is stuck."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hpcconsole.base.errors import Problem
from hpcconsole.base.text import count
from hpcconsole.store import requests
from hpcconsole.store.folders import Stored
from hpcconsole.store.model import CaseRun

if TYPE_CHECKING:
    from hpcconsole.backends.cluster import Cluster

PATIENCE = 10
"""Seconds that a driver gets to take up a cancel."""


def end_jobs(folder: Path, cluster: Cluster, cases: Sequence[CaseRun], *, whole_run: bool) -> str:
    """Takes the cases' jobs off the scheduler without writing to the journal. Says what is left."""
    from hpcconsole.engine.drive import stop

    run = Stored(folder).run
    noted = _note(folder, cases, whole_run=whole_run)
    attempts = list(run.live) if whole_run else [run.cases[case.index].last for case in cases]
    attempts = [attempt for attempt in attempts if attempt in run.live]
    try:
        stop.end_jobs(cluster, run, attempts)
    except Problem as error:
        raise Problem(f"The jobs could not be ended: {error}") from None
    told = f"Ended the jobs of {count(len(attempts), 'case')}."
    if noted:
        return f"{told} `hpcconsole wait {run.id}` stores the verdicts once it can."
    return (
        f"{told} Cancel again once that can be stored, "
        "or `hpcconsole wait` will submit what had no job yet."
    )


def _note(folder: Path, cases: Sequence[CaseRun], *, whole_run: bool) -> bool:
    """Leaves word of the cancel. Returns whether the run's next driver will find it."""
    with contextlib.suppress(OSError):
        requests.cancel_without_space(folder, cases, whole_run=whole_run)
        return True
    return False
