"""How a run stands as a whole. In a sweep, a case's own pass is not the last word."""

from hpcconsole.base.text import count
from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.results import NodeVerdict
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.store.folders import Summary
from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run

_UNJUDGED = Verdict(Status.WAITING, causes.NotComparedYet())
_SUSPECT = Verdict(Status.WAITING, causes.BeingRetested())


def passed(run: Run) -> bool:
    if run.hardware:
        from hpcconsole.store import fleet

        fleet.diagnosis_of(run)  # judges a sweep that has no diagnosis stored
    return Summary.of(run).passed


def progress(run: Run) -> tuple[int, int]:
    """For a bar: how much has ended, and of how much. Retests count."""
    return len(run.cases) - len(run.live), len(run.cases)


def retests(run: Run) -> int:
    earlier_rounds = run.burn_in.past_cases if run.burn_in else 0
    return len(run.cases) - run.counts.total() - earlier_rounds


def left_to_do(run: Run) -> str:
    """What keeps a run from its end that its counts do not show, or else nothing."""
    if to_come := len(run.live) - run.unfinished:
        return f"{retests(run) - to_come:,} of {count(retests(run), 'retest')} done"
    if run.burn_in and not run.burn_in.ending:
        from hpcconsole.reports import burn_in

        return burn_in.progress(run)
    return "" if run.finished or run.unfinished else "not judged yet"


def shown(run: Run, attempt: Attempt) -> Verdict:
    """Its verdict. A retest that may yet confirm a fault is no pass."""
    verdict = attempt.shown
    is_retest = attempt.case.retest and not attempt.case.past
    if is_retest and verdict.status is Status.PASSED and not run.finished:
        return _UNJUDGED
    return verdict


class Standing:
    """The attempts' verdicts as an export gives them: no pass is final before its diagnosis."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._in_doubt: set[str] = set()
        for case in (attempt.case for attempt in run.live):
            if case.retest and not case.control:
                about = case.ticket.about if case.ticket else ()
                self._in_doubt.update(about or case.nodes)
        if run.diagnosis and not run.finished:
            self._in_doubt.update(run.diagnosis.nodes(NodeVerdict.SUSPECT))

    def of(self, attempt: Attempt) -> Verdict:
        verdict, case = shown(self._run, attempt), attempt.case
        if self._run.finished or verdict.status is not Status.PASSED:
            return verdict
        if not case.nodes or attempt is not case.last:
            return verdict
        if self._in_doubt.intersection(case.nodes):
            return _SUSPECT
        return _UNJUDGED if self._run.undiagnosed else verdict
