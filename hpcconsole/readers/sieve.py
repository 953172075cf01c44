"""Picks the lines of a long text that a pattern could match, without trying it on each."""

from collections.abc import Iterable
from functools import cached_property

from hpcconsole.readers import clues
from hpcconsole.readers.clues import Clue

_SAMPLE = 8 << 10
_SPARSE = 8
"""Looking a line up is worth it if no more than one in so many has the clue."""
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class Sieve:
    def __init__(self, text: str) -> None:
        """Each line of the text ends in a line break."""
        self._text = text

    @cached_property
    def _folded(self) -> str:
        """With a line break before the first line too. Empty if it cannot be folded."""
        return clues.folded(f"\n{self._text}") if clues.can_fold(self._text) else ""

    @cached_property
    def _sample(self) -> str:
        """From its start, its middle and its end."""
        size = len(self._folded)
        starts = (0, size // 2, max(0, size - _SAMPLE))
        return "".join(self._folded[start : start + _SAMPLE] for start in starts)

    def lines_for(self, pattern: str) -> list[str] | None:
        """In order. None if too many lines could match for this to save time."""
        known = clues.clues_of(pattern).each
        if not (known and self._folded):
            return None
        rarest = min(known, key=self._rank)
        if self._count(rarest) * _SPARSE > self._sample.count("\n"):
            return None
        starts = {start for text in rarest for start in self._starts_of_lines_with(text)}
        return [self._text[start : self._text.index("\n", start)] for start in sorted(starts)]

    def _count(self, clue: Clue) -> int:
        return sum(map(self._sample.count, clue))

    def _rank(self, clue: Clue) -> tuple[int, int]:
        return self._count(clue), len(clue)

    def _starts_of_lines_with(self, text: str) -> Iterable[int]:
        folded = self._folded
        if not all(letter in folded for letter in text):  # which is far quicker to search for
            return
        place, last_break = 0, len(folded) - 1
        while 0 <= (found := folded.find(text, place)) < last_break:
            # With the extra line break, the one before a line is where that starts in the text.
            yield folded.rindex("\n", 0, found + 1)
            place = folded.index("\n", found + 1)

    @cached_property
    def shapes(self) -> list[str]:
        """Each line with 0 for each digit. The rows of a table are mostly of a few shapes."""
        return _shapes(self._text)

    def shapes_for(self, pattern: str) -> set[str] | None:
        """Each shape once. None if they are many, or the pattern tells one digit from another."""
        return self._distinct_shapes if clues.clues_of(pattern).same_for_any_digit else None

    @cached_property
    def _distinct_shapes(self) -> set[str] | None:
        sample = _shapes(self._text[: 4 * _SAMPLE])
        if len(set(sample)) * 2 > len(sample):
            return None
        return set(self.shapes)


def _shapes(text: str) -> list[str]:
    """As bytes, since `str.translate` is slow outside ASCII."""
    return text.encode().translate(_ZEROS).decode().split("\n")[:-1]
