"""Which of a run's cases and metrics `plot` draws."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from hpcconsole.base.errors import BadInput, did_you_mean
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports import curves
from hpcconsole.reports.curves import Chart, Measured

if TYPE_CHECKING:
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run


def of_run(run: Run, metric: str | None) -> list[Chart]:
    """Of all its cases, once it has ended."""
    cases = failed_first(case for case in run.cases if not case.retest)
    measured: list[Measured] = [(case.id, case.last.metrics) for case in cases]
    return [curves.chart_of(measured, name) for name in chosen_metrics(run, measured, metric)]


def failed_first(cases: Iterable[CaseRun]) -> list[CaseRun]:
    """Only the first few curves are drawn."""
    return sorted(cases, key=lambda case: case.status is not Status.FAILED)


def chosen_metrics(run: Run, measured: list[Measured], asked: str | None) -> list[str]:
    """The one that was asked for, or else each case's first."""
    names = curves.metric_names(measured)
    if not names:
        raise BadInput(f"Run {run.id} has no metrics to plot{'' if run.finished else ' yet'}.")
    if not asked:
        firsts = {metrics[0].metric for _, metrics in measured if metrics}
        return [name for name in names if name in firsts]
    if found := [name for name in names if name.lower() == asked.lower()]:
        return found
    mend = did_you_mean(asked, names) or f" There are: {', '.join(names)}."
    raise BadInput(f"No case has the metric '{asked}'.{mend}")
