"""The verdict of a case that never got its build. It says nothing of the case's nodes."""

from collections.abc import Sequence

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.causes import Kind
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.store.model import Step
from hpcconsole.store.state import Run


def verdict(run: Run, step: Step, found: Verdict, evidence: Sequence[str]) -> Verdict:
    """The first case to report a failed build has the error, and the others point to it."""
    if not (step.exit and step.exit.unbuilt):
        return found
    if not step.exit.failed_build:
        if found.kind in (Kind.FAILURE, Kind.HANG):
            return Verdict(Status.ERROR, causes.BuildUnfinished())
        return found
    build, _, node = step.exit.failed_build.partition(",")
    if build in run.failed_builds:
        first = run.cases[run.failed_builds[build]]
        if isinstance(first.last.cause, causes.BuildFailed):  # else it has been rerun
            return Verdict(Status.SKIPPED, causes.BuildUnmet(build, first.id))
    cause = causes.BuildFailed(build, node, step.exit.why)
    return Verdict(Status.ERROR, cause, last_line=_first_error(evidence))


def _first_error(evidence: Sequence[str]) -> str:
    """A compiler's first complaint says more than its last."""
    errors = (line for line in evidence if "error" in line.lower())
    return next(errors, evidence[-1] if evidence else "")
