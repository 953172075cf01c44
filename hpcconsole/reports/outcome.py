"""How a stored run went, from its summary alone."""

from hpcconsole.base.text import count
from hpcconsole.diagnosis.status import BAD, NodeVerdict, Status, tally
from hpcconsole.store.folders import Summary

_WORST_FIRST = sorted(Status, key=lambda status: status not in BAD)


def outcome(summary: Summary) -> str:
    """For a list of runs, which may cut it short: the worst first. Of a sweep, the nodes."""
    if not summary.readable:
        return "unreadable"
    cases = tally(summary.counts, _WORST_FIRST)
    if not summary.finished:
        return f"{cases} so far"
    if not (verdicts := summary.verdicts):
        return cases
    nodes = ", ".join(f"{verdicts[each]:,} {each}" for each in NodeVerdict if each in verdicts)
    nodes += " node" if sum(verdicts.values()) == 1 else " nodes"
    if summary.findings and NodeVerdict.BAD not in verdicts:
        return f"{count(summary.findings, 'finding')}; {nodes}"
    if not (summary.passed or summary.findings or NodeVerdict.UNTESTED in verdicts):
        return f"{cases}; {nodes}"
    return nodes
