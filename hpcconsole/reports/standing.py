"""What can be said of a run that has not ended. In a sweep, a pass is not the last word."""

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.status import Status, succeeded
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.store.model import Attempt
from hpcconsole.store.state import Run

_UNJUDGED = Verdict(Status.WAITING, causes.NotComparedYet())
_SUSPECT = Verdict(Status.WAITING, causes.BeingRetested())


def passed(run: Run) -> bool:
    return run.finished and succeeded(run.counts)


def left_to_do(run: Run) -> str:
    """What keeps a run from its end when its counts do not show that, or else nothing."""
    if run.finished or run.unfinished:
        return ""
    return "retesting suspects" if run.live else "not judged yet"


class Standing:
    """The attempts' verdicts as an export gives them."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._retested = {a.case.nodes[0] for a in run.live if a.case.retest}

    def of(self, attempt: Attempt) -> Verdict:
        verdict, case = attempt.shown, attempt.case
        if self._run.finished or verdict.status is not Status.PASSED:
            return verdict
        if not case.nodes or case.retest or attempt is not case.last:
            return verdict
        if self._retested.intersection(case.nodes):
            return _SUSPECT
        return _UNJUDGED if self._run.undiagnosed else verdict
