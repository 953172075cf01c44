"""The copy of a log that a run keeps."""

from pathlib import Path

from msgspec import Struct

from hpcconsole.base.errors import describe
from hpcconsole.store.journal import read_blob
from hpcconsole.store.model import Blob, LogCopy

HEAD = 32 << 10
TAIL = 96 << 10
_LONGEST_CUT = 8 << 10
_READ_AHEAD = 32 << 10


class Excerpt(Struct):
    """The part of a log that a run keeps: its start and its end."""

    head: bytes = b""
    tail: bytes = b""

    def add(self, data: bytes) -> None:
        room = HEAD - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[max(room, len(data) - TAIL) :])[-TAIL:]

    @property
    def data(self) -> bytes:
        return self.head + self.tail


class Blobs:
    """Reads a run's data ahead, since opening a file for each of many small logs is slow."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tenure = self._offset = 0
        self._data = b""

    def read(self, blob: Blob) -> bytes:
        """Raises OSError if its data file is gone or cut short."""
        if not blob.length:
            return b""
        start = blob.offset - self._offset
        if blob.tenure != self._tenure or not 0 <= start <= len(self._data) - blob.length:
            self._data = read_blob(self._folder, blob, ahead=_READ_AHEAD)
            self._tenure, self._offset, start = blob.tenure, blob.offset, 0
        return self._data[start : start + blob.length]


def stored_text(blobs: Blobs, copy: LogCopy | None, *, whole_lines: bool = False) -> bytes:
    """`whole_lines` widens the gap in a long log, so that it cuts no line, or at least no word."""
    if copy is None:
        return b""
    try:
        data = blobs.read(copy.blob)
    except OSError as error:
        return f"[hpcconsole: the stored copy is lost: {describe(error)}]\n".encode()
    if len(data) >= copy.size:
        return data
    head, tail = data[: copy.head], data[copy.head :]
    if whole_lines:
        head = _to_last_break(head)
        tail = _from_first_break(tail)
    missing = copy.size - len(head) - len(tail)
    return head + f"\n[hpcconsole: {missing:,} bytes here were not kept]\n".encode() + tail


def _from_first_break(data: bytes) -> bytes:
    for separator in (b"\n", b" "):
        if (at := data.find(separator, 0, _LONGEST_CUT)) >= 0:
            return data[at + 1 :]
    return data[_LONGEST_CUT:]


def _to_last_break(data: bytes) -> bytes:
    return _from_first_break(data[::-1])[::-1]
