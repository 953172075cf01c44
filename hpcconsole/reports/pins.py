"""A run as references: the `on` lines that hold later runs to what it measured."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hpcconsole.base import hostlist, tomlfile
from hpcconsole.base.each import PAIR
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count, one_line
from hpcconsole.catalog.checks import DEFAULT_TOLERANCE, Metric
from hpcconsole.catalog.layers import leaves, toml_key, toml_value
from hpcconsole.catalog.site import Place, Site
from hpcconsole.catalog.spec import Spec
from hpcconsole.diagnosis.pinning import Point, Sample, points
from hpcconsole.diagnosis.status import NodeVerdict, Status
from hpcconsole.readers.metrics import Series
from hpcconsole.reports.saving import saving
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store import fleet
from hpcconsole.store.definitions import Specs
from hpcconsole.store.folders import Stored
from hpcconsole.store.model import CaseRun

_PINNED_KEYS = ("reference", "references", "tolerance")


class Pins(NamedTuple):
    text: str
    """A whole test file. Its lines can also be pasted under their tests' own headings."""
    notes: list[str]
    """What was left out, or may mislead."""


class _Target(NamedTuple):
    """A metric, as a test file names it."""

    test: str
    place: Place
    stage: str
    metric: str

    @property
    def key(self) -> str:
        stage = ("stages", self.stage) if self.stage else ()
        return ".".join(map(toml_key, ("on", str(self.place), *stage, "metrics", self.metric)))


class _Conditions(NamedTuple):
    params: tuple[tuple[str, str], ...]
    nodes: int
    """The size of a sweep's groups, where the test does not settle that. Otherwise 0."""


def of_run(stored: Stored, tolerance: float | None = None) -> Pins:
    """With no `tolerance`, each is its test's or 5%, or wider where the run's values need it."""
    run = stored.run
    if not run.has_cluster:
        raise BadInput("An imported run belongs to no cluster, so it gives no references.")
    if not run.finished:
        raise BadInput(f"Run {run.id} has not ended, so its bad nodes are not known yet.")
    pinner = _Pinner(Shareable(stored), tolerance)
    lines = list(pinner.lines())
    if not lines:
        why = " ".join(pinner.notes)
        raise BadInput(f"No sound case of run {run.id} has a metric to pin. {why}".strip())
    return Pins("\n".join([f"# References from run {run.id}", *lines, ""]), pinner.notes)


def save(pins: Pins, path: Path) -> list[str]:
    """Writes the file, unless it holds tests. Returns a warning for references that it loses."""
    had = _pinned_in(tomlfile.read(path), path) if path.is_file() else set()
    with saving(path) as out:
        out.write(pins.text.encode(errors="replace"))
    lost = sorted(had - _pinned_in(tomllib.loads(pins.text), path))
    return [f"{path} no longer has references for {', '.join(lost)}."] if lost else []


def _pinned_in(document: tomlfile.Table, path: Path) -> set[str]:
    """Each test with its place, if all that the document holds is references."""
    found = set()
    for keys, _ in leaves(document):
        if keys and (keys[:1] + keys[2:3] != ("tests", "on") or keys[-1] not in _PINNED_KEYS):
            raise BadInput(
                f"{path} holds more than references, and would be replaced. "
                "Name another file, or paste the lines into it."
            )
        if keys:
            found.add(f"{keys[1]} on {keys[3]}")
    return found


