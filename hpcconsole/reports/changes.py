"""Two runs compared, in words."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count
from hpcconsole.diagnosis.comparing.changes import Change, ChangeKind, Differences
from hpcconsole.diagnosis.comparing.compare import compare
from hpcconsole.diagnosis.comparing.points import SIZES_IN_A_ROW
from hpcconsole.reports import fact_changes
from hpcconsole.reports.change_rows import Row, Rows
from hpcconsole.reports.findings.figures import percent, short_hostlist
from hpcconsole.store import lookup, outcomes

_NOTES = {
    ChangeKind.ISOLATED: (
        f"Isolated: under {SIZES_IN_A_ROW} sizes in a row, which is no regression."
    ),
    ChangeKind.MOVED: "Moved: the metric has no `better`, so that is no regression.",
}


class Comparison:
    HEADINGS = ("CHANGE", "CASE", "NODES", "METRIC", "DETAIL")

    def __init__(self, old: str, new: str, threshold: float | None = None) -> None:
        """Of the runs with these ids, as they are stored."""
        self.old, self.new = old, new
        self._now = now = outcomes.outcome_of(new)
        self._before = before = now if old == new else outcomes.outcome_of(old)
        self.facts = fact_changes.underneath(before.about.underneath, now.about.underneath)
        self._node_facts = fact_changes.fact_changes(before.facts, now.facts)
        self._found = Differences([], compared=0, still_failing=0, limits=None)
        if old != new:
            history = outcomes.nights_before(lookup.summary_of(new), now)
            self._found = compare(before.results, now.results, threshold, history)
        if not self._found.compared and set(before.ids.split()).isdisjoint(now.ids.split()):
            raise BadInput(
                f"Runs {old} and {new} have no case in common. Cases match by their whole ids, "
                f"with parameters and nodes: {before.cases[0].id} is not {now.cases[0].id}."
            )
        self.changes = self._found.changes
        subjects = dict.fromkeys(map(attrgetter("kind", "case", "nodes"), self.changes))
        self._kinds: Counter[ChangeKind] = Counter(kind for kind, _, _ in subjects)
        self._rows = Rows(now)

    @property
    def passed(self) -> bool:
        """Whether it shows that nothing got worse."""
        regressed = any(kind.is_regression for kind in self._kinds)
        return bool(self._found.compared) and self._now.about.finished and not regressed

    @property
    def has_news(self) -> bool:
        """Whether anything changed, or the comparison cannot show that nothing did."""
        changed = self._kinds.keys() - {ChangeKind.ISOLATED}
        shown = self.passed and self._found.passed_both and self._before.about.finished
        return bool(changed or self.facts or self._node_facts or not shown)

    def rows(self) -> list[Row]:
        return self._rows.of(self.changes)

    def conclusions(self) -> Iterator[str]:
        if self.old == self.new:
            yield f"Nothing was compared: run {self.new} is both the older and the newer run."
            yield "Run the tests again, or name two runs."
            return
        yield f"From {self.old} to {self.new}: {self._outcome()}"
        if not self._found.compared:
            yield "Nothing was compared: no case ran to a result in both."
        elif not (self._found.passed_both or self._kinds):
            yield "No case passed in both."
        if fitted := self._found.fitted:
            metrics = count(self._found.metrics, "metric")
            yield f"For {fitted:,} of {metrics}, the threshold is fitted to its own history."
        if failing := self._found.still_failing:
            yield f"Failed both times: {count(failing, 'case')}."
        findings = self._now.diagnosis.cleared if self._now.diagnosis else ()
        if cleared := {node for each in findings for node in each.nodes}:
            yield f"A rerun cleared a finding of the newer run, on {short_hostlist(cleared)}."
        yield from (_NOTES[kind] for kind in self._kinds if kind in _NOTES)
        yield from self._underneath()
        yield from fact_changes.lines(self._node_facts)
        for run_id, outcome in ((self.old, self._before), (self.new, self._now)):
            if not outcome.about.finished:
                yield f"Run {run_id} has not ended."

    def _underneath(self) -> Iterator[str]:
        for name, before, now in self.facts:
            yield f"Underneath, {name} changed: {before} -> {now}"
        if not self.facts:
            yield "Underneath, the kernel, scheduler, MPI, modules and GPU driver are as they were."

    def _outcome(self) -> str:
        if self._kinds:
            return ", ".join(f"{kind}: {number:,}" for kind, number in self._kinds.items())
        if not self._found.compared:
            return "no result to go by"
        if not self._found.limits:
            return "no verdict changed, and there is no metric to compare"
        least, most = map(percent, self._found.limits)
        noisiest = "" if least == most else f" (up to {most} where its noise is high or unknown)"
        judged = all(heading.better for heading in self._now.values.headings)
        others = "" if judged else "; those without `better` are not judged"
        return f"no verdict changed, and no metric by {least}{noisiest}{others}"

    def as_json(self) -> dict[str, Any]:
        return {
            "old": self.old,
            "new": self.new,
            "passed": self.passed,
            "compared": self._found.compared,
            "metrics": self._found.metrics,
            "fitted": self._found.fitted,
            "changes": list(map(self._json_row, self.changes)),
            "underneath": [{"fact": name, "old": old, "new": new} for name, old, new in self.facts],
            "facts": [change.as_json() for change in self._node_facts],
        }

    def _json_row(self, change: Change) -> dict[str, Any]:
        measured = change.old is not None and change.kind is not ChangeKind.NOT_MEASURED
        return {
            "kind": change.kind,
            "case": change.case,
            "nodes": self._rows.where(change) if change.of_median else ",".join(change.nodes),
            "metric": change.metric,
            "size": change.size,
            "old": change.old if measured else None,
            "new": change.new if measured else None,
            "unit": change.unit,
            "runs": change.runs or None,
            "reason": "" if measured else self._rows.detail(change),
            "regression": change.kind.is_regression,
        }
