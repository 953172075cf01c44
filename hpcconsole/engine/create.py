"""From chosen cases to a stored run."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import Node
from hpcconsole.backends.topology import Topology
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.tests import Case, Test
from hpcconsole.config import Settings
from hpcconsole.engine import checking, sweep
from hpcconsole.engine.placing import Part, place
from hpcconsole.store import definitions, folders
from hpcconsole.store.events import (
    CasesAdded,
    CheckPlanned,
    Defined,
    Event,
    FactsSeen,
    NewCase,
    RoundBegan,
)
from hpcconsole.store.model import Definition, LaterTest, Options
from hpcconsole.store.repair import NO_REPAIR, Repair
from hpcconsole.store.state import Run


class Draft(Struct, frozen=True):
    """A run that is decided, and not yet stored."""

    cases: list[Case]
    hosts: dict[str, tuple[str, ...]]
    """By case id: where --nodes or --sample confines a case that is in no sweep."""
    nodes: list[Node]
    """Those that are swept."""
    settings: Settings
    options: Options
    scheduler: str
    topology: Topology = field(default_factory=Topology)
    left_out: dict[str, list[str]] = {}
    # The rest is for a check, as in `Placement`.
    parts: list[Part] = []
    later: list[Part] = []
    omitted: dict[str, str] = {}
    partners: list[Node] = []

    @property
    def needs_a_driver(self) -> bool:
        """Whether some of its jobs can be submitted only after others have ended."""
        sizes = Counter(case.test for case in self.cases)
        return bool(
            self.options.retries
            or self.options.burns_in
            or self.nodes
            or len(self.cases) > self.settings.max_jobs
            or any(test.first.needs or test.first.admin for test in sizes)
            or any(size > (test.first.max_parallel or size) for test, size in sizes.items())
        )

    def events(self, folder: Path | None) -> list[Event]:
        """The run's first events. The tests' files are archived in `folder`, if there is one."""
        by_test: dict[Test, list[dict[str, str]]] = defaultdict(list)
        for case in [*self.cases, *(part.case for part in self.later)]:
            by_test[case.test].append(dict(case.params))
        frozen = {test: definitions.freeze(test, each, folder) for test, each in by_test.items()}
        rows = [
            NewCase(
                id=(case_id := case.id),
                params=dict(case.params),
                definition=frozen[case.test].digest,
                nodes=case.nodes,
                hosts=self.hosts.get(case_id) or None,
                retries=self.options.retries,
            )
            for case in self.cases
        ]
        now = time.time()
        first_cases = RoundBegan if self.options.burns_in else CasesAdded
        return [
            *map(Defined.of, frozen.values()),
            sweep.hardware_seen(self.nodes, self.topology, self.left_out),
            *([self._check_planned(frozen)] if self.options.check else []),
            FactsSeen({"scheduler": self.scheduler}),
            first_cases(now, rows, deadline_from(now, self.options)),
        ]

    def _check_planned(self, frozen: dict[Test, Definition]) -> CheckPlanned:
        later = [
            LaterTest(
                id=part.case.id,
                definition=frozen[part.case.test].digest,
                params=dict(part.case.params),
                each=part.each,
                phase=int(part.phase),
                nodes=tuple(node.name for node in part.nodes if part.each),
                hosts=part.hosts,
                links=part.links,
            )
            for part in self.later
        ]
        partners = {node.name: sweep.described(node) for node in self.partners}
        return CheckPlanned(later, self.omitted, partners)

    def save(self) -> Path:
        run_id = folders.new_id()
        with folders.creating(run_id, self.settings, self.options) as (folder, journal):
            for event in self.events(folder):
                journal.add(event)
        return folders.root() / run_id

    def preview(self) -> Run:
        """The run as it would begin, in memory only."""
        run = Run(folders.new_id(), time.time(), self.settings, self.options)
        for event in self.events(None):
            run.apply(event)
        return run


def deadline_from(now: float, options: Options) -> float | None:
    return now + options.deadline if options.deadline else None


def admin_changes(cases: Sequence[Case]) -> list[str]:
    """What the admin tests among the cases would change, a line each."""
    tests = {case.test.name: case.test for case in cases if case.spec.admin}
    changes: dict[str, list[str]] = defaultdict(list)
    for name, test in tests.items():
        for change in test.first.changes or [test.first.description or "changes the cluster"]:
            changes[change].append(name)
    lines = []
    for change, names in changes.items():
        which = names[0] if len(names) == 1 else f"{len(names)} tests"
        lines.append(f"{change} ({which})")
    return lines


def draft(
    cases: Sequence[Case],
    cluster: Cluster,
    settings: Settings,
    options: Options,
    repair: Repair = NO_REPAIR,
) -> Draft:
    if admin_changes(cases) and not options.allow_admin:
        raise BadInput("Admin tests change the cluster. Pass --allow-admin to run them.")
    options = replace(options, wake=bool(options.nodes) or any(case.nodes for case in cases))
    if options.check:
        placed = checking.place(cases, cluster, settings, options, repair)
    else:
        placed = place(cases, cluster, settings, options)
    if placed.swept and not options.deadline:
        deadline = sweep.default_deadline(placed.cases) + checking.time_for(placed.later, options)
        options = replace(options, deadline=deadline, retest_time=deadline)
    tests = list(dict.fromkeys(case.test.name for case in placed.cases))
    title = ", ".join(tests[:3]) + (f" and {len(tests) - 3} more" if len(tests) > 3 else "")
    if options.check:
        title = f"{options.check} check"
    if options.burns_in and options.check != "burn":
        title = f"burn-in: {title}"
    options = replace(options, title=title, host=cluster.host.partition(".")[0])
    scheduler = f"{cluster.backend.name} {cluster.backend.version}".strip()
    return Draft(
        cases=placed.cases,
        hosts=placed.hosts,
        nodes=list(placed.swept.values()),
        settings=cluster.settle(settings),
        options=options,
        scheduler=scheduler,
        topology=placed.topology,
        left_out=placed.left_out,
        parts=placed.parts,
        later=placed.later,
        omitted=placed.omitted,
        partners=list(placed.partners.values()),
    )
