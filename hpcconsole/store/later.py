"""How far the later phases of a check have come."""

from collections import defaultdict

from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis import causes
from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run


def covered(run: Run) -> dict[str, set[str]]:
    """The nodes of its cases, for each later test that has some, by its id without nodes.

    A case that some of its nodes kept from starting is still owed to the others.
    """
    names = {run.definitions[test.definition].name for test in run.later}
    found: dict[str, set[str]] = defaultdict(set)
    for case in run.cases:
        if case.test in names and not case.retest:
            found[case_id(case.test, case.params)].update(unavailable(case.last) or case.nodes)
    return dict(found)


def unavailable(attempt: Attempt) -> tuple[str, ...]:
    """The nodes that kept it from starting, by being busy or out of service."""
    cause = attempt.cause
    if isinstance(cause, causes.NodeUnusable):
        return (cause.node,)
    return cause.busy if isinstance(cause, causes.QueuedAtDeadline) else ()


def still_owed(run: Run) -> dict[str, list[str]]:
    """For each later test, the nodes that it is meant for and that have no case of it."""
    if not run.later:
        return {}
    done = covered(run)
    return {
        test.id: [n for n in test.nodes if n in run.hardware and n not in done.get(test.id, ())]
        for test in run.later
    }
