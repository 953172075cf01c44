"""A check after a repair has few nodes, and knows more than they alone can show."""

from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.results import Finding, Kind


def examine(exam: Examination) -> None:
    """Of two switches that are slow only to each other, the one that lent partners was sound."""
    partners = set(exam.fleet.sweep.partners)
    switches = [finding for finding in exam.findings if finding.kind is Kind.SWITCH]
    own_cases = {c for each in switches if not partners.issuperset(each.nodes) for c in each.cases}

    def is_the_other_side(finding: Finding) -> bool:
        lent = partners.issuperset(finding.nodes)
        return lent and not finding.confirmed and own_cases.issuperset(finding.cases)

    if partners and own_cases:
        exam.findings = [f for f in exam.findings if not (f in switches and is_the_other_side(f))]
