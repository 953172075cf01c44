"""Works out what a comparison needs of a run."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

from hpcconsole.base.errors import BadInput
from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.comparing.changes import CaseResult
from hpcconsole.diagnosis.comparing.values import Values
from hpcconsole.diagnosis.hardware import Hardware, like_hardware
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import PASSED
from hpcconsole.readers.metrics import Series
from hpcconsole.store import facts, fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.outcome import About, FactsRead, Outcome
from hpcconsole.store.state import Run


def of_run(run: Run) -> Outcome:
    kinds = like_hardware(fleet.machine_of(run))
    retests: dict[tuple[str, str], list[CaseRun]] = defaultdict(list)
    for case in run.cases:
        if case.retest and not case.control and case.last.status is Status.PASSED:
            about = case.ticket.about if case.ticket else case.nodes[:1]
            for node in about:
                retests[case_id(case.test, case.params), node].append(case)
    numbers: dict[frozenset[Hardware | None], int] = {}
    cases, metrics = [], []
    for case in run.cases:
        if not case.retest:
            hardware = numbers.setdefault(frozenset(map(kinds.get, case.nodes)), len(numbers))
            result, measured = _result(case, hardware, retests)
            cases.append(result)
            metrics.append(measured)
    return Outcome(
        about=About(
            finished=run.finished,
            partition=run.settings.partition,
            swept_nodes=len(run.hardware),
            underneath={name: "; ".join(sorted(values)) for name, values in run.facts.items()},
            thresholds=[(*metric, share) for metric, share in thresholds(run).items()],
        ),
        values=Values.of(metrics),
        ids="\n".join(case.id for case in cases),
        cases=cases,
        diagnosis=fleet.diagnosis_of(run),
        facts=FactsRead.of(run.sheets, facts.by_test(run)),
    )


def thresholds(run: Run) -> dict[tuple[str, str], float]:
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
    case: CaseRun, hardware: int, retests: Mapping[tuple[str, str], list[CaseRun]]
) -> tuple[CaseResult, list[Series]]:
    """A case that retests cleared is taken by its last repeat, so that a hiccup is no change."""
    last, test = case.last, fleet.unplaced(case)
    verdict = None if last.verdict == PASSED else last.verdict
    if not case.nodes:
        return CaseResult(case.id, test, last.nodes, last.status, verdict), last.metrics
    own = [retest for node in case.nodes for retest in retests.get((test, node), ())]
    cleared = bool(own) and last.status is Status.PASSED and not last.finding
    repeats = [retest for retest in own if cleared and retest.nodes == case.nodes]
    latest = max([case, *repeats], key=lambda each: each.last.created)
    result = CaseResult(
        id=case.id,
        test=test,
        nodes=case.nodes,
        status=last.status,
        verdict=verdict,
        swept=True,
        hardware=hardware,
        cleared=cleared and not repeats,
    )
    return result, latest.last.metrics
