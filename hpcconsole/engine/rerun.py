"""New attempts for cases that have a verdict."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from hpcconsole import config
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.load import load
from hpcconsole.catalog.tests import Case, Test
from hpcconsole.diagnosis.causes import FilesGone, Kind
from hpcconsole.diagnosis.status import BAD, LIVE
from hpcconsole.engine.create import admin_changes, deadline_from
from hpcconsole.engine.needs import Needs
from hpcconsole.store import requests
from hpcconsole.store.definitions import Specs, freeze
from hpcconsole.store.events import AttemptsAdded, Defined, Event, NewAttempt, SettingsChanged
from hpcconsole.store.model import Attempt, CaseRun, Definition
from hpcconsole.store.state import Run


def failed_cases(run: Run) -> list[CaseRun]:
    """With the nodes that --allow-untested let pass as skipped."""
    return [
        c
        for c in run.cases
        if not c.retest and (c.status in BAD or c.last.shown.kind is Kind.UNTESTED)
    ]


class Rerun:
    """New attempts, with the tests as their files are now."""

    def __init__(
        self, run: Run, chosen: Sequence[CaseRun], extra_tests: Sequence[Path] = ()
    ) -> None:

        if not run.settings.scheduler:
            raise BadInput("An imported run cannot be rerun: it has no tests.")
        self._run, self._specs = run, Specs()
        known = [path for path in map(Path, run.options.tests) if path.exists()]
        catalog = load(known)
        if extra_tests:
            extra = load(extra_tests)
            catalog.tests |= {name: extra.tests[name] for name in extra.given}
        self._current = catalog.tests
        self.cases = self._with_blocked(
            [c for c in chosen if c.status not in LIVE and not c.retest]
        )
        gone = sorted({case.test for case in self.cases} - self._current.keys())
        self.notes = [f"{name} is in no test file now, so it runs as it was." for name in gone]

    def test(self, case: CaseRun) -> Test:
        return self._current.get(case.test) or self._specs.test(case.last.definition)

    def admin_changes(self) -> list[str]:

        return admin_changes([Case(self.test(case), case.params) for case in self.cases])

    def _with_blocked(self, chosen: list[CaseRun]) -> list[CaseRun]:

        taken, needs = set(chosen), Needs(self._run)
        blocked = defaultdict(list)
        for case in self._run.cases:
            if case.last.kind is Kind.BLOCKED:
                blocked[self._specs.of(case.last).needs, case.nodes].append(case)
        while freed := [key for key in blocked if not taken.isdisjoint(needs.of(*key))]:
            taken.update(case for key in freed for case in blocked.pop(key))
        return sorted(taken, key=lambda case: case.index)

    def post(
        self, folder: Path, flags: Mapping[str, Any], *, same_nodes: bool = False, retries: int = 0
    ) -> None:

        run = self._run
        frozen: dict[str, Definition] = {}
        for name in {case.test for case in self.cases} & self._current.keys():
            params = [case.params for case in run.cases if case.test == name]
            frozen[name] = freeze(self._current[name], params, folder)
        rows = []
        for case in self.cases:
            last, definition = case.last, frozen.get(case.test, case.last.definition)
            self.test(case).spec(case.params, len(case.nodes))  # fails now, and not in the driver
            row = retry_row(last, definition, retries)
            resume, hosts = min(row.resume, self._unchanged_stages(last, definition)), row.hosts
            if same_nodes and not last.definition.table.get("components"):
                hosts = last.nodes
            elif not (case.nodes or run.options.nodes or run.options.sample):
                hosts = ()
            rows.append(structs.replace(row, resume=resume, hosts=hosts))
        now = time.time()
        deadline = deadline_from(now, run.options)
        events: list[Event] = [
            *map(Defined.of, frozen.values()),
            SettingsChanged(self._settings(flags), tuple(flags)),
            AttemptsAdded(now, rows, deadline, asked=True),
        ]
        requests.post(folder, events)

    def _unchanged_stages(self, last: Attempt, definition: Definition) -> int:
        """How far a chain may resume: all the way, unless something that already ran was edited."""
        kept = last.current.index
        if not kept or definition == last.definition:
            return kept
        before = self._specs.of(last).programs[:kept]
        now = self.test(last.case).spec(last.case.params, len(last.case.nodes)).programs
        same = definition.files == last.definition.files and len(now) > kept
        dumps = [[program.model_dump() for program in each] for each in (before, now[:kept])]
        return kept if same and dumps[0] == dumps[1] else 0

    def _settings(self, flags: Mapping[str, Any]) -> config.Settings:
        """Today's config, so that a mended account or launcher counts, on the same cluster."""
        old = self._run.settings
        base = config.read_clusters()[1].get(old.name, old)
        flagged = {key: getattr(old, key) for key in self._run.options.flags}
        new = config.with_flags(replace(base, **flagged), flags)
        return replace(
            new, ssh=old.ssh, scheduler=old.scheduler, workdir=old.workdir, site=old.site
        )


def retry_row(last: Attempt, definition: Definition, retries: int) -> NewAttempt:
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
