"""OSU's numbers as metrics, under names that are the same in every version and build."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from hpcconsole.readers.metrics import Series
from hpcconsole.readers.osu.table import Cell, Table

_TRAITS = ("source", "title", "datatype")
_START_UP = {"avg_ms": "init_time", "min_ms": "min_init_time", "max_ms": "max_init_time"}
_NAMES = {
    "avg_latency": "latency",
    "lat_avg": "latency",
    "lat_min": "min_latency",
    "lat_max": "max_latency",
    "bi_bandwidth": "bandwidth",
    "mb_s": "bandwidth",
    "messages_s": "message_rate",
}
# Minima, maxima and tails have no direction here: they are too noisy to accuse a node with.
_BETTER = {
    **dict.fromkeys(("latency", "overall", "pure_comm", "init_time"), "lower"),
    **dict.fromkeys(("bandwidth", "message_rate", "million_ops_s"), "higher"),
}


def of_start_up(summary: dict[str, float]) -> list[Series]:
    found = [_single(name, "ms", summary[key]) for key, name in _START_UP.items() if key in summary]
    if "nprocs" in summary:
        found.append(_single("processes", "", summary["nprocs"]))
    return found


def _single(metric: str, unit: str, value: float) -> Series:
    return Series.of(metric, [value], unit=unit, better=_BETTER.get(metric, ""))


def of_tables(tables: list[Table]) -> list[Series]:
    found: list[Series] = []
    for table, name in zip(tables, _names(tables), strict=True):
        if table.by_operation:
            for row in table.rows:
                found += _columns(table, _joined(name, str(row[0])), [row])
        else:
            found += _columns(table, name, table.rows)
    return found


def _names(tables: list[Table]) -> Iterator[str]:
    """As little as tells the tables apart."""
    if len(tables) == 1:
        yield ""
        return
    telling = [trait for trait in _TRAITS if len({getattr(table, trait) for table in tables}) > 1]
    seen: Counter[tuple[str, str]] = Counter()
    for table in tables:
        name = _joined(*(getattr(table, trait) for trait in telling))
        seen[name, table.section] += 1
        number = seen[name, table.section]
        yield name if number == 1 else _joined(name, f"table {number}")


def _joined(*words: str) -> str:
    return " ".join(filter(None, words))


def _columns(table: Table, name: str, rows: list[list[Cell]]) -> Iterator[Series]:
    first = 1 if table.sized or table.by_operation else 0
    for index in range(first, table.width):
        if table.by_window:
            label = _joined(name, f"window={table.columns[index - 1]}")
            heading = "Messages/s" if "Rate" in table.section else "MB/s"
        else:
            label, heading = name, table.columns[index]
        points = [(row[0], value) for row in rows if isinstance(value := row[index], float)]
        if points:
            metric, unit = _metric(heading)
            sizes = [int(size) for size, _ in points] if table.sized else []
            values = [value for _, value in points]
            yield Series.of(
                metric,
                values,
                unit=unit,
                better=_BETTER.get(metric, ""),
                series=label,
                sizes=sizes,
                step=table.steps[index],
            )


@lru_cache(maxsize=256)
def _metric(heading: str) -> tuple[str, str]:
    """The name and the unit. Builds spell a unit as (us), [us], (usec) or (µs)."""
    spelled = re.sub(r"sec\b", "s", heading).translate(str.maketrans("[]µμ", "()uu"))
    words, _, unit = spelled.partition("(")
    name = re.sub(r"\W+", "_", words.lower()).strip("_")
    if not unit and "/s" in spelled:
        unit = spelled
    return _NAMES.get(name, name), unit.rstrip(")")
