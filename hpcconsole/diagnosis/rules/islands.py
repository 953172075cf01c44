"""Sets of nodes that are joined by pairs which did well."""

from collections import defaultdict
from collections.abc import Iterable, Sequence


def islands(links: Iterable[Sequence[str]], nodes: Iterable[str] = ()) -> list[list[str]]:
    """The largest first. Each of `nodes` is in one, if only by itself."""
    neighbours: dict[str, list[str]] = defaultdict(list, {node: [] for node in nodes})
    for one, other in links:
        neighbours[one].append(other)
        neighbours[other].append(one)
    seen: set[str] = set()
    found = []
    for start in neighbours:
        if start in seen:
            continue
        seen.add(start)
        island = [start]
        for node in island:
            for other in neighbours[node]:
                if other not in seen:
                    seen.add(other)
                    island.append(other)
        found.append(island)
    return sorted(found, key=len, reverse=True)
