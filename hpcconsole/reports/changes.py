"""Two runs compared, in words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any, NamedTuple

from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count, rounded
from hpcconsole.base.units import at_size
from hpcconsole.diagnosis.changes import Change, ChangeKind, Differences
from hpcconsole.diagnosis.compare import compare
from hpcconsole.diagnosis.moves import SIZES_IN_A_ROW
from hpcconsole.reports import fact_changes, reasons
from hpcconsole.reports.findings import of_run
from hpcconsole.reports.findings.evidence import evidence
from hpcconsole.reports.findings.figures import percent, short_hostlist
from hpcconsole.reports.findings.standings import title, why
from hpcconsole.store import outcomes
from hpcconsole.store.state import Run

_MOST_ALIKE = 12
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


class Comparison:
    HEADINGS = ("CHANGE", "CASE", "NODES", "METRIC", "DETAIL")

    def __init__(self, old: Run, new: Run, threshold: float | None = None) -> None:
        self.old, self.new = old, new
        self.facts = outcomes.changed_facts(old, new)
        self._node_facts = fact_changes.fact_changes(old, new)
        self._found = Differences([], compared=0, still_failing=0, limits=None)
        if old.id != new.id:
            before, self._now = outcomes.results_of(old), outcomes.results_of(new)
            self._found = compare(before, self._now, threshold)
        if not (self._found.compared or old.by_id.keys() & new.by_id.keys()):
            raise BadInput(
                f"Runs {old.id} and {new.id} have no case in common. Cases match by their whole "
                f"ids, with parameters and nodes: {old.cases[0].id} is not {new.cases[0].id}."
            )
        self.changes = self._found.changes

    @property
    def passed(self) -> bool:
        """Whether it shows that nothing got worse."""
        regressed = any(change.kind.is_regression for change in self.changes)
        return bool(self._found.compared) and self.new.finished and not regressed

    @property
    def has_news(self) -> bool:
        """Whether anything changed, or the comparison cannot show that nothing did."""
        changed = any(change.kind is not ChangeKind.ISOLATED for change in self.changes)
        return changed or bool(self.facts or self._node_facts) or not self.passed

    def rows(self) -> list[Row]:
        """A row a change, but one for many cases of a sweep that changed in the same way."""
        if not self.new.hardware:
            return list(map(self._row, self.changes))
        alike = defaultdict(list)
        for change in self.changes:
            alike[self._likeness(change)].append(change)
        rows = []
        for change in self.changes:
            group = alike[self._likeness(change)]
            if len(group) <= _MOST_ALIKE:
                rows.append(self._row(change))
            elif change is group[0]:
                rows.append(self._folded(group))
        return rows

    @staticmethod
    def _likeness(change: Change) -> tuple[object, ...]:
        status = change.result.status if change.result else None
        found = change.finding.kind if change.finding else None
        return (
            change.kind,
            change.test,
            change.metric,
            change.size,
            change.of_median,
            status,
            found,
        )

    def _row(self, change: Change) -> Row:
        metric = change.metric + at_size(change.size)
        return Row(change.kind, change.case, self._where(change), metric, self._detail(change))

    def _where(self, change: Change) -> str:
        if change.of_median and len(change.nodes) == len(self.new.hardware):
            return "median of all"
        nodes = short_hostlist(change.nodes, _NODES_WIDTH)
        return f"median of {nodes}" if change.of_median else nodes

    def _folded(self, group: Sequence[Change]) -> Row:
        first = group[0]
        nodes = short_hostlist({node for change in group for node in change.nodes}, _NODES_WIDTH)
        old = [change.old for change in group if change.old is not None]
        new = [change.new for change in group if change.new is not None]
        if old and new:
            detail = (
                f"at their median {self._detail(first._replace(old=median(old), new=median(new)))}"
            )
        else:
            detail = f"such as {self._where(first)}: {self._detail(first)}"
        many = count(len(group), "finding" if first.finding else "case")
        return self._row(first)._replace(case=first.test, nodes=nodes, detail=f"{many}, {detail}")

    def _detail(self, change: Change) -> str:
        if change.kind is ChangeKind.NOT_MEASURED and change.old is not None:
            return f"{change.old:.0f} values -> {change.new:.0f}"
        if change.old is None or change.new is None:
            return self._reason(change)
        amounts = f"{rounded(change.old)} -> {rounded(change.new)} {change.unit}".strip()
        return f"{amounts} ({change.new / change.old - 1:+.0%})" if change.old > 0 else amounts

    def _reason(self, change: Change) -> str:
        was = "was: " if change.kind is ChangeKind.FIXED else ""
        if finding := change.finding:
            return f"{was}{title(finding)}. {evidence(finding)}"
        if change.standing and self._now.diagnosis:
            return f"{change.standing.verdict}: {why(self._now.diagnosis, change.standing)}"
        if change.kind is ChangeKind.NOT_MEASURED:
            return "it passed without it"
        if not (result := change.result):
            return "it is not in the newer run" if change.kind is ChangeKind.NOT_RUN else ""
        reason = reasons.reason(result.verdict) if result.verdict else ""
        if change.kind in (ChangeKind.NEW_FAILURE, ChangeKind.FIXED):
            return was + reason
        return ": ".join(filter(None, [result.status, reason]))

    def conclusions(self) -> Iterator[str]:
        if self.old.id == self.new.id:
            yield f"Nothing was compared: run {self.new.id} is both the older and the newer run."
            yield "Run the tests again, or name two runs."
            return
        yield f"From {self.old.id} to {self.new.id}: {self._outcome()}"
        if not self._found.compared:
            yield "Nothing was compared: no case ran to a result in both."
        if failing := self._found.still_failing:
            yield f"Failed both times: {count(failing, 'case')}."
        if cleared := {node for each in of_run.diagnosis(self.new).cleared for node in each.nodes}:
            yield f"A rerun cleared a finding of the newer run, on {short_hostlist(cleared)}."
        if any(change.kind is ChangeKind.ISOLATED for change in self.changes):
            yield f"Isolated: under {SIZES_IN_A_ROW} sizes in a row, which is no regression."
        for name, before, now in self.facts:
            yield f"Underneath, {name} changed: {before} -> {now}"
        if not self.facts:
            yield "Underneath, the kernel, scheduler, MPI, modules and GPU driver are as they were."
        yield from fact_changes.lines(self._node_facts)
        for run in (self.old, self.new):
            if not run.finished:
                yield f"Run {run.id} has not ended."

    def _outcome(self) -> str:
        subjects = dict.fromkeys((c.kind, c.case, c.nodes) for c in self.changes)
        if kinds := Counter(kind for kind, _, _ in subjects):
            return ", ".join(f"{kind}: {number:,}" for kind, number in kinds.items())
        if not self._found.compared:
            return "no result to go by"
        if not self._found.limits:
            return "no verdict changed, and there is no metric to compare"
        least, most = map(percent, self._found.limits)
        noisiest = "" if least == most else f" (up to {most} where its noise is high or unknown)"
        return f"no verdict changed, and no metric by {least}{noisiest}"

    def as_json(self) -> dict[str, Any]:
        return {
            "old": self.old.id,
            "new": self.new.id,
            "passed": self.passed,
            "compared": self._found.compared,
            "changes": list(map(self._json_row, self.changes)),
            "underneath": [{"fact": name, "old": old, "new": new} for name, old, new in self.facts],
            "facts": [change.as_json() for change in self._node_facts],
        }

    def _json_row(self, change: Change) -> dict[str, Any]:
        measured = change.old is not None and change.kind is not ChangeKind.NOT_MEASURED
        return {
            "kind": change.kind,
            "case": change.case,
            "nodes": self._where(change) if change.of_median else ",".join(change.nodes),
            "metric": change.metric,
            "size": change.size,
            "old": change.old if measured else None,
            "new": change.new if measured else None,
            "unit": change.unit,
            "reason": "" if measured else self._detail(change),
            "regression": change.kind.is_regression,
        }
