"""The node map, the nodes by verdict, and the worst nodes test by test."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.results import NodeVerdict
from hpcconsole.reports import nodemap, nodetable
from hpcconsole.reports.findings import of_run, overview
from hpcconsole.reports.findings.figures import short_hostlist
from hpcconsole.reports.leaves import Leaves
from hpcconsole.reports.nodemap import Mark
from hpcconsole.reports.page.capping import Capped, first
from hpcconsole.reports.spreads import Spread
from hpcconsole.store.state import Run

_ROW = 32
_NAMED_UP_TO = 64
_DENSE_FROM = 2500
_MOST_NOTES = 1000
_LONGEST_HOSTLIST = 4000
_MOST_LINES, _MOST_COLUMNS = 30, 16


class Square(NamedTuple):
    node: str
    mark: Mark
    note: str


class NodeMap(NamedTuple):
    groups: list[tuple[str, list[Square]]]
    """By leaf switch, or else by rows that are called after their first node."""
    by_switch: bool
    legend: list[tuple[Mark, int]]
    size: str
    """`named`, `usual` or `dense`."""


class VerdictRow(NamedTuple):
    verdict: NodeVerdict
    count_of_nodes: int
    nodes: str


class WorstNodes(NamedTuple):
    tests: list[str]
    lines: Capped[nodetable.NodeLine]
    more_tests: int


def map_of(run: Run) -> NodeMap | None:
    """None for a run that is no sweep and saw one node at most."""
    marks = nodemap.by_verdict(run)
    for node, mark in marks.items():
        if mark.meaning is NodeVerdict.UNTESTED:  # paper has more colours than a terminal
            marks[node] = mark._replace(tone=mark.meaning)
    if len(marks) < (1 if run.hardware else 2):
        return None
    names = sorted(marks, key=hostlist.natural)
    noted = set([node for node in names if marks[node].tone != "good"][:_MOST_NOTES])
    leaves = Leaves(run.topology)
    groups = leaves.grouped(names)
    if not leaves.of_node and len(names) > _NAMED_UP_TO:
        groups = {names[at]: names[at : at + _ROW] for at in range(0, len(names), _ROW)}

    def square(node: str) -> Square:
        note = marks[node].note if node in noted else ""
        return Square(node, marks[node], note)

    size = "dense" if len(names) >= _DENSE_FROM else "usual"
    return NodeMap(
        groups=[(label, list(map(square, own))) for label, own in groups.items()],
        by_switch=bool(leaves.of_node),
        legend=Counter(mark._replace(note="") for mark in marks.values()).most_common(),
        size="named" if len(names) <= _NAMED_UP_TO else size,
    )


def standings_of(run: Run) -> list[VerdictRow]:
    nodes: dict[NodeVerdict, list[str]] = defaultdict(list)
    for standing in of_run.diagnosis(run).standings:
        nodes[standing.verdict] += standing.nodes
    return [
        VerdictRow(verdict, len(own), short_hostlist(own, _LONGEST_HOSTLIST))
        for verdict in overview.GOOD_FIRST
        if (own := nodes[verdict])
    ]


def worst_of(run: Run, spreads: Sequence[Spread]) -> WorstNodes | None:
    """The nodes that have a finding of their own. One test alone would only repeat those."""
    findings = of_run.diagnosis(run).findings
    named = {finding.nodes[0] for finding in findings if len(finding.nodes) == 1}
    if not named:
        return None
    table = nodetable.table_of(run, spreads)
    if len(table.tests) < 2:
        return None
    lines = first([line for line in table.lines if line.node in named], _MOST_LINES)

    def is_plain(column: int) -> bool:
        return all(line.cells[column].tone not in ("bad", "warning") for line in lines.rows)

    columns = sorted(sorted(range(len(table.tests)), key=is_plain)[:_MOST_COLUMNS])
    rows = [line._replace(cells=[line.cells[n] for n in columns]) for line in lines.rows]
    tests = [table.tests[column] for column in columns]
    return WorstNodes(tests, Capped(rows, lines.more), len(table.tests) - len(tests))
