"""Narrows a group that failed, hung or was slow down to its culprits, or says how far that got."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, about, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.results import Basis, Kind, NodeVerdict, Scope, Standing, Why
from hpcconsole.diagnosis.rules import groups, links, missing, parts, switches, wrongs
from hpcconsole.diagnosis.rules.culprits import Culprits
from hpcconsole.diagnosis.weighing import Weight

_NARROWING = (Purpose.SPLIT, Purpose.AT_SCALE)
_ONE_BY_ONE = 64
_LEADS_IN_THE_DARK = 4
_PADDED_PARTS = 4
_MANY_CULPRITS = 4


def examine(exam: Examination) -> None:
    if not exam.off:
        return
    _Narrowing(exam).examine()
    fair = {node for trial in exam.fine if not exam.is_a_part(trial) for node in trial.nodes}
    unfair = Standing(NodeVerdict.UNTESTED, Why.NO_FAIR_TRIAL, test=exam.test)
    for node in exam.tainted - fair:
        exam.doubts.setdefault(node, unfair)


class _Narrowing:
    def __init__(self, exam: Examination) -> None:
        self._exam = exam
        self._culprits = Culprits(exam)
        self._children: dict[str, list[Trial]] = defaultdict(list)
        self._same_nodes: dict[tuple[str, ...], list[Trial]] = defaultdict(list)
        for trial in exam.trials:
            self._same_nodes[trial.nodes].append(trial)
            if trial.ticket:
                self._children[trial.ticket.parent].append(trial)
        self._explained = switches.examine(exam, [t for t in exam.trials if len(t.nodes) == 2])
        self._dead_ends: list[tuple[Trial, Weight]] = []
        self._in_the_dark: Counter[int] = Counter()

    def examine(self) -> None:
        exam = self._exam
        roots = {t.nodes: t for t in reversed(exam.off) if purpose_of(t) in (None, Purpose.WITHOUT)}
        ends = []
        for root in reversed(roots.values()):
            self._dead_ends = []
            if not self._follow(root):
                self._let_off(root)
            elif self._dead_ends:
                ends.append((root, self._dead_ends))
            else:
                self._run_without_culprits(root)
        at_an_end = exam.retests and not exam.planner.asks and not exam.waiting
        if at_an_end and missing.failed_everywhere(exam):
            return
        self._add_groups_to_switches()
        self._report_culprits(list(roots.values()))
        for root, dead_ends in ends:
            if self._culprits.held.keys().isdisjoint(root.nodes):
                self._report_group(root, dead_ends)

    def _follow(self, trial: Trial) -> bool:
        """Takes the next step for a group that was off. False if that turns out to be chance."""
        exam = self._exam
        if trial in self._explained or exam.blamed_switches & exam.fleet.crossed(trial.nodes):
            return True
        unproven = self._culprits.unproven(trial)
        if len(about(trial)) == 1:
            return self._culprits.weigh(about(trial)[0], trial)
        hopeless = self._is_hopeless(trial)
        if self._follow_parts(trial):
            return True
        if len(unproven) == 1:
            return self._culprits.weigh(unproven[0], trial)
        # A failure is split at once. Slowness is often a hiccup, which a repeat shows for less.
        if trial.broke and (hopeless or self._split(trial, unproven)):
            return self._stop_at(trial, wrongs.failures_of([trial], [trial], confirmed=False))
        weight = links.weigh_repeats(exam, trial, self._same_nodes[trial.nodes])
        if weight.cleared:
            return False
        if weight.confirmed and (self._split(trial, unproven) or self._scale(trial, unproven)):
            weight = replace(weight, confirmed=False)
        return self._stop_at(trial, weight)

    def _is_hopeless(self, trial: Trial) -> bool:
        """While nothing has passed, it may be a test that cannot. A few leads will tell."""
        if self._exam.fine or not trial.ticket:
            return False
        self._in_the_dark[len(trial.nodes)] += 1
        return self._in_the_dark[len(trial.nodes)] > _LEADS_IN_THE_DARK or len(trial.nodes) == 2

    def _stop_at(self, trial: Trial, weight: Weight) -> bool:
        self._dead_ends.append((trial, weight))
        return True

    def _follow_parts(self, trial: Trial) -> bool:
        exam = self._exam
        own = [each for each in self._children[trial.case] if purpose_of(each) in _NARROWING]
        found = False
        seen: set[frozenset[str]] = set()
        for part in (each for each in own if each in exam.off):
            unproven = frozenset(about(part) or self._culprits.unproven(part))
            # Large parts overlap or cost much, so one that bears fruit is enough.
            costly = purpose_of(part) is Purpose.AT_SCALE and not about(part)
            if (unproven and unproven in seen) or (costly and found):
                continue
            seen.add(unproven)
            found |= self._follow(part)
        return found

    def _has(self, trial: Trial, purpose: Purpose) -> list[Trial]:
        return [each for each in self._children[trial.case] if purpose_of(each) is purpose]

    def _split(self, trial: Trial, unproven: list[str]) -> bool:
        """Asks for small parts, once. True while they are awaited."""
        exam = self._exam
        if asked := self._has(trial, Purpose.SPLIT):
            return exam.waiting and not all(map(exam.tells, asked))
        if not exam.may_ask or not unproven or purpose_of(trial) is Purpose.AT_SCALE:
            return False
        if len(unproven) <= _ONE_BY_ONE and self._culprits.pair_each(unproven, trial):
            return True
        if len(trial.nodes) < 3:
            return False
        for part in parts.small_parts(trial.nodes, trial.named, equal=not trial.broke):
            exam.planner.ask(part, Purpose.SPLIT, trial, parent=trial.case)
        return True

    def _cross_leaves(self, trial: Trial) -> bool:
        """Small parts mostly lie within a leaf, and so miss a bad uplink."""
        exam = self._exam
        pairs = list(parts.across_leaves(trial.nodes, exam.fleet.leaf))
        if len(trial.nodes) < 3 or not exam.may_ask or self._has(trial, Purpose.TOGETHER):
            return False
        pairs = [pair for pair in pairs if exam.may_pair(*pair)]
        for pair in pairs:
            exam.planner.ask(pair, Purpose.TOGETHER, trial, parent=trial.case)
        return bool(pairs)

    def _scale(self, trial: Trial, unproven: list[str]) -> bool:
        """Asks for large parts, for a fault that small ones do not show. True if it did."""
        exam = self._exam
        if not exam.may_ask or len(trial.nodes) < 3:
            return False
        if purpose_of(trial) is not Purpose.AT_SCALE and self._cross_leaves(trial):
            return True
        tried = {each.nodes for each in self._has(trial, Purpose.AT_SCALE)}
        pieces = parts.cut(unproven, _PADDED_PARTS) if unproven else []
        padded = [(self._culprits.padded(piece, len(trial.nodes)), piece) for piece in pieces]
        steps = [[(nodes, piece) for nodes, piece in padded if nodes]]
        if any(about(each) for each in self._has(trial, Purpose.AT_SCALE)) or not unproven:
            return False
        for larger in (parts.halves(trial.nodes), parts.all_but_a_quarter(trial.nodes)):
            steps.append(
                [(part, []) for part in larger if len(part) > 1 and tuple(part) not in tried]
            )
        for nodes, piece in next(filter(None, steps), []):
            exam.planner.ask(nodes, Purpose.AT_SCALE, trial, tuple(piece), trial.case)
        return any(steps)

    def _run_without_culprits(self, root: Trial) -> None:
        """That shows any further culprit, and gives the others a trial at full size."""
        exam = self._exam
        crossed = exam.blamed_switches & exam.fleet.crossed(root.nodes)
        left_out = set(self._culprits.held).union(*(exam.fleet.switches[s] for s in crossed))
        rest = [node for node in root.nodes if node not in left_out]
        if len(rest) == len(root.nodes) or not rest or self._has(root, Purpose.WITHOUT):
            return
        nodes = rest if crossed else self._culprits.padded(rest, len(root.nodes)) or rest
        if len(nodes) > 1:
            exam.planner.ask(nodes, Purpose.WITHOUT, root, parent=root.case)

    def _let_off(self, root: Trial) -> None:
        exam, trials = self._exam, self._same_nodes[root.nodes]
        runs = [trial for trial in trials if exam.tells(trial)]
        if not root.broke:
            wrongs.note_hiccup(exam, root.nodes, exam.weigh(trials))
        elif not wrongs.blame_named(exam, root, runs):
            wrongs.note_failure(exam, root, len(runs))

    def _add_groups_to_switches(self) -> None:
        exam = self._exam
        for place, found in enumerate(exam.findings):
            names = {found.name} if found.name in exam.blamed_switches else exam.blamed_switches
            spoiled = [t for t in exam.off if names & exam.fleet.crossed(t.nodes)]
            cases = dict.fromkeys([*(trial.case for trial in spoiled), *found.cases])
            exam.findings[place] = replace(found, cases=tuple(cases))

    def _report_culprits(self, roots: Sequence[Trial]) -> None:
        exam, held = self._exam, self._culprits.held
        steady = {(node, 0): weight for node, weight in held.items() if weight.confirmed}
        grouped: set[str] = set()
        settled = True
        if len(held) >= _MANY_CULPRITS and not exam.fleet.switches:
            grouped, settled = groups.examine(exam, steady, busy=any(w.more for w in held.values()))
        for node, weight in held.items():
            if node in grouped:
                continue
            if not weight.symptom:
                wrongs.leave_pending(exam, [node])
                continue
            spoiled = [trial for trial in exam.off if node in trial.nodes]
            without = [t for r in roots if node in r.nodes for t in self._has(r, Purpose.WITHOUT)]
            at_scale = (
                min(len(trial.nodes) for trial in spoiled) > self._culprits.fine_up_to[node] > 0
            )
            found = replace(
                wrongs.node_finding(exam, node, weight),
                confirmed=weight.confirmed and settled,
                cases=tuple(trial.case for trial in spoiled),
                named=any(node in trial.named for trial in spoiled),
                fine_without=any(trial in exam.fine for trial in without),
                scope=Scope.AT_SCALE if at_scale else Scope.ALWAYS,
                fine_up_to=self._culprits.fine_up_to[node] if at_scale else 0,
            )
            exam.findings.append(found)

    def _report_group(self, root: Trial, dead_ends: list[tuple[Trial, Weight]]) -> None:
        """Names the fewest nodes that every group which was off had in it."""
        exam = self._exam
        trial, weight = min(dead_ends, key=lambda end: len(end[0].nodes))
        family = [t for t in exam.off if t is root or (t.ticket and t.ticket.case == root.case)]
        nodes = list(about(trial)) or self._culprits.unproven(trial) or list(trial.nodes)
        if not all(set(nodes) <= set(each.nodes) for each in family):
            nodes = list(root.nodes)
        if not weight.symptom:
            wrongs.leave_pending(exam, nodes)
            return
        if not exam.retests and root.broke:
            wrongs.blame_named(exam, root, [root])
        nodes.sort(key=hostlist.natural)
        kind, name = Kind.GROUP, hostlist.fold(nodes)
        found = wrongs.finding(exam, kind, name, nodes, weight)
        if len(nodes) == 2 and not self._culprits.unproven(trial):
            kind, name = Kind.LINK, ",".join(nodes)
        elif found.basis is Basis.HISTORY and len(nodes) == len(exam.fleet.kind):
            kind, name = Kind.MACHINE, exam.fleet.sweep.cluster or "machine"
        smaller = [len(t.nodes) for t in exam.fine if t.ticket and t.ticket.case == root.case]
        fine_up_to = max((size for size in smaller if size < len(trial.nodes)), default=0)
        found = replace(found, kind=kind, name=name, cases=tuple(each.case for each in family))
        if fine_up_to and kind is Kind.GROUP:
            found = replace(found, scope=Scope.AT_SCALE, fine_up_to=fine_up_to)
        exam.findings.append(found)
