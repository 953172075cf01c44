"""All that the views show of a run. It is worked out off the UI's thread."""

from collections import defaultdict
from dataclasses import dataclass, field

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.results import NodeVerdict
from hpcconsole.reports import nodemap, nodetable, standing, switchgrid
from hpcconsole.reports.findings import of_run
from hpcconsole.reports.leaves import Leaves
from hpcconsole.reports.nodemap import Mark
from hpcconsole.reports.spreads import Spread, spreads_of
from hpcconsole.store.state import Run
from hpcconsole.tui.widgets.base import Piece


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Quick to work out, so that the answer does not wait for the figures."""

    headline: Piece = ("", "")
    marks: dict[str, Mark] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    """The nodes by leaf switch."""
    switch_tones: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Figures:
    spreads: list[Spread]
    metrics: list[list[Spread]]
    """The same, with a metric's kinds of hardware together."""
    table: nodetable.NodeTable
    grids: list[switchgrid.SwitchGrid]


def verdicts_of(run: Run) -> Verdicts:
    marks = nodemap.by_verdict(run)
    names = sorted(marks.keys() | run.hardware.keys(), key=hostlist.natural)
    return Verdicts(
        headline=(f"strong {_tone(run)}", of_run.headline(run)),
        marks=marks,
        groups=Leaves(run.topology).grouped(names),
        switch_tones=nodemap.switch_tones(run),
    )


def _tone(run: Run) -> str:
    """Green only when there is nothing left to say of any node."""
    diagnosis = of_run.diagnosis(run)
    if any(finding.confirmed for finding in diagnosis.findings):
        return "bad"
    if not run.finished:
        return "primary"
    all_good = diagnosis.counts().keys() <= {NodeVerdict.GOOD}
    return "good" if all_good and standing.passed(run) else "warning"


def figures_of(run: Run) -> Figures:
    found = spreads_of(run)
    metrics = defaultdict(list)
    for spread in found:
        spread.by_node  # noqa: B018 - cached here, and not on the UI's thread
        metrics[spread.test, spread.label].append(spread)
    return Figures(
        spreads=found,
        metrics=list(metrics.values()),
        table=nodetable.table_of(run, found),
        grids=switchgrid.grids_of(run, found),
    )
