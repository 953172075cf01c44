"""Finds a pattern's matches in some lines of output, in bounded time."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from time import monotonic, thread_time
from typing import TYPE_CHECKING

from hpcconsole.base.pattern import compiled, required_text

if TYPE_CHECKING:
    from regex import Match

SECONDS = 10
_SECONDS_A_CHARACTER = 2e-6


class TooSlow(Exception):
    """The message says which pattern, and what to do."""


class _Budget:
    """CPU time is slow to read, so it is read only once the wall clock says that it may be up."""

    def __init__(self, pattern: str, seconds: float) -> None:
        self.seconds = seconds
        self.next_check = monotonic() + seconds
        self._pattern = pattern
        self._spent_at = thread_time() + seconds

    def check(self, line: str) -> None:
        left = self._spent_at - thread_time()
        if left <= 0:
            raise TooSlow(
                f"the pattern '{self._pattern}' took over {self.seconds:.0f} s, at a line of "
                f"{len(line):,} characters; start it with ^, and avoid nested repeats"
            )
        self.next_check = monotonic() + left


class Searchable:
    """Some lines of output."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._text = "\n".join(lines)

    def matches(self, pattern: str) -> Iterator[Match[str]]:
        """Raises TooSlow. Only CPU time counts, so a busy or suspended client changes nothing."""
        required = required_text(pattern)
        if required not in self._text:
            return
        find = compiled(pattern).finditer
        budget = _Budget(pattern, SECONDS + len(self._text) * _SECONDS_A_CHARACTER)
        for line in self._lines:
            if required not in line:
                continue
            # `regex` times out by the wall clock. With CPU time left, the line is searched again.
            already_given = 0
            while True:
                try:
                    for match in islice(find(line, timeout=budget.seconds), already_given, None):
                        already_given += 1
                        yield match
                    break
                except TimeoutError:
                    budget.check(line)
            if monotonic() > budget.next_check:
                budget.check(line)

    def first(self, pattern: str) -> str | None:
        """The first line that matches."""
        return next((match.string for match in self.matches(pattern)), None)
