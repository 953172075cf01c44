"""In a test of groups: which nodes have done well at what size, and the trial of single nodes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.examination import Examination, about
from hpcconsole.diagnosis.experiments import Purpose
from hpcconsole.diagnosis.rules import wrongs
from hpcconsole.diagnosis.rules.partners import Partners
from hpcconsole.diagnosis.weighing import Weight

_MOST_TRIES_OF_A_FAILURE = 4


class Culprits:
    def __init__(self, exam: Examination) -> None:
        self._exam = exam
        self.fine_up_to: dict[str, int] = defaultdict(int)
        """The largest group in which each node has done well."""
        for trial in exam.fine:
            for node in trial.nodes:
                self.fine_up_to[node] = max(self.fine_up_to[node], len(trial.nodes))
        self._about: dict[str, list[Trial]] = defaultdict(list)
        for trial in exam.retests:
            if len(about(trial)) == 1:
                self._about[about(trial)[0]].append(trial)
        self.held: dict[str, Weight] = {}
        """The nodes that are culprits, or may yet turn out so."""
        self._weighed: set[str] = set()
        self._turn = 0

    def unproven(self, trial: Trial) -> list[str]:
        """Its nodes that have not done well in a group of its size."""
        nodes = about(trial) or trial.nodes
        return [node for node in nodes if self.fine_up_to[node] < len(trial.nodes)]

    @cached_property
    def _sound(self) -> list[str]:
        doubted = {about(trial)[0] for trial in self._exam.off if len(about(trial)) == 1}
        return [n for n in self._exam.fleet.kind if self.fine_up_to[n] and n not in doubted]

    @cached_property
    def _partners(self) -> Partners:
        return Partners(self._exam, self._sound)

    def pair_each(self, nodes: Sequence[str], parent: Trial) -> bool:
        """Asks for each node with a known-good one. False if there are none."""
        partners = [self._partners.choose(node, node, []) for node in nodes]
        if not all(partners):
            return False
        for node, partner in zip(nodes, filter(None, partners), strict=True):
            self._exam.planner.ask((node, partner), Purpose.SPLIT, parent, (node,), parent.case)
        return True

    def padded(self, nodes: Sequence[str], size: int) -> list[str]:
        """Made up to the size with nodes that did well at that size. Empty if too few did."""
        exam, own = self._exam, set(nodes)
        fabric, kind = exam.fleet.fabric(nodes[0], size), exam.scores.peers.kind
        partition = min(exam.partitions.holding(*nodes), default=None)
        turn = self._turn % max(1, len(self._sound))
        offered = (
            (place, node)
            for place, node in enumerate(self._sound[turn:] + self._sound[:turn], turn + 1)
            if self.fine_up_to[node] >= size
            and node not in own
            and node not in exam.unavailable
            and kind.get(node) == kind.get(nodes[0])
            and exam.fleet.fabric(node, size) == fabric
            and partition in exam.partitions.holding(node)
        )
        padding = list(islice(offered, size - len(nodes)))
        if len(nodes) + len(padding) < size:
            return []
        self._turn = padding[-1][0] if padding else turn
        return [*nodes, *(node for _, node in padding)]

    def weigh(self, node: str, trial: Trial) -> bool:
        """Tries a node that was off among known-good ones. False if that clears it."""
        if node not in self._weighed:
            self._weighed.add(node)
            size = len(trial.nodes)
            own = [each for each in self._about[node] if len(each.nodes) == size]
            trials = list(dict.fromkeys([trial, *own]))
            weight = self._weigh_failures(trials) or self._exam.weigh(trials)
            had = [other for each in trials for other in each.nodes if other != node]
            for _ in range(weight.more):
                partner = self._partners.choose(node, node, had) if size == 2 else None
                nodes = [node, partner] if partner else self.padded([node], size) or trial.nodes
                self._exam.planner.ask(nodes, Purpose.SUSPECT, trial, (node,), trial.case)
            if not weight.cleared:
                self.held[node] = weight
        return node in self.held

    def _weigh_failures(self, trials: list[Trial]) -> Weight | None:
        """Twice is a culprit. Once, among all the parts that were run, may be chance."""
        exam = self._exam
        runs = [trial for trial in trials if exam.tells(trial)]
        if not (failures := [trial for trial in runs if trial.broke]):
            return None
        if len(failures) > 1:
            return wrongs.failures_of(runs, failures, confirmed=True)
        weight = wrongs.failures_of(runs, failures, confirmed=False)
        if len(runs) < _MOST_TRIES_OF_A_FAILURE and exam.may_add_to(trials):
            return replace(
                weight, more=1 if len(runs) == 1 else _MOST_TRIES_OF_A_FAILURE - len(runs)
            )
        return weight if len(runs) == 1 else None
