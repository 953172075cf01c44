"""Where tests are to run, as far as `on` cares: the cluster, and the partition of a job."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hpcconsole.base.errors import Problem

# sbatch takes any beginning of a long option that fits no other.
_SBATCH_OPTION = re.compile(r"-p(.*)|--part(?:i|it|iti|itio|ition)?(?:=(.*))?")
_QSUB_OPTION = re.compile(r"-q(.*)")


class Place(NamedTuple):
    """A key under `on`: `alpha`, or `alpha:gpu`."""

    cluster: str = ""
    partition: str = ""

    @classmethod
    def parse(cls, text: str) -> "Place":
        cluster, colon, partition = (part.strip() for part in text.partition(":"))
        if not cluster or (colon and not partition) or re.search(r"[,*?]", text):
            raise ValueError('should name one cluster or partition, as in alpha or "alpha:gpu"')
        return cls(cluster, partition)

    def __str__(self) -> str:
        return f"{self.cluster}:{self.partition}" if self.partition else self.cluster


class Detected(NamedTuple):
    """What only the cluster itself can say."""

    scheduler: str
    default_partition: str


@dataclass(eq=False)
class Site:
    cluster: str = ""
    known: tuple[str, ...] = ()
    """The names of all the configured clusters."""
    partition: str = ""
    """From the config or --partition."""
    extra_args: tuple[str, ...] = ()
    scheduler: str = ""
    detect: Callable[[], Detected] | None = None
    """Asks the cluster. Without it, the scheduler's default partition stays unknown."""

    def is_named(self, name: str) -> bool:
        """Letter case counts only where it tells two clusters apart."""
        if name in self.known:
            return name == self.cluster
        return name.casefold() == self.cluster.casefold()

    def holds(self, place: Place, partition: str) -> bool:
        """Whether what is written for a place goes for a job in this partition."""
        fits = place.partition.casefold() in ("", partition.casefold())
        return fits and self.is_named(place.cluster)

    def partition_for(self, own: str, own_args: Sequence[str], *, ask: bool) -> str:
        """Where a job goes that gives this `partition` and `extra_args`. Empty if not known."""
        named = own or self._named_in(own_args, ask=ask)
        named = named or self.partition or self._named_in(self.extra_args, ask=ask)
        if not named and ask:
            return self._detected.default_partition
        return named

    def asked(self) -> "Site":
        """Asks the cluster now, if it may have to be, so that no later call waits for it."""
        with suppress(Problem):  # starting a run meets it again
            self.partition_for("", (), ask=True)
        self.detect = None
        return self

    @cached_property
    def _detected(self) -> Detected:
        return self.detect() if self.detect else Detected(self.scheduler, "")

    def _named_in(self, words: Sequence[str], *, ask: bool) -> str:
        """To PBS, -q is a queue and -p a priority. To Slurm, they are a QOS and a partition."""
        if not any(word.startswith(("-p", "-q", "--part")) for word in words):
            return ""
        scheduler = self.scheduler or (self._detected.scheduler if ask else "")
        option = _QSUB_OPTION if scheduler == "pbs" else _SBATCH_OPTION
        named = ""
        for word, following in zip(words, [*words[1:], ""], strict=True):
            if found := option.fullmatch(word):
                named = next(filter(None, found.groups()), following)
        return named
