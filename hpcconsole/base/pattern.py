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
        return regex.compile(_ESCAPE_OR_BRACE.sub(_escaped_if_brace, pattern))
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}") from None


def _escaped_if_brace(found: re.Match[str]) -> str:
    return r"\{" if found[1] else found[0]


@lru_cache(maxsize=1024)
def required_text(pattern: str) -> str:
    """A text that every match holds. It may be empty."""
    has_alternatives = "|" in pattern
    has_flags = re.search(r"\(\?[-a-zV]*[ifxV]", pattern)  # they may come late in the pattern
    found = _OPENING.match(pattern)
    if not found or has_alternatives or has_flags:
        return ""
    return found[1]
