"""Whether each table runs from the first size that was asked for to the last."""

import re

from hpcconsole.base.text import one_line
from hpcconsole.base.units import format_size
from hpcconsole.catalog.osu_sizes import SizeRange
from hpcconsole.readers.base import Fault, Kind
from hpcconsole.readers.osu.expected import Expected, is_older
from hpcconsole.readers.osu.parser import Parser
from hpcconsole.readers.osu.table import Table

_ONE_ELEMENT = re.compile("Compare_and_swap|Fetch_and_op", re.IGNORECASE)
_ENDS_AT_1M = re.compile(
    r"gather|scatter|reduce|all-?to-?all|broadcast|bcast|exchange|OpenSHMEM (?!.*Message Rate)",
    re.IGNORECASE,
)
_REDUCES = re.compile("reduce|accumulate", re.IGNORECASE)
_LARGEST_ELEMENT = 16
_FIRST_TO_WARN_OF_LIMIT = (7, 0)


def early_end(output: Parser, expected: Expected, *, failed: bool) -> Fault | None:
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


def late_start(output: Parser, expected: Expected) -> Fault | None:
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


def unproven(output: Parser, expected: Expected) -> Fault | None:
    """With no known range, an unusual end is believed only if nothing speaks against it."""
    unexplained = of_unknown_range(output, expected)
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
            f"{unusual_end(table)}, and {doubt}, so it may be cut short. If that was its -m, "
            f"pass --message-size {format_size(table.sizes[-1])}"
        )
        return Fault(Kind.UNPROVEN, reason)
    return None


def of_unknown_range(output: Parser, expected: Expected) -> list[Table]:
    """The tables that end at a size which nothing accounts for."""
    return [
        table
        for table in filter(_has_range, output.tables)
        if not (expected.sizes or table.command.sizes or table.closed)
        and not _ends_at(table, _usual_largest(table))
        and not _ends_at_memory_limit(table, output, expected)
    ]


def _has_range(table: Table) -> bool:
    return table.sized and bool(table.rows) and not _ONE_ELEMENT.search(table.title)


def _usual_largest(table: Table) -> int:
    return 1 << 20 if _ENDS_AT_1M.search(table.title) else 4 << 20


def unusual_end(table: Table) -> str:
    last, usual = format_size(table.sizes[-1]), format_size(_usual_largest(table))
    return f"the OSU table ends at size {last}, not at the default of {usual}"


def _ends_at_memory_limit(table: Table, output: Parser, expected: Expected) -> bool:
    limits = set(output.messages.size_limits)
    if expected.quiet_limit and is_older(table, _FIRST_TO_WARN_OF_LIMIT):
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
