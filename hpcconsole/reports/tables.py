"""The two tables, `results` and `metrics`, as CSV and JSON."""

import csv
import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import repeat
from types import SimpleNamespace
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
    return _iso_second(int(epoch)) if epoch else None


@lru_cache(maxsize=1024)
def _iso_second(epoch: int) -> str:
    return datetime.fromtimestamp(epoch, UTC).isoformat()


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


@lru_cache(maxsize=1024)
def _inert(text: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean "this is text"."""
    text = clean(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_csv(run: Run, table: str, every: bool, out: TextIO) -> None:
    as_text = csv.writer(SimpleNamespace(write=str)).writerow

    def line(*cells: str | float | None) -> str:
        return str(as_text([_inert(cell) if isinstance(cell, str) else cell for cell in cells]))

    out.write(line(*COLUMNS[table].split()))
    for attempt in attempts(run, every):
        if table == "results":
            out.write(line(*result_row(run, attempt)))
            continue
        for series in attempt.metrics:
            # A series' rows differ only in two numbers, so its texts are quoted once.
            head = line(*_metric_heads(run, attempt), *series[:2]).removesuffix("\r\n")
            tail = line("", series.unit)
            points = zip(series.sizes or repeat(""), series.values, strict=False)
            out.write("".join([f"{head},{size},{value!r}{tail}" for size, value in points]))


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
