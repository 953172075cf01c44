"""More measurements, where there are too few to tell what is usual."""

from collections import Counter
from itertools import combinations, islice

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, about, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.measuring.norms import Norm
from hpcconsole.diagnosis.rules import kin
from hpcconsole.diagnosis.weighing import RETESTS

_SMALL = 4
_MIDDLING = 24
_NEW_PAIRS = 16
_OWN_PAIRS = 2


def ask(exam: Examination) -> bool:
    """True if the verdicts have to wait for a survey."""
    if not exam.may_ask or not exam.scores.table.columns:
        return False
    runs = Counter(t.nodes for t in exam.trials if purpose_of(t) in (None, Purpose.SURVEY))
    asked = exam.width == 2 and _pair_with_their_own_kind(exam, runs)
    for key, norm in exam.scores.norms.items():
        members = [trial for trial in norm.members if not trial.ticket]
        if key.width == 2 and norm.to_survey:
            asked |= _pair_anew(exam, norm, runs)
        elif _too_few(key.width, len(members), norm):
            asked |= _repeat_all(exam, members, runs)
    return asked


def _pair_with_their_own_kind(exam: Examination, runs: Counter[tuple[str, ...]]) -> bool:
    """Is a kind that was slow with other kinds slow by itself, or is it the way between them?"""
    kind = exam.scores.peers.kind
    wanted: dict[tuple[str, str], Trial] = {}
    for each in kin.unexplained(exam):
        origin = exam.scores.norms[each.key].members[0]
        nodes = [node for node in each.nodes if node not in exam.unavailable][:_NEW_PAIRS]
        alike = (
            (one, other)
            for one, other in combinations(nodes, 2)
            if kind[one] == kind[other] and exam.may_pair(one, other)
        )
        for one, other in islice(alike, _OWN_PAIRS):
            wanted[one, other] = wanted[other, one] = origin
    new = [pair for pair in wanted if pair not in runs]
    for pair in new * RETESTS:  # so that one hiccup does not decide
        exam.planner.ask(pair, Purpose.SURVEY, wanted[pair])
    return bool(new)


def _too_few(width: int, members: int, norm: Norm) -> bool:
    if width == 1 and members <= _SMALL:
        return members > 1
    return 2 < members <= _MIDDLING and norm.is_blurred()


def _repeat_all(exam: Examination, members: list[Trial], runs: Counter[tuple[str, ...]]) -> bool:
    """So few cannot show their noise by how they differ, so repeats have to."""
    wanted = 4 if len(members) == 2 else 3
    more = wanted - min(runs[trial.nodes] for trial in members)
    for _ in range(more):
        for trial in members:
            exam.planner.ask(trial.nodes, Purpose.SURVEY, trial)
    return more > 0


def _pair_anew(exam: Examination, norm: Norm, runs: Counter[tuple[str, ...]]) -> bool:
    """Pairs the nodes of the fast pairs with each other: were those short paths, or sound nodes?"""
    if any(purpose_of(trial) is Purpose.SURVEY and about(trial) for trial in exam.retests):
        return False
    fast, peers = norm.to_survey, exam.scores.peers
    offered = (
        (one.nodes[0], other.nodes[1])
        for step in range(1, min(len(fast), _NEW_PAIRS))
        for one, other in zip(fast, fast[step:] + fast[:step], strict=True)
    )
    new = (
        pair
        for pair in offered
        if pair[0] != pair[1]
        and pair not in runs
        and exam.may_pair(*pair)
        and peers.key(pair) == peers.key(fast[0].nodes)
    )
    pairs = dict.fromkeys(islice(new, _NEW_PAIRS))
    for pair in pairs:
        exam.planner.ask(pair, Purpose.SURVEY, fast[0], about=pair)
    return bool(pairs)
