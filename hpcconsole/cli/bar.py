"""The progress bar under a run that is followed on a terminal."""

import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from hpcconsole.cli import terminal
from hpcconsole.diagnosis.status import tally
from hpcconsole.reports import standing
from hpcconsole.store.state import Run

_REDRAW_EVERY = 0.1


class Bar:
    def __init__(self) -> None:
        words = TextColumn(
            "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
        )
        self._progress = Progress(
            BarColumn(16),
            TimeElapsedColumn(),
            words,
            console=Console(stderr=True, soft_wrap=True, no_color=not terminal.colourful()),
            transient=True,
            expand=True,
            auto_refresh=False,
        )
        self._task = self._progress.add_task("")
        self._drawn = 0.0

    def show(self) -> None:
        self._progress.start()

    def hide(self) -> None:
        self._progress.stop()

    def update(self, run: Run, why_waiting: str) -> None:
        if time.monotonic() - self._drawn < _REDRAW_EVERY:
            return
        self._drawn = time.monotonic()
        text, (ended, total) = tally(run.counts), standing.progress(run)
        if left := standing.left_to_do(run):
            text += f"; {left}"
        if why_waiting:
            text += f": {why_waiting}"
        self._progress.update(
            self._task,
            total=total,
            completed=ended,
            description=text,
            refresh=True,
        )
