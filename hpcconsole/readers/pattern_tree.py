"""A user's pattern as a tree, as far as it keeps to the usual syntax."""

from __future__ import annotations

import re
from collections import deque
from functools import lru_cache
from math import prod
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<character>
          \[ \^? \]? (?: \[:\w+:\] | [^\[\]\\] | \\. )*+ \]
        | \\ (?: [dDsSwWtfvnra] | [^A-Za-z0-9] | x[0-9A-Fa-f]{2} )
        | [^\\\[(){|*+?^$] )
    | (?P<edge> \\[bBAZ] | [\^$] )
    | (?P<flags> \(\?[imsau]+\) )
    | (?P<look> \(\?<?[=!] )
    | (?P<group> \( (?: \?P?<\w+> | \?> | \?[imsau-]*: | (?![?*]) ) )
    | (?P<repeat> (?: [*+?] | \{ (?P<least>[0-9]*) (?P<comma>,?) (?P<most>[0-9]*) \} ) [?+]? )
    | (?P<bar> \| )
    | (?P<end> \) )
    | (?P<other> . )
    """,
    re.VERBOSE | re.DOTALL,
)
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_DEEPEST = 20
_MOST_STEPS = 10**8
"""About a second's work."""


class Unusual(Exception):
    """It has something that is not known here, such as a back reference or the flag x."""


class Character(NamedTuple):
    """A pattern for one character: a letter, an escape, a class or the dot."""

    pattern: str


class Edge(NamedTuple):
    """An anchor or a word's edge."""

    pattern: str


class Group(NamedTuple):
    branches: list[list[Node]]
    looks_around: bool = False


class Repeat(NamedTuple):
    node: Node
    least: int
    most: int | None


Node = Character | Edge | Group | Repeat


def parse(pattern: str) -> Group:
    """Of a pattern that compiles. Flags are left out. Raises Unusual."""
    return Group(_branches(deque(_TOKEN.finditer(pattern)), depth=0))


def _branches(tokens: deque[re.Match[str]], depth: int) -> list[list[Node]]:
    """Takes the tokens up to the end of the group."""
    branches: list[list[Node]] = [[]]
    can_repeat = False
    while tokens and (token := tokens.popleft()).lastgroup != "end":
        kind, nodes = token.lastgroup, branches[-1]
        if kind == "character":
            nodes.append(Character(token[0]))
        elif kind == "edge":
            nodes.append(Edge(token[0]))
        elif kind in ("group", "look") and depth < _DEEPEST:
            nodes.append(Group(_branches(tokens, depth + 1), looks_around=kind == "look"))
        elif kind == "repeat" and can_repeat:
            nodes.append(Repeat(nodes.pop(), *_bounds(token)))
        elif kind == "bar":
            branches.append([])
        elif kind != "flags":
            raise Unusual
        can_repeat = kind in ("character", "group")
    return branches


def _bounds(repeat: re.Match[str]) -> tuple[int, int | None]:
    if repeat[0][0] in _REPEATS:
        return _REPEATS[repeat[0][0]]
    least = int(repeat["least"] or 0)
    if not repeat["comma"]:
        return least, least
    return least, int(repeat["most"]) if repeat["most"] else None


def characters(node: Node) -> set[str]:
    """The patterns of all the characters in it."""
    if isinstance(node, Character):
        return {node.pattern}
    if isinstance(node, Repeat):
        return characters(node.node)
    if isinstance(node, Group):
        return {each for branch in node.branches for part in branch for each in characters(part)}
    return set()


@lru_cache(maxsize=1024)
def longest_harmless(pattern: str) -> int:
    """The length of line up to which the pattern cannot take long, however it backtracks."""
    try:
        ways, repeats = _choices(parse(pattern))
    except Unusual:
        return 0
    # A search starts at each character unless it is anchored, and each repeat can end at each.
    power = max(1, repeats) if matches_only_at_start(pattern) else repeats + 1
    return int((_MOST_STEPS / (ways * (len(pattern) + 1))) ** (1 / power)) - 1


@lru_cache(maxsize=1024)
def matches_only_at_start(pattern: str) -> bool:
    """Whether a line has one match at most, which begins where the line does."""
    try:
        tree = parse(pattern)
    except Unusual:
        return False
    anchored = all(branch and _is_start(branch[0]) for branch in tree.branches)
    return anchored and not _can_be_empty(tree)  # a second match can follow an empty one


def _is_start(node: Node) -> bool:
    return isinstance(node, Edge) and node.pattern in ("^", r"\A")


def _can_be_empty(node: Node) -> bool:
    if isinstance(node, Repeat):
        return node.least == 0 or _can_be_empty(node.node)
    if isinstance(node, Group):
        return node.looks_around or any(all(map(_can_be_empty, each)) for each in node.branches)
    return isinstance(node, Edge)


def _choices(node: Node) -> tuple[int, int]:
    """How many ways its alternatives give, and how many repeats it has. Raises Unusual."""
    if isinstance(node, Repeat):
        if not isinstance(node.node, Character):
            raise Unusual
        return 1, 1
    if not isinstance(node, Group):
        return 1, 0
    inner = [_choices(part) for branch in node.branches for part in branch]
    ways = len(node.branches) * prod(ways for ways, _ in inner)
    return min(ways, _MOST_STEPS), sum(repeats for _, repeats in inner)
