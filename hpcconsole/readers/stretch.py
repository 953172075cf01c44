"""Finds a pattern's matches in some lines of output, in bounded time."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from time import monotonic, thread_time
from typing import TYPE_CHECKING

from hpcconsole.base.pattern import compiled, opening

if TYPE_CHECKING:
    from regex import Match

SECONDS = 10
_SECONDS_A_CHARACTER = 2e-6


class TooSlow(Exception):
    """The message says which pattern, and what to do."""


class Stretch:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._text = "\n".join(lines)

    def matches(self, pattern: str) -> Iterator[Match[str]]:
        """Raises TooSlow. Only CPU time counts, so a busy or suspended client changes nothing."""
        if opening(pattern) not in self._text:
            return
        find = compiled(pattern).finditer
        allowed = SECONDS + len(self._text) * _SECONDS_A_CHARACTER
        spent_at, due = thread_time() + allowed, monotonic() + allowed

        def check(line: str) -> float:
            if (left := spent_at - thread_time()) <= 0:
                raise TooSlow(
                    f"the pattern '{pattern}' took over {allowed:.0f} s, at a line of "
                    f"{len(line):,} characters; start it with ^, and avoid nested repeats"
                )
            return monotonic() + left

        for line in self._lines:
            told = 0
            while True:
                try:
                    for match in islice(find(line, timeout=allowed), told, None):
                        told += 1
                        yield match
                    break
                except TimeoutError:
                    due = check(line)
            if monotonic() > due:
                due = check(line)

    def first(self, pattern: str) -> str | None:
        """The first line that matches."""
        return next((match.string for match in self.matches(pattern)), None)
