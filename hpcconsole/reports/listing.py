"""What `show` prints for a run. A cached one is printed without loading what words it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from hpcconsole.diagnosis.status import BAD
from hpcconsole.reports.findings.layout import Told

if TYPE_CHECKING:
    from hpcconsole.store.model import CaseRun
    from hpcconsole.store.state import Run

STATUS_WIDTH = 9
_WIDEST_ID = 40


class Listing(Struct):
    cases: str
    """A line a case, which begins with its status and is safe to print."""
    closing: list[str]
    diagnosis: Told | None


def of_run(run: Run) -> Listing:
    return of_cases(run, [case for case in run.cases if not case.retest])


def of_failures(run: Run) -> Listing:
    return of_cases(run, [case for case in run.cases if case.status in BAD and not case.retest])


def of_cases(run: Run, cases: Sequence[CaseRun]) -> Listing:
    from hpcconsole.reports import summary
    from hpcconsole.reports.standing import shown

    width = min(_WIDEST_ID, max((len(case.id) for case in cases), default=0))
    lines = [
        f"{shown(run, case.last).status.ljust(STATUS_WIDTH)} {summary.case_line(case, width)}\n"
        for case in cases
    ]
    diagnosis = None
    if run.hardware:
        from hpcconsole.reports.findings.of_run import told

        diagnosis = told(run, brief=True)
    return Listing("".join(lines), [summary.headline(run), *summary.conclusions(run)], diagnosis)
