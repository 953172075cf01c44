"""A switch is the cause when the pairs that cross it are off, and its nodes are not to blame."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.measuring.repeats import column_medians
from hpcconsole.diagnosis.results import Kind, Scope, Symptom
from hpcconsole.diagnosis.rules import wrongs
from hpcconsole.diagnosis.rules.many import as_one
from hpcconsole.diagnosis.rules.partners import Partners, seated
from hpcconsole.diagnosis.weighing import RETESTS, Weight

KINDS = (Kind.SWITCH, Kind.GROUP)
_MOSTLY = 0.6
_NEARLY_ALL = 0.9
_SAMPLE = 8
_FEWEST_NODES_ALL_OFF = 3


@dataclass(frozen=True)
class _Suspicion:
    switch: str
    seats: tuple[int, ...]
    """Those of its own nodes in the pairs that are off: an uplink may be slow one way only."""
    crossing: list[Trial]
    off: list[Trial]
    inside: list[Trial]
    inside_too: bool

    @property
    def strength(self) -> int:
        return len(self.off) - 2 * (len(self.crossing) - len(self.off))


def examine(exam: Examination, pairs: Sequence[Trial]) -> set[Trial]:
    """Returns the pairs that a switch accounts for."""
    if not exam.fleet.switches or not exam.off:
        return set()
    return _Switches(exam, pairs).examine()


class _Switches:
    def __init__(self, exam: Examination, pairs: Sequence[Trial]) -> None:
        self._exam, self._fleet = exam, exam.fleet
        self._asked = {pair.ticket.parent for pair in pairs if pair.ticket}
        self._crossing: dict[str, list[Trial]] = defaultdict(list)
        self._inside: dict[str, list[Trial]] = defaultdict(list)
        self._explained: set[Trial] = set()
        above = self._fleet.above
        for pair in pairs:
            if exam.tells(pair):
                one, other = above.get(pair.nodes[0], ()), above.get(pair.nodes[1], ())
                for name in one:
                    (self._inside if name in other else self._crossing)[name].append(pair)
                for name in other:
                    if name not in one:
                        self._crossing[name].append(pair)

    def examine(self) -> set[Trial]:
        names = list(self._crossing)
        while suspicions := [each for name in names if (each := self._suspicion(name))]:
            best = max(suspicions, key=lambda each: each.strength)
            # With two leaves, nothing tells whose uplink it is.
            tied = [each for each in suspicions if set(each.off) == set(best.off)]
            tied = [each for each in tied if each.strength == best.strength]
            self._exam.blamed_switches.update(each.switch for each in tied)
            for each in tied:
                self._pursue(each, alone=len(tied) == 1)
            for each in tied:
                # Nothing that crosses it tells against a node, not even one that is off inside.
                off = (pair for pair in self._crossing[each.switch] if pair in self._exam.off)
                self._explained.update(off, each.inside if each.inside_too else ())
            names = [each.switch for each in suspicions if each not in tied]
        self._blame_the_spine()
        return self._explained

    def _blame_the_spine(self) -> None:
        """If no pair does well from one leaf to another, it is what joins them."""
        exam, fleet = self._exam, self._fleet
        own = [finding for finding in exam.findings if finding.scope is Scope.ACROSS]
        leaves = self._crossing.keys() & set(fleet.leaf.values()) if own else set()
        pairs = {pair for leaf in leaves for pair in self._crossing[leaf]}
        # The retests of one slow leaf would otherwise outnumber the pairs that did well.
        firsts = [pair for pair in pairs if not pair.ticket]
        shares = (
            sum(p in exam.off for p in each) >= _NEARLY_ALL * len(each) for each in (pairs, firsts)
        )
        if len(leaves) < 3 or not all(shares):
            return
        nodes = {node for leaf in leaves for node in fleet.switches[leaf]}
        above = (name for name, below in fleet.sweep.switches.items() if nodes.issubset(below))
        spine = min(above, key=lambda name: len(fleet.sweep.switches[name]), default="")
        found = replace(
            as_one(own, Kind.SWITCH if spine else Kind.GROUP, spine or hostlist.fold(nodes)),
            nodes=tuple(sorted(nodes, key=hostlist.natural)),
            scope=Scope.BETWEEN_LEAVES,
            confirmed=any(finding.confirmed for finding in own),
        )
        exam.findings = [*(each for each in exam.findings if each not in own), found]
        exam.blamed_switches |= leaves
        self._explained.update(pair for pair in pairs if pair in exam.off)

    def _suspicion(self, name: str) -> _Suspicion | None:
        exam, members = self._exam, self._fleet.switches[name]
        crossing = [pair for pair in self._crossing[name] if pair not in self._explained]
        if name in self._asked:
            masked = exam.masked(crossing)
            crossing = [pair for pair in crossing if pair not in masked]
        if 4 * sum(pair in exam.off for pair in crossing) < len(crossing):
            return None
        inside = [pair for pair in self._inside[name] if pair not in self._explained]
        all_off = self._all_off(members, inside, crossing)
        sick = set() if all_off else self._off_inside(inside)
        found = []
        for seats in ((0, 1), (0,), (1,)):
            own = {
                pair: pair.nodes[seat]
                for pair in crossing
                for seat in seats
                if pair.nodes[seat] in members and (pair.nodes[seat], seat) not in sick
            }
            off = [pair for pair in own if pair in exam.off]
            if len({own[pair] for pair in off}) > 1 and self._mostly_off(name, list(own), members):
                found.append(_Suspicion(name, seats, list(own), off, inside, all_off))
        return max(found, key=lambda each: each.strength, default=None)

    def _mostly_off(self, name: str, pairs: list[Trial], members: frozenset[str]) -> bool:
        """In all and in its own retests, and not just with one partner that may be the cause."""
        off = self._exam.off
        retests = [pair for pair in pairs if pair.ticket and pair.ticket.parent == name]
        outsiders = {n for pair in pairs if pair in off for n in pair.nodes if n not in members}
        lone_outsider = len(outsiders) < 2
        shares = (sum(p in off for p in each) >= _MOSTLY * len(each) for each in (pairs, retests))
        return all(shares) and not lone_outsider

    def _all_off(self, members: frozenset[str], inside: list[Trial], crossing: list[Trial]) -> bool:
        """Whether no node of the switch has done well at all, not even with its neighbours."""
        fine = self._exam.fine
        enough = len(members) >= _FEWEST_NODES_ALL_OFF and bool(inside)
        return enough and not any(pair in fine for pair in [*inside, *crossing])

    def _off_inside(self, inside: list[Trial]) -> set[tuple[str, int]]:
        """The nodes and seats that never did well below the switch. It is not their cause."""
        fine = {(p.nodes[seat], seat) for p in inside if p in self._exam.fine for seat in (0, 1)}
        return {(pair.nodes[seat], seat) for pair in inside for seat in (0, 1)} - fine

    def _pursue(self, suspicion: _Suspicion, *, alone: bool) -> None:
        exam, name = self._exam, suspicion.switch
        asking = exam.may_ask and name not in self._asked
        if asking:
            self._ask(suspicion)
        weight = weigh_together(exam, suspicion.crossing)
        nodes = sorted(self._fleet.switches[name], key=hostlist.natural)
        if not weight.symptom:
            if asking or exam.waiting:
                wrongs.leave_pending(exam, nodes)
            return
        retested = sum(1 for pair in weight.shown if pair.ticket) >= RETESTS
        confirmed = (
            alone and retested and bool(suspicion.inside) and not asking and not exam.waiting
        )
        found = wrongs.finding(exam, Kind.SWITCH, name, nodes, replace(weight, confirmed=confirmed))
        if suspicion.inside_too:
            cases = found.cases + tuple(pair.case for pair in suspicion.inside)
            exam.findings.append(replace(found, cases=cases))
        else:
            exam.findings.append(replace(found, scope=Scope.ACROSS))

    def _ask(self, suspicion: _Suspicion) -> None:
        """Some of its nodes with sound ones elsewhere, and with each other in both seats."""
        exam, name, origin = self._exam, suspicion.switch, suspicion.off[0]
        members = self._fleet.switches[name]
        seen = [node for pair in [*suspicion.off, *suspicion.inside] for node in pair.nodes]
        sample = [node for node in dict.fromkeys(seen) if node in members]
        sample = sorted(sample, key=lambda node: node in exam.unavailable)[:_SAMPLE]
        for node in sample:
            had: list[str] = []
            for seat in (suspicion.seats * 2)[:2]:
                if partner := self._partners.choose(node, node, had, outside=members):
                    pair = seated(node, seat, partner)
                    exam.planner.ask(pair, Purpose.SUSPECT, origin, (node,), parent=name)
        for one, other in zip(sample, sample[1:] + sample[:1], strict=True):
            exam.planner.ask((one, other), Purpose.COVER, origin, (one, other), parent=name)

    @cached_property
    def _partners(self) -> Partners:
        """Nodes that did well across their own leaf, if there are any."""
        exam = self._exam
        fine = [trial for trial in exam.fine if purpose_of(trial) is not Purpose.TOGETHER]
        leaf = self._fleet.leaf.get
        across = [trial for trial in fine if leaf(trial.nodes[0]) != leaf(trial.nodes[-1])]
        nodes = dict.fromkeys(node for trial in across or fine for node in trial.nodes)
        return Partners(exam, nodes)


def weigh_together(exam: Examination, trials: Sequence[Trial]) -> Weight:
    """For trials on different nodes that have one cause. It asks for nothing."""
    off = [trial for trial in trials if trial in exam.off]
    if 2 * len(failures := [trial for trial in off if trial.broke]) > len(off):
        return wrongs.failures_of(trials, failures, confirmed=False)
    passed = [trial for trial in off if not trial.broke]
    block = exam.scores.scores[[exam.scores.row[trial] for trial in passed]]
    levels = np.nan_to_num(column_medians(block))
    figure = int(levels.argmax())
    shown = [trial for trial, score in zip(passed, block[:, figure], strict=True) if score > 0.5]
    return Weight(trials, Symptom.SLOW if levels[figure] > 1 else None, shown, figure=figure)
