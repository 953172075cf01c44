"""New attempts for cases that have a verdict."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from hpcconsole import config
from hpcconsole.backends.cluster import Cluster
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.load import load
from hpcconsole.catalog.spec import Spec
from hpcconsole.catalog.tests import Case, Test
from hpcconsole.diagnosis.causes import BuildFailed, BuildUnmet, FilesGone, Kind
from hpcconsole.diagnosis.status import BAD, LIVE, NodeVerdict
from hpcconsole.engine import sites
from hpcconsole.engine.create import admin_changes, deadline_from
from hpcconsole.engine.needs import Needs
from hpcconsole.store import requests
from hpcconsole.store.definitions import Specs, freeze
from hpcconsole.store.events import AttemptsAdded, Defined, Event, NewAttempt, SettingsChanged
from hpcconsole.store.model import Attempt, CaseRun, Definition
from hpcconsole.store.state import Run


def failed_cases(run: Run) -> list[CaseRun]:
    """With the nodes that --allow-untested let pass as skipped, and all that a finding needs."""
    originals = [case for case in run.cases if not case.retest]
    failed = {c for c in originals if c.status in BAD or c.last.shown.kind is Kind.UNTESTED}
    if uncovered := _in_question(run) - {each for case in failed for each in _tested(case)}:
        failed.update(case for case in originals if not uncovered.isdisjoint(_tested(case)))
    return [case for case in originals if case in failed]


def is_cut_short(run: Run) -> bool:
    """Whether a cancel left nodes untested. It may have come when they had no case to cancel."""
    if not (run.cancelled and run.diagnosis) or run.burn_in:
        return False
    return bool(run.diagnosis.nodes(NodeVerdict.UNTESTED))


def _in_question(run: Run) -> set[tuple[str, str]]:
    """The tests and nodes of findings that no case of the sweep itself stands for.

    Only retests showed them, or the case has been skipped since.
    """
    found = set()
    for finding in run.diagnosis.findings if run.diagnosis else ():
        shown = (run.by_id[case] for case in finding.cases if case in run.by_id)
        if not any(case.status in BAD and not case.retest for case in shown):
            found |= {(finding.test, node) for node in finding.nodes}
    return found


def _tested(case: CaseRun) -> set[tuple[str, str]]:
    from hpcconsole.store.fleet import unplaced  # only a sweep needs all that it loads

    return {(unplaced(case), node) for node in case.nodes}


class Rerun:
    """New attempts, with the tests as their files are now."""

    def __init__(
        self,
        run: Run,
        chosen: Sequence[CaseRun],
        extra_tests: Sequence[Path] = (),
        flags: Mapping[str, Any] | None = None,
        connect: Callable[[config.Settings], Cluster] | None = None,
    ) -> None:
        """`connect` is for asking which partition is the default, if a test's `on` needs that."""
        if run.settings.from_bundle:
            raise BadInput(
                "This run came in a bundle, and nothing in it is ever run. "
                "`hpcconsole run CASE` runs your own test of that name."
            )
        if not run.settings.scheduler:
            raise BadInput("An imported run cannot be rerun: it has no tests.")
        self._run, self._specs = run, Specs()
        known = [path for path in map(Path, run.options.tests) if path.exists()]
        self._flags, self._config = flags or {}, sites.config_of(run)
        settings = self._settings()
        to_cluster = partial(connect, settings) if connect else None
        site = partial(sites.site_of, settings, to_cluster, self._config)
        catalog = load(known, site, self._config, later=extra_tests)
        self._current = catalog.tests
        self.cases = self._with_blocked(
            [c for c in chosen if c.status not in LIVE and not c.retest]
        )
        gone = sorted({case.test for case in self.cases} - self._current.keys())
        self.notes = [f"{name} is in no test file now, so it runs as it was." for name in gone]
        self.notes += catalog.notes
        if run.options.config and not self._config.exists():
            self.notes.append(f"{self._config} is gone, with its settings and its `on` keys.")

    def _test(self, case: CaseRun) -> Test:
        """As its file is now, or if that is gone, as it was."""
        if test := self._current.get(case.test):
            return test.variant(case.params)
        return self._specs.test(case.last.definition)

    def admin_changes(self) -> list[str]:
        return admin_changes([Case(self._test(case), case.params) for case in self.cases])

    def _with_blocked(self, chosen: list[CaseRun]) -> list[CaseRun]:
        """Adds the cases that were skipped for want of a chosen one, and so on down the chain."""
        taken, needs = set(chosen), Needs(self._run)
        causes = [case.last.cause for case in chosen]
        builds = {cause.build for cause in causes if isinstance(cause, BuildFailed)}
        blocked = defaultdict(list)
        for case in self._run.cases:
            if isinstance(case.last.cause, BuildUnmet):
                if case.last.cause.build in builds and not case.retest:
                    taken.add(case)
            elif case.last.kind is Kind.BLOCKED:
                blocked[self._specs.of(case.last).needs, case.nodes].append(case)
        while freed := [key for key in blocked if not taken.isdisjoint(needs.of(*key))]:
            taken.update(case for key in freed for case in blocked.pop(key))
        return sorted(taken, key=lambda case: case.index)

    def post(self, folder: Path, *, same_nodes: bool = False, retries: int = 0) -> None:
        """Asks the run's driver, present or future, for the attempts."""
        run = self._run
        names = {case.test for case in self.cases} & self._current.keys()
        params = defaultdict(list)
        for case in run.cases:
            if case.test in names:
                params[self._test(case)].append(case.params)
        frozen = {test: freeze(test, each, folder) for test, each in params.items()}
        rows = []
        for case in self.cases:
            self._spec(case)  # a bad test fails now, and not in the driver
            definition = frozen.get(self._test(case), case.last.definition)
            row = retry_row(case.last, definition, retries)
            resume = row.resume if self._can_resume(case.last, definition) else 0
            hosts = self._hosts(case, same_nodes=same_nodes)
            rows.append(structs.replace(row, resume=resume, hosts=hosts))
        now = time.time()
        deadline = deadline_from(now, run.options)
        events: list[Event] = [
            *map(Defined.of, frozen.values()),
            SettingsChanged(self._settings(), tuple(self._flags)),
            AttemptsAdded(now, rows, deadline, asked=True, resumes=not rows),
        ]
        requests.post(folder, events)

    def _spec(self, case: CaseRun) -> Spec:
        return self._test(case).spec(case.params, len(case.nodes))

    def _hosts(self, case: CaseRun, *, same_nodes: bool) -> tuple[str, ...]:
        """Where the new attempt has to run. Empty for anywhere."""
        last, options = case.last, self._run.options
        if same_nodes and not last.definition.table.get("components"):
            return last.nodes
        if case.nodes or options.nodes or options.sample:
            return last.hosts
        return ()

    def _can_resume(self, last: Attempt, definition: Definition) -> bool:
        """Whether the stages of a chain that have run are as they were."""
        done = last.current.index
        if not done or definition == last.definition:
            return True
        before, now = self._specs.of(last).programs, self._spec(last.case).programs
        if self._specs.of(last).build != self._spec(last.case).build:
            return False
        if definition.files != last.definition.files or len(now) <= done:
            return False
        return all(before[n].model_dump() == now[n].model_dump() for n in range(done))

    def _settings(self) -> config.Settings:
        """Today's config, so that a mended account or launcher counts, on the same cluster."""
        old = self._run.settings
        base = config.read_clusters(self._config)[1].get(old.name, old)
        flagged = {key: getattr(old, key) for key in self._run.options.flags}
        new = config.with_flags(replace(base, **flagged), self._flags)
        return replace(
            new, ssh=old.ssh, scheduler=old.scheduler, workdir=old.workdir, site=old.site
        )


def retry_row(last: Attempt, definition: Definition, retries: int) -> NewAttempt:
    """A chain resumes at the stage that failed, unless the earlier ones' files are gone."""
    tidied = isinstance(last.cause, FilesGone) or "cleanup" in last.definition.table
    resumes = not (last.current.succeeded or tidied)
    return NewAttempt(
        case=last.case.index,
        after=last.number,
        definition=definition.digest,
        hosts=last.hosts,
        resume=last.current.index if resumes else 0,
        retries=retries,
    )
