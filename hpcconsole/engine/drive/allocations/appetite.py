"""How much to ask for in one allocation. Sites seldom show their limits, so refusals teach them."""

import logging

from hpcconsole.backends.model import Partition
from hpcconsole.backends.steps import StepLimits
from hpcconsole.store.model import Allocation

_MOST_NODES = 2048
_FEWEST_NODES = 2
_STEPS_A_NODE = 8  # a warm-up, a job, and what its cases launch
_MOST_MISHAPS = 4
# In seconds.
_LEAST_EXTRA, _MOST_EXTRA = 300, 1800
_FRUGAL_EXTRA = 120
_FIRST_PATIENCE = 12

_log = logging.getLogger(__name__)


class Appetite:
    def __init__(self, limits: StepLimits) -> None:
        self._limits = limits
        self._most_nodes = min(_MOST_NODES, limits.in_all // _STEPS_A_NODE)
        self._frugal = False
        self._mishaps = 0
        self.counts_cpus = True
        """Whether to ask for every CPU by number. A site may keep some back for itself."""
        self.patience: float = _FIRST_PATIENCE
        """How long an allocation that has its nodes may take to begin."""

    @property
    def is_gone(self) -> bool:
        """Whether steps are no longer worth trying."""
        too_few = min(self._most_nodes, self._limits.at_once) < _FEWEST_NODES
        return too_few or self._mishaps >= _MOST_MISHAPS

    def most_nodes(self, partition: Partition, nodes_a_job: int) -> int:
        most = min(self._most_nodes, self._limits.at_once * nodes_a_job)
        return min(most, partition.max_nodes or most)

    def seconds(self, partition: Partition, longest: int, in_a_row: int) -> int:
        """Room for the longest job, even after others and for a retest. The rest costs nothing."""
        extra = _FRUGAL_EXTRA if self._frugal else min(max(in_a_row, _LEAST_EXTRA), _MOST_EXTRA)
        return min(longest + extra, max(longest, partition.max_time or longest + extra))

    def was_refused(self, allocation: Allocation) -> None:
        """It asks for less time, then as an exclusive job, and then for half as many nodes."""
        if self._frugal and self.counts_cpus:
            self.counts_cpus = False
        elif self._frugal:
            self._most_nodes = min(self._most_nodes, len(allocation.nodes) // 2)
            self.counts_cpus = True
        self._frugal = True
        _log.info("allocations are now short, and of %d nodes at most", self._most_nodes)

    def was_slow(self) -> None:
        """Either one node's prolog hangs, or all of them take that long."""
        self.patience *= 6

    def began_after(self, seconds: float) -> None:
        self.patience = max(self.patience, 3 * seconds)

    def had_a_mishap(self) -> None:
        self._mishaps += 1

    def give_up(self) -> None:
        self._mishaps = _MOST_MISHAPS
