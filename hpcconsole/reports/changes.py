"""Two runs compared, in words."""

from collections import Counter
from collections.abc import Iterator

from hpcconsole.base.errors import BadInput
from hpcconsole.base.units import at_size
from hpcconsole.diagnosis.compare import Change, Kind, compare
from hpcconsole.diagnosis.outliers import MIN_EFFECT, SIZES_IN_A_ROW
from hpcconsole.store import fleet
from hpcconsole.store.state import Run


class Comparison:
    HEADINGS = ("CHANGE", "CASE", "NODES", "METRIC", "DETAIL")

    def __init__(self, old: Run, new: Run, threshold: float = MIN_EFFECT) -> None:
        if not old.by_id.keys() & new.by_id.keys():
            raise BadInput(
                f"Runs {old.id} and {new.id} have no case in common. Cases match by their whole "
                f"ids, with parameters and nodes: {old.cases[0].id} is not {new.cases[0].id}."
            )
        self.old, self.new, self._threshold = old, new, threshold
        self.changes = compare(fleet.outcomes(old), fleet.outcomes(new), threshold)
        self.facts = fleet.changed_facts(old, new)
        self.regressed = any(change.is_regression for change in self.changes)

    @staticmethod
    def cells(change: Change) -> tuple[str, ...]:
        return (
            change.kind,
            change.case,
            change.nodes,
            change.metric + at_size(change.size),
            change.detail,
        )

    def conclusions(self) -> Iterator[str]:
        kinds = Counter(kind for kind, _ in dict.fromkeys((c.kind, c.case) for c in self.changes))
        counted = ", ".join(f"{kind}: {number:,}" for kind, number in kinds.items())
        unchanged = f"no verdict changed, and no metric by {self._threshold * 100:g}%"
        yield f"From {self.old.id} to {self.new.id}: {counted or unchanged}"
        if Kind.ISOLATED in kinds:
            yield f"Isolated: under {SIZES_IN_A_ROW} sizes in a row, which is no regression."
        for name, before, now in self.facts:
            yield f"Underneath, {name} changed: {before} -> {now}"
        if not self.facts:
            yield "Underneath, the kernel, scheduler, MPI, modules and GPU driver are as they were."
        for run in (self.old, self.new):
            if not run.finished:
                yield f"Run {run.id} has not ended."
