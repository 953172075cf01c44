"""A node's past as a headline and tables, for the terminal and the console."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

from hpcconsole.base.text import count, one_line, rounded
from hpcconsole.base.units import at_size, format_moment
from hpcconsole.diagnosis.status import NodeVerdict
from hpcconsole.reports.node_past import changes, verdicts
from hpcconsole.store.node_index import Figure, Visit
from hpcconsole.store.node_past import NodePast

_NEWEST_RUNS = 10
"""They get a row each. Before them, like runs in a row share one."""
_MOST_ROWS = 100
_LAST_VALUES = 5
_WIDEST_CELL = 48

Line = tuple[str, str]
"""A tone and a text."""


class _Row(NamedTuple):
    cells: Sequence[str]
    tone: str = ""


def lines(past: NodePast, *, only_trouble: bool = False) -> Iterator[Line]:
    visits = past.visits
    yield from (("", line) for line in verdicts.headline(past))
    if past.unreadable:
        runs = count(len(past.unreadable), "run")
        yield (
            "warning",
            f"This leaves out {runs} that cannot be read, such as {past.unreadable[0]}.",
        )
    if past.elsewhere:
        others = ", ".join(cluster or "imports" for cluster in past.elsewhere)
        yield "muted", f"A node of this name is also in the runs of {others}."
    listed = list(filter(verdicts.had_trouble, visits)) if only_trouble else visits
    yield from _table(("STARTED", "RUN", "VERDICT", "CASES", "REASON"), _run_rows(listed))
    if only_trouble:
        return
    headings = ("TEST", "METRIC", "RUNS", "MEDIAN", "WORST", "LAST VALUES, OLDEST FIRST")
    metrics = changes.metrics_of(visits).items()
    yield from _table(headings, [_metric_row(figure, values) for figure, values in metrics])
    yield from _table(("CHANGED", "RUN", "FACT", "VALUE"), _fact_change_rows(visits))
    yield from _table(("FACT", "LATEST VALUE"), _fact_rows(visits))


def _table(headings: Sequence[str], rows: list[_Row]) -> Iterator[Line]:
    if not rows:
        return
    shown = [_Row(headings, "muted"), *rows[:_MOST_ROWS]]
    columns = zip(*(row.cells for row in shown), strict=True)
    widths = [min(_WIDEST_CELL, max(map(len, column))) for column in columns]
    yield "", ""
    for row in shown:
        yield row.tone, one_line("  ".join(map(str.ljust, row.cells, widths)).rstrip(), 2000)
    if more := len(rows[_MOST_ROWS:]):
        yield "muted", f"{count(more, 'more row')}. `show --node NODE --json` has them all."


def _run_rows(visits: Sequence[Visit]) -> list[_Row]:
    rows = [_run_row(visit) for visit in visits[:_NEWEST_RUNS]]
    for likeness, stretch in groupby(visits[_NEWEST_RUNS:], key=_likeness):
        alike = list(stretch)
        row = _run_row(alike[0])
        if len(alike) > 1:
            since = format_moment(alike[-1].head.created)
            started, run, verdict, cases, reason = row.cells
            lead = "Likewise" if likeness else "No trouble in"
            more = f"{lead} {count(len(alike) - 1, 'run')} before it, from {since}."
            row = _Row((started, run, verdict, cases, f"{reason} {more}".strip()), row.tone)
        rows.append(row)
    return rows


def _likeness(visit: Visit) -> object:
    """Runs that judged no node, and in which nothing failed, do not interrupt good ones."""
    if not verdicts.had_trouble(visit) and verdicts.verdict_of(visit) in (None, NodeVerdict.GOOD):
        return None
    found = [(each.kind, each.test, each.symptom) for each in visit.findings]
    return verdicts.verdict_of(visit), verdicts.was_bad(visit), found, bool(visit.troubles)


def _run_row(visit: Visit) -> _Row:
    verdict, started = verdicts.verdict_of(visit), format_moment(visit.head.created)
    cells = (started, visit.run, verdict or "-", verdicts.cases(visit), verdicts.reason(visit))
    if verdict is NodeVerdict.BAD:
        return _Row(cells, "bad")
    if verdicts.had_trouble(visit):
        return _Row(cells, "warning")
    return _Row(cells, "good" if verdict is NodeVerdict.GOOD else "")


def _metric_row(figure: Figure, newest_first: list[float]) -> _Row:
    name = f"{figure.metric} ({figure.series})" if figure.series else figure.metric
    usual, worst = median(newest_first), ""
    if figure.better:
        worst = rounded(min(newest_first) if figure.better == "higher" else max(newest_first))
    last = "  ".join(map(rounded, reversed(newest_first[:_LAST_VALUES])))
    if usual > 0 and len(newest_first) > 1:
        last += f" ({newest_first[0] / usual - 1:+.1%} from the median)"
    runs, amount = f"{len(newest_first):,}", f"{rounded(usual)} {figure.unit}".strip()
    return _Row((figure.test, name + at_size(figure.size), runs, amount, worst, last))


def _fact_change_rows(visits: Sequence[Visit]) -> list[_Row]:
    rows = []
    for change in changes.fact_changes(visits):
        old, new = ("none" if each is None else each for each in (change.old, change.new))
        when = format_moment(change.visit.head.created)
        rows.append(_Row((when, change.visit.run, change.fact, f"{old} -> {new}")))
    return rows


def _fact_rows(visits: Sequence[Visit]) -> list[_Row]:
    latest = changes.latest_facts(visits).values()
    return [_Row(fact) for fact in sorted({f for facts in latest for f in facts.values().items()})]
