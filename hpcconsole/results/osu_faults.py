"""Decides whether OSU's output is whole and sound. Exit code 0 proves neither."""

import math
from enum import StrEnum
from typing import NamedTuple

from hpcconsole.base.units import format_size
from hpcconsole.results.osu_reader import OsuReader, Table


class Kind(StrEnum):
    NO_TABLE = "no_table"
    NO_ROWS = "no_rows"
    TRUNCATED = "truncated"
    VALIDATION_FAILED = "validation_failed"
    NON_FINITE = "non_finite"
    FAILED_AFTER_TABLE = "failed_after_table"
    NOT_AS_ASKED = "not_as_asked"


class Fault(NamedTuple):
    kind: Kind
    reason: str


class Asked(NamedTuple):
    """What the benchmark was told to do, as far as that is known."""

    benchmark: str = ""
    largest_size: int | None = None
    ranks: int | None = None
    on_gpu: bool = False
    validates: bool = False


def find_fault(output: OsuReader, asked: Asked, exit_code: int | None = None) -> Fault | None:
    ending = "; ".join(filter(None, [output.crash, f"exit code {exit_code}" * bool(exit_code)]))
    cause = f" ({ending})" if ending else ""
    if not output.tables:
        return _without_table(output, asked, ending)
    for table in output.tables:
        if fault := _bad_cell(table):
            return fault
    if output.invalid_data:
        return Fault(Kind.VALIDATION_FAILED, "OSU's data validation failed")
    if not all(table.rows for table in output.tables):
        return Fault(Kind.NO_ROWS, f"OSU printed a header but no rows{cause}")
    if output.torn:
        return Fault(Kind.TRUNCATED, f"the OSU table is cut short inside a row{cause}")
    for table in output.tables:
        largest = asked.largest_size or (_usual_largest(table) if ending else None)
        if largest and output.limited_to:
            largest = min(largest, output.limited_to)
        if table.sized and largest and _next_size(table) <= largest:
            reached = f"{format_size(int(table.rows[-1][0]))} of {format_size(largest)}"
            return Fault(Kind.TRUNCATED, f"the OSU table is cut short at size {reached}{cause}")
    if ending and output.tables[-1].columns[0] == "Operation":
        return Fault(Kind.TRUNCATED, f"the OSU table is cut short{cause}")
    if ending:
        return Fault(Kind.FAILED_AFTER_TABLE, f"OSU printed its table and then failed{cause}")
    if asked.on_gpu and not output.on_gpu:
        return Fault(Kind.NOT_AS_ASKED, "OSU used host buffers: this build has no GPU support")
    if asked.validates and "Validation" not in output.tables[0].columns:
        return Fault(Kind.NOT_AS_ASKED, "OSU printed no validation column: this build ignores -c")
    return None


def _without_table(output: OsuReader, asked: Asked, ending: str) -> Fault | None:
    processes = output.summary.get("nprocs")
    if processes and ending:
        return Fault(Kind.FAILED_AFTER_TABLE, f"OSU printed its result and then failed ({ending})")
    if processes and asked.ranks and processes != asked.ranks:
        reason = f"MPI joined {processes:g} of the {asked.ranks} ranks: each rank started alone"
        return Fault(Kind.NOT_AS_ASKED, reason)
    silent_by_design = asked.benchmark == "osu_hello" and not output.printed  # before 5.4
    if processes or (silent_by_design and not ending):
        return None
    cause = output.complaint or ending
    if "requires" in cause and "two processes" in cause and (asked.ranks or 0) >= 2:
        return Fault(Kind.NO_TABLE, f'each rank started alone, so OSU said "{cause}"')
    what = "OSU printed no table" if output.printed or output.complaint else "OSU's output is empty"
    return Fault(Kind.NO_TABLE, f"{what} ({cause})" if cause else what)


def _bad_cell(table: Table) -> Fault | None:
    for row in table.rows:
        at = f" at size {format_size(int(row[0]))}" if table.sized else ""
        for heading, cell in zip(reversed(table.columns), reversed(row), strict=False):
            if isinstance(cell, str) and cell.lower().startswith("fail"):
                return Fault(Kind.VALIDATION_FAILED, f"OSU's data validation failed{at}")
            if isinstance(cell, float) and not math.isfinite(cell):
                return Fault(Kind.NON_FINITE, f"OSU printed {cell} for {heading}{at}")
    return None


def _next_size(table: Table) -> float:
    sizes = [float(row[0]) for row in table.rows[-2:]]
    step = sizes[-1] / sizes[0] if sizes[0] else 2
    return max(sizes[-1] * max(step, 2), 1)


def _usual_largest(table: Table) -> int:
    """Only to word a crash: did it come before or after the table's end?"""
    point_to_point = ("MPI Latency", "Bandwidth", "Multi", "MPI_", "-CUDA Latency", "-ROCM Latency")
    return 4 << 20 if any(word in table.title for word in point_to_point) else 1 << 20
