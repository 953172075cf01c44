"""What changed since the baseline."""

from typing import NamedTuple

from hpcconsole.base.errors import BadInput
from hpcconsole.reports.page.capping import Capped, first
from hpcconsole.reports.shareable import InFolder, Shareable
from hpcconsole.store import folders, history

_MOST_ROWS = 100


class ChangeRow(NamedTuple):
    tone: str
    change: str
    cells: list[str]


class Changes(NamedTuple):
    baseline: str
    """Empty if there is none."""
    lines: list[str]
    changes: Capped[ChangeRow]


def since_baseline(shared: Shareable) -> Changes:
    run, nothing = shared.run, Capped[ChangeRow]([], 0)
    if not (baseline := history.baseline_for(run)):
        if folders.labels(run.id).baseline:
            return Changes("", ["This run is the baseline."], nothing)
        return Changes("", ["There is no baseline with these tests to compare with."], nothing)
    from hpcconsole.reports.changes import Comparison  # with numpy behind it

    # Its texts may hold secrets that this run never saw.
    old = InFolder(baseline, folders.root() / baseline.id)
    masked = Shareable(old, keep_secrets=shared.keeps_secrets).sentence
    label = masked(folders.labels(baseline.id).name)
    name = f"{label} ({baseline.id})" if label else baseline.id
    try:
        comparison = Comparison(baseline.id, run.id)
    except BadInput:
        return Changes(name, ["The two runs have no case in common."], nothing)
    found = first(comparison.rows(), _MOST_ROWS)
    rows = [
        ChangeRow(
            row.tone, row.change, [masked(c) for c in (row.case, row.nodes, row.metric, row.detail)]
        )
        for row in found.rows
    ]
    return Changes(name, list(map(masked, comparison.conclusions())), Capped(rows, found.more))
