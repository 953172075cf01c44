"""Where a check cannot tell that an earlier fault is gone, the node is untested."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from hpcconsole.diagnosis import causes, noise
from hpcconsole.diagnosis.evidence import Sweep, Trial
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.open_fault import Gap, OpenFault
from hpcconsole.diagnosis.results import NodeVerdict, Note, Remark, Standing, Why
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict

_NEARLY_ALL = 0.9  # of a large group, some nodes are always out


def tried_by(exam: Examination) -> list[OpenFault]:
    faults = exam.fleet.sweep.open_faults
    return [fault for fault in faults if fault.test == exam.test and not fault.gap]


def untested(fault: OpenFault, cause: causes.Untested) -> Standing:
    verdict = Verdict(Status.ERROR, cause)
    return Standing(NodeVerdict.UNTESTED, Why.NOT_RUN, test=fault.test, cause=verdict)


def add_doubts(exam: Examination) -> None:
    if not (faults := tried_by(exam)):
        return
    runs = _runs_by_node(exam)
    had_faults = {node for fault in faults for node in fault.nodes}
    witnesses: dict[int, list[Trial]] = defaultdict(list)
    for trial in exam.scores.trials:
        if had_faults.isdisjoint(trial.nodes):
            witnesses[exam.fleet.kind[trial.nodes[0]]].append(trial)
    for fault in faults:
        for node in fault.nodes:
            doubt = exam.doubts.get(node)
            if node not in exam.fleet.kind or (doubt and doubt.verdict is NodeVerdict.UNTESTED):
                continue
            if cause := _why_not_gone(exam, fault, node, runs[node], witnesses):
                exam.doubts[node] = untested(fault, cause)


def _runs_by_node(exam: Examination) -> dict[str, list[Trial]]:
    runs: dict[str, list[Trial]] = defaultdict(list)
    for trial in exam.trials:
        if trial.ran:
            for node in trial.nodes:
                runs[node].append(trial)
    return runs


def _why_not_gone(
    exam: Examination,
    fault: OpenFault,
    node: str,
    runs: Sequence[Trial],
    witnesses: dict[int, list[Trial]],
) -> causes.Untested | None:
    """`witnesses` has, by kind, what nodes without a fault did in this check."""
    if not runs:
        return causes.FaultNotTried(fault.test, fault.run)
    if fault.at_scale and max(len(run.nodes) for run in runs) < _NEARLY_ALL * fault.width:
        return causes.FaultAtScale(fault.test, fault.run, fault.width)
    like = witnesses[exam.fleet.kind[node]]
    if _still_differs(fault, runs, like):
        return causes.FaultNotJudged(fault.test, fault.run)
    if not (fault.measure and fault.loss):
        return None
    figures = _figures(exam, fault, runs)
    if exam.width == 1 and not figures:
        return causes.FaultNotMeasured(fault.test, fault.run)
    doubt = exam.doubts.get(node)
    is_unjudged = doubt and doubt.measure and doubt.measure.metric == fault.measure.metric
    # The earlier check may be from before the machine got faster, so it is not enough. But a
    # pair's figures depend on its partner.
    is_alone = figures and not like and (fault.width != 2 or fault.links)
    if (is_unjudged or is_alone) and not _is_half_gone(fault, figures):
        return causes.FaultNotJudged(fault.test, fault.run)
    return None


def _still_differs(fault: OpenFault, runs: Sequence[Trial], like: Sequence[Trial]) -> bool:
    """Whether a fact is as it was found, and no like node shows that this is usual now."""
    for oddity in fault.oddities:
        wrong = None if oddity.absent else oddity.value
        own = [run.facts.get(oddity.name) for run in runs if run.facts]
        others = (run.facts.get(oddity.name) for run in like if run.facts)
        if wrong in own and wrong not in others:
            return True
    return False


def _figures(exam: Examination, fault: OpenFault, runs: Sequence[Trial]) -> list[float]:
    """Those that can be held against the fault's own."""
    table, rows = exam.scores.table, exam.scores.row
    column = table.column_of(fault.measure) if fault.measure else None
    if column is None:
        return []
    alike = [run for run in runs if run in rows and len(run.nodes) == fault.width]
    alike = [run for run in alike if not fault.links or run.nodes in fault.links]
    return [float(table.values[rows[r], column]) for r in alike if table.present[rows[r], column]]


def _is_half_gone(fault: OpenFault, figures: Sequence[float]) -> bool:
    measure = fault.measure
    if not (figures and measure and measure.value is not None and measure.expected is not None):
        return False
    halfway = (measure.value + measure.expected) / 2
    return noise.worsening(median(figures), halfway, measure.better) <= 0


def doubts_of_gaps(sweep: Sweep) -> Iterator[tuple[str, Standing]]:
    for fault in sweep.open_faults:
        cause: causes.Untested
        if fault.gap is Gap.TEST_GONE:
            cause = causes.FaultTestGone(fault.test, fault.run)
        elif fault.gap is Gap.NO_BURN_IN and (length := fault.burn_in):
            cause = causes.FaultInBurnIn(fault.test, fault.run, length.rounds, length.seconds)
        elif fault.gap is Gap.NOT_TOGETHER:
            cause = causes.FaultAmong(fault.test, fault.run, fault.together)
        else:
            continue
        standing = untested(fault, cause)
        yield from ((node, standing) for node in fault.nodes)


def notes_of_gaps(sweep: Sweep) -> Iterator[Note]:
    latest = {(fault.test, fault.nodes): fault for fault in reversed(sweep.open_faults)}
    for fault in latest.values():
        if fault.gap is Gap.NOT_SELECTED:
            cause = Verdict(Status.SKIPPED, causes.FaultLeftOut(fault.run))
            yield Note(Remark.NOT_MEANT, fault.test, fault.nodes, cause=cause)
