"""The stretch of a log that is in memory, walked line by line from any byte offset."""

from collections.abc import Iterator
from dataclasses import dataclass

from hpcconsole.store.logs import Chunk

READ = 128 << 10
_KEPT = 4 * READ
_LONGEST_ROW = 600  # an endless line becomes many rows, each small enough to fit a screen


@dataclass(frozen=True)
class Window:
    size: int = 0
    """Of the whole log."""
    start: int = 0
    data: bytes = b""

    @property
    def end(self) -> int:
        return self.start + len(self.data)

    def joined(self, chunk: Chunk) -> "Window":
        """With a chunk that touches it, or else in its place."""
        if chunk.size >= self.end and chunk.offset == self.end:
            data = (self.data + chunk.data)[-_KEPT:]
            return Window(chunk.size, chunk.end - len(data), data)
        if chunk.size >= self.end and chunk.end == self.start:
            return Window(chunk.size, chunk.offset, (chunk.data + self.data)[:_KEPT])
        return Window(chunk.size, min(chunk.offset, chunk.size), chunk.data)

    def after(self, offset: int) -> int:
        """Where the next row starts."""
        at = offset - self.start
        found = self.data.find(b"\n", at, at + _LONGEST_ROW)
        return self.start + (found + 1 if found >= 0 else min(at + _LONGEST_ROW, len(self.data)))

    def before(self, offset: int) -> int:
        """Where the row that ends at an offset starts."""
        at = offset - self.start
        floor = max(0, at - _LONGEST_ROW)
        return self.start + (self.data.rfind(b"\n", floor, max(at - 1, 0)) + 1 or floor)

    def rows_from(self, offset: int) -> Iterator[tuple[int, bytes]]:
        while self.start <= offset < self.end:
            after = self.after(offset)
            yield offset, self.data[offset - self.start : after - self.start]
            offset = after

    def rows_before(self, offset: int) -> Iterator[tuple[int, bytes]]:
        while self.start < offset <= self.end:
            before = self.before(offset)
            yield before, self.data[before - self.start : offset - self.start]
            offset = before
