"""Tries out a run from a bundle, so that one which cannot be shown is refused as it comes in."""

from collections import deque
from pathlib import Path

from hpcconsole.diagnosis.verdict import PASSED
from hpcconsole.reports import facts_table, findings_tables, summary, tables
from hpcconsole.reports.findings import of_run
from hpcconsole.reports.shareable import InFolder, Shareable
from hpcconsole.reports.standing import Standing
from hpcconsole.store.state import Run

_MOST_FACTS = 100_000


def check_showable(run: Run, folder: Path) -> None:
    """Raises whatever putting it into words would raise."""
    shared = Shareable(InFolder(run, folder), keep_secrets=True)
    standing = Standing(run)
    for case in run.cases:
        for attempt in case.attempts:
            if attempt.shown != PASSED or attempt.number > 1:  # a plain pass has no words
                tables.result_row(shared, standing, attempt)
                list(summary.account(run, case, attempt))
    list(summary.conclusions(run))
    of_run.headline(run)
    of_run.entries(run, brief=False)
    deque(findings_tables.node_rows(shared), maxlen=0)
    deque(findings_tables.finding_rows(shared), maxlen=0)
    deque(zip(range(_MOST_FACTS), facts_table.fact_rows(shared), strict=False), maxlen=0)
