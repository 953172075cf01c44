"""Decides whether OSU's output is whole and sound. Exit code 0 proves neither.

Whole is: every title has its result, every row has all of its cells, no size is left out, and
each table runs from the first size that was asked for to the last.
"""

import math
import re
from itertools import chain, pairwise
from typing import NamedTuple

from hpcconsole.base.text import one_line
from hpcconsole.base.units import format_size
from hpcconsole.catalog.osu_sizes import SizeRange
from hpcconsole.readers.base import Fault, Kind
from hpcconsole.readers.osu.command import Command
from hpcconsole.readers.osu.parser import MOST_LINES, Parser
from hpcconsole.readers.osu.table import Table

_ONE_ELEMENT = re.compile("Compare_and_swap|Fetch_and_op", re.IGNORECASE)
_ENDS_AT_1M = re.compile(
    r"gather|scatter|reduce|all-?to-?all|broadcast|bcast|exchange|OpenSHMEM (?!.*Message Rate)",
    re.IGNORECASE,
)
_REDUCES = re.compile("reduce|accumulate", re.IGNORECASE)
_LARGEST_ELEMENT = 16
_FIRST_WITH_GPU_PAIRS = (5, 6)
_FIRST_TO_WARN_OF_LIMIT = (7, 0)
_FIRST_WITH_GPU_GET_ACC = (7, 5)


class Expected(NamedTuple):
    """What the benchmark was told to do, as far as that is known."""

    benchmark: str = ""
    sizes: SizeRange | None = None
    ranks: int | None = None
    on_gpu: bool = False
    gpu_unmarked: bool = False
    """OSU would print no sign of the GPU here, but a build without support refuses to start."""
    validates: bool = False
    quiet_limit: int | None = None
    """The size at which older versions stop without a word, to stay within their memory limit."""
    any_first_size: bool = False
    """`sizes` is a user's word on where the tables end, and may leave out where they start."""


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
        or _early_end(output, expected, failed=bool(ending))
        or _late_start(output, expected)
    )
    if fault:
        if ending:
            return fault._replace(reason=f"{fault.reason} ({ending})")
        return fault
    if ending:
        return Fault(Kind.FAILED_AFTER_TABLE, f"OSU printed its table and then failed ({ending})")
    return _unproven(output, expected) or _not_as_asked(output, expected)


def assumption(output: Parser, expected: Expected) -> str:
    """What a pass took on trust: the use of the GPU, or that an unusual last size was chosen."""
    if _may_have_used_the_host(output, expected):
        return (
            "OSU 5.7 to 7.4 take -d for osu_get_acc_latency, and still keep its buffers on the "
            "host, so this may not have used the GPU"
        )
    tables = _of_unknown_range(output, expected)
    if not tables:
        return ""
    return (
        f"{_unusual_end(tables[0])}; nothing follows, so that is taken as its -m. "
        "To check it, pass --message-size"
    )


