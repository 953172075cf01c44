"""Known-good partners for a node in question."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import islice

from hpcconsole.diagnosis.examination import Examination

_LOOKED_AT = 40


class Partners:
    def __init__(self, exam: Examination, sound: Iterable[str]) -> None:
        """`sound` has the most trusted first."""
        self._exam = exam
        self._pools: dict[tuple[str, int | None], list[str]] = defaultdict(list)
        self._by_leaf: dict[str | None, list[str]] = defaultdict(list)
        self._turns: Counter[tuple[str, int | None]] = Counter()
        self._uses: Counter[str] = Counter()
        self._spared = self._nodes_of_a_control()
        for node in sound:
            self._pools[exam.fleet.fabric(node, 2), exam.scores.peers.kind.get(node)].append(node)
            self._by_leaf[exam.fleet.leaf.get(node)].append(node)

    def _nodes_of_a_control(self) -> Collection[str]:
        """In a small fleet, partners would otherwise use up every node."""
        pair = next((trial.nodes for trial in self._exam.off if len(trial.nodes) == 2), None)
        return next(self._exam.controls_for(pair), ()) if pair else ()

    def _next_in_turn(
        self, key: tuple[str, int | None], node: str, outside: Collection[str]
    ) -> list[str]:
        pool = self._pools.get(key, [])
        self._turns[key] += 1
        turn = (pool[(self._turns[key] + step) % len(pool)] for step in range(len(pool)))
        return list(islice((n for n in turn if n != node and n not in outside), _LOOKED_AT))

    def choose(
        self, node: str, like: str, had: list[str], outside: Collection[str] = ()
    ) -> str | None:
        """One of the same kind as `like`, and new to the node if possible. It is added to `had`.

        It is from the node's own leaf, so that no uplink is in the way, unless it is to be from
        `outside` some nodes.
        """
        exam = self._exam
        fabric, leaf = exam.fleet.fabric(node, 2), exam.fleet.leaf.get(node)
        kind = exam.scores.peers.kind.get(like)
        key = (fabric, kind)
        offered = self._next_in_turn(key, node, outside)
        if len(offered) < _LOOKED_AT:
            others = (each for each in self._pools if each[0] == fabric and each != key)
            offered += [n for each in others for n in self._next_in_turn(each, node, outside)]
        if leaf and not outside:
            offered += [each for each in self._by_leaf[leaf][:_LOOKED_AT] if each != node]

        if exam.blamed_switches and not outside:
            offered = [
                n for n in offered if not exam.blamed_switches & exam.fleet.crossed((node, n))
            ]

        def drawbacks(partner: str) -> tuple[int, ...]:
            return (
                exam.scores.peers.kind.get(partner) != kind,
                partner in exam.unavailable,
                min(had.count(partner), 1) if len(set(had)) < 3 else 0,
                exam.fleet.leaf.get(partner) != leaf and not outside,
                partner in self._spared,
                had.count(partner),
                self._uses[partner],
                partner in exam.tainted,
            )

        chosen = min(offered, key=drawbacks, default=None)
        if chosen:
            self._uses[chosen] += 1
            had.append(chosen)
        return chosen


def seated(node: str, seat: int, partner: str) -> tuple[str, str]:
    return (node, partner) if seat == 0 else (partner, node)
