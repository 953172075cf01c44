"""One series of a metric that is off, where the node's others are not, is that device.

So is a failure that the program itself lays on one device.
"""

import numpy as np
from msgspec.structs import replace

from hpcconsole.diagnosis.causes import BadOutput
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.measuring.repeats import column_medians
from hpcconsole.diagnosis.results import Finding, Kind
from hpcconsole.diagnosis.rules.wrongs import node_finding
from hpcconsole.diagnosis.weighing import Weight

_Device = tuple[str, int | None]


def node_or_devices(exam: Examination, node: str, weight: Weight) -> list[Finding]:
    whole = [node_finding(exam, node, weight)]
    if weight.figure is None and (named := _named_devices(weight)):
        return [replace(whole[0], kind=Kind.DEVICE, name=f"{node}/{each}") for each in named]
    if weight.figure is None or not exam.scores.table.has_devices:
        return whole
    levels = _levels(exam, weight, weight.figure)
    off = [figure for level, figure in levels.values() if level > 1 or figure == weight.figure]
    in_line = sum(level < 0.6 for level, _ in levels.values())
    if not off or 2 * in_line < len(levels) or len(levels) < 2:
        return whole
    if any(_is_a_stage(exam, figure) for figure in off):
        return whole
    if len(off) > 2 and all(position is not None for _, position in levels):
        return whole  # more likely the iterations of one run, as of a node that throttles
    found = []
    for figure in off:
        each = node_finding(exam, node, replace(weight, figure=figure))
        assert each.measure
        series, position = each.measure.series, each.measure.position
        name = series if position is None else f"{series}{'/' if series else ''}{position}"
        found.append(replace(each, kind=Kind.DEVICE, name=f"{node}/{name or each.measure.metric}"))
    return found


def _is_a_stage(exam: Examination, figure: int) -> bool:
    """A stage's own metric has its name for a series. The test's has a value from each stage."""
    column = exam.scores.table.columns[exam.scores.column(figure)]
    stages = exam.fleet.sweep.stages.get(exam.test, ())
    if column.position is None:
        return column.series in stages
    return len(stages) > 1 and not column.series


def _named_devices(weight: Weight) -> tuple[str, ...]:
    """Those that the program blamed in every failure of the node alone, unless they are most."""
    blamed = set()
    for trial in weight.shown:
        cause = trial.cause.cause if trial.cause else None
        if len(trial.nodes) > 1 or not isinstance(cause, BadOutput):
            return ()
        blamed.add(tuple(sorted(cause.devices)))
    if len(blamed) != 1:
        return ()
    devices = blamed.pop()
    measured = {series.series for series in weight.shown[0].metrics}
    return devices if len(devices) == 1 or 2 * len(devices) <= len(measured) else ()


def _levels(exam: Examination, weight: Weight, figure: int) -> dict[_Device, tuple[float, int]]:
    """For each series of that figure's metric, its worst score and the figure that has it."""
    scores = exam.scores
    columns = scores.table.columns
    first = figure - scores.column(figure)
    medians = column_medians(scores.scores[[scores.row[run] for run in weight.shown]])
    metric = columns[scores.column(figure)].metric
    levels: dict[_Device, tuple[float, int]] = {}
    for index, column in enumerate(columns, first):
        if column.metric == metric and not column.worst and not np.isnan(medians[index]):
            device, level = (column.series, column.position), (float(medians[index]), index)
            levels[device] = max(levels.get(device, level), level)
    return levels
