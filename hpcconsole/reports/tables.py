"""The tables `results`, `metrics`, `nodes` and `findings`, as CSV and JSON."""

import csv
import json
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple, TextIO

from hpcconsole.base.text import clean
from hpcconsole.diagnosis.status import Status
from hpcconsole.readers.metrics import Series
from hpcconsole.reports import reasons
from hpcconsole.reports.parameters import with_defaults
from hpcconsole.reports.shareable import Shareable
from hpcconsole.reports.standing import Standing
from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run

Cell = str | float | None


class ResultRow(NamedTuple):
    run: str
    case: str
    test: str
    status: Status
    reason: str
    attempt: int
    cluster: str
    job_id: str
    nodes: str
    exit_code: int | None
    submitted: str | None
    started: str | None
    ended: str | None
    duration_s: float | None
    mark: str


_SERIES_COLUMNS = ("run", "case", "test", "status", "attempt", "nodes", "series", "metric")
"""Those that all rows of one series share, so that they are quoted once and not in each row."""
_METRIC_COLUMNS = (*_SERIES_COLUMNS, "size", "value", "unit")


def exported_attempts(run: Run, *, all_attempts: bool) -> Iterator[Attempt]:
    """Each case's last attempt, or else every attempt. Retests are evidence, like earlier tries."""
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


def result_row(shared: Shareable, standing: Standing, attempt: Attempt) -> ResultRow:
    verdict, duration = standing.of(attempt), attempt.duration
    return ResultRow(
        run=shared.run.id,
        case=shared.case_id(attempt.case),
        test=attempt.case.test,
        status=verdict.status,
        reason=shared.sentence(reasons.reason(verdict)),
        attempt=attempt.number,
        cluster=shared.cluster,
        job_id=attempt.job_id,
        nodes=",".join(attempt.nodes),
        exit_code=attempt.exit_code,
        submitted=iso(attempt.submitted),
        started=iso(attempt.started),
        ended=iso(attempt.ended),
        duration_s=None if duration is None else round(duration, 3),
        mark=attempt.mark,
    )


class _Parameters:
    """The columns that --params adds. One that is named like another column gets `param.` first."""

    def __init__(self, shared: Shareable, taken: Collection[str], *, wanted: bool) -> None:
        self._parameter = lru_cache(maxsize=4096)(shared.parameter)
        attempts = (each for case in shared.run.cases for each in case.attempts) if wanted else ()
        self._names = sorted({name for attempt in attempts for name in with_defaults(attempt)})
        self.columns = [f"param.{name}" if name in taken else name for name in self._names]

    def cells(self, attempt: Attempt) -> list[str | None]:
        values = with_defaults(attempt) if self._names else {}
        return [self._parameter(n, values[n]) if n in values else None for n in self._names]


def _table(
    shared: Shareable, name: str, attempts: Iterable[Attempt], *, params: bool
) -> tuple[Sequence[str], Iterator[Sequence[Cell]]]:
    """The columns and rows of any but `metrics`."""
    if name == "results":
        standing, more = Standing(shared.run), _Parameters(shared, ResultRow._fields, wanted=params)
        rows = ((*result_row(shared, standing, each), *more.cells(each)) for each in attempts)
        return [*ResultRow._fields, *more.columns], rows
    if name in ("rounds", "drift", "trend"):
        from hpcconsole.reports import burn_in_tables

        return burn_in_tables.table(shared, name)
    from hpcconsole.reports import facts_table, findings_tables  # with the diagnosis behind them

    if name == "nodes":
        return findings_tables.NodeRow._fields, findings_tables.node_rows(shared)
    if name == "findings":
        return findings_tables.FindingRow._fields, findings_tables.finding_rows(shared)
    return facts_table.FactRow._fields, facts_table.fact_rows(shared)


def _each_series(
    shared: Shareable, attempts: Iterable[Attempt], more: _Parameters
) -> Iterator[tuple[tuple[Cell, ...], Series, list[str | None]]]:
    """Each series, with its cells under `_SERIES_COLUMNS` and under the parameters."""
    standing = Standing(shared.run)
    for attempt in attempts:
        case, status, nodes = attempt.case, standing.of(attempt).status, ",".join(attempt.nodes)
        cells = (shared.run.id, shared.case_id(case), case.test, status, attempt.number, nodes)
        values = more.cells(attempt)
        for series in attempt.metrics:
            yield (*cells, shared.text(series.series), series.metric), series, values


class _Echo:
    """A file that returns what it is given, which makes `writerow` return its line."""

    write = str


_format_csv = csv.writer(_Echo()).writerow


def csv_line(cells: Iterable[Cell]) -> str:
    return str(_format_csv([_as_text(cell) if isinstance(cell, str) else cell for cell in cells]))


@lru_cache(maxsize=1024)
def _as_text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would otherwise run as a formula."""
    text = clean(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_csv(
    shared: Shareable, table: str, attempts: Iterable[Attempt], out: TextIO, *, params: bool = False
) -> None:
    if table != "metrics":
        columns, rows = _table(shared, table, attempts, params=params)
        out.write(csv_line(columns))
        out.writelines(map(csv_line, rows))
        return
    more = _Parameters(shared, _METRIC_COLUMNS, wanted=params)
    out.write(csv_line([*_METRIC_COLUMNS, *more.columns]))
    for cells, series, values in _each_series(shared, attempts, more):
        head = csv_line(cells).removesuffix("\r\n")
        tail = csv_line(["", series.unit, *values])
        points = zip(series.sizes or repeat(""), series.values, strict=False)
        out.write("".join([f"{head},{size},{value!r}{tail}" for size, value in points]))


def write_json(
    shared: Shareable, table: str, attempts: Iterable[Attempt], out: TextIO, *, params: bool = False
) -> None:
    if table != "metrics":
        columns, rows = _table(shared, table, attempts, params=params)
        objects = (json.dumps(dict(zip(columns, row, strict=True))) for row in rows)
    else:
        more = _Parameters(shared, _METRIC_COLUMNS, wanted=params)
        objects = (
            _json_points(cells, series, dict(zip(more.columns, values, strict=True)))
            for cells, series, values in _each_series(shared, attempts, more)
            if series.values
        )
    write_json_array(objects, out)


def write_json_array(objects: Iterable[str], out: TextIO) -> None:
    """An array of objects that are JSON already, one a line."""
    is_empty = True
    for text in objects:
        out.write(f"[\n{text}" if is_empty else f",\n{text}")
        is_empty = False
    out.write("[]\n" if is_empty else "\n]\n")


def _json_points(cells: tuple[Cell, ...], series: Series, params: dict[str, str | None]) -> str:
    """An object for each of a series' points. JSON has no nan or inf, so those are null."""
    head = json.dumps(dict(zip(_SERIES_COLUMNS, cells, strict=True))).removesuffix("}")
    tail = json.dumps({"unit": series.unit} | params).removeprefix("{")
    lines = []
    for size, value in series.points():
        json_size = "null" if size is None else size
        json_value = value if math.isfinite(value) else "null"
        lines.append(f'{head}, "size": {json_size}, "value": {json_value}, {tail}')
    return ",\n".join(lines)
