"""Known-good partners for a node in question."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice

from hpcconsole.diagnosis.examination import Examination

_LOOKED_AT = 40
_ENOUGH_DIFFERENT = 3


class _Pool:
    """Nodes that are offered in turn, so that retests spread over them."""

    def __init__(self) -> None:
        self.nodes: list[str] = []
        self._turn = 0

    def offer(self) -> Iterator[str]:
        for _ in self.nodes:
            self._turn += 1
            yield self.nodes[self._turn % len(self.nodes)]


class Partners:
    def __init__(self, exam: Examination, sound: Iterable[str]) -> None:
        self._exam = exam
        self._by_kind: dict[tuple[str, int | None], _Pool] = defaultdict(_Pool)
        self._by_leaf: dict[str | None, _Pool] = defaultdict(_Pool)
        self._uses: Counter[str] = Counter()
        self._spared = self._nodes_of_a_control()
        fleet, kind = exam.fleet, exam.scores.peers.kind
        for node in sound:
            self._by_kind[fleet.fabric(node, 2), kind.get(node)].nodes.append(node)
            self._by_leaf[fleet.leaf.get(node)].nodes.append(node)

    def _nodes_of_a_control(self) -> Collection[str]:
        """In a small fleet, partners would otherwise use up every node."""
        pair = next((trial.nodes for trial in self._exam.off if len(trial.nodes) == 2), None)
        return next(self._exam.controls_for(pair), ()) if pair else ()

    def choose(
        self,
        node: str,
        like: str,
        had: list[str],
        outside: Collection[str] = (),
        *,
        failed: bool = False,
    ) -> str | None:
        """One of the same kind as `like`, and new to the node if possible. It is added to `had`.

        It is from the node's own leaf, so that no uplink is in the way, unless it is to be from
        `outside` some nodes. After a pair that `failed` no figures are compared, so a new partner
        of another kind is better than the same one again, if the two kinds work together.
        """
        exam = self._exam
        kind, leaf = exam.scores.peers.kind, exam.fleet.leaf
        needs_new = len(set(had)) < _ENOUGH_DIFFERENT
        drawbacks: dict[str, tuple[int, ...]] = {}
        for partner in self._offered(node, kind.get(like), outside):
            unlike = kind.get(partner) != kind.get(like)
            drawbacks[partner] = (
                unlike and not (failed and self.did_well_together(node, partner)),
                partner in exam.unavailable,
                needs_new and partner in had,
                unlike,
                leaf.get(partner) != leaf.get(node) and not outside,
                partner in self._spared,
                had.count(partner),
                self._uses[partner],
                partner in exam.tainted,
            )
            if not any(drawbacks[partner]):
                break
        chosen = min(drawbacks, key=drawbacks.__getitem__, default=None)
        if chosen:
            self._uses[chosen] += 1
            had.append(chosen)
        return chosen

    def did_well_together(self, one: str, other: str) -> bool:
        """Whether any nodes of these two's kinds did."""
        return self._kinds(one, other) in self._working_kinds

    def _kinds(self, *nodes: str) -> frozenset[int | None]:
        return frozenset(map(self._exam.scores.peers.kind.get, nodes))

    @cached_property
    def _working_kinds(self) -> set[frozenset[int | None]]:
        return {self._kinds(*trial.nodes) for trial in self._exam.fine}

    def _offered(self, node: str, kind: int | None, outside: Collection[str]) -> Iterator[str]:
        exam = self._exam
        fabric, leaf = exam.fleet.fabric(node, 2), exam.fleet.leaf.get(node)
        pools = [self._by_leaf[leaf]] if leaf and not outside else []
        keys = sorted((k for k in self._by_kind if k[0] == fabric), key=lambda k: k[1] != kind)
        pools += [self._by_kind[key] for key in keys]

        def is_fit(partner: str) -> bool:
            if partner == node or not exam.may_pair(node, partner):
                return False
            if outside or not exam.blamed_switches:
                return partner not in outside
            return not exam.blamed_switches & exam.fleet.crossed((node, partner))

        return chain.from_iterable(islice(filter(is_fit, p.offer()), _LOOKED_AT) for p in pools)


def seated(node: str, seat: int, partner: str) -> tuple[str, str]:
    return (node, partner) if seat == 0 else (partner, node)
