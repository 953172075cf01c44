"""What is said of a stored sweep's nodes."""

from math import comb

from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import count
from hpcconsole.catalog.ids import split_id
from hpcconsole.diagnosis.results import Diagnosis, NodeVerdict, Standing, Why
from hpcconsole.diagnosis.status import Status
from hpcconsole.reports.findings import notes, overview
from hpcconsole.reports.findings.figures import cause_text
from hpcconsole.reports.findings.layout import Entry, Told
from hpcconsole.store import fleet
from hpcconsole.store.model import CaseRun
from hpcconsole.store.state import Run

_MOST_GAPS = 10


def diagnosis(run: Run) -> Diagnosis:
    """Empty if it is no sweep. Until a sweep is judged, its nodes are untested."""
    found = fleet.diagnosis_of(run)
    if found is None:
        pending = Standing(NodeVerdict.UNTESTED, Why.PENDING, tuple(run.hardware))
        return Diagnosis((pending,), settled=False) if run.hardware else Diagnosis()
    return found


def bad_nodes(run: Run) -> list[str]:
    return diagnosis(run).nodes(NodeVerdict.BAD)


def headline(run: Run) -> str:
    if not run.hardware:
        return ""
    if fleet.diagnosis_of(run) is None:
        return f"Its {count(len(run.hardware), 'node')} will be judged when the cases have ended."
    text = overview.headline(diagnosis(run))
    if run.options.check and (gaps := _gaps(run)):
        text += f" Not tested: {gaps}."
    return text if run.finished else f"So far, {text}"


def _skipped_once(run: Run) -> list[CaseRun]:
    """A check's tests that are in no sweep, and so in no diagnosis, and could not run."""
    if not run.options.check:
        return []
    return [c for c in run.cases if not (c.nodes or c.retest) and c.status is Status.SKIPPED]


def _gaps(run: Run) -> str:
    swept = {split_id(note.test)[0] for note in diagnosis(run).notes if notes.is_a_gap(note)}
    names = sorted(swept.union(case.test for case in _skipped_once(run)))
    if len(names) > _MOST_GAPS:
        names[_MOST_GAPS - 1 :] = [f"and {len(names) - _MOST_GAPS + 1} more"]
    return ", ".join(names)


def entries(run: Run, *, brief: bool) -> list[Entry]:
    if not (found := fleet.diagnosis_of(run)):
        return []
    listed = overview.brief_entries(found) if brief else overview.every_entry(found)
    return listed + closing_entries(run)


def told(run: Run, *, brief: bool) -> Told:
    return Told(headline(run), entries(run, brief=brief))


def closing_entries(run: Run) -> list[Entry]:
    """What the run adds to its diagnosis."""
    closing = []
    for case in _skipped_once(run):
        text = f"{case.id} was not tested: {cause_text(case.last.verdict)}"
        closing.append(Entry("not run", "", text, "warning"))
    if pairs := _pairs_tested(run):
        possible = count(comb(len(run.hardware) + len(run.partners), 2), "possible pair")
        closing.append(Entry("covered", "", f"{pairs:,} of {possible} ran.", "muted"))
    if fleet.judged_anew(run):
        closing.append(Entry("note", "", notes.JUDGED_ANEW, "warning"))
    return closing


def _pairs_tested(run: Run) -> int:
    ran = (Status.PASSED, Status.FAILED)
    pairs = (case for case in run.cases if len(case.nodes) == 2 and not case.retest)
    return len({frozenset(case.nodes) for case in pairs if case.last.status in ran})


def drain_command(run: Run) -> str:
    """For the bad nodes, and for no others."""
    nodes = bad_nodes(run)
    if not (nodes and run.has_cluster):
        return ""
    from hpcconsole.backends.detect import backend_class

    try:
        backend = backend_class(run.backend)
    except BadInput:  # a run opens without the package whose backend made it
        return ""
    return backend.drain_command(nodes, f"hpcconsole {run.id}")
