"""A sweep's nodes: their kinds, and where they hang."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import filterfalse

from hpcconsole.diagnosis.evidence import Sweep
from hpcconsole.diagnosis.hardware import Hardware, like_hardware, oddities, same_but_for_gpus

_PLACE = re.compile(
    r"rack|chassis|cabinet|leaf|switch|island|enclosure"
    r"|^(?:row|cab|pod|cell|zone|room|hall|aisle|block|group|tier\d)(?![a-z]{2})"
    r"|^(?:r|c|s|x|sw|ibsw|su|tor|pdu)[-_=:]?\d{1,4}(?!\d)(?!_64)",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(?!gen|zen|ddr|pcie|v\d)(\D+)\d{1,2}", re.IGNORECASE)
FEW = 4
_STEM = re.compile(r"\D*")


class Fleet:
    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        machine = sweep.hardware
        if sweep.after_repair:  # among so few, a node of a rare kind would pass for a damaged one
            machine = {**sweep.baseline_hardware, **sweep.hardware}
        kinds = like_hardware(machine)
        self.hardware = {node: kinds[node] for node in sweep.hardware}
        self.oddities = {
            n: odd for n, odd in oddities(machine, kinds).items() if n in self.hardware
        }
        numbers: dict[int, int] = {}
        self.kind = {n: numbers.setdefault(id(k), len(numbers)) for n, k in self.hardware.items()}
        """Equal for like hardware."""
        self.switches = _distinct_switches(sweep)
        """The sweep's nodes below each switch that does not have them all. Smallest first."""
        self.above: dict[str, tuple[str, ...]] = {}
        """Each node's switches, from its leaf up."""
        for name, nodes in self.switches.items():
            for node in nodes:
                self.above[node] = (*self.above.get(node, ()), name)
        self.leaf = {node: names[0] for node, names in self.above.items()}

    def crossed(self, nodes: Iterable[str]) -> set[str]:
        """The switches that have some of these nodes below them, but not all."""
        paths = [set(path) for path in {self.above.get(node, ()) for node in nodes}]
        return set.union(*paths) - set.intersection(*paths)

    def distance(self, one: str, other: str) -> int:
        """How many switches a pair leaves or enters."""
        path, other_path = self.above.get(one, ()), self.above.get(other, ())
        return 0 if path == other_path else len(set(path).symmetric_difference(other_path))

    def fabric(self, node: str, job_size: int) -> str:
        """Equal for nodes that a job of this size can have together."""
        if 0 < self.sweep.block_size < job_size:
            return ""
        return self.sweep.fabric.get(node, "")

    @cached_property
    def closer_limits(self) -> dict[tuple[str, str], float]:
        """What earlier faults of these nodes call for, by test and metric: "" stands for any."""
        found: dict[tuple[str, str], float] = {}
        for fault in self.sweep.open_faults:
            # Half of the loss has to be gone, which the usual limits might not notice.
            shares = {fault.measure.metric: fault.loss / 2} if fault.measure else {}
            for metric, share in {**shares, "": fault.threshold}.items():
                if share:
                    found[fault.test, metric] = min(share, found.get((fault.test, metric), 1))
        return found

    def closer_limit(self, test: str, metric: str) -> float | None:
        limits = (self.closer_limits.get((test, each)) for each in (metric, ""))
        return min(filter(None, limits), default=None)

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """Nodes that only the baseline has, each with its like in this sweep, if that has few."""
        sweep, sizes = self.sweep, Counter(self.kind.values())
        # Repaired nodes may all have the same fault still, however many they are.
        few = [n for n, kind in self.kind.items() if sizes[kind] <= FEW or sweep.after_repair]
        if not few or not sweep.baseline:
            return {}
        nodes = {**sweep.baseline_hardware, **sweep.hardware}
        kinds = like_hardware(nodes)

        def make(node: str) -> tuple[Hardware, frozenset[str]]:
            return kinds[node], frozenset(filterfalse(_PLACE.search, nodes[node].features))

        like = {make(node): node for node in few}
        others = (node for node in nodes if node not in self.kind)
        return {node: like[make(node)] for node in others if make(node) in like}

    @cached_property
    def without_gpus(self) -> dict[int, int]:
        """For a kind that has GPUs, the kind that is the same but for those."""
        kinds = {self.kind[node]: hardware for node, hardware in self.hardware.items()}
        plain = {number: each for number, each in kinds.items() if not each.gpus}
        return {
            number: other
            for number, each in kinds.items()
            for other in plain
            if each.gpus and same_but_for_gpus(each, plain[other])
        }

    @cached_property
    def features(self) -> dict[str, set[str]]:
        """The nodes that have each feature."""
        found = defaultdict(set)
        for node, hardware in self.sweep.hardware.items():
            for feature in hardware.features:
                found[feature].add(node)
        return found

    @cached_property
    def places(self) -> dict[str, set[str]]:
        """The features that tell where a node stands: rack7, or one of a1, a2 and a3."""
        stems = {name: m[1] for name in self.features if (m := _NUMBERED.fullmatch(name))}
        families = Counter(stems.values())
        return {
            name: nodes
            for name, nodes in self.features.items()
            if _PLACE.search(name) or families[stems.get(name, "")] > 2
        }

    @cached_property
    def labels(self) -> dict[str, set[str]]:
        """The features and beginnings of names that may stand for hardware we cannot see."""
        stems = defaultdict(set)
        for node, hardware in self.hardware.items():
            # Where the CPU is known, a name is too weak an excuse for being slow.
            if not hardware.cpu and (stem := _STEM.match(node)) and len(stem[0]) > 1:
                stems[f"{stem[0]}*"].add(node)
        found = self.features | {s: nodes for s, nodes in stems.items() if not _PLACE.search(s)}
        return {name: nodes for name, nodes in found.items() if name not in self.places}


def _distinct_switches(sweep: Sweep) -> dict[str, frozenset[str]]:
    """Of switches with the same nodes in this sweep, the lowest stands for all."""
    names: dict[frozenset[str], str] = {}
    for name, nodes in sorted(sweep.switches.items(), key=lambda item: len(item[1])):
        own = frozenset(node for node in nodes if node in sweep.hardware)
        if 0 < len(own) < len(sweep.hardware):
            names.setdefault(own, name)
    return {names[nodes]: nodes for nodes in sorted(names, key=len)}