class _Pinner:
    def __init__(self, shared: Shareable, tolerance: float | None) -> None:
        self._shared, self._run, self._tolerance = shared, shared.run, tolerance
        self._specs = Specs()
        self.notes: list[str] = []
        self._samples: dict[_Target, dict[_Conditions, list[Sample]]] = {}
        self._written: dict[_Target, Metric | None] = {}
        for case in self._sound_cases():
            self._add(case)

    def _sound_cases(self) -> list[CaseRun]:
        doubted: set[str] = set()
        shown_a_fault: set[str] = set()
        if diagnosis := fleet.diagnosis_of(self._run):
            doubted = {*diagnosis.nodes(NodeVerdict.BAD), *diagnosis.nodes(NodeVerdict.SUSPECT)}
            shown_a_fault = {case for finding in diagnosis.findings for case in finding.cases}
        cases = [c for c in self._run.cases if not c.retest and c.status is not Status.SKIPPED]
        passed = [case for case in cases if case.status is Status.PASSED]
        if doubted:
            self.notes.append(f"Left out, as bad or suspect: {hostlist.fold(doubted)}.")
        if failed := len(cases) - len(passed):
            self.notes.append(f"Left out: {count(failed, 'case')} that did not pass.")
        return [c for c in passed if c.id not in shown_a_fault and doubted.isdisjoint(c.last.nodes)]

    def _add(self, case: CaseRun) -> None:
        spec, place = self._specs.of(case.last), self._place(case)
        by_target = defaultdict(list)
        for stage, series in (_without_stage(each, spec) for each in case.last.metrics):
            holder = next((each for each in spec.stages if each.name == stage), spec)
            written = holder.metrics.get(series.metric)
            better = (written and written.better) or series.better
            # Without a direction, a reader's figure is a count, and one with limits is an answer.
            is_open = written and (written.min, written.max) == (None, None)
            if (better or is_open) and not series.void:
                target = _Target(case.test, place, stage, series.metric)
                by_target[target].append(series._replace(better=better))
                self._written[target] = written
        conditions, nodes = self._conditions(case), case.last.nodes
        hardware = frozenset(fleet.hardware_of(self._run, nodes))
        for target, found in by_target.items():
            samples = self._samples.setdefault(target, defaultdict(list))
            samples[conditions].append(Sample(found, nodes, hardware))

    def _place(self, case: CaseRun) -> Place:
        """With its partition, unless that is simply where the cluster's jobs go."""
        attempt, flags = case.last, self._run.options.flags
        settings = attempt.settings
        site = Site(
            partition=settings.partition if "partition" in flags else "",
            extra_args=settings.extra_args if "extra_args" in flags else (),
            scheduler=settings.scheduler,
        )
        placements = self._specs.test(attempt.definition).placements(case.params)
        named = {site.partition_for(*each, ask=False) for each in placements}
        partition = attempt.definition.partition
        if not partition and len(named) == 1 and "," not in min(named):
            partition = min(named)
        return Place(self._run.cluster, partition)

    def _conditions(self, case: CaseRun) -> _Conditions:
        test = self._specs.test(case.last.definition)
        params = tuple(
            (name, value)
            for name, value in sorted(case.params.items())
            if _is_condition(test.path(name)) and self._shared.parameter(name, value) == value
        )
        spec, width = test.spec(case.params), len(case.nodes)
        usual = 2 if spec.each == PAIR else max(each.resources.node_count for each in spec.programs)
        return _Conditions(params, 0 if width == usual else width)

    def lines(self) -> Iterator[str]:
        by_test: dict[str, list[str]] = defaultdict(list)
        for target in self._samples:
            by_test[target.test] += self._lines_of(target)
        for test, lines in by_test.items():
            if lines:
                yield from ("", f"[tests.{toml_key(test)}]", *lines)

    def _lines_of(self, target: _Target) -> list[str]:
        written, groups = self._written[target], self._samples[target]
        tolerance = self._tolerance
        if tolerance is None:
            tolerance = written.tolerance if written and written.tolerance else DEFAULT_TOLERANCE
        entries = [
            self._entry(conditions, point, tolerance)
            for conditions, samples in groups.items()
            for point in points(samples)
            if not written or written.size in (None, point.size)
        ]
        if not entries:
            self.notes.append(f"Left out: {target.metric} of {target.test}, which cases differ in.")
            return []
        self._mention_mixed_hardware(target)
        unit = one_line(next(iter(groups.values()))[0].series[0].unit)
        remark = f"  # {unit}" if unit else ""
        # `reference` would replace the test's own limits, where `references` adds to them.
        has_limits = written and (written.min, written.max, written.size) != (None, None, None)
        if len(entries) == 1 and entries[0].keys() == {"value"} and not has_limits:
            lines = [f"{target.key}.reference = {toml_value(entries[0]['value'])}{remark}"]
        else:
            rows = (f"  {toml_value(entry)}," for entry in entries)
            lines = [f"{target.key}.references = [{remark}", *rows, "]"]
        return [*lines, f"{target.key}.tolerance = {toml_value(_percent(tolerance))}"]

    def _entry(self, conditions: _Conditions, point: Point, tolerance: float) -> dict[str, Any]:
        is_too_tight = self._tolerance is None and point.needs > tolerance
        entry = {
            "params": dict(conditions.params) or None,
            "nodes": conditions.nodes or None,
            "series": point.series,
            "size": point.size,
            "value": _plain(point.value),
            "tolerance": _percent(point.needs) if is_too_tight else None,
        }
        return {key: value for key, value in entry.items() if value is not None}

    def _mention_mixed_hardware(self, target: _Target) -> None:
        groups = self._samples[target].values()
        if any(len({sample.hardware for sample in samples}) > 1 for samples in groups):
            note = (
                f"{target.test} ran on several kinds of hardware, and gets the references "
                "of the slowest. For closer ones, pin a run in each partition."
            )
            if note not in self.notes:
                self.notes.append(note)


def _is_condition(key: tuple[str, ...]) -> bool:
    """The place under `on` says the partition, and a limit changes no figure."""
    return key not in (("resources", "partition"), ("resources", "time")) and key[:1] != (
        "metrics",
    )


def _without_stage(series: Series, spec: Spec) -> tuple[str, Series]:
    """A stage's series is stored under the stage's name and then its own."""
    stage, _, own = series.series.partition(" ")
    if any(each.name == stage for each in spec.stages):
        return stage, series._replace(series=own)
    return "", series


def _plain(value: float) -> float:
    return int(value) if value % 1 == 0 and abs(value) < 1e15 else value


def _percent(share: float) -> str:
    return f"{share * 100:.6g}%"
