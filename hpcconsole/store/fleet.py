"""A stored run in the terms of diagnosis and comparison."""

from collections import defaultdict
from collections.abc import Iterable

from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.inquiry import Diagnosis, Trial, diagnose
from hpcconsole.diagnosis.outliers import middle_of, points_of
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.metrics import Series
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run


def unplaced(case: CaseRun) -> str:
    """Its id without the nodes: what the cases of a sweep have in common."""
    return case_id(case.test, case.params) if case.retest else case.id.partition("@")[0]


def examine(run: Run, *, may_retest: bool) -> Diagnosis:
    trials = (
        Trial(
            case.id,
            unplaced(case),
            case.nodes,
            (last := case.last).status,
            last.reason,
            last.metrics,
            last.created,
            case.retest,
            last.cause,
        )
        for case in run.cases
        if case.nodes
    )
    return diagnose(trials, run.hardware, may_retest=may_retest)


def hardware_of(run: Run, nodes: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted([run.hardware.get(node, "") for node in nodes]))


def fleet_median(run: Run, like: CaseRun) -> list[Series]:
    """The median of each metric over the cases of the same test on the same kind of hardware."""
    test, hardware = unplaced(like), hardware_of(run, like.nodes)
    columns: dict[tuple[str, str, str, str], dict[int | None, list[float]]] = {}
    for case in run.cases:
        alike = unplaced(case) == test and hardware_of(run, case.nodes) == hardware
        if alike and not case.retest and case.last.status is Status.PASSED:
            for series in case.last.metrics:
                column = columns.setdefault(series[:4], defaultdict(list))
                for size, value in points_of(series).items():
                    column[size].append(value)
    return [
        Series(
            *heading,
            sizes=[size for size in column if size is not None],
            values=list(map(middle_of, column.values())),
        )
        for heading, column in columns.items()
    ]
