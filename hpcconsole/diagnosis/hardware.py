"""Which nodes are alike, and what sets one apart from its like."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from hpcconsole.diagnosis.results import Oddity

_SAME_MEMORY = 0.985  # firmware and kernels keep back a little more on some nodes
_LOST_DIMMS = 0.86  # one of 8, or two of 16
_RARE = 0.02


class Hardware(Struct, frozen=True):
    """Whatever is not known is left at its default."""

    cpu: str = ""
    """The model."""
    cores: int = 0
    memory: int = 0
    """In bytes."""
    gpus: int = 0
    gpu: str = ""
    """The model."""
    features: tuple[str, ...] = ()
    """Features, labels and other resources. They make no kind of their own."""


def like_hardware(nodes: Mapping[str, Hardware]) -> dict[str, Hardware]:
    """Each node's kind, as the hardware that most nodes of that kind have, without features."""
    counts = Counter(nodes.values())
    plain = {each: replace(each, features=()) for each in counts}
    sizes: Counter[Hardware] = Counter()
    for each, count in counts.items():
        sizes[plain[each]] += count
    kind_of = _by_memory(sizes)
    kinds: Counter[Hardware] = Counter()
    for each, count in sizes.items():
        kinds[kind_of[each]] += count
    adopted = {kind: _adoptive_kind(kind, kinds) for kind in kinds}
    final = {each: adopted[kind_of[plain[each]]] for each in counts}
    return {node: final[each] for node, each in nodes.items()}


def _by_memory(sizes: Counter[Hardware]) -> dict[Hardware, Hardware]:
    """Joins hardware that differs by no more than a lost DIMM or two to the commonest such."""
    kinds: dict[Hardware, list[Hardware]] = defaultdict(list)
    kind_of = {}
    for each in sorted(sizes, key=lambda each: (-sizes[each], -each.memory)):
        others = kinds[replace(each, memory=0)]
        near = (kind for kind in others if _near(each.memory, kind.memory, _LOST_DIMMS))
        kind_of[each] = next(near, each)
        if kind_of[each] is each:
            others.append(each)
    return kind_of


def _near(one: int, other: int, share: float) -> bool:
    return min(one, other) >= share * max(one, other)


def _adoptive_kind(kind: Hardware, kinds: Counter[Hardware]) -> Hardware:
    """The common kind that a rare one is a damaged or altered copy of, or else itself."""
    for other, count in kinds.most_common():
        if count < 2 or count <= kinds[kind]:
            break
        if _unlike_models(kind.cpu, other.cpu) or _unlike_models(kind.gpu, other.gpu):
            continue
        same_memory = _near(kind.memory, other.memory, _LOST_DIMMS)
        differences = [kind.cores != other.cores, kind.gpus != other.gpus, not same_memory]
        lost_memory = 0.74 * other.memory <= kind.memory < other.memory
        lost_gpu = 0.74 * other.gpus <= kind.gpus < other.gpus
        lost_socket = bool(kind.cpu) and kind.cores * 2 == other.cores and kind.gpus == other.gpus
        # Few nodes are built with three quarters of the usual, so more of those are taken in.
        most = count / 3 if lost_memory or lost_gpu or not any(differences) else count * _RARE
        if kinds[kind] <= max(1, most) and (sum(differences) <= 1 or lost_socket):
            return other
    return kind


def same_but_for_gpus(one: Hardware, other: Hardware) -> bool:
    same_cpus = one.cores == other.cores and not _unlike_models(one.cpu, other.cpu)
    return same_cpus and _near(one.memory, other.memory, _LOST_DIMMS)


def _unlike_models(one: str, other: str) -> bool:
    return bool(one and other and one != other)


def oddities(
    nodes: Mapping[str, Hardware], kinds: Mapping[str, Hardware]
) -> dict[str, tuple[Oddity, ...]]:
    """For the nodes that differ from most of their kind, in what."""
    found = {
        node: differences
        for node, each in nodes.items()
        if (differences := list(_differences(each, kinds[node])))
    }
    if not found:
        return {}
    members = Counter(kinds.values())
    sharing = Counter((kinds[node], *each) for node in found for each in found[node])
    odd = Counter((kinds[node], name) for node in found for name, _ in found[node])
    return {
        node: tuple(
            Oddity(
                name=name,
                value=str(value),
                usual=str(getattr(kinds[node], name)),
                sharing=sharing[kinds[node], name, value],
                peers=members[kinds[node]] - odd[kinds[node], name],
            )
            for name, value in differences
        )
        for node, differences in found.items()
    }


def _differences(own: Hardware, kind: Hardware) -> Iterator[tuple[str, int]]:
    if (
        own.memory != kind.memory
        and own.memory
        and not _near(own.memory, kind.memory, _SAME_MEMORY)
    ):
        yield "memory", own.memory
    if own.cores != kind.cores and own.cores:
        yield "cores", own.cores
    if own.gpus != kind.gpus:
        yield "gpus", own.gpus
