"""Splits output that arrives in chunks into lines, in bounded memory."""

import codecs
import io

from hpcconsole.base.text import strip_escapes

_LONGEST = 1 << 20
_OVERLAP = 1 << 12
_CUT = "\uffff"  # marks where a line was cut, so that ^ and $ cannot match there


class Lines:
    def __init__(self) -> None:
        utf8 = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        self._rest = ""

    def feed(self, data: bytes, *, last: bool = False) -> list[str]:
        text = self._rest + self._decoder.decode(data, last).replace("\0", "")
        *lines, self._rest = strip_escapes(text).split("\n")
        if last and self._rest:
            lines.append(self._rest)
            self._rest = ""
        elif len(self._rest) > _LONGEST:
            # An endless line is judged in overlapping windows, cut between words if it has any.
            end = self._between_words(len(self._rest))
            lines.append(self._rest[:end] + _CUT)
            self._rest = _CUT + self._rest[self._between_words(end - _OVERLAP) :]
        return lines

    def _between_words(self, before: int) -> int:
        space = self._rest.rfind(" ", before - _OVERLAP, before)
        return before if space < 0 else space
