"""The two tables, `results` and `metrics`, as CSV and JSON."""

import csv
import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TextIO

from hpcconsole.base.text import clean
from hpcconsole.runs.model import Attempt
from hpcconsole.runs.state import Run

COLUMNS = {
    "results": "run case test status reason attempt cluster job_id nodes exit_code submitted "
    "started ended duration_s mark",
    "metrics": "run case test status attempt nodes series metric size value unit",
}
Row = tuple[str | float | None, ...]


def attempts(run: Run, every: bool) -> Iterator[Attempt]:
    """Retests are evidence for a diagnosis, so they come with the earlier attempts."""
    for case in run.cases:
        if every:
            yield from case.attempts
        elif not case.retest:
            yield case.last


def iso(epoch: float | None) -> str | None:
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="seconds") if epoch else None


def result_row(run: Run, attempt: Attempt) -> Row:
    duration = attempt.duration
    return (
        run.id,
        attempt.case.id,
        attempt.case.test,
        *attempt.shown[:2],
        attempt.number,
        run.cluster,
        attempt.job_id,
        ",".join(attempt.nodes),
        attempt.exit_code,
        iso(attempt.submitted),
        iso(attempt.started),
        iso(attempt.ended),
        None if duration is None else round(duration, 3),
        attempt.mark,
    )


def _metric_heads(run: Run, attempt: Attempt) -> Row:
    case, nodes = attempt.case, ",".join(attempt.nodes)
    return (run.id, case.id, case.test, attempt.shown.status, attempt.number, nodes)


def _inert(row: Row) -> Row:
    """A spreadsheet takes a leading apostrophe to mean "this is text"."""
    cells = (clean(cell) if isinstance(cell, str) else cell for cell in row)
    return tuple(
        f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in tuple("=+-@") else cell
        for cell in cells
    )


def write_csv(run: Run, table: str, every: bool, out: TextIO) -> None:
    writer = csv.writer(out)
    writer.writerow(COLUMNS[table].split())
    for attempt in attempts(run, every):
        if table == "results":
            writer.writerow(_inert(result_row(run, attempt)))
            continue
        for series in attempt.metrics:
            *head, unit = _inert((*_metric_heads(run, attempt), *series[:3]))
            writer.writerows([(*head, size, value, unit) for size, value in series.points()])


def write_json(run: Run, table: str, every: bool, out: TextIO) -> None:
    """An array of objects, one a line. JSON has no nan or inf, so those are null."""
    names = COLUMNS[table].split()
    separator = "[\n"
    for attempt in attempts(run, every):
        if table == "results":
            lines = [json.dumps(dict(zip(names, result_row(run, attempt), strict=True)))]
        else:
            lines = list(_json_metrics(names, run, attempt))
        if lines:
            out.write(separator + ",\n".join(lines))
            separator = ",\n"
    out.write("[]\n" if separator == "[\n" else "\n]\n")


def _json_metrics(names: list[str], run: Run, attempt: Attempt) -> Iterator[str]:
    for series in attempt.metrics:
        cells = (*_metric_heads(run, attempt), series.series, series.metric)
        head, unit = json.dumps(dict(zip(names, cells, strict=False)))[:-1], json.dumps(series.unit)
        for size, value in series.points():
            numbers = f'"size": {"null" if size is None else size}, "value": '
            yield f'{head}, {numbers}{value if math.isfinite(value) else "null"}, "unit": {unit}}}'
