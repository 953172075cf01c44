"""Logs by byte offset: from the cluster while it has them, and else from the stored copy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from hpcconsole.base.errors import Unreachable, describe
from hpcconsole.shell import files
from hpcconsole.shell.files import Chunk as Chunk
from hpcconsole.shell.protocol import Shell
from hpcconsole.store.journal import read_blob
from hpcconsole.store.model import Attempt, LogCopy, Step
from hpcconsole.store.state import Run

Connect = Callable[[], Shell]
NOT_THERE_YET = "Nothing is in {path} yet. PBS writes it only when the job ends, unless -k is set."
HEAD = 32 << 10
TAIL = 96 << 10
_SEARCH_STEP = 4 << 20
_LONGEST_CUT = 8 << 10


@dataclass
class Excerpt:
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


@dataclass
class FileLog:
    connect: Connect
    path: str
    growing: bool = True

    @property
    def file(self) -> "FileLog":
        return self

    def read(self, offset: int, length: int) -> Chunk:
        return files.read_chunks(self.connect(), [(self.path, offset, length)])[0] or Chunk(
            0, 0, b""
        )


def stored_text(folder: Path, copy: LogCopy | None, *, whole_lines: bool = False) -> bytes:
    """`whole_lines` widens the gap in a long log, so that it cuts no line, or at least no word."""
    if copy is None:
        return b""
    try:
        data = read_blob(folder, copy.blob)
    except OSError as error:
        return f"[hpcconsole: the stored copy is lost: {describe(error)}]\n".encode()
    if len(data) >= copy.size:
        return data
    head, tail = data[: copy.head], data[copy.head :]
    if whole_lines:
        head = _from_first_break(head[::-1])[::-1]
        tail = _from_first_break(tail)
    missing = copy.size - len(head) - len(tail)
    return head + f"\n[hpcconsole: {missing:,} bytes here were not kept]\n".encode() + tail


def _from_first_break(data: bytes) -> bytes:
    for separator in (b"\n", b" "):
        if (at := data.find(separator, 0, _LONGEST_CUT)) >= 0:
            return data[at + 1 :]
    return data[_LONGEST_CUT:]


@dataclass
class StepLog:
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
        if (
            copy
            and copy.size > copy.blob.length
            and self.run.settings.scheduler
            and not self._copy_only
        ):
            try:
                self.file = FileLog(self.connect, self.path)
                chunk = self.file.read(offset, length)
                if chunk.size >= copy.size:
                    return chunk
            except Unreachable:
                pass
            self._copy_only = True
        self.file = None
        return _slice(stored_text(self.folder, copy), offset, length)


@dataclass
class ChainLog:
    """Stages in order, each under a heading. Only the last that has begun can still grow."""

    parts: Sequence[StepLog]
    file: None = None

    @property
    def growing(self) -> bool:
        return any(part.growing for part in self.parts)

    def read(self, offset: int, length: int) -> Chunk:
        pieces: list[tuple[int, Callable[[int, int], Chunk]]] = []
        for part in self.parts:
            if not (part.step.started or part.step.exit):
                break
            heading = f"{chr(10) * bool(pieces)}==> {part.step.name} <==\n".encode()
            pieces.append((len(heading), partial(_slice, heading)))
            pieces.append((part.read(0, 0).size, part.read))
        total = sum(size for size, _ in pieces)
        start = max(0, total + offset) if offset < 0 else offset
        data, position = b"", 0
        for size, read in pieces:
            skip = start + len(data) - position
            if 0 <= skip < size and len(data) < length:
                data += read(skip, min(size - skip, length - len(data))).data
            position += size
        return Chunk(total, start, data)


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
    log: Log, text: str, start: int, backwards: bool, still_wanted: Callable[[], bool]
) -> int | None:
    """The offset of the next match, in any letter case, going round the end if need be."""
    needle = text.encode(errors="replace").lower()
    size = log.read(0, 0).size
    start = max(0, min(start, size))
    spans = [(0, start), (start, size)] if backwards else [(start, size), (0, start)]
    file = log.file
    step = _SEARCH_STEP * (16 if file else 1)
    for low, high in spans:
        for offset in range(low, high, step)[:: -1 if backwards else 1]:
            if not still_wanted():
                return None
            span = range(offset, min(offset + step, high) + len(needle) - 1)
            if file:
                found = files.find_text(file.connect(), file.path, needle, span, last=backwards)
            else:
                data = log.read(offset, len(span)).data.lower()
                at = data.rfind(needle) if backwards else data.find(needle)
                found = offset + at if at >= 0 else None
            if found is not None:
                return found
    return None
