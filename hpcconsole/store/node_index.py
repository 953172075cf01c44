"""A run's index of nodes, from which one node's part is read without the others'."""

import zlib
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from hpcconsole.diagnosis.results import Finding, Standing
from hpcconsole.diagnosis.status import Status
from hpcconsole.diagnosis.verdict import Verdict
from hpcconsole.readers.facts import Facts, Sheet
from hpcconsole.store import codec
from hpcconsole.store.cache import Parts

_NODES_A_PART, _MOST_PARTS = 4, 128


class Figure(Struct, frozen=True, array_like=True, gc=False):
    """What a value is of."""

    test: str
    metric: str
    series: str
    size: int | None
    unit: str
    better: str


class Trouble(Struct, frozen=True, array_like=True):
    case: str
    verdict: Verdict


class Entry(Struct, array_like=True):
    """What a run holds about a node, with numbers for what it shares with other nodes."""

    standing: Standing | None = None
    """Without its nodes. None if the run judged no node."""
    findings: list[int] = []
    cleared: list[int] = []
    counts: dict[Status, int] = {}
    """Of its cases, by how each last ended there."""
    troubles: list[Trouble] = []
    """The first few that did not pass."""
    tests: list[str] = []
    """Those that passed or failed there, with their parameters. Only a sweep lists them."""
    figures: int = 0
    values: list[float] = []
    facts: dict[str, tuple[int, dict[str, str | None]]] = {}
    """For each test, its sheet and where the node differs from that."""


class _Entries(Struct, array_like=True):
    """A class, since msgspec works a bare `dict[str, Entry]` out anew at every reading."""

    by_node: dict[str, Entry] = {}


class Head(Struct, frozen=True, array_like=True):
    cluster: str
    created: codec.Moment
    finished: bool
    judged_anew: bool
    entry_parts: int
    findings: int
    sheets: int
    first_id: str
    """The run's id, or for one from a bundle, the id that it had where it ran."""


class Contents(NamedTuple):
    """The entries, and what their numbers refer to."""

    entries: dict[str, Entry]
    findings: list[Finding]
    sheets: list[Sheet]
    figures: list[tuple[Figure, ...]]


class Visit(Struct, frozen=True):
    """A node in one run."""

    run: str
    head: Head
    node: str
    """As that run spells it."""
    standing: Standing | None
    """Its `finding` is the first of the `findings`."""
    findings: list[Finding]
    cleared: list[Finding]
    counts: dict[Status, int]
    troubles: list[Trouble]
    tests: list[str]
    figures: tuple[Figure, ...]
    values: list[float]
    facts: dict[str, Facts]
    """By test."""


def entry_parts(nodes: int) -> int:
    return min(_MOST_PARTS, nodes // _NODES_A_PART + 1)


def parts_of(head: Head, contents: Contents) -> list[object]:
    """The head, the entries by a hash of their names, and a part for each thing that they share."""
    entries = [_Entries() for _ in range(head.entry_parts)]
    for node, entry in contents.entries.items():
        entries[_part_of(node, head)].by_node[node] = entry
    figures = map(codec.encode, contents.figures)
    return [head, *entries, *contents.findings, *contents.sheets, *(f.decode() for f in figures)]


def _part_of(node: str, head: Head) -> int:
    return zlib.crc32(node.lower().encode(errors="replace")) % head.entry_parts


def visit_in(parts: Parts, run_id: str, node: str) -> Visit | None:
    """None if the run did not have the node. Letter case matters only where it has to."""
    head: Head = parts.read(0, Head)
    entries: dict[str, Entry] = parts.read(1 + _part_of(node, head), _Entries).by_node
    if node not in entries:
        node = next((name for name in entries if name.lower() == node.lower()), "")
    if not (entry := entries.get(node)):
        return None
    findings = 1 + head.entry_parts
    sheets = findings + head.findings
    return Visit(
        run=run_id,
        head=head,
        node=node,
        standing=entry.standing,
        findings=[parts.read(findings + number, Finding) for number in entry.findings],
        cleared=[parts.read(findings + number, Finding) for number in entry.cleared],
        counts=entry.counts,
        troubles=entry.troubles,
        tests=entry.tests,
        figures=_figures(parts.read(sheets + head.sheets + entry.figures, str)),
        values=entry.values,
        facts={
            test: Facts(parts.read(sheets + number, Sheet), own)
            for test, (number, own) in entry.facts.items()
        },
    )


@lru_cache(maxsize=64)
def _figures(text: str) -> tuple[Figure, ...]:
    """Night after night has the same ones, so they are decoded once and shared."""
    return codec.decode_as(text.encode(), tuple[Figure, ...])


def findings_in(parts: Parts) -> list[Finding]:
    """Those that stand, and then those that a rerun has cleared."""
    head: Head = parts.read(0, Head)
    first = 1 + head.entry_parts
    return [parts.read(first + number, Finding) for number in range(head.findings)]


def nodes_in(parts: Parts) -> list[str]:
    head: Head = parts.read(0, Head)
    numbers = range(1, 1 + head.entry_parts)
    return [node for number in numbers for node in parts.read(number, _Entries).by_node]
