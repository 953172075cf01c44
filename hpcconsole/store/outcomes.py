"""A stored run in the terms of a comparison."""

from hpcconsole.diagnosis.changes import CaseResult, RunResults
from hpcconsole.store.fleet import hardware_of, unplaced
from hpcconsole.store.state import Run


def results_of(run: Run) -> RunResults:
    return RunResults(
        [
            CaseResult(
                case.id,
                unplaced(case),
                case.nodes or case.last.nodes,
                case.last.status,
                case.last.verdict,
                case.last.metrics,
                swept=bool(case.nodes),
                hardware=hardware_of(run, case.nodes),
            )
            for case in run.cases
            if not case.retest
        ]
    )


def changed_facts(old: Run, new: Run) -> list[tuple[str, str, str]]:
    """What the two runs stood on, where that differs: the name, the old and the new."""
    changed = []
    for name in sorted(old.facts | new.facts):
        before, now = ("; ".join(sorted(run.facts.get(name, ()))) for run in (old, new))
        if before != now:
            changed.append((name.replace("_", " "), before or "none", now or "none"))
    return changed
