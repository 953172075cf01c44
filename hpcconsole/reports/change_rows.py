"""The changes between two runs, as the rows of a table."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from hpcconsole.base.text import count, rounded
from hpcconsole.base.units import at_size
from hpcconsole.diagnosis.comparing.changes import Change, ChangeKind
from hpcconsole.reports.findings.figures import short_hostlist
from hpcconsole.store.outcome import Outcome

_MOST_ALIKE = 12
_MOST_ISOLATED = 100
_NODES_WIDTH = 48


class Row(NamedTuple):
    change: ChangeKind
    case: str
    nodes: str
    metric: str
    detail: str

    @property
    def tone(self) -> str:
        if self.change.is_regression:
            return "bad"
        return "good" if self.change in (ChangeKind.FIXED, ChangeKind.BETTER) else "muted"

    @property
    def line(self) -> str:
        cells = filter(None, (self.case, self.nodes, self.metric, self.detail))
        return f"{self.change:<12} {'  '.join(cells)}"


class Rows:
    def __init__(self, new: Outcome) -> None:
        self._new = new

    def of(self, changes: Sequence[Change]) -> list[Row]:
        """A row a change, but one for many that are alike. The isolated ones come last."""
        kind = ChangeKind.ISOLATED
        isolated = [change for change in changes if change.kind is kind]
        if len(isolated) <= _MOST_ISOLATED:
            return self._of_each(changes)
        others = self._of_each([change for change in changes if change.kind is not kind])
        return others + self._of_many_isolated(isolated)

    def _of_each(self, changes: Sequence[Change]) -> list[Row]:
        if not self._new.about.swept_nodes:
            return list(map(self._row, changes))
        alike = defaultdict(list)
        for change in changes:
            alike[_likeness(change)].append(change)
        rows = []
        for change in changes:
            group = alike[_likeness(change)]
            if len(group) <= _MOST_ALIKE:
                rows.append(self._row(change))
            elif change is group[0]:
                rows.append(self._folded(group))
        return rows

    def _of_many_isolated(self, changes: Sequence[Change]) -> list[Row]:
        """A row for each test and metric, whatever the parameters and sizes."""
        alike = defaultdict(list)
        for change in changes:
            alike[change.test.partition(":")[0], change.metric].append(change)
        rows: list[Row] = []
        for (test, metric), group in alike.items():
            if len(group) <= _MOST_ALIKE:
                rows += map(self._row, group)
                continue
            first, cases = group[0], count(len({change.case for change in group}), "case")
            example = f"{first.case}{at_size(first.size)}: {self.detail(first)}"
            detail = f"{len(group):,} figures of {cases}, such as {example}"
            rows.append(Row(first.kind, test, "", metric, detail))
        return rows

    def _row(self, change: Change) -> Row:
        metric = change.metric + at_size(change.size)
        return Row(change.kind, change.case, self.where(change), metric, self.detail(change))

    def where(self, change: Change) -> str:
        if change.of_median and len(change.nodes) == self._new.about.swept_nodes:
            return "median of all"
        nodes = short_hostlist(change.nodes, _NODES_WIDTH)
        return f"median of {nodes}" if change.of_median else nodes

    def _folded(self, group: Sequence[Change]) -> Row:
        first = group[0]
        nodes = short_hostlist({node for change in group for node in change.nodes}, _NODES_WIDTH)
        old = [change.old for change in group if change.old is not None]
        new = [change.new for change in group if change.new is not None]
        if old and new:
            middle = replace(first, old=median(old), new=median(new))
            detail = f"at their median {self.detail(middle)}"
        else:
            detail = f"such as {self.where(first)}: {self.detail(first)}"
        many = count(len(group), "finding" if first.finding else "case")
        return self._row(first)._replace(case=first.test, nodes=nodes, detail=f"{many}, {detail}")

    def detail(self, change: Change) -> str:
        if change.kind is ChangeKind.NOT_MEASURED and change.old is not None:
            return f"{change.old:.0f} values -> {change.new:.0f}"
        if change.old is None or change.new is None:
            return self._reason(change)
        amounts = f"{rounded(change.old)} -> {rounded(change.new)} {change.unit}".strip()
        if change.old > 0:
            share = change.new / change.old - 1
            amounts += f" ({share:+.1%})" if abs(share) < 0.095 else f" ({share:+.0%})"
        if change.runs:
            return f"{amounts} over {count(change.runs, 'run')}"
        return f"{amounts} since it was last measured" if change.from_earlier_run else amounts

    def _reason(self, change: Change) -> str:
        from hpcconsole.reports import reasons
        from hpcconsole.reports.findings.evidence import evidence
        from hpcconsole.reports.findings.standings import title, why

        was = "was: " if change.kind is ChangeKind.FIXED else ""
        if finding := change.finding:
            return f"{was}{title(finding)}. {evidence(finding)}"
        if change.standing and self._new.diagnosis:
            return f"{change.standing.verdict}: {why(self._new.diagnosis, change.standing)}"
        if change.kind is ChangeKind.NOT_MEASURED:
            return "it passed without it"
        if not (result := change.result):
            return "it is not in the newer run" if change.kind is ChangeKind.NOT_RUN else ""
        reason = reasons.reason(result.verdict) if result.verdict else ""
        if change.kind in (ChangeKind.NEW_FAILURE, ChangeKind.FIXED):
            return was + reason
        return ": ".join(filter(None, [result.status, reason]))


def _likeness(change: Change) -> tuple[object, ...]:
    status = change.result.status if change.result else None
    found = change.finding.kind if change.finding else None
    return (change.kind, change.test, change.metric, change.size, change.of_median, status, found)
