"""What a diagnosis makes of a case that passed its own checks. These causes are never stored."""

from hpcconsole.diagnosis import causes
from hpcconsole.diagnosis.results import Diagnosis, Finding
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict


class ShowsFinding(causes.Failure, frozen=True):
    finding: Finding


class ShowsSuspicion(causes.Unexplained, frozen=True):
    """No retest could confirm the finding, or clear it."""

    finding: Finding


def marks(diagnosis: Diagnosis) -> dict[str, Verdict]:
    """By case id. A suspicion marks nothing while retests may still settle it."""
    found: dict[str, Verdict] = {}
    for finding in sorted(diagnosis.findings, key=lambda finding: finding.confirmed):
        if finding.confirmed:
            found |= dict.fromkeys(finding.cases, Verdict(Status.FAILED, ShowsFinding(finding)))
        elif diagnosis.settled:
            found |= dict.fromkeys(finding.cases, Verdict(Status.ERROR, ShowsSuspicion(finding)))
    return found
