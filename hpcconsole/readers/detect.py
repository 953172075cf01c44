"""Tells from a text which reader is for it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from hpcconsole.base.errors import BadInput
from hpcconsole.base.plugins import READERS

_LONGEST = 2_000


class Detected(NamedTuple):
    reader: str
    """Empty if none knows the text."""
    broken: list[str]
    """Why some of other packages' readers could not be asked."""


def detect(chunks: Iterable[list[str]]) -> Detected:
    """The reader whose signature comes first. It stops taking chunks of lines once it knows.

    Other packages' readers are loaded only after a chunk that no built-in one knows.
    """
    built_in = _Signatures(READERS.built_in)
    outside: _Signatures | None = None
    for lines in chunks:
        if name := built_in.first_in(lines):
            return Detected(name, [])
        outside = outside or _Signatures(READERS.outside)
        if name := outside.first_in(lines):
            return Detected(name, [])
    return Detected("", outside.broken if outside else [])


class _Signatures:
    def __init__(self, names: Iterable[str]) -> None:
        self.broken: list[str] = []
        self._patterns: dict[str, re.Pattern[str]] = {}
        for name in names:
            try:
                self._patterns[name] = READERS.load(name).signature
            except BadInput as error:
                self.broken.append(str(error))

    def first_in(self, lines: list[str]) -> str:
        for line in lines:
            for name, pattern in self._patterns.items():
                if pattern.search(line, 0, _LONGEST):
                    return name
        return ""
