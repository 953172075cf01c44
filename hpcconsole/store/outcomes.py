"""A stored run in the terms of a comparison."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.changes import CaseResult, RunResults
from hpcconsole.diagnosis.hardware import Hardware, like_hardware
from hpcconsole.diagnosis.status import Status
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_NEWER_FACTS = ("cpu",)
"""Earlier releases did not store these."""


def results_of(run: Run) -> RunResults:
    kinds = like_hardware(fleet.machine_of(run))
    retests: dict[tuple[str, str], list[CaseRun]] = defaultdict(list)
    for case in run.cases:
        if case.retest and not case.control and case.last.status is Status.PASSED:
            about = case.ticket.about if case.ticket else case.nodes[:1]
            for node in about:
                retests[case_id(case.test, case.params), node].append(case)
    cases = [_result(case, kinds, retests) for case in run.cases if not case.retest]
    return RunResults(cases, fleet.diagnosis_of(run), _thresholds(run))


def _thresholds(run: Run) -> dict[tuple[str, str], float]:
    """Those that its tests give for their metrics. Reading a test is slow, and few give any."""
    giving = {d.digest for d in run.definitions.values() if "threshold" in repr(d.table)}
    if not giving:
        return {}
    from hpcconsole.store.definitions import Specs

    specs = Specs()
    found: dict[tuple[str, str], float] = {}
    tests = {fleet.unplaced(c): c.last for c in run.cases if c.last.definition.digest in giving}
    for test, attempt in tests.items():
        with suppress(BadInput):  # stored by a release that allowed what this one refuses
            spec = specs.of(attempt)
            metrics = (item for holder in (spec, *spec.stages) for item in holder.metrics.items())
            found |= {(test, name): each.threshold for name, each in metrics if each.threshold}
    return found


def _result(
    case: CaseRun, kinds: Mapping[str, Hardware], retests: Mapping[tuple[str, str], list[CaseRun]]
) -> CaseResult:
    """A case that retests cleared is taken by its last repeat, so that a hiccup is no change."""
    last, test = case.last, fleet.unplaced(case)
    if not case.nodes:
        return CaseResult(case.id, test, last.nodes, last.status, last.verdict, last.metrics)
    own = [retest for node in case.nodes for retest in retests.get((test, node), ())]
    cleared = bool(own) and last.status is Status.PASSED and not last.finding
    repeats = [retest for retest in own if cleared and retest.nodes == case.nodes]
    latest = max([case, *repeats], key=lambda each: each.last.created)
    return CaseResult(
        id=case.id,
        test=test,
        nodes=case.nodes,
        status=last.status,
        verdict=last.verdict,
        metrics=latest.last.metrics,
        swept=True,
        hardware=frozenset(map(kinds.get, case.nodes)),
        cleared=cleared and not repeats,
    )


def changed_facts(old: Run, new: Run) -> list[tuple[str, str, str]]:
    """What the two runs stood on, where that differs: the name, the old and the new."""
    changed = []
    for name in sorted(old.facts | new.facts):
        before, now = ("; ".join(sorted(run.facts.get(name, ()))) for run in (old, new))
        if before != now and (name not in _NEWER_FACTS or (before and now)):
            changed.append((name.replace("_", " "), before or "none", now or "none"))
    return changed
