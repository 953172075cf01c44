"""What a check is going to do, in a few lines."""

from collections import defaultdict

from hpcconsole.base.text import count
from hpcconsole.base.units import format_duration
from hpcconsole.catalog.ids import split_id
from hpcconsole.catalog.levels import Phase
from hpcconsole.diagnosis.open_fault import Gap, OpenFault
from hpcconsole.engine.create import Draft
from hpcconsole.engine.estimate import Estimate
from hpcconsole.engine.placing import Part
from hpcconsole.reports.findings.figures import listed, short_hostlist

_PHASES = {
    Phase.NODES: "on each node",
    Phase.PAIRS: "in pairs",
    Phase.GROUPS: "in groups",
    Phase.ALL: "all at once",
}


def lines(draft: Draft, estimate: Estimate, place: str) -> list[str]:
    options = draft.options
    found = [
        f"A {options.check} check of {count(len(draft.nodes), 'node')} on {place}: "
        f"about {_time(estimate.seconds)}, and {node_hours(estimate.node_hours)}."
    ]
    tests: dict[str, dict[str, None]] = defaultdict(dict)
    for part in draft.parts:
        tests[_where(part, draft.parts[0].phase)][part.case.test.name] = None
    found += [f"  {where}: {', '.join(names)}" for where, names in tests.items()]
    if draft.omitted:
        omitted = dict.fromkeys(split_id(case)[0] for case in draft.omitted)
        found.append(f"  Not for these nodes: {', '.join(omitted)}")
    if options.against:
        found.append(f"  Held against the healthy nodes of check {options.against}.")
    found += _earlier_faults(draft)
    if links := dict.fromkeys(",".join(pair) for part in draft.parts for pair in part.links):
        found.append(f"  Again on the pairs that were off: {' '.join(links)}")
    if draft.partners:
        found.append(f"  Partners: {short_hostlist([node.name for node in draft.partners])}")
    if left_alone := _left_alone(draft):
        found.append(f"  {left_alone}")
    return found


def _where(part: Part, first: Phase) -> str:
    if not part.each:
        return "Once"
    if part.phase == first:
        return _PHASES[part.phase].capitalize()
    return f"Then {_PHASES[part.phase]}"


def _earlier_faults(draft: Draft) -> list[str]:
    planned = {part.case.id for part in draft.parts}
    tests: dict[str, dict[str, None]] = defaultdict(dict)
    for fault in draft.options.open_faults:
        tests[_fate(fault, planned)][fault.test] = None
    return [f"  Found a fault before, and {fate}: {', '.join(own)}" for fate, own in tests.items()]


def _fate(fault: OpenFault, planned: set[str]) -> str:
    if fault.gap is Gap.TEST_GONE:
        return "is not among the tests now"
    if fault.test not in planned:
        return "does not run now"
    if fault.gap is Gap.NOT_TOGETHER:
        return f"needs all of {fault.together}"
    if fault.gap and (length := fault.burn_in):
        return f"needs --repeat {length.rounds} or --duration {format_duration(length.seconds)}"
    if fault.runs_to_show > 1:
        return f"runs {fault.runs_to_show} times, since it came and went"
    return "runs again"


def node_hours(hours: float) -> str:
    if hours < 1:
        return "under 1 node-hour"
    return count(round(hours), "node-hour")


def _time(seconds: int) -> str:
    minutes = max(1, round(seconds / 60))
    return count(minutes, "minute") if minutes < 90 else format_duration(600 * round(minutes / 10))


def _left_alone(draft: Draft) -> str:
    asleep = {node.name for node in draft.nodes if node.asleep and not draft.options.wake}
    down = asleep | {node.name for node in draft.nodes if node.unusable}
    busy = [node for node in draft.nodes if not node.idle and node.name not in down]
    sentences = []
    if kinds := [
        f"{count(len(nodes), 'node')} {'is' if len(nodes) == 1 else 'are'} {state}"
        for nodes, state in ((busy, "busy"), (down, "out of service"))
        if nodes
    ]:
        sentences.append(f"{listed(kinds)}.")
    if busy and draft.options.retest_time:
        sentences.append("To wait for busy nodes, give a --deadline, such as 2h.")
    return " ".join(sentences)
