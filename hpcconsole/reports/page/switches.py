"""Tests of pairs, switch by switch."""

from collections.abc import Sequence
from typing import NamedTuple

from hpcconsole.base.text import count
from hpcconsole.reports.findings.figures import amount
from hpcconsole.reports.spreads import Spread, signed
from hpcconsole.reports.switchgrid import NOTABLE, Crossing, SwitchGrid, grids_of
from hpcconsole.store.state import Run

_MOST_PICTURES = 4
_MOST_IN_A_GRID = 12
_MOST_ROWS = 8


class Cell(NamedTuple):
    tone: str
    text: str
    note: str = ""


class Picture(NamedTuple):
    title: str
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]
    more: int


def pictures_of(run: Run, spreads: Sequence[Spread]) -> list[Picture]:
    """One a test, of the metric that is furthest off, with those that found a switch first."""
    by_test: dict[str, SwitchGrid] = {}
    for grid in grids_of(run, spreads):
        if len(grid.leaves) > 1:
            by_test[grid.test] = max(by_test.get(grid.test, grid), grid, key=_worst_crossing)
    grids = sorted(by_test.values(), key=lambda grid: not grid.findings)
    return [_picture(grid) for grid in grids[:_MOST_PICTURES]]


def _worst_crossing(grid: SwitchGrid) -> float:
    return max((crossing.worse for crossing in grid.crossings.values()), default=0)


def _picture(grid: SwitchGrid) -> Picture:
    """Every leaf against every other, or of many leaves the worst against all the rest."""
    title = f"{grid.test}: {grid.label}" if grid.label else grid.test
    if len(grid.leaves) <= _MOST_IN_A_GRID:
        rows = [
            (leaf, [_cell(grid, grid.between(leaf, other)) for other in grid.leaves])
            for leaf in grid.leaves
        ]
        return Picture(title, grid.leaves, rows, more=0)

    def badness(leaf: str) -> tuple[bool, float]:
        outward = grid.outward.get(leaf)
        return leaf in grid.findings, outward.worse if outward else 0

    worst = sorted(grid.leaves, key=badness, reverse=True)[:_MOST_ROWS]
    rows = [
        (leaf, [_cell(grid, grid.between(leaf, leaf)), _cell(grid, grid.outward.get(leaf))])
        for leaf in worst
    ]
    return Picture(title, ["inside", "to other leaves"], rows, len(grid.leaves) - len(rows))


def _cell(grid: SwitchGrid, crossing: Crossing | None) -> Cell:
    if crossing is None:
        return Cell("muted", "", "no pair ran here")
    pairs = count(len(crossing.cases), "pair")
    if crossing.failed:
        return Cell("warning", f"{crossing.failed:,} failed", f"of {pairs}")
    if crossing.value is None or crossing.off is None:
        return Cell("", "ok", pairs)
    tone = "warning" if crossing.worse >= NOTABLE else ""
    return Cell(tone, signed(crossing.off), f"{amount(crossing.value, grid.unit)} in {pairs}")
