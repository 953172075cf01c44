"""A run's log, which is told the run's secrets so that it can hide them."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from hpcconsole.base import log

if TYPE_CHECKING:
    from hpcconsole.base.redact import Redactor
    from hpcconsole.config import Settings
    from hpcconsole.store.folders import Stored
    from hpcconsole.store.state import Run


def of(stored: Stored) -> AbstractContextManager[None]:
    return log.into_folder(stored.folder, _Secrets(stored.run))


class _Secrets:
    """Passes on only what a rerun or a retest has added since it was last asked."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._settings: Settings | None = None
        self._definitions_read = 0
        self._cases_read = 0

    def add_secrets_to(self, redactor: Redactor) -> None:
        run = self._run
        if run.settings is not self._settings:
            self._settings = run.settings
            in_use = {id(attempt.settings): attempt.settings for attempt in list(run.live)}
            for settings in {run.settings, *in_use.values()}:
                settings.add_secrets_to(redactor)
        for definition in list(run.definitions.values())[self._definitions_read :]:
            self._definitions_read += 1
            redactor.add_table(definition.table)
        new_cases = run.cases[self._cases_read :]
        self._cases_read += len(new_cases)
        for name, value in {item for case in new_cases for item in case.params.items()}:
            redactor.add_variable(name, value)
