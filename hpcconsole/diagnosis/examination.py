"""One test across the machine: its trials as the rules see them, and what they make of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from hpcconsole.diagnosis.evidence import Outcome, Trial
from hpcconsole.diagnosis.experiments import Experiment, Purpose
from hpcconsole.diagnosis.fleet import Fleet
from hpcconsole.diagnosis.measuring.hiccups import Hiccups
from hpcconsole.diagnosis.measuring.peers import PeerKey
from hpcconsole.diagnosis.measuring.scores import Scores
from hpcconsole.diagnosis.partitions import Partitions
from hpcconsole.diagnosis.planner import Nodes, Planner
from hpcconsole.diagnosis.results import Finding, Note, Standing
from hpcconsole.diagnosis.slowdowns import after_a_slowdown
from hpcconsole.diagnosis.weighing import MOST_RUNS, Weight, masked, weigh

MOST_ROUNDS = 12
_CONTROLS_ON_OFFER = 1000
_MOST_LOST = 3  # retests that did not run, before a question is given up


@dataclass(frozen=True)
class Record:
    """The trials of one test."""

    test: str
    trials: Sequence[Trial]
    """Each case by its standing attempt, and the retests that belong to those."""
    baseline: Sequence[Trial] = ()
    next_batch: int = 1
    watched: Collection[str] = ()
    """Nodes that were accused before a rerun."""


class Examination:
    def __init__(
        self, record: Record, fleet: Fleet, void: Collection[Trial], crowd: Collection[Trial]
    ) -> None:
        """`void` trials prove nothing. Those of a `crowd` failed at one moment with many others."""
        self.test, self.trials, self.watched = record.test, record.trials, record.watched
        self.fleet, self.crowd = fleet, crowd
        self.originals = [trial for trial in self.trials if not trial.ticket]
        self.retests = [trial for trial in self.trials if trial.ticket]
        self.width = max(len(trial.nodes) for trial in self.originals)
        self.waiting = any(trial.outcome is Outcome.PENDING for trial in self.retests)
        rounds = {t.ticket.round for t in self.retests if t.ticket}
        allowed = MOST_ROUNDS * max(trial.attempt for trial in self.originals)
        self.may_ask = fleet.sweep.may_retest and (self.waiting or len(rounds) < allowed)
        self.planner = Planner(self.test, record.next_batch, max(rounds, default=0) + 1)
        usable = [trial for trial in self.trials if trial.ran and trial not in void]
        if self.width > 2:
            usable = _at_sizes_that_work(usable)
        passed = [trial for trial in usable if not trial.broke]
        self.baseline = record.baseline
        self.scores = Scores(self.test, passed, record.baseline, fleet, may_ask=self.may_ask)
        self.lacking = self._lacking()
        """Trials without a figure that their like have, and its column."""
        doubted = {passed[row] for row in np.flatnonzero(self.scores.doubted).tolist()}
        if self.width > 2:
            # The parts of a group that failed are run to see which of them fail, not how fast.
            failed = {trial.case for trial in self.originals if trial.broke}
            doubted = {t for t in doubted if not (self.is_a_part(t) and origin_of(t) in failed)}
        self.off = {t: None for t in usable if t.broke or t in doubted}
        self.fine = {t: None for t in passed if t not in doubted and t not in self.lacking}
        self.findings: list[Finding] = []
        self.notes: list[Note] = []
        self.doubts: dict[str, Standing] = {}
        """Why this test does not vouch for a node, where no finding says."""
        self.blamed_switches: set[str] = set()
        self._control_order: dict[PeerKey, list[Nodes]] = {}

    def tells(self, trial: Trial) -> bool:
        return trial in self.off or trial in self.fine

    @cached_property
    def partitions(self) -> Partitions:
        return Partitions(self.fleet.sweep.partitions)

    def may_pair(self, one: str, other: str) -> bool:
        """Whether the scheduler would give one job these two."""
        same_fabric = self.fleet.fabric(one, 2) == self.fleet.fabric(other, 2)
        return same_fabric and bool(self.partitions.holding(one, other))

    def is_a_part(self, trial: Trial) -> bool:
        """Whether it only serves to narrow a group down, and so vouches for no node."""
        return self.width > max(2, len(trial.nodes)) and trial.nodes not in self._placed

    @cached_property
    def _placed(self) -> set[Nodes]:
        return {t.nodes for t in self.trials if purpose_of(t) in (None, Purpose.WITHOUT)}

    def may_add_to(self, trials: Sequence[Trial]) -> bool:
        """Whether a question that has had these trials may get more, or is waiting for some."""
        retests = [trial for trial in trials if trial.ticket]
        lost = sum(not self.tells(t) and t.outcome is not Outcome.PENDING for t in retests)
        spent = len(retests) >= MOST_RUNS + _MOST_LOST or lost >= _MOST_LOST
        return self.may_ask and not spent

    def weigh(self, trials: Sequence[Trial]) -> Weight:
        runs = [trial for trial in trials if self.tells(trial) and not trial.broke]
        retested = any(run.ticket for run in runs)
        firsts = (run for run in runs if not run.ticket and run in self.off)
        excused = not retested or all(run in self._late for run in firsts)
        may_ask = self.may_add_to(trials)
        return weigh(self.scores, self._hiccups, runs, may_ask=may_ask, excused=excused)

    def masked(self, trials: Sequence[Trial]) -> set[Trial]:
        """The retests that are in line only because their controls have fallen to their level."""
        runs = [trial for trial in trials if self.tells(trial) and not trial.broke]
        firsts = (run for run in runs if not run.ticket and run in self.off)
        return set() if all(run in self._late for run in firsts) else masked(self.scores, runs)

    @cached_property
    def _late(self) -> set[Trial]:
        slow = [t for t in self.off if not t.ticket and not t.broke and t.attempt == 1]
        return after_a_slowdown(slow, [trial for trial in self.fine if not trial.ticket])

    def controls_beside(self, trials: Sequence[Trial]) -> int:
        batches = {trial.ticket.batch for trial in trials if trial.ticket}
        own = (trial.ticket for trial in trials if trial in self.fine)
        surveys = sum(ticket.purpose is Purpose.SURVEY for ticket in own if ticket)
        return sum(self._controls_in[batch] for batch in batches) - surveys

    def experiments(self) -> list[Experiment]:
        if self.waiting or not self.may_ask:
            return []
        return self.planner.experiments(self.scores.peers.key, self.controls_for)

    @cached_property
    def unavailable(self) -> set[str]:
        """Nodes that a retest would wait for in vain."""
        found = set(self.fleet.sweep.busy)
        for trial in self.trials:
            if trial.outcome is Outcome.NOT_RUN:
                found.update(trial.nodes if len(trial.nodes) == 1 else trial.named)
        return found

    @cached_property
    def tainted(self) -> set[str]:
        """The nodes of every trial that was out of line."""
        return {node for trial in self.off for node in trial.nodes}

    def controls_for(self, nodes: Nodes) -> Iterator[Nodes]:
        """Fine trials to repeat, the most ordinary first. Then new groups of their nodes."""
        key = self.scores.peers.key(nodes)
        if key not in self._control_order:
            self._control_order[key] = self._ordinary(key)
        yield from self._control_order[key]
        if self.width > 2:
            pools = defaultdict(list)
            large = (trial for trial in self.fine if len(trial.nodes) >= len(nodes))
            for node in dict.fromkeys(node for trial in large for node in trial.nodes):
                if node not in self.unavailable and self.scores.peers.kind.get(node) in key.kinds:
                    for partition in sorted(self.partitions.holding(node)):
                        pools[self.fleet.fabric(node, len(nodes)), partition].append(node)
            for pool in pools.values():
                for end in range(len(pool), len(nodes) - 1, -len(nodes)):
                    yield tuple(pool[end - len(nodes) : end])

    def _ordinary(self, key: PeerKey) -> list[Nodes]:
        scores = self.scores
        near = [k for k in scores.rows if (k.width, k.kinds) == (key.width, key.kinds)]
        rows = scores.rows.get(key) or [row for each in near for row in scores.rows[each]]
        distance = np.abs(np.nan_to_num(scores.scores[rows])).sum(1)
        ordered = (scores.trials[rows[place]] for place in np.argsort(distance).tolist())
        spoiled = {trial.nodes for trial in self.off}
        fine = (t.nodes for t in ordered if t.nodes not in spoiled and self._is_known_good(t))
        enough = dict.fromkeys(islice(fine, _CONTROLS_ON_OFFER + len(self.unavailable)))
        return sorted(enough, key=lambda nodes: not self.unavailable.isdisjoint(nodes))

    def _is_known_good(self, trial: Trial) -> bool:
        """Suspects that did well together, or after a rerun, are not yet known to be good."""
        together = trial.ticket is not None and trial.ticket.purpose is Purpose.TOGETHER
        watched = any(node in self.watched for node in trial.nodes)
        return trial in self.fine and not together and not watched

    @cached_property
    def _hiccups(self) -> Hiccups:
        return Hiccups(self.scores)

    @cached_property
    def _controls_in(self) -> Counter[int]:
        beside = (Purpose.CONTROL, Purpose.SURVEY)
        fine = (trial for trial in self.retests if trial in self.fine)
        tickets = (trial.ticket for trial in fine if self.tells(trial))
        return Counter(ticket.batch for ticket in tickets if ticket and ticket.purpose in beside)

    def _lacking(self) -> dict[Trial, int]:
        scores, found = self.scores, {}
        for key, rows in scores.rows.items():
            lacks = scores.norms[key].required & ~scores.table.present[rows]
            for place in np.flatnonzero(lacks.any(1)).tolist():
                found[scores.trials[rows[place]]] = int(lacks[place].argmax())
        return found


def _at_sizes_that_work(trials: list[Trial]) -> list[Trial]:
    """A program may need a certain number of nodes, so a size at which nothing passed says nothing.

    That is only known where some whole group did pass.
    """
    if all(trial.broke for trial in trials if not trial.ticket):
        return trials
    sizes = {len(trial.nodes) for trial in trials if not trial.broke or not trial.ticket}
    return [trial for trial in trials if len(trial.nodes) in sizes]


def purpose_of(trial: Trial) -> Purpose | None:
    return trial.ticket.purpose if trial.ticket else None


def origin_of(trial: Trial) -> str:
    return (trial.ticket or trial).case


def about(trial: Trial) -> Nodes:
    return trial.ticket.about if trial.ticket else ()
