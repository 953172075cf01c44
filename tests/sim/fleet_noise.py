"""The noise of sound nodes. The figures are rounded from public results of real clusters."""

import math
from dataclasses import dataclass

_FREEDOM = 4
_T_TO_SPREAD = 1 / 1.098  # gives Student's t, with that freedom, a spread of 1
_MEMORY = 0.7  # how much of the machine's drift is left a moment later


@dataclass(frozen=True)
class Noise:
    """Shares, on a log scale."""

    between: float
    """The spread of the differences that stay with a node."""
    repeats: float
    """The spread between a node's runs. Its tails are heavy."""
    together: float = 0.0
    """The spread of a drift that all runs at one moment share."""
    hiccups: float = 0.0
    """The share of runs that dip once, by 6% to 32%."""
    tier: float = 0.0
    """A quarter of the runs are slower by so much."""
    hop: float = 1.45
    """Latency across leaves, against that within one."""

    @property
    def spread(self):
        return math.hypot(self.between, self.repeats, self.together)

    def lasting(self, chance):
        return chance.gauss(0, self.between)

    def repeat(self, chance):
        t = chance.gauss(0, 1) / math.sqrt(chance.gammavariate(_FREEDOM / 2, 2) / _FREEDOM)
        tier = self.tier if self.tier and chance.random() < 0.25 else 0
        return self.repeats * _T_TO_SPREAD * t - tier

    def hiccup(self, chance):
        return chance.uniform(0.68, 0.94) if chance.random() < self.hiccups else 1.0

    def drift(self, before, chance):
        return _MEMORY * before + chance.gauss(0, self.together * math.sqrt(1 - _MEMORY**2))


EXACT = Noise(0, 0)
QUIET = Noise(0.003, 0.004)

REAL = {
    "InfiniBand bandwidth": Noise(0.0004, 0.0006, hiccups=0.001),
    "GPU STREAM, in two tiers": Noise(0.0005, 0.0015, tier=0.02),
    "CPU HPL": Noise(0.004, 0.0045, together=0.001, hiccups=0.002),
    "cloud STREAM, with dips": Noise(0.0055, 0.007, together=0.001, hiccups=0.04),
    "GPU burn": Noise(0.008, 0.006, together=0.001, hiccups=0.002),
    "cloud STREAM": Noise(0.006, 0.011, together=0.001, hiccups=0.002),
    "OSU bandwidth, local disks": Noise(0.011, 0.015, together=0.004, hiccups=0.01),
}


@dataclass(frozen=True)
class Crowded(Noise):
    """Nodes that share their cores, as a lab's do. A run has one to itself, or waits its turn."""

    longest_wait: float = 4.0
    """As a factor. One wait in ten is up to three times that."""

    def hiccup(self, chance):
        if chance.random() >= self.hiccups:
            return 1.0
        rare = chance.uniform(1, 3) if chance.random() < 0.1 else 1
        return 1 / (rare * chance.uniform(1.3, self.longest_wait))