def _may_have_used_the_host(output: Parser, expected: Expected) -> bool:
    if expected.benchmark != "osu_get_acc_latency" or not expected.on_gpu:
        return False
    return any(
        not table.version or _older(table, _FIRST_WITH_GPU_GET_ACC) for table in output.tables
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


def _early_end(output: Parser, expected: Expected, *, failed: bool) -> Fault | None:
    """A table that ends before the sizes that were asked for, or the usual ones if it failed."""
    for table in filter(_has_range, output.tables):
        sizes = expected.sizes or table.command.sizes
        if sizes is None and failed:
            sizes = SizeRange()
        if sizes is None or _ends_at_memory_limit(table, output, expected):
            continue
        largest = _usual_largest(table) if sizes.high is None else sizes.high
        if _next_size(table, sizes.factor) <= largest:
            reached = f"{format_size(table.sizes[-1])} of {format_size(largest)}"
            return Fault(Kind.TRUNCATED, f"the OSU table is cut short at size {reached}")
    return None


def _late_start(output: Parser, expected: Expected) -> Fault | None:
    for table in filter(_has_range, output.tables):
        sizes = expected.sizes or table.command.sizes
        # Partitions and derived types set a least size of their own.
        if not sizes or {"Partitions", "Transmit Size"} & set(table.columns):
            continue
        if sizes.low is None and expected.any_first_size:
            continue
        first = latest = sizes.low or 1
        if table.datatype != "MPI_CHAR" or _REDUCES.search(table.title):
            latest = max(4 * first, _LARGEST_ELEMENT)  # it may count in elements, not bytes
        if float(table.rows[0][0]) > latest:
            late = f"{format_size(table.sizes[0])}, not at {format_size(first)}"
            return Fault(Kind.TRUNCATED, f"the OSU table lacks its first rows: it starts at {late}")
    return None


def _unproven(output: Parser, expected: Expected) -> Fault | None:
    """With no known range, an unusual end is believed only if nothing speaks against it."""
    unexplained = _of_unknown_range(output, expected)
    ranged = list(filter(_has_range, output.tables))
    furthest = max((table.sizes[-1] for table in ranged), default=0)
    # One -m for all would have ended them alike, and so would vouch for each.
    all_end_alike = len(unexplained) == len(ranged) > 1
    for table in unexplained:
        is_short = table.sizes[-1] < _usual_largest(table)
        if text := output.text_after(table):
            doubt = f'then comes "{one_line(text, 80)}"'
        elif is_short and _next_size(table) <= furthest:
            doubt = f"another table goes on to {format_size(furthest)}"
        elif is_short and not all_end_alike and table is not output.tables[-1]:
            doubt = "then another benchmark begins"
        else:
            continue
        reason = (
            f"{_unusual_end(table)}, and {doubt}, so it may be cut short. If that was its -m, "
            f"pass --message-size {format_size(table.sizes[-1])}"
        )
        return Fault(Kind.UNPROVEN, reason)
    return None


def _of_unknown_range(output: Parser, expected: Expected) -> list[Table]:
    """The tables that end at a size which nothing accounts for."""
    return [
        table
        for table in filter(_has_range, output.tables)
        if not (expected.sizes or table.command.sizes or table.closed)
        and not _ends_at(table, _usual_largest(table))
        and not _ends_at_memory_limit(table, output, expected)
    ]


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
    refuses_if_unable = asked.gpu_unmarked and not _older(table, _FIRST_WITH_GPU_PAIRS)
    return asked.on_gpu and not refuses_if_unable


def _older(table: Table, version: tuple[int, int]) -> bool:
    numbers = tuple(int(number) for number in re.findall(r"\d{1,9}", table.version))
    return bool(numbers) and numbers < version


def _has_range(table: Table) -> bool:
    return table.sized and bool(table.rows) and not _ONE_ELEMENT.search(table.title)


def _usual_largest(table: Table) -> int:
    return 1 << 20 if _ENDS_AT_1M.search(table.title) else 4 << 20


def _unusual_end(table: Table) -> str:
    last, usual = format_size(table.sizes[-1]), format_size(_usual_largest(table))
    return f"the OSU table ends at size {last}, not at the default of {usual}"


def _ends_at_memory_limit(table: Table, output: Parser, expected: Expected) -> bool:
    limits = set(output.messages.size_limits)
    if expected.quiet_limit and _older(table, _FIRST_TO_WARN_OF_LIMIT):
        limits.add(expected.quiet_limit)
    return any(_ends_at(table, limit) for limit in limits)


def _ends_at(table: Table, size: int) -> bool:
    return float(table.rows[-1][0]) <= size < _next_size(table)


def _next_size(table: Table, factor: int = 2) -> float:
    """The size that would come next. Two rows are too few to vouch for a step of their own."""
    sizes = [float(row[0]) for row in table.rows[-3:]]
    step: float = factor
    if len(sizes) == 3 and sizes[0] > 0:
        first, second, third = sizes
        step = max(min(second / first, third / second), 2)
    return max(sizes[-1] * step, 1)


def _factor(steps: list[tuple[int, int]]) -> float:
    """What the size is multiplied by from row to row: 2, unless -m gave a step."""
    return max(min([following / size for size, following in steps if size], default=2), 2)
