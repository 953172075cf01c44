"""Decides whether OSU's output is whole and sound. Exit code 0 proves neither.

Whole is: every title has its result, every row has all of its cells, no size is left out, and
each table runs from the first size that was asked for to the last.
"""

import math
import re
from itertools import chain, pairwise

from hpcconsole.base.units import format_size
from hpcconsole.readers.base import Fault, Kind
from hpcconsole.readers.osu import ranges
from hpcconsole.readers.osu.command import Command
from hpcconsole.readers.osu.expected import Expected, is_older
from hpcconsole.readers.osu.parser import MOST_LINES, Parser
from hpcconsole.readers.osu.table import Table

_FIRST_WITH_GPU_PAIRS = (5, 6)
_FIRST_WITH_GPU_GET_ACC = (7, 5)


def find_fault(output: Parser, expected: Expected, exit_code: int | None = None) -> Fault | None:
    if output.overflowed:
        reason = f"OSU's output has more than the limit of {MOST_LINES:,} rows and headers"
        return Fault(Kind.TOO_LONG, reason)
    ending = _ending(output, exit_code)
    if not output.tables:
        return _without_table(output, expected, ending)
    if fault := _bad_data(output):
        return fault
    fault = (
        _missing_part(output)
        or ranges.early_end(output, expected, failed=bool(ending))
        or ranges.late_start(output, expected)
    )
    if fault:
        if ending:
            return fault._replace(reason=f"{fault.reason} ({ending})")
        return fault
    if ending:
        return Fault(Kind.FAILED_AFTER_TABLE, f"OSU printed its table and then failed ({ending})")
    return ranges.unproven(output, expected) or _not_as_asked(output, expected)


def assumption(output: Parser, expected: Expected) -> str:
    """What a pass took on trust: the use of the GPU, or that an unusual last size was chosen."""
    if _may_have_used_the_host(output, expected):
        return (
            "OSU 5.7 to 7.4 take -d for osu_get_acc_latency, and still keep its buffers on the "
            "host, so this may not have used the GPU"
        )
    tables = ranges.of_unknown_range(output, expected)
    if not tables:
        return ""
    return (
        f"{ranges.unusual_end(tables[0])}; nothing follows, so that is taken as its -m. "
        "To check it, pass --message-size"
    )


def _may_have_used_the_host(output: Parser, expected: Expected) -> bool:
    if expected.benchmark != "osu_get_acc_latency" or not expected.on_gpu:
        return False
    return any(
        not table.version or is_older(table, _FIRST_WITH_GPU_GET_ACC) for table in output.tables
    )


def _ending(output: Parser, exit_code: int | None) -> str:
    """The signs that the program failed."""
    signs = [output.messages.crash]
    if exit_code is None:
        signs.append(output.messages.exited)
    elif exit_code:
        signs.append(f"exit code {exit_code}")
    return "; ".join(filter(None, signs))


def _without_table(output: Parser, expected: Expected, ending: str) -> Fault | None:
    processes = output.messages.summary.get("nprocs")
    if processes and ending:
        return Fault(Kind.FAILED_AFTER_TABLE, f"OSU printed its result and then failed ({ending})")
    if processes and expected.ranks and processes != expected.ranks:
        reason = f"MPI joined {processes:g} of the {expected.ranks} ranks: each rank started alone"
        return Fault(Kind.NOT_AS_ASKED, reason, started_alone=True)
    if processes:
        return _missing_part(output)
    if expected.benchmark == "osu_hello" and not output.printed and not ending:
        return _silent_hello(expected)
    complaint = output.messages.complaint
    cause = complaint or ending
    if "requires" in cause and "two processes" in cause and (expected.ranks or 0) >= 2:
        reason = f'each rank started alone, so OSU said "{cause}"'
        return Fault(Kind.NO_TABLE, reason, started_alone=True)
    if expected.on_gpu and re.search(r"option (?:-- 'd'|\[-d)|Not Enabled|Accel", complaint):
        return Fault(Kind.NOT_AS_ASKED, f"this build of OSU lacks that GPU support ({cause})")
    silent = not (output.printed or complaint)
    what = "OSU's output is empty" if silent else "OSU printed no table"
    return Fault(Kind.NO_TABLE, f"{what} ({cause})" if cause else what, silent=silent)


