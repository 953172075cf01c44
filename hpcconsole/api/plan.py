"""A run that is decided, to preview or to start."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hpcconsole.api.connection import Connection
from hpcconsole.api.handle import RunHandle
from hpcconsole.api.logins import Logins
from hpcconsole.api.options import Choices
from hpcconsole.api.user import User
from hpcconsole.base import paths
from hpcconsole.catalog.tests import Case
from hpcconsole.engine import create, sites
from hpcconsole.store import folders
from hpcconsole.store.model import Options


def checked_options(
    cases: Sequence[Case],
    choices: Choices,
    tests: Sequence[Path],
    flags: Mapping[str, str],
    user: User,
    *,
    allow_admin: bool,
) -> Options:
    """The options as a run stores them, once its name is free and the user has agreed."""
    if name := choices.get("name"):
        folders.check_name(name)
    changes = create.admin_changes(cases)
    if not allow_admin:
        user.require_consent(changes)
    return Options(
        tests=tuple(str(path.resolve()) for path in tests),
        config=str(paths.chosen_config() or ""),
        flags=tuple(flags),
        allow_admin=allow_admin or bool(changes),
        **{key: value for key, value in choices.items() if key != "name"},
    )


class Plan:
    def __init__(
        self,
        cases: Sequence[Case],
        options: Options,
        name: str,
        connection: Connection,
        logins: Logins,
    ) -> None:
        self.connection = connection
        cases = sites.settled(cases, connection.cluster, connection.settings)
        self._draft = self._drafted(cases, options)
        self._name = name
        self._logins = logins

    def _drafted(self, cases: Sequence[Case], options: Options) -> create.Draft:
        return create.draft(cases, self.connection.cluster, self.connection.settings, options)

    def standalone_script(self) -> str:
        """One script that would submit all the jobs."""
        from hpcconsole.engine.job.preview import standalone
        from hpcconsole.reports.wording import reason

        self._warn()
        return standalone(self._draft, self.connection.cluster, reason)

    def first_job_script(self) -> str:
        from hpcconsole.engine.job.preview import job_scripts
        from hpcconsole.reports.wording import reason

        return job_scripts(self._draft, self.connection.cluster, reason)

    def _warn(self) -> None:
        cluster, settings = self.connection.cluster, self.connection.settings
        for warning in sites.warnings(self._draft.cases, cluster, settings):
            self._logins.user.warn(warning)

    def check_detachable(self) -> None:
        """Raises BadInput if the run could not go on by itself."""
        if self._draft.needs_a_driver:
            self._logins.require_unaided(self.connection.settings)

    def start(self) -> RunHandle:
        """Stores the run. Its jobs go in once the handle is followed or detached."""
        self._warn()
        folder = self._draft.save()
        if self._name:
            folders.label(folder.name, name=self._name)
        return RunHandle(folder, self._logins)
