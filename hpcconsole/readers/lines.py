"""Splits output that arrives in chunks into lines, in bounded memory."""

import codecs
import io
from collections.abc import Iterable

from hpcconsole.base.text import strip_escapes

LONGEST = 16 << 20
TOO_LONG = f"a line longer than the limit of {LONGEST:,} characters"


def lines_with(words: Iterable[str], text: str) -> set[int]:
    """The numbers of the lines that hold a word, at a fraction of the cost of a loop over lines."""
    numbers = set()
    for word in words:
        if not all(letter in text for letter in word):  # which is far quicker to search for
            continue
        number = start = 0
        while start >= 0 and (found := text.find(word, start)) >= 0:
            number += text.count("\n", start, found)
            numbers.add(number)
            start = text.find("\n", found)
    return numbers


class Lines:
    def __init__(self) -> None:
        self._decoder: io.IncrementalNewlineDecoder | None = None
        self._rest = ""
        self.overflowed = False
        """Whether a line was too long. Nothing is given from there on: a part could mislead."""

    def feed(self, data: bytes, *, last: bool = False) -> list[str]:
        return self.feed_text(data, last=last).split("\n")[:-1]

    def feed_text(self, data: bytes, *, last: bool = False) -> str:
        """The lines that are whole now, each with a line break at its end."""
        if self.overflowed:
            return ""
        text = strip_escapes(self._rest + self._decoded(data, last=last).replace("\0", ""))
        # Any line but the first fits in one chunk.
        if len(text) > LONGEST and text.find("\n", 0, LONGEST + 1) < 0:
            self.overflowed = True
            self._rest = ""
            return ""
        if last and text and not text.endswith("\n"):
            text += "\n"
        end = text.rfind("\n") + 1
        self._rest = text[end:]
        return text[:end]

    def _decoded(self, data: bytes, *, last: bool) -> str:
        if self._decoder is None:
            if last and data.isascii() and b"\r" not in data:  # as most outputs are, and whole
                return data.decode()
            utf8 = codecs.getincrementaldecoder("utf-8-sig")("replace")
            self._decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        return self._decoder.decode(data, last)
