"""A test that runs on pairs. Each end is judged in each seat, by its pairs with sound partners."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from statistics import median

from msgspec.structs import replace

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, about, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.results import Kind, NodeVerdict, Scope, Standing, Why
from hpcconsole.diagnosis.rules import groups, links, switches, wrongs
from hpcconsole.diagnosis.rules.devices import node_or_devices
from hpcconsole.diagnosis.rules.islands import islands
from hpcconsole.diagnosis.rules.partners import Partners, seated
from hpcconsole.diagnosis.weighing import RETESTS, Weight

End = tuple[str, int]
"""A node and its seat: 0 is first."""
_NOT_ABOUT_NODES = (Purpose.TOGETHER, Purpose.REPEAT, Purpose.CONTROL)


def examine(exam: Examination) -> None:
    explained = switches.examine(exam, [trial for trial in exam.trials if len(trial.nodes) == 2])
    ends = _Ends(exam, explained)
    weights = {end: ends.weigh(end) for end in ends.in_question()}
    held = {end: weight for end, weight in weights.items() if not weight.cleared}
    steady = {end: weight for end, weight in held.items() if weight.confirmed}
    grouped: set[str] = set()
    settled = True
    if not exam.fleet.switches:
        grouped, settled = groups.examine(exam, steady, busy=any(w.more for w in held.values()))
    left = {end: weight for end, weight in held.items() if end[0] not in grouped}
    _report(exam, ends, left, settled=settled)
    accused = grouped | {node for (node, _), weight in held.items() if weight.symptom}
    unexplained = [
        trial
        for trial in ends.off
        if purpose_of(trial) in (None, Purpose.SURVEY)
        and accused.isdisjoint(trial.nodes)
        and not any(_accounts_for(exam, weights.get(end), trial) for end in _ends_of(trial))
    ]
    links.examine(exam, unexplained)
    _add_spoiled_pairs(exam)
    ends.cover(grouped | {node for node, _ in held})


def _add_spoiled_pairs(exam: Examination) -> None:
    """A pair of two accused nodes is no evidence against either, and still no pass."""
    spoiled = defaultdict(list)
    for trial in exam.off:
        for node in trial.nodes:
            spoiled[node].append(trial.case)
    for place, found in enumerate(exam.findings):
        if found.kind is not Kind.LINK:
            cases = [*found.cases, *(case for node in found.nodes for case in spoiled[node])]
            exam.findings[place] = replace(found, cases=tuple(dict.fromkeys(cases)))


def _accounts_for(exam: Examination, weight: Weight | None, pair: Trial) -> bool:
    """Whether an end is still in question, or is nearly as slow with others, if under the limit."""
    if not weight or not weight.cleared:
        return bool(weight)
    if pair.broke or weight.figure is None:
        return False
    scores = exam.scores
    others = [
        scores.scores[scores.row[r], weight.figure] for r in weight.runs if r.nodes != pair.nodes
    ]
    own = scores.scores[scores.row[pair]]
    return bool(others and median(others) > 0.5 and not (own > 1.5).any())


def _ends_of(trial: Trial) -> tuple[End, End]:
    return (trial.nodes[0], 0), (trial.nodes[1], 1)


class _Ends:
    def __init__(self, exam: Examination, explained: set[Trial]) -> None:
        self._exam = exam
        self._trials = [t for t in exam.trials if len(t.nodes) == 2 and t not in explained]
        self.off = [
            t for t in exam.off if t not in explained and purpose_of(t) not in _NOT_ABOUT_NODES
        ]
        self._fine = [t for t in exam.fine if purpose_of(t) is not Purpose.TOGETHER]

    @cached_property
    def _trials_of(self) -> dict[str, list[Trial]]:
        """Only for the nodes that may be in question."""
        exam, found = self._exam, defaultdict(list)
        wanted = exam.tainted.union(exam.watched)
        for trial in self._trials:
            for node in trial.nodes:
                if node in wanted and purpose_of(trial) not in _NOT_ABOUT_NODES:
                    found[node].append(trial)
        return found

    @cached_property
    def _mainland(self) -> set[str]:
        """The nodes whose fine pairs count. Those behind a slow uplink do well only together."""
        found: set[str] = set()
        if self._exam.fleet.switches or not self.off:
            return {node for trial in self._fine for node in trial.nodes}
        kinds = set()
        for island in islands(trial.nodes for trial in self._fine):
            kind = (
                self._exam.scores.peers.kind.get(island[0]),
                self._exam.fleet.fabric(island[0], 2),
            )
            leads = kind not in kinds and not self._is_cut_off(set(island), found)
            if leads or self._exam.tainted.isdisjoint(island):
                found.update(island)
            kinds.add(kind)
        return found

    def _is_cut_off(self, island: set[str], mainland: set[str]) -> bool:
        """Whether it met the mainland and was off. A kind of its own need never have met it."""
        pairs = (trial.nodes for trial in self.off)
        return any(not island.isdisjoint(pair) and not mainland.isdisjoint(pair) for pair in pairs)

    @cached_property
    def _vouched(self) -> set[End]:
        fine = (trial.nodes for trial in self._fine if trial.nodes[0] in self._mainland)
        return {end for first, second in fine for end in ((first, 0), (second, 1))}

    @cached_property
    def _partners(self) -> list[Partners]:
        """For a node in each seat. Its partner has done well in the other, if any node has."""
        exam, found = self._exam, []
        accused = {node for node, _ in self._blamed}
        sound = [n for n in exam.fleet.kind if n in self._mainland and n not in exam.watched]
        for seat in (1, 0):
            fit = [node for node in sound if (node, seat) in self._vouched]
            best = [node for node in fit if node not in accused]
            enough = (pool for pool, fewest in ((best, 3), (fit, 2)) if len(pool) >= fewest)
            found.append(Partners(exam, next(enough, sound)))
        return found

    @cached_property
    def _blamed(self) -> dict[End, list[Trial]]:
        """Each pair that was off, under the end or ends that may be its cause."""
        found: dict[End, list[Trial]] = defaultdict(list)
        between_sound_ends = defaultdict(list)
        for trial in self.off:
            ends = [end for end in _ends_of(trial) if end[0] in (about(trial) or trial.nodes)]
            likely = self._likeliest([end for end in ends if end not in self._vouched])
            for end in ends if len(ends) == 1 else likely:
                found[end].append(trial)
            if not likely:
                for end in ends:
                    between_sound_ends[end[0]].append((end, trial))
        # One such pair may be a link. Several of one node are a node that is off now and then.
        for own in between_sound_ends.values():
            if len({frozenset(trial.nodes) for _, trial in own}) > 1:
                for end, trial in own:
                    if trial not in found[end]:
                        found[end].append(trial)
        return dict(found)

    def _likeliest(self, ends: list[End]) -> list[End]:
        """An end that is fine but for this pair is not questioned beside one that is often off."""
        off = [sum(trial in self._exam.off for trial in self._trials_of[n]) for n, _ in ends]
        if len(ends) < 2 or max(off) < 2:
            return ends
        spared = [c == 1 and n in self._mainland for (n, _), c in zip(ends, off, strict=True)]
        return [end for end, is_spared in zip(ends, spared, strict=True) if not is_spared]

    def in_question(self) -> list[End]:
        watched = [(node, seat) for node in sorted(self._exam.watched) for seat in (0, 1)]
        return list(dict.fromkeys([*self._blamed, *(e for e in watched if self._runs_of(e))]))

    def _runs_of(self, end: End) -> list[Trial]:
        """Its own retests, and its other pairs in that seat unless the partner may be the cause."""
        node, seat = end
        found = []
        for trial in self._trials_of[node]:
            if trial.nodes[seat] != node or node not in (about(trial) or trial.nodes):
                continue
            partner = trial.nodes[1 - seat], 1 - seat
            fair = partner in self._vouched or about(trial) == (node,)
            if fair or (trial in self._exam.off and self._blamed_alone(trial, end, partner)):
                found.append(trial)
        return found

    def _blamed_alone(self, trial: Trial, end: End, partner: End) -> bool:
        return trial in self._blamed.get(end, ()) and trial not in self._blamed.get(partner, ())

    def weigh(self, end: End) -> Weight:
        """Also asks for the retests that it takes."""
        exam, (node, seat) = self._exam, end
        runs = self._runs_of(end)
        origin = (self._blamed.get(end) or runs)[0]
        had = [trial.nodes[1 - seat] for trial in runs]
        had.append(like := origin.nodes[1 - seat])
        if not self._is_a_fair_kind(like, node):
            like = node
        weight = self._weigh_failures(node, runs) or exam.weigh(runs)
        if not any(map(exam.tells, runs)) and not weight.more:
            return self._undecided(end)
        for _ in range(weight.more):
            partner = self._partners[seat].choose(node, like, had, failed=origin.broke)
            if not partner:
                return self._undecided(end)
            exam.planner.ask(seated(node, seat, partner), Purpose.SUSPECT, origin, (node,))
        if weight.confirmed and len({trial.nodes for trial in weight.shown}) < 2:
            return replace(weight, confirmed=False)  # with one partner, it may be the link
        return weight

    def _is_a_fair_kind(self, partner: str, node: str) -> bool:
        """A rarer kind that never did well with the node's may be the cause as a whole."""
        kind = self._exam.scores.peers.kind
        own, other = kind.get(node), kind.get(partner)
        is_rarer = self._kind_sizes[other] < self._kind_sizes[own]
        return not is_rarer or self._partners[0].did_well_together(node, partner)

    @cached_property
    def _kind_sizes(self) -> Counter[int | None]:
        return Counter(self._exam.scores.peers.kind.values())

    def _undecided(self, end: End) -> Weight:
        """Where no partner can tell the ends of its pairs apart. One pair is left to the links."""
        blamed = self._blamed.get(end, [])
        if len({frozenset(trial.nodes) for trial in blamed}) < 2:
            return Weight(())
        if failures := [trial for trial in blamed if trial.broke]:
            return wrongs.failures_of(blamed, failures, confirmed=False)
        return replace(self._exam.weigh(blamed), more=0, confirmed=False)

    def _weigh_failures(self, node: str, trials: Sequence[Trial]) -> Weight | None:
        """It is the node's fault if it failed with two sound partners, in whichever seat."""
        exam = self._exam
        runs = [trial for trial in trials if exam.tells(trial)]
        if not (failures := [trial for trial in runs if trial.broke]):
            return None
        retests = sum(about(trial) == (node,) for trial in runs)
        more = max(0, RETESTS - retests) if exam.may_add_to(trials) else 0
        both_seats = [*self._runs_of((node, 0)), *self._runs_of((node, 1))]
        own = [t for t in both_seats if t.broke and t in exam.off and t not in exam.crowd]
        guilty = len({frozenset(trial.nodes) for trial in own}) > 1
        if not guilty and not more and len(failures) < len(runs):
            return None
        return replace(wrongs.failures_of(runs, failures, confirmed=guilty and not more), more=more)

    def does_well(self, end: End, figure: int | None) -> bool:
        scores = self._exam.scores
        node, seat = end
        fine = [t for t in self._trials_of[node] if t.nodes[seat] == node and t in self._exam.fine]
        return any(figure is None or scores.scores[scores.row[t], figure] < 0.4 for t in fine)

    def cover(self, accused: set[str]) -> None:
        """A node has to have done well as the first of a pair, and as the second if it was one."""
        exam = self._exam
        done = [{trial.nodes[seat] for trial in self._fine} for seat in (0, 1)]
        accused = accused | {n for f in exam.findings if f.kind in switches.KINDS for n in f.nodes}
        wanting: dict[End, Trial] = {}
        for trial in exam.originals:
            first, second = trial.nodes[0], trial.nodes[-1]
            if first in done[0] and second in done[0] and second in done[1]:
                continue
            for end in ((first, 0), (second, 0), (second, 1)):
                if trial.ran and end[0] not in done[end[1]] and end[0] not in accused:
                    wanting.setdefault(end, trial)
        tried = defaultdict(list)
        for trial in exam.retests:
            if len(about(trial)) == 1:
                tried[about(trial)[0], trial.nodes.index(about(trial)[0])].append(trial)
        for end, origin in wanting.items():
            self._cover(end, origin, tried[end], as_first=end[0] in done[0])

    def _cover(self, end: End, origin: Trial, tried: list[Trial], *, as_first: bool) -> None:
        exam, (node, seat) = self._exam, end
        had = [name for trial in [origin, *tried] for name in trial.nodes if name != node]
        may_ask = exam.may_ask and len(tried) < RETESTS
        if may_ask and (partner := self._partners[seat].choose(node, had[0], had)):
            exam.planner.ask(seated(node, seat, partner), Purpose.COVER, origin, (node,))
            wrongs.leave_pending(exam, [node])
        elif not as_first and not self._was_in_line(end, tried):
            unfair = Standing(NodeVerdict.UNTESTED, Why.NO_FAIR_TRIAL, test=exam.test)
            exam.doubts.setdefault(node, unfair)

    def _was_in_line(self, end: End, retests: list[Trial]) -> bool:
        """A node just under the limit is doubted in every pair, and cleared by their sum."""
        passed = [trial for trial in retests if trial in self._exam.off and not trial.broke]
        return len(passed) >= RETESTS and end in self._blamed


def _report(exam: Examination, ends: _Ends, held: dict[End, Weight], *, settled: bool) -> None:
    by_node: dict[str, dict[int, Weight]] = defaultdict(dict)
    for (node, seat), weight in held.items():
        by_node[node][seat] = weight
    for node, seats in by_node.items():
        wrong = {seat: weight for seat, weight in seats.items() if weight.symptom}
        if not wrong:
            wrongs.leave_pending(exam, [node])
            continue
        seat = max(wrong, key=lambda seat: wrong[seat].confirmed)
        weight = wrong[seat]
        scope = Scope.ALWAYS
        other = wrong.get(1 - seat)
        if other and (other.symptom, other.figure) == (weight.symptom, weight.figure):
            weight = replace(
                weight, runs=[*weight.runs, *other.runs], shown=[*weight.shown, *other.shown]
            )
        elif not other and ends.does_well((node, 1 - seat), weight.figure):
            scope = Scope.AS_FIRST if seat == 0 else Scope.AS_SECOND
        weight = replace(weight, confirmed=weight.confirmed and settled)
        found = node_or_devices(exam, node, weight)
        exam.findings += [replace(each, scope=scope) for each in found]
