"""The `run` commands that show a failure or a finding again, in a run of their own."""

import math
import shlex
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from hpcconsole.base import hostlist
from hpcconsole.base.text import exact
from hpcconsole.catalog.ids import case_id
from hpcconsole.config import Settings
from hpcconsole.diagnosis.hardware import Hardware, like_hardware
from hpcconsole.diagnosis.marks import ShowsFinding, ShowsSuspicion
from hpcconsole.diagnosis.results import Finding, Measure, NodeVerdict, Symptom
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports.findings import of_run
from hpcconsole.reports.shareable import Shareable
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_PEERS = 7
_MOST_SPELLED_OUT = 4
_MOST_TRIES = 20
_CHANCE_TO_MISS = 0.01

Likeness = tuple[str, int, frozenset[Hardware]]
"""A test with its parameters, on so many nodes of these kinds."""


class Commands:
    """`shared` hides the secrets in them. An import has no commands: they are empty."""

    def __init__(self, run: Run, shared: Shareable | None = None) -> None:
        self._run, self._shared = run, shared
        self._peers: dict[Likeness, list[CaseRun]] = {}

    def for_case(self, case: CaseRun) -> str:
        """A case that passed its own checks would pass again, so it gets its finding's command."""
        mark = case.last.finding.cause if case.last.finding else None
        if isinstance(mark, ShowsFinding | ShowsSuspicion):
            return self.for_finding(mark.finding)
        words = [self._selector(case, case.nodes)]
        if case.last.nodes and not case.nodes and self._run.backend != "local":
            words += ["--nodes", hostlist.fold(case.last.nodes)]
        return self._command(case, words)

    def for_finding(self, finding: Finding) -> str:
        """A run that fails while the fault is there, and passes once it is mended."""
        if not (case := self._case_of(finding)):
            return ""
        nodes = finding.reproduce_on or case.nodes
        if not self._spares_bad_nodes(nodes, finding):
            nodes = case.nodes
        words = self._both_ways(case, nodes)
        if finding.symptom is Symptom.DIFFERS and len(finding.cases) > 1 and not finding.confirmed:
            words = [self._selector(case, [node]) for node in finding.nodes]  # both sides of a tie
        if finding.symptom not in (Symptom.FAILED, Symptom.HUNG):
            words += self._standard(case, finding)
        tries = _tries(finding)
        if rounds := self._rounds_to_show(finding):
            words.append(f"--repeat={rounds}")
        elif tries > 1:
            words += [f"--set=try={number}" for number in range(1, tries + 1)]
        return self._command(case, words)

    def _rounds_to_show(self, finding: Finding) -> int:
        """For a burn-in's fault that took heat or luck to show. Else 0."""
        if not self._run.burn_in:
            return 0
        rounds = self._run.burn_in.ledger.counted
        return rounds if finding.warming or finding.rounds.count < rounds else 0

    def _standard(self, case: CaseRun, finding: Finding) -> list[str]:
        """What the case is to be held against: a bound, or else good nodes that run it too."""
        peers = self._sound_like(case)
        if finding.measure and (bound := _bound(case, finding.measure, peers)):
            return [word for setting in bound for word in ("--set", setting)]
        words = [word for peer in peers for word in self._both_ways(peer, peer.nodes)]
        if self._run.options.threshold is not None:
            words.append(f"--threshold={self._run.options.threshold * 100:g}%")
        return words

    def _case_of(self, finding: Finding) -> CaseRun | None:
        """One that showed it. Odd hardware shows in any case on the node."""
        cases = [self._run.by_id[name] for name in finding.cases if name in self._run.by_id]
        cases = cases or [self._first_cases[n] for n in finding.nodes if n in self._first_cases]
        cases = [case for case in cases if self._spares_bad_nodes(case.nodes, finding)] or cases
        fitting = (case for case in cases if case.nodes == finding.reproduce_on)
        return next(fitting, cases[0] if cases else None)

    def _spares_bad_nodes(self, nodes: Sequence[str], finding: Finding) -> bool:
        """A partner that another finding calls bad will be drained, or spoil the run."""
        return all(node in finding.nodes for node in self._bad_nodes.intersection(nodes))

    @cached_property
    def _bad_nodes(self) -> set[str]:
        return set(of_run.bad_nodes(self._run))

    @cached_property
    def _first_cases(self) -> dict[str, CaseRun]:
        return {node: case for case in reversed(self._run.cases) for node in case.nodes}

    @cached_property
    def _kinds(self) -> dict[str, Hardware]:
        return like_hardware(fleet.machine_of(self._run))

    def _likeness(self, case: CaseRun) -> Likeness:
        kinds = frozenset(self._kinds[node] for node in case.nodes if node in self._kinds)
        return case_id(case.test, case.params), len(case.nodes), kinds

    def _sound_like(self, case: CaseRun) -> list[CaseRun]:
        """A few cases of its test that passed on good nodes of like hardware."""
        likeness = self._likeness(case)
        if likeness not in self._peers:
            good = set(of_run.diagnosis(self._run).nodes(NodeVerdict.GOOD))
            passed = (c for c in self._run.cases if c.status is Status.PASSED and not c.retest)
            sound = (c for c in passed if c.test == case.test and good.issuperset(c.nodes))
            like = (c for c in sound if self._likeness(c) == likeness)
            self._peers[likeness] = list(islice(like, _PEERS))
        return self._peers[likeness]

    def _both_ways(self, case: CaseRun, nodes: Sequence[str]) -> list[str]:
        """A pair is turned round too: a node that is never first in one stays untested."""
        orders = [nodes, nodes[::-1]] if len(nodes) == 2 else [nodes]
        return [self._selector(case, order) for order in orders]

    def _selector(self, case: CaseRun, nodes: Sequence[str]) -> str:
        params = case.params
        if shared := self._shared:
            params = {name: shared.parameter(name, value) for name, value in params.items()}
        if len(nodes) > _MOST_SPELLED_OUT:
            nodes = [hostlist.fold(nodes)]
        return case_id(case.test, params, nodes)

    def _command(self, case: CaseRun, own_words: Sequence[str]) -> str:
        settings, options = self._run.settings, self._run.options
        if not settings.scheduler:
            return ""
        words = ["hpcconsole", "run", *own_words]
        if options.config and not settings.from_bundle:
            words += ["--config", options.config]
        if settings.name and not settings.from_bundle:
            words += ["--cluster", settings.name]
        for path in options.tests:
            words += ["--tests", path]
        words += [_flag(settings, key, self._shared) for key in dict.fromkeys(options.flags)]
        if case.last.definition.table.get("admin"):
            words.append("--allow-admin")
        return shlex.join(words)


