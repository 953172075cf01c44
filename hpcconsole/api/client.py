"""The way in: a front's catalog, its cluster and the stored runs.

Each method imports what it needs, so that a command pays only for what it uses.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hpcconsole import config
from hpcconsole.api.logins import Logins
from hpcconsole.api.user import User
from hpcconsole.base.errors import BadInput

if TYPE_CHECKING:
    from hpcconsole.api.check import CheckPlan
    from hpcconsole.api.connection import Connection
    from hpcconsole.api.options import Choices
    from hpcconsole.api.plan import Plan
    from hpcconsole.api.runs import StoredRuns
    from hpcconsole.catalog.load import Catalog
    from hpcconsole.catalog.site import Site
    from hpcconsole.catalog.tests import Case


class Client:
    """Safe to share between threads. Closing it closes its connections."""

    def __init__(
        self,
        cluster: str = "",
        flags: Mapping[str, str] | None = None,
        tests: Sequence[Path] = (),
        user: User | None = None,
    ) -> None:
        """`flags` overrule the cluster's settings, and `tests` add to the catalog."""
        self.cluster_name = cluster
        self.flags = dict(flags or {})
        self.tests = list(tests)
        self.user = user or User()
        self.logins = Logins(self.user)

    def settings(self) -> config.Settings:
        return config.load(self.cluster_name, self.flags)

    def with_flags(self, flags: Mapping[str, str]) -> Self:
        """A client with more flags, which shares this one's user and connections."""
        other = copy(self)
        other.flags = self.flags | dict(flags)
        return other

    def cluster_names(self) -> list[str]:
        return list(config.read_clusters()[1])

    def switch_to(self, cluster: str) -> None:
        """The flags were meant for the cluster that it leaves, so they go too."""
        config.load(cluster)  # a bad config changes nothing
        self.cluster_name, self.flags = cluster, {}

    def catalog(
        self,
        most_notes: int | None = None,
        *,
        offline: bool = False,
        connection: Connection | None = None,
    ) -> Catalog:
        """The tests as they are on this cluster. It warns of what cannot be honoured.

        Selecting a test that has `on` for a partition may connect, to learn the default partition.
        `offline` forbids that; it is then learnt from `connection`, if there is one.
        """
        from hpcconsole.catalog.load import load

        def site() -> Site:
            from hpcconsole.engine.sites import site_of

            try:
                settings = connection.settings if connection else self.settings()
            except config.NoClusterChosen:
                return site_of(config.Settings(), None)
            if connection:
                return site_of(settings, lambda: connection.cluster).asked()
            return site_of(settings, None if offline else lambda: self.connect(settings).cluster)

        catalog = load(self.tests, site)
        for note in list(dict.fromkeys(catalog.notes))[:most_notes]:
            self.user.warn(note)
        return catalog

    def with_needs(self, catalog: Catalog, picked: Sequence[Case]) -> list[Case]:
        """The cases to run: those picked, after those that they need."""
        from hpcconsole.catalog import select

        cases = select.with_needs(catalog, picked)
        for name in select.unused_parameters(cases):
            self.user.warn(select.unused_warning(name, {case.test for case in cases}))
        return cases

    def connect(
        self, settings: config.Settings | None = None, *, writes: bool = True, insist: bool = True
    ) -> Connection:
        """May ask the user to log in. See `Logins.cluster` for the keywords."""
        from hpcconsole.api.connection import Connection

        settings = settings or self.settings()
        return Connection(self.logins.cluster(settings, writes=writes, insist=insist), settings)

    def plan(
        self,
        cases: Sequence[Case],
        choices: Choices,
        *,
        allow_admin: bool = False,
        connect: Callable[[], Connection] | None = None,
    ) -> Plan:
        """Decides a run. It asks before admin tests, and connects once all else is in order."""
        from hpcconsole.api.plan import Plan, checked_options

        options = checked_options(
            cases, choices, self.tests, self.flags, self.user, allow_admin=allow_admin
        )
        connection = connect() if connect else self.connect()
        return Plan(cases, options, choices.get("name", ""), connection, self.logins)

    def plan_check(
        self,
        choices: Choices,
        *,
        level: str = "quick",
        selectors: Sequence[str] = (),
        tags: Sequence[str] = (),
        settings: Mapping[str, Sequence[str]] | None = None,
        catalog: Catalog | None = None,
        allow_admin: bool = False,
        connect: Callable[[], Connection] | None = None,
    ) -> CheckPlan:
        """Decides a check. `settings` are those of --set."""
        from msgspec.structs import replace

        from hpcconsole.api.check import CheckPlan
        from hpcconsole.api.plan import checked_options
        from hpcconsole.catalog.levels import cases_at, variants_to_add
        from hpcconsole.store import open_faults, repair

        if level == "burn" and not choices.get("duration"):
            raise BadInput("--level burn needs a --duration, such as 12h.")
        catalog = catalog or self.catalog()
        connect = cache(connect or self.connect)
        nodes = repair.nodes_in(choices.get("nodes", ""))
        faults = open_faults.of_nodes(connect().cluster_name, nodes) if nodes else []
        also = {fault.test_name for fault in faults if fault.by_a_check or selectors}
        cases = self.with_needs(catalog, cases_at(catalog, level, selectors, tags, settings, also))
        found_by = {fault.finding.test for fault in faults}
        cases = [*cases, *variants_to_add(cases, found_by, settings or {})]
        choices = {**choices, "check": level}
        options = checked_options(
            cases, choices, self.tests, self.flags, self.user, allow_admin=allow_admin
        )
        gone = set() if selectors or tags else also - {case.test.name for case in cases}
        options = replace(options, open_faults=repair.as_checked(faults, cases, options, gone))
        return CheckPlan(cases, options, choices.get("name", ""), connect(), self.logins, faults)

    @property
    def runs(self) -> StoredRuns:
        """Those of the cluster that was named, or with none named, of every cluster."""
        return self._runs_on(self.cluster_name, self.flags.get("ssh"))

    @property
    def all_runs(self) -> StoredRuns:
        return self._runs_on("", None)

    def _runs_on(self, cluster: str, ssh: str | None) -> StoredRuns:
        from hpcconsole.api.runs import StoredRuns
        from hpcconsole.store.lookup import Scope

        return StoredRuns(Scope.of(cluster, ssh), self.logins)

    def close(self) -> None:
        self.logins.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
