"""With no topology: nodes that are off with all others, but fine with each other, are one group."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from msgspec.structs import replace

from hpcconsole.base import hostlist
from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.results import Kind, Scope
from hpcconsole.diagnosis.rules import wrongs
from hpcconsole.diagnosis.rules.islands import islands
from hpcconsole.diagnosis.rules.partners import seated
from hpcconsole.diagnosis.rules.switches import weigh_together
from hpcconsole.diagnosis.weighing import Weight

_MOST_TRIES = 3  # rounds
_FEW = 6
_CLEARLY_FINE = 0.45
_OTHERS_A_ROUND = 3


def examine(
    exam: Examination, accused: Mapping[tuple[str, int], Weight], *, busy: bool
) -> tuple[set[str], bool]:
    """Returns the nodes of the groups, and whether the others have been shown to be in none.

    `accused` has the nodes that are steadily off, with their seats. While others are still being
    retested it is `busy`, and waits for those.
    """
    seat_of = dict(sorted(accused, reverse=True))
    if len(seat_of) < 2:
        return set(), not busy
    together = [
        pair
        for pair in exam.trials
        if len(pair.nodes) == 2
        and all(node in seat_of for node in pair.nodes)
        and any((node, seat) in accused for seat, node in enumerate(pair.nodes))
    ]
    better = {pair for pair in together if _is_far_better(exam, pair, accused)}
    joins = [p.nodes for p in together if p in better or _is_clearly_fine(exam, p, accused)]
    found = islands(joins, sorted(seat_of, key=hostlist.natural))
    origin = next(iter(accused.values())).shown[0]
    settled = not busy and not exam.waiting and not _ask(exam, found, seat_of, origin)
    grouped: set[str] = set()
    for island in found:
        if grouped.isdisjoint(island) and _do_well_together(exam, set(island), together, better):
            grouped |= _report(exam, island, seat_of, confirmed=settled)
    return grouped, settled


def _is_clearly_fine(
    exam: Examination, pair: Trial, accused: Mapping[tuple[str, int], Weight]
) -> bool:
    """Nodes that are only just slow would often pass the screen together, by luck."""
    if pair not in exam.fine:
        return False
    weights = (accused.get((node, seat)) for seat, node in enumerate(pair.nodes))
    figures = [weight.figure for weight in weights if weight and weight.figure is not None]
    return not (exam.scores.scores[exam.scores.row[pair], figures] > _CLEARLY_FINE).any()


def _is_far_better(
    exam: Examination, pair: Trial, accused: Mapping[tuple[str, int], Weight]
) -> bool:
    """Than its nodes are with others. Beside a large loss, a little noise does not matter."""
    scores = exam.scores

    def loss(trial: Trial, figure: int) -> float:
        return float(scores.scores[scores.row[trial], figure]) * scores.limit(trial, figure)

    weights = (accused.get((node, seat)) for seat, node in enumerate(pair.nodes))
    return pair in scores.row and all(
        weight.figure is not None
        and loss(pair, weight.figure) < min(loss(run, weight.figure) for run in weight.shown) / 8
        for weight in weights
        if weight
    )


def _do_well_together(
    exam: Examination, nodes: set[str], pairs: list[Trial], better: set[Trial]
) -> bool:
    """As a rule, that is: two slow nodes may have one lucky run."""
    own = [pair for pair in pairs if nodes.issuperset(pair.nodes)] if len(nodes) > 1 else []
    well = sum(pair in exam.fine or pair in better for pair in own)
    return well > sum(pair in exam.off and pair not in better for pair in own)


def _ask(exam: Examination, found: list[list[str]], seat_of: dict[str, int], origin: Trial) -> bool:
    tried = [trial for trial in exam.retests if purpose_of(trial) is Purpose.TOGETHER]
    rounds = {trial.ticket.round for trial in tried if trial.ticket}
    if not exam.may_ask or len(rounds) >= _MOST_TRIES:
        return False
    island_of = {node: place for place, island in enumerate(found) for node in island}
    met = Counter(frozenset(island_of.get(node) for node in trial.nodes) for trial in tried)
    if not rounds:
        offered = _neighbours(seat_of)
    elif len(found[0]) > 1 or len(found) <= _FEW:
        twos = ((island[0], island[1]) for island in found if len(island) == 2)
        # Many nodes are tried against a group only once there is more to it than one pair.
        worthwhile = len(found[0]) > 2 or len(found) <= 2 * _FEW
        offered = chain(twos, _with_the_largest(found, met) if worthwhile else ())
    else:
        return False
    asked: set[frozenset[int]] = set()
    for node, other in offered:
        meeting = frozenset((island_of[node], island_of[other]))
        # One run may be a hiccup, or luck.
        wanted = 2 if len(found[island_of[other]]) > 1 else 1
        new = meeting not in asked and met[meeting] < wanted and node != other
        if new and (rounds or len(meeting) == 2) and _comparable(exam, node, other):
            asked.add(meeting)
            pair = seated(node, seat_of[node], other)
            exam.planner.ask(pair, Purpose.TOGETHER, origin, pair)
    return bool(asked)


def _comparable(exam: Examination, one: str, other: str) -> bool:
    """Unlike nodes together have no peers, and so would always seem to do well."""
    kind = exam.scores.peers.kind
    return kind.get(one) == kind.get(other) and exam.may_pair(one, other)


def _neighbours(seat_of: dict[str, int]) -> Iterator[tuple[str, str]]:
    """Nodes with neighbouring names mostly share a switch."""
    nodes = sorted(seat_of, key=hostlist.natural)
    return zip(nodes, nodes[1:] + nodes[:1], strict=True)


def _with_the_largest(
    found: list[list[str]], met: Counter[frozenset[int | None]]
) -> Iterator[tuple[str, str]]:
    turns: Counter[int] = Counter()
    for place, island in enumerate(found):
        new = [
            each
            for each in range(min(place, 12))
            if met[frozenset((place, each))] < 1 + (len(found[each]) > 1)
        ]
        for other in new[:_OTHERS_A_ROUND]:
            turns.update((place, other))
            yield island[turns[place] % len(island)], found[other][turns[other] % len(found[other])]


def _report(
    exam: Examination, island: list[str], seat_of: dict[str, int], *, confirmed: bool
) -> set[str]:
    members = _with_followers(exam, set(island))
    seats = {seat_of[node] for node in island}
    crossing = [
        t
        for t in exam.trials
        if exam.tells(t) and 0 < len(members.intersection(t.nodes)) < len(t.nodes)
    ]
    crossing = [t for t in crossing if t in exam.off or any(t.nodes[s] in members for s in seats)]
    if not any(trial in exam.off for trial in crossing):
        return set()
    weight = replace(weigh_together(exam, crossing), confirmed=confirmed)
    if not weight.symptom:
        return set()
    nodes = sorted(members, key=hostlist.natural)
    found = wrongs.finding(exam, Kind.GROUP, hostlist.fold(nodes), nodes, weight)
    exam.findings.append(replace(found, scope=Scope.ACROSS))
    return members


def _with_followers(exam: Examination, members: set[str]) -> set[str]:
    """Adds the nodes that did well with the group, and as a rule not with others."""
    pairs_of = defaultdict(list)
    for trial in exam.trials:
        if len(trial.nodes) == 2 and exam.tells(trial):
            for seat, node in enumerate(trial.nodes):
                pairs_of[node].append((trial.nodes[1 - seat], seat, trial in exam.fine))
    waiting = sorted(members)
    for member in waiting:
        for node, _, fine in pairs_of[member]:
            if fine and node not in members and _follows(pairs_of[node], members):
                members.add(node)
                waiting.append(node)
    return members


def _follows(pairs: list[tuple[str, int, bool]], members: set[str]) -> bool:
    """It was never off with a member, and in one seat at least, never fine with anyone else."""
    if any(not fine for partner, _, fine in pairs if partner in members):
        return False
    outside = [(seat, fine) for partner, seat, fine in pairs if partner not in members]
    well_in = {seat for seat, fine in outside if fine}
    return not well_in or any(seat not in well_in for seat, _ in outside)
