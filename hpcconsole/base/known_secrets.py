"""Finds known values in a text, however they are quoted, and where they were cut short."""

import base64
import json
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from hpcconsole.base.secrets import Span
from hpcconsole.base.text import clean

_SHORTEST = 4
"""A shorter value is hidden only beside its name."""
DISTINCT = 8
"""A shorter value is hidden only where it is a whole word."""
SHORTEST_NUMBER = 6
"""A shorter number is hidden only beside its name."""


class KnownSecrets:
    def __init__(self, values: Iterable[str]) -> None:
        spelled = {each for value in values for each in _spellings(value) if len(each) >= _SHORTEST}
        self._starts = _Finder(spelled)
        self._ends = _Finder(each[::-1] for each in spelled)

    def spans(self, text: str) -> Iterator[Span]:
        for span, is_whole in self._starts.find(text):
            if is_whole:
                if _stands_alone(text, span):
                    yield span
            elif text.startswith("...", span.end) or _is_cut(
                span.of(text), text[span.end : span.end + 1]
            ):
                yield span
        # A value that has lost its start is found as the start of its reverse.
        for backwards, is_whole in self._ends.find(text[::-1]):
            span = Span(len(text) - backwards.end, len(text) - backwards.start)
            if not is_whole and _is_cut(span.of(text), text[max(0, span.start - 1) : span.start]):
                yield span


class _Place(NamedTuple):
    span: Span
    is_whole: bool


class _Finder:
    """Finds where any of many values, or the start of one, is in a text."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = set(values)
        self._sorted = sorted(self._values)
        self._lengths = sorted(set(map(len, self._values)), reverse=True)
        self._heads = {value[:_SHORTEST] for value in self._values}

    def find(self, text: str) -> Iterator[_Place]:
        heads = self._heads
        if len(heads) > min(len(text), 200):  # it is then quicker to go by the text's own
            heads = heads & {text[i : i + _SHORTEST] for i in range(len(text))}
        for head in heads:
            start = text.find(head)
            while start >= 0:
                window = text[start : start + self._lengths[0]]
                shared = self._longest_shared_start(window)
                whole = self._longest_value_starting(window[:shared])
                if whole:
                    yield _Place(Span(start, start + whole), is_whole=True)
                if shared > whole:
                    yield _Place(Span(start, start + shared), is_whole=False)
                start = text.find(head, start + max(1, shared // 2))

    def _longest_shared_start(self, window: str) -> int:
        """The value that shares the most with it is one of its two neighbours in sorted order."""
        position = bisect(self._sorted, window)
        neighbours = self._sorted[max(0, position - 1) : position + 1]
        return max(_shared_length(window, value) for value in neighbours)

    def _longest_value_starting(self, text: str) -> int:
        for length in self._lengths:
            if length <= len(text) and text[:length] in self._values:
                return length
        return 0


def _shared_length(one: str, other: str) -> int:
    for index, (left, right) in enumerate(zip(one, other, strict=False)):
        if left != right:
            return index
    return min(len(one), len(other))


def _spellings(value: str) -> Iterator[str]:
    """A value as shells, URLs, data formats and patterns write it."""
    data = value.encode(errors="replace")
    lines = [line.strip() for line in value.splitlines()]
    if len(lines) > 1:
        yield from (clean(line) for line in lines if len(line) >= DISTINCT)
    yield " ".join(clean(value).split())
    yield clean(value)
    if not value.isalnum() or not value.isascii():
        yield from (quote(data), quote(data, safe=""), quote_plus(data), re.escape(value))
        yield from (value.replace("'", escaped) for escaped in ("'\\''", "'\"'\"'"))
        yield re.sub(r'["$`\\]', r"\\\g<0>", value)  # declare -x
        yield re.sub(r"[^\w@%+=:./#~-]", r"\\\g<0>", value)  # printf %q
        yield re.sub(r"[\s,@]", lambda found: quote(found[0], safe=""), value)  # a case id
        yield from (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
        yield from (repr(value)[1:-1], ascii(value)[1:-1], repr(data)[2:-1])  # Python
        yield value.replace("'", "''")  # YAML and SQL
    if len(value) >= DISTINCT:
        yield from (base64.b64encode(each).decode() for each in (data, data + b"\n"))


def _stands_alone(text: str, span: Span) -> bool:
    """False where a short or numeric value may be part of another word or number by chance."""
    value = span.of(text)
    before, after = text[max(0, span.start - 2) : span.start], text[span.end : span.end + 2]
    if value.isdecimal():
        in_a_number = re.search(r"(\w|\d\.)$", before) or re.match(r"\w|\.\d", after)
        return len(value) >= SHORTEST_NUMBER and not in_a_number
    return len(value) >= DISTINCT or not (before[-1:].isalnum() or after[:1].isalnum())


def _is_cut(part: str, beyond: str) -> bool:
    """Whether part of a secret is what a cut left, and no likeness by chance.

    `beyond` is the character where the rest of the secret would be, if the text has one.
    """
    if len(part) < DISTINCT or beyond.isalnum() or not re.search(r"[^\d.]", part):
        return False
    at_a_line_end = beyond in ("", "\n")
    return at_a_line_end or len(part) >= 12 or any(map(str.isdigit, part))
