"""More measurements, where there are too few to tell what is usual."""

from collections import Counter
from itertools import islice

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, about, purpose_of
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.measuring.norms import Norm

_SMALL = 4
_MIDDLING = 24
_NEW_PAIRS = 16


def ask(exam: Examination) -> bool:
    """True if the verdicts have to wait for a survey."""
    if not exam.may_ask or not exam.scores.table.columns:
        return False
    runs = Counter(t.nodes for t in exam.trials if purpose_of(t) in (None, Purpose.SURVEY))
    asked = False
    for key, norm in exam.scores.norms.items():
        members = [trial for trial in norm.members if not trial.ticket]
        if key.width == 2 and norm.to_survey:
            asked |= _pair_anew(exam, norm, runs)
        elif _too_few(key.width, len(members), norm):
            asked |= _repeat_all(exam, members, runs)
    return asked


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
        and exam.fleet.fabric(pair[0], 2) == exam.fleet.fabric(pair[1], 2)
        and peers.key(pair) == peers.key(fast[0].nodes)
    )
    pairs = dict.fromkeys(islice(new, _NEW_PAIRS))
    for pair in pairs:
        exam.planner.ask(pair, Purpose.SURVEY, fast[0], about=pair)
    return bool(pairs)