def _silent_hello(expected: Expected) -> Fault | None:
    """Before 5.4 osu_hello prints nothing, which cannot show that a number of ranks joined."""
    if expected.ranks is None:
        return None
    reason = (
        f"osu_hello printed nothing, so nothing shows that its {expected.ranks} ranks joined. "
        "Before OSU 5.4 it never does; use osu_init there"
    )
    return Fault(Kind.UNPROVEN, reason)


def _bad_data(output: Parser) -> Fault | None:
    for table in output.tables:
        if _is_all_finite(table):
            continue
        for row in table.rows:
            if fault := _bad_cell(table, row):
                return fault
    if output.messages.invalid_data:
        return Fault(Kind.VALIDATION_FAILED, "OSU's data validation failed")
    return None


def _is_all_finite(table: Table) -> bool:
    try:
        return all(map(math.isfinite, chain.from_iterable(table.rows)))  # type: ignore[arg-type]
    except TypeError:  # it has words
        return False


def _bad_cell(table: Table, row: list[float | str]) -> Fault | None:
    for heading, cell in zip(reversed(table.columns), reversed(row), strict=False):
        if isinstance(cell, str) and cell.lower().startswith("fail"):
            return Fault(Kind.VALIDATION_FAILED, f"OSU's data validation failed{_at(table, row)}")
        if isinstance(cell, float) and not math.isfinite(cell):
            return Fault(Kind.NON_FINITE, f"OSU printed {cell} for {heading}{_at(table, row)}")
    return None


def _at(table: Table, row: list[float | str]) -> str:
    return f" at size {format_size(int(row[0]))}" if table.sized else ""


def _missing_part(output: Parser) -> Fault | None:
    """What the text itself shows to be missing, whatever sizes were asked for."""
    for table in output.tables:
        if not table.rows:
            return Fault(Kind.NO_ROWS, "OSU printed a header but no rows")
        if table.torn:
            return Fault(Kind.TRUNCATED, "the OSU table is cut short inside a row")
        if table.by_operation and not _has_every_operation(table):
            return Fault(Kind.TRUNCATED, f"the OSU table is cut short after {table.rows[-1][0]}")
        steps = list(pairwise(table.sizes))
        factor = _factor(steps)
        for size, following in steps:
            if size and following > size * factor:
                between = f"{format_size(size)} and {format_size(following)}"
                return Fault(Kind.TRUNCATED, f"the OSU table lacks the rows between {between}")
    if title := output.unfinished:
        return Fault(Kind.TRUNCATED, f'the output is cut short: "{title}" lacks a result')
    return None


def _has_every_operation(table: Table) -> bool:
    """OpenSHMEM's atomics: six operations or more on int, and the same ones on long long."""
    on_int = sum("_int_" in str(row[0]) for row in table.rows)
    return on_int >= 6 and len(table.rows) == 2 * on_int


def _not_as_asked(output: Parser, expected: Expected) -> Fault | None:
    first = output.tables[0]
    lacks_gpu = not output.on_gpu and _should_name_gpu(first, expected)
    if lacks_gpu or any(
        not table.names_gpu and _should_name_gpu(table, table.command) for table in output.tables
    ):
        reason = "OSU printed no sign of the GPU: a build without GPU support uses host buffers"
        return Fault(Kind.NOT_AS_ASKED, reason)
    if expected.validates and "Validation" not in first.columns:
        return Fault(Kind.NOT_AS_ASKED, "OSU printed no validation column: this build ignores -c")
    return None


def _should_name_gpu(table: Table, asked: Expected | Command) -> bool:
    refuses_if_unable = asked.gpu_unmarked and not is_older(table, _FIRST_WITH_GPU_PAIRS)
    return asked.on_gpu and not refuses_if_unable


def _factor(steps: list[tuple[int, int]]) -> float:
    """What the size is multiplied by from row to row: 2, unless -m gave a step."""
    return max(min([following / size for size, following in steps if size], default=2), 2)
