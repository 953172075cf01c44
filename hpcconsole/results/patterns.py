"""Finds the lines that a pattern matches, without trying it on stretches that cannot hold one."""

import re
from collections.abc import Iterator
from functools import lru_cache

# Plain characters at a pattern's start, but for one that a quantifier could make optional.
_OPENING = re.compile(r"\^?((?:[\w ,:;=<>%#@/'\"-](?![*?{(]))*)")


@lru_cache(maxsize=1024)
def opening(pattern: str) -> str:
    """A text that every match holds. It may be empty."""
    found = _OPENING.match(pattern)
    return found[1] if found and "|" not in pattern else ""


class Stretch:
    """Some lines of output."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._text = "\n".join(lines)

    def matching(self, pattern: str) -> Iterator[str]:
        lines = self._lines if opening(pattern) in self._text else ()
        return filter(re.compile(pattern).search, lines)

    def first(self, pattern: str) -> str | None:
        return next(self.matching(pattern), None)
