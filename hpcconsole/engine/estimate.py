"""About how long a check takes on idle nodes that are sound."""

from collections import defaultdict
from math import ceil
from typing import NamedTuple

from hpcconsole.base.each import PAIR
from hpcconsole.catalog.levels import Phase, fewest_nodes
from hpcconsole.engine.placing import Part

_START_OF_A_PHASE = 10  # seconds for the scheduler, and for judging the one before
_START_OF_A_CASE = 3
_SHARE_OF_THE_LIMIT = 1 / 40  # limits are generous
_WITH_RETESTS = 1.3


class Estimate(NamedTuple):
    seconds: int
    node_hours: float


def estimate(parts: list[Part], nodes: int, rounds: int) -> Estimate:
    """The nodes are counted as held from the first phase to the last."""
    by_node: dict[Phase, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for part in parts:
        usable = [node.name for node in part.nodes if not node.unusable]
        seconds = _seconds_of(part) * _turns(part, len(usable), rounds)
        for name in usable:
            by_node[part.phase][name] += seconds
    seconds = _WITH_RETESTS * sum(_START_OF_A_PHASE + max(own.values()) for own in by_node.values())
    return Estimate(round(seconds), nodes * seconds / 3600)


def repeated(once: Estimate, repeat: int, duration: int) -> Estimate:
    """For a burn-in, whose last round runs to its end."""
    limits = [repeat, ceil(duration / max(once.seconds, 1))]
    rounds = min(filter(None, limits), default=1)
    return Estimate(once.seconds * rounds, once.node_hours * rounds)


def _seconds_of(part: Part) -> float:
    case = part.case
    limit = sum(program.resources.time for program in case.spec.programs)
    asked = case.test.variables(case.params).get("seconds", "")
    if asked.isdecimal() and int(asked):
        return _START_OF_A_CASE + min(int(asked), limit)
    return _START_OF_A_CASE + limit * _SHARE_OF_THE_LIMIT


def _turns(part: Part, nodes: int, rounds: int) -> int:
    """How many of its cases run one after another."""
    if not part.each:
        return 1
    at_once = max(1, nodes // fewest_nodes(part.each))
    waves = ceil(at_once / (part.case.spec.max_parallel or at_once))
    return waves * (min(rounds, max(2, nodes - 1)) if part.each == PAIR else 1)
