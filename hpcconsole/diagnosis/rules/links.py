"""A pair that is off although each end does well with others is their link, or chance."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.results import Finding, Kind, Scope
from hpcconsole.diagnosis.rules import wrongs
from hpcconsole.diagnosis.rules.many import as_one
from hpcconsole.diagnosis.weighing import RETESTS, Weight

_FEWEST_AT_A_SWITCH = 3
_LEAST_FOR_A_LINK = 0.11  # on sound fabrics, single routes lie up to 10% from the rest


def examine(exam: Examination, off: Sequence[Trial]) -> None:
    firsts: dict[tuple[str, ...], Trial] = {}
    for trial in off:
        if trial.broke or not exam.scores.is_slight(trial, _LEAST_FOR_A_LINK):
            firsts.setdefault(trial.nodes, trial)
    trials_of = defaultdict(list)
    for trial in exam.trials if firsts else ():
        if trial.nodes in firsts:
            trials_of[trial.nodes].append(trial)
    fine_with = _fine_with(exam) if firsts else {}
    found: dict[str, Finding] = {}
    for nodes, first in firsts.items():
        weight = weigh_repeats(exam, first, trials_of[nodes])
        left_open = first.broke and not weight.confirmed and not weight.more
        if left_open and wrongs.blame_named(exam, first, weight.runs):
            continue
        if weight.symptom:
            link = wrongs.link_finding(exam, nodes, weight)
            name = link.name
            link = replace(link, end_in_doubt=any(fine_with[n] <= set(nodes) for n in nodes))
            # The other direction is the same link.
            found[name] = as_one([found[name], link], Kind.LINK, name) if name in found else link
        elif weight.cleared and first.broke:
            wrongs.note_failure(exam, first, len(weight.runs))
        elif weight.cleared:
            wrongs.note_hiccup(exam, nodes, weight)
    exam.findings += _by_node(_by_switch(exam, list(found.values())))


def _fine_with(exam: Examination) -> dict[str, set[str]]:
    """For each node, the ends of all the pairs in which it did well."""
    found: dict[str, set[str]] = defaultdict(set)
    for trial in exam.fine:
        for node in trial.nodes:
            found[node].update(trial.nodes)
    return found


def weigh_repeats(exam: Examination, first: Trial, trials: Sequence[Trial]) -> Weight:
    """Weighs the runs on exactly these nodes, and asks for the repeats that it takes."""
    weight = _weigh_failures(exam, trials) or exam.weigh(trials)
    for _ in range(weight.more):
        exam.planner.ask(first.nodes, Purpose.REPEAT, first, parent=first.case)
    return weight


def _weigh_failures(exam: Examination, trials: Sequence[Trial]) -> Weight | None:
    runs = [trial for trial in trials if exam.tells(trial)]
    if not (failures := [trial for trial in runs if trial.broke]):
        return None
    more = max(0, RETESTS + 1 - len(runs)) if exam.may_add_to(trials) else 0
    again = sum(trial not in exam.crowd for trial in failures) > 1
    if not again and not more and len(failures) < len(runs):
        return None
    return replace(wrongs.failures_of(runs, failures, confirmed=again and not more), more=more)


def _by_switch(exam: Examination, links: list[Finding]) -> list[Finding]:
    """One slow uplink among several shows only on the routes that take it."""
    fleet, found = exam.fleet, []
    crossing = defaultdict(list)
    for link in links:
        for name in fleet.crossed(link.nodes) if link.confirmed else ():
            crossing[name].append(link)
    taken: set[str] = set()
    for name in sorted(crossing, key=lambda s: (-len(crossing[s]), len(fleet.switches[s]), s)):
        own = [link for link in crossing[name] if link.name not in taken]
        if len(own) >= _FEWEST_AT_A_SWITCH:
            taken.update(link.name for link in own)
            nodes = tuple(sorted(fleet.switches[name], key=hostlist.natural))
            found.append(replace(as_one(own, Kind.SWITCH, name), nodes=nodes, scope=Scope.ACROSS))
    return found + [link for link in links if link.name not in taken]


def _by_node(findings: list[Finding]) -> list[Finding]:
    """Several slow links that meet in one node point at that node, although it can do well."""
    meeting = defaultdict(list)
    for link in findings:
        for node in link.nodes if link.kind is Kind.LINK and link.confirmed else ():
            meeting[node].append(link)
    for node, own in sorted(meeting.items(), key=lambda item: -len(item[1])):
        if len(own) > 1 and all(link in findings for link in own):
            suspect = replace(as_one(own, Kind.NODE, node), nodes=(node,), confirmed=False)
            findings = [suspect, *(each for each in findings if each not in own)]
    return findings
