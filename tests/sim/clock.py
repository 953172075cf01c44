"""Simulated time: a list of what is due when, and the client's view of it."""

import heapq
import itertools
from math import inf

from hpcconsole.base.clock import Clock

EPOCH = 1_800_000_000


class Timeline:
    def __init__(self, epoch=EPOCH):
        self.now = 0.0
        self._epoch = epoch
        self._due = []
        self._order = itertools.count()

    @property
    def wall(self):
        """The time of day on the cluster."""
        return self._epoch + self.now

    @property
    def next_due(self):
        return self._due[0][0] if self._due else inf

    def after(self, seconds, action, *arguments):
        heapq.heappush(self._due, (self.now + seconds, next(self._order), action, arguments))

    def advance(self, seconds):
        end = self.now + seconds
        while self.next_due <= end:
            due, _, action, arguments = heapq.heappop(self._due)
            self.now = max(self.now, due)
            action(*arguments)
        self.now = max(self.now, end)


class ClientClock(Clock):
    def __init__(self, timeline):
        self._timeline = timeline
        self.jumped = 0.0

    def wall(self):
        return self._timeline.wall + self.jumped

    def monotonic(self):
        self._timeline.now += 1e-7  # as on a real clock, no two readings are the same
        return self._timeline.now + 5000

    def since_boot(self):
        return self._timeline.now + 9000
