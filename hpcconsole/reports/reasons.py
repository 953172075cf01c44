"""Why a case stands as it does, in words."""

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.marks import ShowsFinding, ShowsSuspicion
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.reports import wording
from hpcconsole.reports.findings.standings import because_of
from hpcconsole.store.model import CaseRun


def reason(verdict: Verdict) -> str:
    if verdict.cause and isinstance(verdict.cause, ShowsFinding | ShowsSuspicion):
        return because_of(verdict.cause.finding)
    return wording.reason(verdict)


def note(case: CaseRun) -> str:
    """Its reason, or for a pass after a failure, where it had failed."""
    last = case.last
    if text := reason(last.shown):
        return text
    if not last.mark:
        return ""
    failures = case.failures(before=last.number)
    nodes = hostlist.fold(node for attempt in failures for node in attempt.nodes)
    return f"{last.mark}: failed before on {nodes}" if nodes else f"{last.mark}: failed before"
