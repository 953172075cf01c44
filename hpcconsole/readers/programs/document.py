"""Picks a JSON document out of the lines around it."""

import json
import re
from typing import TypeVar

import msgspec

from hpcconsole.readers.base import Kind
from hpcconsole.readers.programs.common import Benchmark

LONGEST = 16 << 20
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_BETWEEN_STRINGS = re.compile(r"(?:[\s\d{}\[\],:.eE+-]++|true|false|null|nan|inf)*+")
_Shape = TypeVar("_Shape")


class Document:
    """It is known by `opening`, a pattern for its first key, since a brace could be anyone's.

    Each document counts as one of the reader's runs.
    """

    def __init__(self, reader: Benchmark, opening: str) -> None:
        self._reader = reader
        self._start = re.compile(rf"\{{?\s*(?={opening})")
        self._lines: list[str] = []
        self._size = self._depth = 0

    def takes(self, text: str) -> bool:
        """Whether the line is inside a document. After its last, `finished` gives that."""
        if not self._depth:
            found = self._start.match(text)
            if not found:
                return False
            text = "{" + text[found.end() :]
            self._lines, self._size = [], 0
            self._reader.runs.begin()
        bare = _STRING.sub("", text)
        if self._lines and not _BETWEEN_STRINGS.fullmatch(bare):
            return True  # another program's message
        self._depth = max(0, self._depth + bare.count("{") - bare.count("}"))
        self._reader.in_table = bool(self._depth)
        self._size += len(text) + 1
        if self._size <= 4 * LONGEST:
            self._lines.append(text)
        return True

    def finished(self, shape: type[_Shape]) -> _Shape | None:
        """None while it is open, or if it is unreadable, which the reader is told."""
        if self._depth or not self._lines:
            return None
        text, self._lines = "\n".join(self._lines), []
        self._reader.runs.end()
        try:
            found, _ = json.JSONDecoder(strict=False).raw_decode(text)
            return msgspec.convert(found, shape, strict=False)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            self._reader.reject(Kind.UNPROVEN, f"printed JSON that cannot be read: {error}")
            return None
