"""Logs by byte offset: from the cluster while it has them, and else from the stored copy."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import Struct

from hpcconsole.base.errors import Unreachable
from hpcconsole.shell import files
from hpcconsole.shell.files import Chunk as Chunk
from hpcconsole.store.excerpts import Blobs, stored_text
from hpcconsole.store.model import Attempt, Step
from hpcconsole.store.state import Run

if TYPE_CHECKING:
    from hpcconsole.shell.protocol import Shell

Connect = Callable[[], "Shell"]
NOT_THERE_YET = "Nothing is in {path} yet. PBS writes it only when the job ends, unless -k is set."
MOST_MATCHES = 100_000
_SEARCH_STEP = 4 << 20
_SEARCH_STEP_THERE = 64 << 20  # a file is searched on the cluster, and none of it travels


class Log(Protocol):
    @property
    def growing(self) -> bool: ...

    def read(self, offset: int, length: int) -> Chunk:
        """A negative offset counts from the end. A log that does not exist yet is empty."""

    @property
    def file(self) -> "FileLog | None":
        """The file on the cluster, if that is what the last read came from."""


def _slice(data: bytes, offset: int, length: int) -> Chunk:
    start = max(0, len(data) + offset) if offset < 0 else offset
    return Chunk(len(data), start, data[start : start + length])


class FileLog(Struct):
    connect: Connect
    path: str
    growing: bool = True

    @property
    def file(self) -> "FileLog":
        return self

    def read(self, offset: int, length: int) -> Chunk:
        (chunk,) = files.read_chunks(self.connect(), [(self.path, offset, length)])
        return chunk or Chunk(size=0, offset=0, data=b"")


class StepLog(Struct):
    """One stream of one step."""

    folder: Path
    run: Run
    step: Step
    stream: str
    connect: Connect
    file: FileLog | None = None
    _copy_only: bool = False

    @property
    def growing(self) -> bool:
        return self.step.attempt in self.run.live

    @property
    def path(self) -> str:
        return f"{self.run.remote}/{self.step.log_name(self.stream)}"

    def read(self, offset: int, length: int) -> Chunk:
        copy = self.step.logs.get(self.stream)
        if self.growing and (self.step.job or self.step.exit):
            self.file = FileLog(self.connect, self.path)
            return self.file.read(offset, length)
        is_excerpt = copy is not None and copy.size > copy.blob.length
        if copy and is_excerpt and self.run.has_cluster and not self._copy_only:
            try:
                self.file = FileLog(self.connect, self.path)
                chunk = self.file.read(offset, length)
                if chunk.size >= copy.size:
                    return chunk
            except Unreachable:
                pass
            self._copy_only = True
        self.file = None
        return _slice(stored_text(Blobs(self.folder), copy), offset, length)


class _Piece(NamedTuple):
    """A heading, or a stage's log."""

    size: int
    read: Callable[[int, int], Chunk]


class ChainLog(Struct):
    """Stages in order, each under a heading. Only the last that has begun can still grow."""

    parts: Sequence[StepLog]
    file: None = None

    @property
    def growing(self) -> bool:
        return any(part.growing for part in self.parts)

    def read(self, offset: int, length: int) -> Chunk:
        pieces = self._pieces()
        total = sum(piece.size for piece in pieces)
        start = max(0, total + offset) if offset < 0 else offset
        data, piece_start = b"", 0
        for piece in pieces:
            within = start + len(data) - piece_start
            if 0 <= within < piece.size and len(data) < length:
                data += piece.read(within, min(piece.size - within, length - len(data))).data
            piece_start += piece.size
        return Chunk(total, start, data)

    def _pieces(self) -> list[_Piece]:
        pieces: list[_Piece] = []
        for part in self.parts:
            if not (part.step.started or part.step.exit):
                break
            gap = "\n" if pieces else ""
            heading = f"{gap}==> {part.step.name} <==\n".encode()
            pieces.append(_Piece(len(heading), partial(_slice, heading)))
            pieces.append(_Piece(part.read(0, 0).size, part.read))
        return pieces


def of_attempt(
    folder: Path,
    run: Run,
    attempt: Attempt,
    stream: str,
    connect: Connect,
    stage: int | None = None,
) -> Log:
    parts = [StepLog(folder, run, step, stream, connect) for step in attempt.steps]
    return ChainLog(parts) if stage is None and len(parts) > 1 else parts[stage or 0]


def search(
    log: Log, text: str, start: int, *, backwards: bool, still_wanted: Callable[[], bool]
) -> int | None:
    """The offset of the next match, in any letter case, going round the end if need be."""
    needle = text.encode(errors="replace").lower()
    size = log.read(0, 0).size
    start = max(0, min(start, size))
    spans = [(0, start), (start, size)] if backwards else [(start, size), (0, start)]
    step = _SEARCH_STEP_THERE if log.file else _SEARCH_STEP
    for low, high in spans:
        offsets = range(low, high, step)
        for offset in reversed(offsets) if backwards else offsets:
            if not still_wanted():
                return None
            # With enough of the next stretch for a match that begins in this one.
            stretch = range(offset, min(offset + step, high) + len(needle) - 1)
            if (found := _find(log, needle, stretch, last=backwards)) is not None:
                return found
    return None


def count_matches(log: Log, text: str, span: range, still_wanted: Callable[[], bool]) -> int:
    """How many begin within the span. It stops at `MOST_MATCHES`."""
    needle, total = text.encode(errors="replace").lower(), 0
    step = _SEARCH_STEP_THERE if log.file else _SEARCH_STEP
    for offset in span[::step]:
        if total >= MOST_MATCHES or not still_wanted():
            break
        stretch = range(offset, min(offset + step, span.stop) + len(needle) - 1)
        if file := log.file:
            total += files.count_text(file.connect(), file.path, needle, stretch, MOST_MATCHES)
        else:
            total += log.read(stretch.start, len(stretch)).data.lower().count(needle)
    return min(total, MOST_MATCHES)


def _find(log: Log, needle: bytes, stretch: range, *, last: bool) -> int | None:
    if file := log.file:
        return files.find_text(file.connect(), file.path, needle, stretch, last=last)
    data = log.read(stretch.start, len(stretch)).data.lower()
    at = data.rfind(needle) if last else data.find(needle)
    return stretch.start + at if at >= 0 else None
