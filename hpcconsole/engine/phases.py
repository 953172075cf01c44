"""The later phases of a check. Their cases are made only once it is known which nodes are fit."""

from collections.abc import Sequence

from hpcconsole.backends.model import Node
from hpcconsole.base.each import ALL, NODE, PAIR
from hpcconsole.catalog.ids import case_id
from hpcconsole.diagnosis.causes import Kind as CauseKind
from hpcconsole.diagnosis.results import Diagnosis, Finding, Kind, Symptom
from hpcconsole.engine.groups import Group, groups, whole
from hpcconsole.engine.pairs import pairs
from hpcconsole.store.events import NewCase
from hpcconsole.store.later import covered, still_owed, unavailable
from hpcconsole.store.model import LaterTest
from hpcconsole.store.state import Run


def awaited(run: Run) -> set[str]:
    """The nodes for which a later phase has yet to add cases, as far as is known now."""
    if not run.later or run.cancelled:
        return set()
    owed = {node for nodes in still_owed(run).values() for node in nodes}
    owed -= _kept_out(run.diagnosis or Diagnosis()) | _out_of_reach(run)
    return owed.union(run.partners) if owed else owed


def next_cases(run: Run, diagnosis: Diagnosis) -> list[NewCase]:
    """Those of the first phase that owes some fit node a case.

    A node that comes late, or that a rerun has cleared, gets its cases in the same way.
    """
    waiting = {node for attempt in run.live for node in attempt.case.nodes}
    unfit = {*_kept_out(diagnosis), *_out_of_reach(run), *waiting}
    done = covered(run)
    for phase in sorted({test.phase for test in run.later}):
        cases: list[NewCase] = []
        for test in run.later:
            if test.phase == phase:
                cases += _cases_of(run, test, unfit, done.get(test.id))
        if cases := [case for case in cases if case.id not in run.by_id]:
            return cases
    return []


def _cases_of(run: Run, test: LaterTest, unfit: set[str], done: set[str] | None) -> list[NewCase]:
    """`done` has the nodes that it has run on, and is None while it has no case."""
    name = run.definitions[test.definition].name
    if not test.each:
        found: Sequence[Group] = [()] if done is None else []
    else:
        fit = [node for node in test.nodes if node not in unfit]
        owed = set(fit).intersection(run.hardware).difference(done or ())
        found = _spread(run, test.each, fit) if owed else []
        links = (pair for pair in test.links if not owed.isdisjoint(pair))
        found = list(dict.fromkeys([*found, *links]))
        # At first, partners also run with each other, so that their pairs have peers.
        if done is not None or test.each == NODE:
            found = [nodes for nodes in found if not owed.isdisjoint(nodes)]
    return [
        NewCase(
            id=case_id(name, test.params, nodes),
            params=test.params,
            definition=test.definition,
            nodes=nodes,
            hosts=test.hosts or None,
            retries=run.options.retries,
        )
        for nodes in found
    ]


def _spread(run: Run, each: str, names: Sequence[str]) -> Sequence[Group]:
    if each == NODE:
        return [(name,) for name in names]
    nodes = []
    for name in names:
        hardware = run.nodes[name]
        nodes.append(Node(name, "", hardware.cpus, hardware.memory, {"gpu": hardware.gpus}))
    if each == PAIR:
        return pairs(nodes, run.topology, run.options.rounds, run.options.seed)
    if each == ALL:
        return [group for group in whole(nodes, run.topology) if len(group) > 1]
    return groups(nodes, run.topology, int(each))


def _kept_out(diagnosis: Diagnosis) -> set[str]:
    return {node for each in diagnosis.findings if _spoils_others(each) for node in each.nodes}


def _spoils_others(finding: Finding) -> bool:
    """Whether its nodes would only show the same fault again, at their partners' cost."""
    if finding.kind in (Kind.NODE, Kind.DEVICE):
        return finding.confirmed or finding.symptom in (Symptom.FAILED, Symptom.HUNG)
    return finding.kind in (Kind.SWITCH, Kind.GROUP) and len(finding.reproduce_on) > 1


def _out_of_reach(run: Run) -> set[str]:
    """The nodes on which no case has begun since one could not: drained, busy or turned away."""
    lost = set(run.unusable)
    for attempt in run.concluded:
        nodes = attempt.case.nodes
        if attempt.kind is CauseKind.NODE_FAILURE:
            continue
        if attempt.started:
            lost.difference_update(nodes)
        elif len(nodes) == 1 and attempt.kind in (CauseKind.UNTESTED, CauseKind.SITE):
            lost.update(nodes)
        else:
            lost.update(unavailable(attempt))
    return lost
