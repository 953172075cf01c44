"""Finds a pattern's matches in some lines of output, in bounded time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, compress, islice
from time import monotonic, thread_time
from typing import TYPE_CHECKING

from hpcconsole.base.pattern import compiled, required_text
from hpcconsole.readers.pattern_tree import longest_harmless, matches_only_at_start

if TYPE_CHECKING:
    from regex import Match

    from hpcconsole.readers.sieve import Sieve

SECONDS = 10
_SECONDS_A_CHARACTER = 2e-6
WORTH_SIFTING = 16 << 10
"""Characters. In fewer, each line is tried."""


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

    def __init__(self, text: str) -> None:
        """Each line of the text ends in a line break."""
        self._text = text
        self._lines: list[str] | None = None

    @property
    def lines(self) -> list[str]:
        if self._lines is None:
            self._lines = self._text.split("\n")[:-1]
        return self._lines

    @cached_property
    def _sieve(self) -> Sieve:
        from hpcconsole.readers.sieve import Sieve

        return Sieve(self._text)

    def matches(self, pattern: str) -> Iterator[Match[str]]:
        """Raises TooSlow. Only CPU time counts, so a busy or suspended client changes nothing."""
        if required_text(pattern) not in self._text:
            return iter(())
        engine = compiled(pattern)
        is_short = len(self._text) < WORTH_SIFTING
        if is_short and len(self._text) <= longest_harmless(engine.pattern):  # no clock is needed
            if matches_only_at_start(engine.pattern):
                return filter(None, map(engine.match, self.lines))
            return chain.from_iterable(map(engine.finditer, self.lines))
        budget = _Budget(pattern, SECONDS + len(self._text) * _SECONDS_A_CHARACTER)
        lines = self.lines if is_short else self._sifted(pattern, budget)
        return _matches(pattern, lines, budget)

    def _sifted(self, pattern: str, budget: _Budget) -> Iterable[str]:
        """Every line that matches, and as few others as is cheap to arrange."""
        sieve = self._sieve
        if (lines := sieve.lines_for(pattern)) is not None:
            return lines
        if shapes := sieve.shapes_for(pattern):
            fitting = {match.string for match in _matches(pattern, shapes, budget)}
            return compress(self.lines, map(fitting.__contains__, sieve.shapes)) if fitting else ()
        return self.lines

    def first(self, pattern: str) -> str | None:
        """The first line that matches."""
        return next((match.string for match in self.matches(pattern)), None)


def _matches(pattern: str, lines: Iterable[str], budget: _Budget) -> Iterator[Match[str]]:
    required, engine = required_text(pattern), compiled(pattern)
    find, harmless = engine.finditer, longest_harmless(engine.pattern)
    for line in lines:
        if required not in line:
            continue
        if len(line) <= harmless:  # a timeout would cost more than the search
            yield from find(line)
        else:
            yield from _timed_matches(find, line, budget)
        if monotonic() > budget.next_check:
            budget.check(line)


def _timed_matches(
    find: Callable[..., Iterator[Match[str]]], line: str, budget: _Budget
) -> Iterator[Match[str]]:
    """`regex` times out by the wall clock. With CPU time left, the line is searched again."""
    already_given = 0
    while True:
        try:
            for match in islice(find(line, timeout=budget.seconds), already_given, None):
                already_given += 1
                yield match
            return
        except TimeoutError:
            budget.check(line)