def _flag(settings: Settings, key: str, shared: Shareable | None) -> str:
    """A setting as it is given on the command line."""
    value = getattr(settings, key)
    text = shlex.join(value) if isinstance(value, tuple) else str(value)
    if key in ("poll_interval", "output_wait"):
        text += "s"
    if shared:  # before quoting, which would put a secret beyond recognition
        text = shared.hidden(text) if key == "setup" else shared.text(text)
    return f"--{key.replace('_', '-')}={text}"


def _tries(finding: Finding) -> int:
    """How often to run it, for a fault that comes and goes to show at least once."""
    if not 0 < finding.shown < finding.runs:
        return 1
    chance = finding.shown / (finding.runs + 1)
    return min(_MOST_TRIES, math.ceil(math.log(_CHANCE_TO_MISS) / math.log1p(-chance)))


def _bound(case: CaseRun, measure: Measure, peers: Sequence[CaseRun]) -> list[str]:
    """The settings that give the metric a bound, if one tells the fault from sound cases."""
    if measure.limit is None or measure.value is None or not _takes_a_bound(case, measure):
        return []
    limit = _shortened(measure.limit, measure.value)
    # A bound holds for every series of its metric, and those may be of other magnitudes.
    if peers:
        breaking = sum(_breaks(peer, measure, limit) for peer in peers)
        if 2 * breaking >= len(peers):
            return []
    elif sum(series.metric == measure.metric for series in case.last.metrics) > 1:
        return []
    key = f"metrics.{measure.metric}"
    settings = [f"{key}.{'min' if measure.better == 'higher' else 'max'}={exact(limit)}"]
    if measure.size is not None:
        settings.append(f"{key}.size={measure.size}")
    return settings


def _takes_a_bound(case: CaseRun, measure: Measure) -> bool:
    """Whether --set can reach the metric, and would not clash with the test's own bounds."""
    table = case.last.definition.table
    if table.get("stages") or not (measure.metric.isidentifier() and measure.metric.isascii()):
        return False
    own: dict[str, Any] = table.get("metrics", {}).get(measure.metric, {})
    given = {*own, *(name.removeprefix(f"metrics.{measure.metric}.") for name in case.params)}
    clashing = {"reference"} if measure.size is None else {"reference", "min", "max"}
    return given.isdisjoint(clashing)


def _shortened(limit: float, value: float) -> float:
    """With the fewest digits that leave it much where it is."""
    for digits in range(2, 16):
        short = float(f"{limit:.{digits}g}")
        if abs(short - limit) <= abs(limit - value) / 50:
            return short
    return limit


def _breaks(case: CaseRun, measure: Measure, limit: float) -> bool:
    values = (
        value
        for series in case.last.metrics
        if series.metric == measure.metric
        for size, value in series.points()
        if size == measure.size
    )
    return any(value < limit if measure.better == "higher" else value > limit for value in values)
