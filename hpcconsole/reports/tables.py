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
from hpcconsole.reports import reasons
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing
from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run

COLUMNS = {
    "results": "run case test status reason attempt cluster job_id nodes exit_code submitted "
    "started ended duration_s mark",
    "metrics": "run case test status attempt nodes series metric size value unit",
}
Row = tuple[str | float | None, ...]


def attempts(run: Run, all_attempts: bool) -> Iterator[Attempt]:
    """Retests are evidence for a diagnosis, so they come with the earlier attempts."""
    for case in run.cases:
        if all_attempts:
            yield from case.attempts
        elif not case.retest:
            yield case.last


def iso(epoch: float | None) -> str | None:
    return _iso_second(int(epoch)) if epoch else None


@lru_cache(maxsize=1024)
def _iso_second(epoch: int) -> str:
    return datetime.fromtimestamp(epoch, UTC).isoformat()


def result_row(shared: Shareable, standing: Standing, attempt: Attempt) -> Row:
    run, verdict, duration = shared.run, standing.of(attempt), attempt.duration
    return (
        run.id,
        shared.case_id(attempt.case),
        attempt.case.test,
        verdict.status,
        shared.text(reasons.reason(verdict)),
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


def _metric_heads(shared: Shareable, standing: Standing, attempt: Attempt) -> Row:
    case, status, nodes = attempt.case, standing.of(attempt).status, ",".join(attempt.nodes)
    return (shared.run.id, shared.case_id(case), case.test, status, attempt.number, nodes)


@lru_cache(maxsize=1024)
def _inert(text: str) -> str:
    """A spreadsheet takes a leading apostrophe to mean "this is text"."""
    text = clean(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_csv(shared: Shareable, table: str, all_attempts: bool, out: TextIO) -> None:
    standing = Standing(shared.run)
    as_text = csv.writer(SimpleNamespace(write=str)).writerow

    def line(*cells: str | float | None) -> str:
        return str(as_text([_inert(cell) if isinstance(cell, str) else cell for cell in cells]))

    out.write(line(*COLUMNS[table].split()))
    for attempt in attempts(shared.run, all_attempts):
        if table == "results":
            out.write(line(*result_row(shared, standing, attempt)))
            continue
        heads = _metric_heads(shared, standing, attempt)
        for series in attempt.metrics:
            # A series' rows differ only in two numbers, so its texts are quoted once.
            head = line(*heads, shared.text(series.series), series.metric).removesuffix("\r\n")
            tail = line("", series.unit)
            points = zip(series.sizes or repeat(""), series.values, strict=False)
            out.write("".join([f"{head},{size},{value!r}{tail}" for size, value in points]))


def write_json(shared: Shareable, table: str, all_attempts: bool, out: TextIO) -> None:
    """An array of objects, one a line. JSON has no nan or inf, so those are null."""
    names, standing = COLUMNS[table].split(), Standing(shared.run)
    separator = "[\n"
    for attempt in attempts(shared.run, all_attempts):
        if table == "results":
            row = result_row(shared, standing, attempt)
            lines = [json.dumps(dict(zip(names, row, strict=True)))]
        else:
            lines = list(_json_metrics(shared, standing, attempt))
        if lines:
            out.write(separator + ",\n".join(lines))
            separator = ",\n"
    out.write("[]\n" if separator == "[\n" else "\n]\n")


def _json_metrics(shared: Shareable, standing: Standing, attempt: Attempt) -> Iterator[str]:
    names, heads = COLUMNS["metrics"].split(), _metric_heads(shared, standing, attempt)
    for series in attempt.metrics:
        cells = (*heads, shared.text(series.series), series.metric)
        head, unit = json.dumps(dict(zip(names, cells, strict=False)))[:-1], json.dumps(series.unit)
        for size, value in series.points():
            numbers = f'"size": {"null" if size is None else size}, "value": '
            yield f'{head}, {numbers}{value if math.isfinite(value) else "null"}, "unit": {unit}}}'
