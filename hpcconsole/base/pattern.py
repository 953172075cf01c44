"""The regular expressions that users write. They run on `regex`, since `re` has no time limit."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

# To Python's `re`, a brace that opens no repeat is text. `regex` would read a{e} as a fuzzy match.
_ESCAPE_OR_BRACE = re.compile(r"\\[NpP]\{|\\.|(\{)(?!(?:\d+,?|,)\d*\})", re.DOTALL)
# Plain characters at a pattern's start, but for one that a repeat could make optional.
_OPENING = re.compile(r"\^?((?:[\w ,:;=<>%#@/'\"-](?![*?{(]))*)")


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Raises ValueError."""
    import regex

    try:
        return regex.compile(_ESCAPE_OR_BRACE.sub(lambda m: "\\" * bool(m[1]) + m[0], pattern))
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None


@lru_cache(maxsize=1024)
def opening(pattern: str) -> str:
    """A text that every match holds. It may be empty."""
    found = _OPENING.match(pattern)
    other_ways = "|" in pattern or re.search(r"\(\?[-a-zV]*[ifxV]", pattern)  # flags may come late
    return found[1] if found and not other_ways else ""
