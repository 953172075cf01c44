r"""What a line must hold for a pattern to match it, as plain texts, which are quick to look for.

They are looked for in folded text: in lower case, with 0 for each digit and a space for any white
space. So `(?i)^\d+ (error|fault)` has the clues {"\n0"} and {"0 error", "0 fault"}.
"""

import re
import string
from functools import lru_cache
from typing import NamedTuple

from hpcconsole.base.pattern import compiled
from hpcconsole.readers import pattern_tree
from hpcconsole.readers.pattern_tree import Character, Edge, Group, Node, Repeat

Clue = frozenset[str]
"""A line that matches holds at least one of these, counting the line breaks around it."""

_ASCII = "".join(map(chr, range(128)))
_SPACES = "\t\v\f\r\x1c\x1d\x1e\x1f"
_FOLDS = bytes.maketrans(
    (string.ascii_uppercase + string.digits + _SPACES).encode(),
    (string.ascii_lowercase + "0" * 10 + " " * len(_SPACES)).encode(),
)
LIKE_ASCII = "[\\d\\s\u0130\u0131\u017f\u212a]"
"""Outside ASCII: what \\d or \\s matches, or an ASCII letter does in any case. It is not folded."""
_ONLY_ASCII = re.compile(r"(?!\.|\[\^|.*\[:)(?:[^\\]|\\[dstfvnra\W])+", re.ASCII | re.DOTALL)
_ANYTHING: Clue = frozenset({""})
_MOST_TEXTS = 24
_MOST_REPEATS = 8
_LONGEST_PATTERN = 2000


class Clues(NamedTuple):
    each: list[Clue]
    """All of them hold."""
    same_for_any_digit: bool
    """Whether it matches a line just if it does with 0 for each of the line's digits."""


def folded(text: str) -> str:
    """Each character stays in its place."""
    return text.encode("ascii", "replace").translate(_FOLDS).decode("ascii")


def can_fold(text: str) -> bool:
    if text.isascii():
        return True
    others = text.encode(errors="ignore").translate(None, _ASCII.encode()).decode()
    return not compiled(LIKE_ASCII).search(others)


@lru_cache(maxsize=1024)
def clues_of(pattern: str) -> Clues:
    try:
        if len(pattern) > _LONGEST_PATTERN:
            raise pattern_tree.Unusual
        tree = pattern_tree.parse(compiled(pattern).pattern)
        digits = {_count(each, string.digits) for each in pattern_tree.characters(tree)}
    except (pattern_tree.Unusual, ValueError):
        return Clues([], same_for_any_digit=False)
    walk = _Walk()
    walk.over(tree)
    return Clues(walk.clues(), same_for_any_digit=digits <= {0, 10})


def _count(character: str, among: str) -> int:
    return len(compiled(character).findall(among))


def _folded_forms(character: str) -> Clue | None:
    """None for one that stands for too much to be a clue."""
    if not (character.isascii() and _ONLY_ASCII.fullmatch(character)):
        return None
    forms = frozenset(folded("".join(compiled(character).findall(_ASCII.replace("\n", "")))))
    return forms if 0 < len(forms) <= _MOST_TEXTS // 4 else None


def _shortest(clue: Clue) -> int:
    return min(map(len, clue))


class _Walk:
    """Goes through a pattern from left to right."""

    def __init__(self, tails: Clue = _ANYTHING) -> None:
        self.tails = tails
        """The text up to here ends in one of these."""
        self._found: list[Clue] = []

    def clues(self) -> list[Clue]:
        """Those with the longest texts first."""
        found = dict.fromkeys(clue for clue in (*self._found, self.tails) if "" not in clue)
        return sorted(found, key=_shortest, reverse=True)

    def over(self, node: Node) -> None:
        if isinstance(node, Character):
            self._character(node)
        elif isinstance(node, Edge):
            self._edge(node)
        elif isinstance(node, Repeat):
            self._repeat(node)
        elif not node.looks_around:
            self._group(node)

    def _start_anew(self, tails: Clue) -> None:
        self._found.append(self.tails)
        self.tails = tails if len(tails) <= _MOST_TEXTS else _ANYTHING

    def _character(self, node: Character) -> None:
        forms = _folded_forms(node.pattern)
        if forms and len(self.tails) * len(forms) <= _MOST_TEXTS:
            self.tails = frozenset(tail + form for tail in self.tails for form in forms)
        else:
            self._start_anew(forms or _ANYTHING)

    def _edge(self, node: Edge) -> None:
        if node.pattern in ("^", r"\A"):
            self._start_anew(frozenset("\n"))
        elif node.pattern in ("$", r"\Z"):
            self._found.append(frozenset(f"{tail}\n" for tail in self.tails))

    def _group(self, node: Group) -> None:
        walks = [_Walk(self.tails) for _ in node.branches]
        for walk, branch in zip(walks, node.branches, strict=True):
            for part in branch:
                walk.over(part)
        if len(walks) == 1:
            self._found += walks[0]._found
            self.tails = walks[0].tails
            return
        best = (next(iter(walk.clues()), _ANYTHING) for walk in walks)
        self._found.append(frozenset().union(*best))
        self._start_anew(frozenset().union(*(walk.tails for walk in walks)))

    def _repeat(self, node: Repeat) -> None:
        if not isinstance(node.node, Character):  # nested repeats must not multiply the work
            self._repeated_group(node)
            return
        times = min(node.least, _MOST_REPEATS)
        for _ in range(times):
            self.over(node.node)
        if node.most == times:
            return
        # After what it must have comes nothing, one more, or several more.
        one_more, several = _Walk(self.tails), _Walk()
        one_more.over(node.node)
        for _ in range(times or 2):
            several.over(node.node)
        if times:
            self._start_anew(several.tails)
        elif node.most == 1:
            self._start_anew(self.tails | one_more.tails)
        else:
            self._start_anew(self.tails | one_more.tails | several.tails)

    def _repeated_group(self, node: Repeat) -> None:
        if node.least:
            self.over(node.node)
        self._start_anew(_ANYTHING)
