"""What is missing counts: a node is good only if it has all that its like have."""

from collections import Counter, defaultdict
from collections.abc import Collection

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.evidence import Outcome, Trial
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.results import Finding, Kind, NodeVerdict, Note, Remark, Standing, Why
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict

_WHY = {Outcome.PENDING: Why.PENDING, Outcome.NOT_RUN: Why.NOT_RUN, Outcome.SKIPPED: Why.SKIPPED}


def examine(exam: Examination) -> None:
    kind_of = exam.fleet.kind
    ran = {node for trial in exam.trials if trial.ran for node in trial.nodes}
    kinds_that_ran = {kind_of.get(node) for node in ran} | _kinds_that_ran_before_the_repair(exam)
    not_meant: dict[Verdict | None, dict[str, None]] = defaultdict(dict)
    for trial in exam.originals:
        if trial.ran:
            continue
        for node in _kept_from_running(trial, ran, exam.fleet.sweep.partners):
            applies = trial.outcome is not Outcome.SKIPPED or kind_of.get(node) in kinds_that_ran
            if applies and trial.outcome in _WHY:
                exam.doubts[node] = _untested(exam, _WHY[trial.outcome], _cause_for(node, trial))
            elif node not in ran:
                not_meant[trial.cause][node] = None
    excused = {node for nodes in not_meant.values() for node in nodes}
    _left_without_partners(exam, ran | excused)
    for cause, nodes in not_meant.items():
        exam.notes.append(Note(Remark.NOT_MEANT, exam.test, tuple(nodes), cause=cause))
    _lacking_figures(exam)
    exam.findings = [_only_of(finding, ran, excused) for finding in exam.findings]
    if exam.fleet.sweep.planned:
        return
    for node in kind_of.keys() - ran - excused:
        if kind_of[node] in kinds_that_ran:
            exam.doubts.setdefault(node, _untested(exam, Why.NOT_RUN))


def _cause_for(node: str, trial: Trial) -> Verdict | None:
    """That another node was drained must not read as if this one were."""
    if trial.outcome is Outcome.NOT_RUN and trial.named and node not in trial.named:
        return Verdict(Status.ERROR, causes.NoPartners())
    return trial.cause


def _kinds_that_ran_before_the_repair(exam: Examination) -> set[int | None]:
    fleet = exam.fleet
    if not fleet.sweep.after_repair:
        return set()
    nodes = {node for trial in exam.baseline for node in trial.nodes}
    return {fleet.kind.get(fleet.stand_ins.get(node, node)) for node in nodes}


def _only_of(finding: Finding, ran: set[str], excused: set[str]) -> Finding:
    """A switch's finding says nothing of a node below it that the test has yet to run on."""
    if finding.kind not in (Kind.SWITCH, Kind.GROUP):
        return finding
    nodes = tuple(node for node in finding.nodes if node in ran or node in excused)
    if nodes in ((), finding.nodes):
        return finding
    is_named_by_nodes = finding.name == hostlist.fold(finding.nodes)
    name = hostlist.fold(nodes) if is_named_by_nodes else finding.name
    return replace(finding, name=name, nodes=nodes)


def _left_without_partners(exam: Examination, had_a_turn: set[str]) -> None:
    """Another node kept their pair or group from running, and they had no other."""
    standing = _untested(exam, Why.NOT_RUN, Verdict(Status.ERROR, causes.NoPartners()))
    for trial in exam.originals:
        if trial.outcome is Outcome.NOT_RUN:
            for node in trial.nodes:
                if node not in had_a_turn:
                    exam.doubts.setdefault(node, standing)


def odd_remarks(exam: Examination) -> None:
    """A pass with a warning, or with parts left out, vouches for less than its like's."""
    if exam.width > 1:
        return
    by_kind = defaultdict(list)
    for trial in exam.originals:
        if trial.outcome is Outcome.PASSED:
            by_kind[exam.fleet.kind.get(trial.nodes[0])].append(trial)
    for trials in by_kind.values():
        counts = Counter(trial.remark for trial in trials)
        usual, sharing = counts.most_common(1)[0]
        if None in counts:
            usual = None
        elif sharing == 1:
            continue
        for trial in trials:
            if trial.remark != usual:
                standing = Standing(
                    NodeVerdict.UNJUDGED, Why.ODD_REMARK, test=exam.test, cause=trial.remark
                )
                exam.doubts.setdefault(trial.nodes[0], standing)


def failed_everywhere(exam: Examination) -> bool:
    """Such a test accuses no node, and vouches for none."""
    failed = [trial for trial in exam.trials if trial.broke]
    if exam.scores.trials or len({trial.nodes for trial in failed}) < 2:
        return False
    for trial in failed:
        for node in trial.nodes:
            exam.doubts.setdefault(node, _untested(exam, Why.FAILED_EVERYWHERE, failed[0].cause))
    return True


def _kept_from_running(trial: Trial, ran: set[str], borrowed: Collection[str]) -> list[str]:
    """The nodes that a case which did not run counts against. Their partners had others."""
    if trial.outcome is Outcome.PENDING:
        return list(trial.nodes)
    found = [node for node in trial.nodes if node in trial.named]
    found = found or [node for node in trial.nodes if node not in ran]
    if found and len(trial.nodes) == 2 and all(node in borrowed for node in found):
        return list(trial.nodes)  # it may be the very link that was repaired
    if not found and trial.outcome is Outcome.SKIPPED:
        return [trial.nodes[0]]  # where the command ran
    return found or list(trial.nodes)


def _lacking_figures(exam: Examination) -> None:
    """In a pair or a group it is the node's lack only if it never had the figure in that place."""
    complete = set()
    if exam.width > 1 and exam.lacking:
        for trial in exam.scores.trials:
            if trial not in exam.lacking:
                complete |= {(node, node == trial.nodes[0]) for node in trial.nodes}
    for trial, column in exam.lacking.items():
        measure = exam.scores.table.heading(column)
        if any(
            each.void and each.better and each.metric == measure.metric for each in trial.metrics
        ):
            continue  # it has the figure, and the rule for grounds says what that is worth
        for node in trial.nodes:
            if (node, node == trial.nodes[0]) not in complete and (
                exam.width == 1 or not trial.ticket
            ):
                exam.doubts[node] = Standing(
                    NodeVerdict.UNTESTED, Why.MISSING, test=exam.test, measure=measure
                )


def _untested(exam: Examination, why: Why, cause: Verdict | None = None) -> Standing:
    return Standing(NodeVerdict.UNTESTED, why, test=exam.test, cause=cause)
