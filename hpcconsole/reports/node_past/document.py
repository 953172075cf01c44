"""A node's past as JSON."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from hpcconsole.reports.node_past import changes, verdicts
from hpcconsole.store.node_index import Visit
from hpcconsole.store.node_past import NodePast


def totals(past: NodePast) -> dict[str, Any]:
    """All but the runs, which may be too many to hold as one document."""
    judged = [verdict for visit in past.visits if (verdict := verdicts.verdict_of(visit))]
    return {
        "node": past.node,
        "cluster": past.cluster,
        "verdict": judged[0] if judged else None,
        "counts": Counter(judged),
        "times_bad": len(verdicts.spells_of(past.visits)),
        "fact_changes": [
            {"run": each.visit.run, "test": each.test, "fact": each.fact}
            | {"old": each.old, "new": each.new}
            for each in changes.fact_changes(past.visits)
        ],
        "other_clusters": past.elsewhere,
        "unreadable_runs": past.unreadable,
    }


def runs(past: NodePast, *, only_trouble: bool = False) -> Iterator[dict[str, Any]]:
    """Newest first."""
    return (_run(each) for each in past.visits if not only_trouble or verdicts.had_trouble(each))


def _run(visit: Visit) -> dict[str, Any]:
    return {
        "run": visit.run,
        "created": datetime.fromtimestamp(int(visit.head.created), UTC).isoformat(),
        "finished": visit.head.finished,
        "verdict": verdicts.verdict_of(visit),
        "was_bad": bool(visit.standing and visit.standing.was_bad),
        "judged_anew": visit.head.judged_anew,
        "reason": verdicts.reason(visit),
        "counts": visit.counts,
        "metrics": [
            {"test": of.test, "metric": of.metric, "series": of.series, "size": of.size}
            | {"value": value, "unit": of.unit}
            for of, value in zip(visit.figures, visit.values, strict=True)
        ],
        "facts": [
            {"test": test, "fact": fact, "value": value}
            for test, facts in visit.facts.items()
            for fact, value in facts.values().items()
        ],
    }
