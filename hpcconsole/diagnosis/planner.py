"""Puts the retests of one round into batches, and controls beside them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from msgspec.structs import replace

from hpcconsole.diagnosis.evidence import Trial
from hpcconsole.diagnosis.experiments import Experiment, Purpose, Ticket

Nodes = tuple[str, ...]
_FEWEST_CONTROLS = 3  # so that one that hiccups is outvoted
_MOST_CONTROLS = 32


class Planner:
    def __init__(self, test: str, first_batch: int, round: int) -> None:
        self._test, self._first_batch, self._round = test, first_batch, round
        self._taken: dict[str, int] = defaultdict(int)
        """For each node, a bit for each batch that it is in."""
        self._batches: dict[int, list[Experiment]] = defaultdict(list)
        self._closed = False

    @property
    def asks(self) -> bool:
        return bool(self._batches)

    def close(self) -> None:
        """Whatever else is asked for has to wait for the next round."""
        self._closed = True

    def ask(
        self, nodes: Sequence[str], purpose: Purpose, of: Trial, about: Nodes = (), parent: str = ""
    ) -> None:
        """Adds a retest to the first batch in which its nodes are free."""
        if self._closed:
            return
        taken = 0
        for node in nodes:
            taken |= self._taken[node]
        place = (~taken & (taken + 1)).bit_length() - 1
        for node in nodes:
            self._taken[node] |= 1 << place
        origin = of.ticket or of
        ticket = Ticket(
            case=origin.case,
            attempt=origin.attempt,
            purpose=purpose,
            batch=self._first_batch + place,
            round=self._round,
            about=about,
            parent=parent,
        )
        self._batches[place].append(Experiment(self._test, tuple(nodes), ticket))

    def experiments(
        self, peers: Callable[[Nodes], Hashable], controls: Callable[[Nodes], Iterable[Nodes]]
    ) -> list[Experiment]:
        """`controls` offers known-good nodes, best first, to go beside the given ones."""
        found: list[Experiment] = []
        for place, batch in sorted(self._batches.items()):
            alike = defaultdict(list)
            for experiment in batch:
                alike[peers(experiment.nodes)].append(experiment)
            for own in alike.values():
                # Taking turns keeps them close in time where they cannot run at once.
                beside = self._controls(place, own, controls)
                found += filter(None, chain.from_iterable(zip_longest(own, beside)))
        return found

    def _controls(
        self, place: int, own: list[Experiment], offered: Callable[[Nodes], Iterable[Nodes]]
    ) -> Iterator[Experiment]:
        retests = [each for each in own if each.ticket.purpose is not Purpose.SURVEY]
        if not retests:
            return
        wanted = min(max(len(retests), _FEWEST_CONTROLS), _MOST_CONTROLS)
        ticket = replace(retests[0].ticket, purpose=Purpose.CONTROL, about=(), parent="")
        for nodes in offered(retests[0].nodes):
            if any(self._taken[node] >> place & 1 for node in nodes):
                continue
            for node in nodes:
                self._taken[node] |= 1 << place
            yield Experiment(self._test, nodes, ticket)
            wanted -= 1
            if not wanted:
                return
