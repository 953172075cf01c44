"""What to do about a finding."""

import shlex

from hpcconsole.diagnosis.results import Basis, Finding, Kind, Scope, Symptom

_FOR_HARDWARE = {
    "memory": "Check its DIMMs.",
    "cores": "Check its sockets, and SMT in its BIOS.",
    "gpus": "Check that every GPU is seated, and that the driver sees it.",
}


def action(finding: Finding) -> str:
    if finding.warming:
        return "Check the cooling: fans, airflow, heat sinks and power limits."
    return _for_what_showed(finding)


def _for_what_showed(finding: Finding) -> str:
    if finding.symptom is Symptom.SOMETIMES_SLOW and finding.kind is Kind.NODE:
        return "Look for throttling, stray processes and other jobs on it."
    advice = [oddity.action for oddity in finding.oddities if oddity.action]
    if advice and (finding.confirmed or finding.symptom is Symptom.ERRORS):
        return advice[0]
    if finding.symptom is Symptom.DIFFERS and finding.test:
        return _for_a_fact(finding)
    if not finding.confirmed:
        return "Test it again before you act on it."
    if finding.scope is Scope.AT_SCALE and finding.kind is not Kind.NODE:
        return "Look for a limit that only large jobs reach: in MPI, the launcher or the fabric."
    if finding.kind is Kind.NODE:
        return _for_a_node(finding)
    if finding.kind is Kind.DEVICE:
        return "Check that device's seating, link width, power and cooling."
    if finding.kind is Kind.LINK:
        return "Check the cables and ports on the route between them."
    if finding.kind is Kind.MACHINE:
        return _for_the_machine(finding)
    return _for_many_nodes(finding)


def _for_a_fact(finding: Finding) -> str:
    if finding.basis is Basis.LIMIT:
        return "Set that right, or else change what the test expects."
    if not finding.confirmed:
        return "Nothing says which is right: decide, and make them alike."
    return (
        "Set it up as its like are."
        if len(finding.nodes) == 1
        else "Set them up as their like are."
    )


def _for_a_node(finding: Finding) -> str:
    for oddity in finding.oddities:
        if oddity.name in _FOR_HARDWARE:
            return _FOR_HARDWARE[oddity.name]
    if finding.symptom is Symptom.DIFFERS:
        return "Set it up as its like are."
    if finding.symptom in (Symptom.FAILED, Symptom.HUNG) and finding.basis is None:
        return f"Read {_output_of(finding)}, and the node's system log of that time."
    if len(finding.reproduce_on) > 1:
        return "Check its network adapter, its cable and its port on the switch."
    return "Check the part that this test measures, the clocks and the cooling."


def _output_of(finding: Finding) -> str:
    if finding.kept_as:
        return f"`hpcconsole logs {shlex.quote(finding.kept_as)}`"
    case = f"{finding.test}@{finding.name}"
    return f"`hpcconsole logs {shlex.quote(case)}`" if case in finding.cases else "the job's output"


def _for_many_nodes(finding: Finding) -> str:
    if finding.scope is Scope.BETWEEN_LEAVES:
        return "Check what joins the leaves, its links to them, and the routing."
    across = finding.scope is Scope.ACROSS
    if finding.kind is Kind.SWITCH:
        return "Check its uplinks." if across else "Check the switch, and its rack's power."
    if across:
        return "Find the switch that they share, and check its uplinks."
    return "Look for what they share: a rack, a switch, firmware or a BIOS setting."


def _for_the_machine(finding: Finding) -> str:
    if finding.basis is Basis.HISTORY:
        return (
            "`hpcconsole compare` shows what changed underneath. "
            "If this is the new normal, `hpcconsole label --baseline` says so."
        )
    if finding.basis is Basis.HARDWARE:
        return "Check that the program uses that hardware: the MPI transport, drivers and binding."
    return "Check the test, and what all nodes share: the image, modules and file systems."
