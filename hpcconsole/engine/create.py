"""From chosen cases to a stored run."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hpcconsole.backends.cluster import Cluster
from hpcconsole.backends.model import Node
from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.select import check_size
from hpcconsole.catalog.tests import Case, Test
from hpcconsole.config import Settings
from hpcconsole.engine import sweep
from hpcconsole.store import definitions, folders
from hpcconsole.store.events import CasesAdded, Defined, Event, FactsSeen, HardwareSeen, NewCase
from hpcconsole.store.model import Options
from hpcconsole.store.state import Run


@dataclass(frozen=True)
class Draft:
    """A run that is decided, and not yet stored."""

    cases: list[Case]
    hosts: dict[str, tuple[str, ...]]
    nodes: list[Node]
    settings: Settings
    options: Options
    scheduler: str

    @property
    def needs_a_driver(self) -> bool:
        """Whether some of its jobs can be submitted only after others have ended."""
        sizes = Counter(case.test for case in self.cases)
        return bool(
            self.options.retries
            or self.nodes
            or len(self.cases) > self.settings.max_jobs
            or any(test.first.needs or test.first.admin for test in sizes)
            or any(size > (test.first.max_parallel or size) for test, size in sizes.items())
        )

    def events(self, folder: Path | None) -> list[Event]:
        by_test: dict[Test, list[dict[str, str]]] = defaultdict(list)
        for case in self.cases:
            by_test[case.test].append(dict(case.params))
        frozen = {test: definitions.freeze(test, each, folder) for test, each in by_test.items()}
        rows = [
            NewCase(
                id=case.id,
                params=dict(case.params),
                definition=frozen[case.test].digest,
                nodes=case.nodes,
                hosts=self.hosts.get(case.id) or None,
                retries=self.options.retries,
            )
            for case in self.cases
        ]
        kinds = defaultdict(list)
        for node in self.nodes:
            kinds[node.hardware].append(node.name)
        now = time.time()
        return [
            *map(Defined.of, frozen.values()),
            HardwareSeen(kinds),
            FactsSeen({"scheduler": self.scheduler}),
            CasesAdded(now, rows, deadline_from(now, self.options)),
        ]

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
    return [
        f"{change} ({names[0] if len(names) == 1 else f'{len(names)} tests'})"
        for change, names in changes.items()
    ]


def consent_question(changes: list[str]) -> str:
    listed = "".join(f"\n- {change}" for change in changes)
    return f"These tests change the cluster while they run:{listed}\nGo ahead?"


def draft(cases: Sequence[Case], cluster: Cluster, settings: Settings, options: Options) -> Draft:
    if admin_changes(cases) and not options.allow_admin:
        raise BadInput("Admin tests change the cluster. Pass --allow-admin to run them.")
    groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        spec = case.spec
        on_nodes = spec.where == "job" and not any(p.components for p in spec.programs)
        each = "named" if case.nodes else options.each or spec.each
        if not each and (options.nodes or options.sample):
            each = "confined"
        if each and not on_nodes and (case.nodes or spec.where == "job"):
            raise BadInput(f"{case.id} cannot be tied to nodes: it is no job, or has components.")
        name = spec.resources.partition or settings.partition
        groups[each if on_nodes else "", name].append(case)
    placed: list[Case] = []
    hosts: dict[str, tuple[str, ...]] = {}
    swept: dict[str, Node] = {}
    options = replace(options, wake=bool(options.nodes) or any(case.nodes for case in cases))
    for (each, name), group in groups.items():
        if not each:
            placed += group
            continue
        partition = cluster.partition(name, settings.reservation)
        if each == "named":
            named = ",".join({node for case in group for node in case.nodes})
            nodes = sweep.chosen_nodes(partition, replace(options, nodes=named, sample=0))
            swept |= {node.name: node for node in nodes}
            placed += group
            continue
        if not options.nodes:
            partition = sweep.within_constraints(partition, cluster.backend, settings)
        nodes = sweep.chosen_nodes(partition, options)
        fleets = sweep.fleets(group, nodes, cluster.backend, settings, wake=options.wake)
        if each == "confined":
            for alike, fleet in fleets:
                hosts |= dict(zip((c.id for c in alike), sweep.confined(alike, fleet), strict=True))
            placed += group
        else:
            swept |= {node.name: node for node in nodes}
            for alike, fleet in fleets:
                placed += sweep.spread(alike, each, fleet, options)
    check_size(len(placed))
    if swept:
        placed = list({case.id: case for case in placed}.values())
        options = replace(options, deadline=options.deadline or sweep.default_deadline(placed))
    elif len(groups) > 1:
        placed = list(cases)
    tests = list(dict.fromkeys(case.test.name for case in placed))
    title = ", ".join(tests[:3]) + (f" and {len(tests) - 3} more" if len(tests) > 3 else "")
    options = replace(options, title=title, host=cluster.host.partition(".")[0])
    scheduler = f"{cluster.backend.name} {cluster.backend.version}".strip()
    return Draft(placed, hosts, list(swept.values()), cluster.settle(settings), options, scheduler)
