"""How a stored run went, from its summary alone."""

from hpcconsole.base.text import count
from hpcconsole.diagnosis.status import NodeVerdict, tally
from hpcconsole.store.folders import Summary


def outcome(summary: Summary) -> str:
    """For a list of runs. Of a sweep it gives the nodes, the worst first."""
    if not summary.readable:
        return "unreadable"
    if not summary.finished:
        return f"{tally(summary.counts)} so far"
    if not (verdicts := summary.verdicts):
        return tally(summary.counts)
    nodes = ", ".join(f"{verdicts[each]:,} {each}" for each in NodeVerdict if each in verdicts)
    nodes += " node" if sum(verdicts.values()) == 1 else " nodes"
    if summary.findings and NodeVerdict.BAD not in verdicts:
        return f"{count(summary.findings, 'finding')}; {nodes}"
    if not (summary.passed or summary.findings or NodeVerdict.UNTESTED in verdicts):
        return f"{tally(summary.counts)}; {nodes}"
    return nodes
