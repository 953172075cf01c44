"""A run's journals, one for each driver that it has had. Starting the next one takes the lease.

A tenure is a driver's number, and names its journal and its data file. Each file has one writer
and only grows, and nothing is locked, so all of it is safe on NFS.
"""

import contextlib
import errno
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

from hpcconsole.base import paths
from hpcconsole.base.errors import Problem
from hpcconsole.base.lazy_regex import lazy_regex
from hpcconsole.store import codec, header, tenures
from hpcconsole.store.events import Event, LeaseReleased, LeaseTaken, RoundBegan
from hpcconsole.store.model import Blob

LEASE = 60
"""Seconds for which a journal that is not touched keeps the lease."""
_RELEASED = codec.encode(LeaseReleased()) + b"\n"
_NEWLINE = ord("\n")
_NUL = 0
_OF_A_TENURE = lazy_regex(r"(?:journal|data)-(\d+)\.(?:jsonl|bin)")


class LeaseLost(Exception):
    """Another process drives the run now."""


def _journal(folder: Path, tenure: int) -> Path:
    return folder / f"journal-{tenure}.jsonl"


def _data_file(folder: Path, tenure: int) -> Path:
    return folder / f"data-{tenure}.bin"


def _line(event: Event) -> bytes:
    return codec.encode(event) + b"\n"


def read_blob(folder: Path, blob: Blob, *, ahead: int = 0) -> bytes:
    """With up to `ahead` bytes more. Raises OSError if its data file is gone or cut short."""
    if not blob.length:
        return b""
    path = _data_file(folder, blob.tenure)
    with open(path, "rb") as file:
        file.seek(blob.offset)
        data = file.read(blob.length + ahead)
    if len(data) < blob.length:
        raise OSError(errno.EIO, "it is cut short", str(path))
    return data


class Position(NamedTuple):
    """How far a run's journals have been read."""

    tenure: int
    offset: int


class Reader:
    """Yields each event once, however often it is asked."""

    def __init__(self, folder: Path, position: Position | None = None) -> None:
        self.folder = folder
        self.tenure, self._offset = position or (tenures.first(folder), 0)

    @property
    def position(self) -> Position:
        return Position(self.tenure, self._offset)

    def events(self) -> Iterator[Event]:
        while True:
            # Asked first: once there is a successor, this journal is complete.
            has_successor = _journal(self.folder, self.tenure + 1).exists()
            try:
                file = open(path := _journal(self.folder, self.tenure), "rb")  # noqa: SIM115
            except FileNotFoundError:
                if (first := tenures.first(self.folder)) <= self.tenure:
                    raise
                self.tenure, self._offset = first, 0
                continue
            with file:
                file.seek(self._offset)
                for line in file:
                    if line[-1] != _NEWLINE or _NUL in line:
                        break  # torn by a crash, or still on its way over NFS
                    try:
                        event = codec.decode(line)
                    except ValueError:
                        raise Problem(f"{path} is damaged at byte {self._offset}.") from None
                    self._offset += len(line)
                    yield event
            if not has_successor:
                return
            self.tenure, self._offset = self.tenure + 1, 0

    def skip_own(self, writer: "Writer") -> None:
        """Passes over the events that this process wrote, and so has applied already."""
        self.tenure, self._offset = writer.tenure, writer.size


def opening(folder: Path) -> list[Event]:
    """A burn-in's events as far as the start of its earliest stored round, the last of them."""
    found: list[Event] = []
    for event in Reader(folder).events():
        if not isinstance(event, LeaseTaken | LeaseReleased):
            found.append(event)
        if isinstance(event, RoundBegan):
            break
    return found


def _process_stamp(pid: int) -> str | None:
    """When the process started, or None if it is dead. Without /proc, an empty text."""
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return None
    except PermissionError:
        pass
    try:
        stat = Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return ""
    fields = stat.rpartition(") ")[2].split()  # after the name, which may hold spaces
    state, start_time = fields[0], fields[19]
    return None if state == "Z" else start_time


def lease_is_held(folder: Path, tenure: int) -> bool:
    """False once its holder has let go, has died on this host, or has long been silent."""
    if tenure < tenures.first(folder):
        return True  # whoever asks has yet to read up to the present holder
    with open(_journal(folder, tenure), "rb") as file:
        first_line = file.readline()
        status = os.fstat(file.fileno())
        file.seek(max(0, status.st_size - len(_RELEASED)))
        if file.read() == _RELEASED:
            return False
    try:
        holder = codec.decode(first_line)
    except ValueError:  # emptied by a crash
        return False
    if not isinstance(holder, LeaseTaken):
        return False
    if holder.host == os.uname().nodename and _process_stamp(holder.pid) != holder.stamp:
        return False
    return time.time() - status.st_mtime < LEASE


class Writer:
    def __init__(self, folder: Path, tenure: int) -> None:
        """Raises FileExistsError if another process got there first."""
        self._folder = folder
        self._begin(tenure)
        self._closed = threading.Event()
        threading.Thread(target=self._keep_lease, daemon=True).start()

    def _begin(self, tenure: int) -> None:
        folder, path = self._folder, _journal(self._folder, tenure)
        pid = os.getpid()
        holder = LeaseTaken(os.uname().nodename, pid, _process_stamp(pid), at=time.time())
        first_line = _line(holder)
        # Linked into place whole, so that no journal is ever seen without its holder.
        draft = folder / f".lease-{os.urandom(6).hex()}"
        try:
            with paths.naming(path):
                paths.write_whole(draft, first_line)
                os.link(draft, path)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
        if tenure < tenures.first(folder):  # it had been there, and was deleted
            path.unlink(missing_ok=True)
            raise FileExistsError(path)
        self.tenure, self._path = tenure, path
        self.size = len(first_line)
        self._data_size = 0
        self._unwritten_lines = bytearray()
        self._unwritten_data = bytearray()

    @classmethod
    def take_over(cls, folder: Path, tenure: int) -> Self | None:
        """The next tenure's writer, unless the lease is held or another process was quicker."""
        if not lease_is_held(folder, tenure):
            header.raise_format(folder)
            with contextlib.suppress(FileExistsError):
                return cls(folder, tenure + 1)
        return None

    def start_afresh(self) -> None:
        """Goes on in the next tenure's files, and keeps the lease."""
        self.commit()
        try:
            self._begin(self.tenure + 1)
        except FileExistsError:
            raise LeaseLost from None

    def forget_earlier(self) -> None:
        """Makes this journal the run's first. The round before stays until the next call."""
        kept_from = tenures.first(self._folder)
        tenures.set_first(self._folder, self.tenure)
        old = []
        for name in os.listdir(self._folder):
            if (found := _OF_A_TENURE.fullmatch(name)) and int(found[1]) < kept_from:
                old.append((int(found[1]), name))
        for _, name in sorted(old):
            (self._folder / name).unlink(missing_ok=True)

    def add(self, event: Event) -> None:
        self._unwritten_lines += _line(event)

    def keep(self, data: bytes) -> Blob:
        """Adds to the data file, and returns where an event can point to."""
        blob = Blob(self.tenure, self._data_size + len(self._unwritten_data), len(data))
        self._unwritten_data += data
        return blob

    def commit(self) -> None:
        """Makes what was added durable. After a failure, the next call writes it again."""
        if _journal(self._folder, self.tenure + 1).exists():
            raise LeaseLost
        if not self._path.exists() and self.tenure < tenures.first(self._folder):
            raise LeaseLost  # so long ago that the successor's journal is gone too
        self._data_size += _write(
            _data_file(self._folder, self.tenure), self._data_size, self._unwritten_data
        )
        self.size += _write(self._path, self.size, self._unwritten_lines)

    def close(self) -> None:
        """Commits, and lets go of the lease."""
        self._closed.set()
        self._unwritten_lines += _RELEASED
        self.commit()

    def abandon(self) -> None:
        """Writes nothing more, and leaves the lease to expire."""
        self._closed.set()

    def _keep_lease(self) -> None:
        while not self._closed.wait(LEASE / 6):
            with contextlib.suppress(OSError):
                os.utime(self._path)


def _write(path: Path, offset: int, pending: bytearray) -> int:
    """Moves what is pending into the file, durably, and returns its length."""
    if not pending:
        return 0
    with paths.naming(path), open(paths.private(str(path), os.O_WRONLY | os.O_CREAT), "wb") as file:
        file.seek(offset)
        file.write(pending)
        file.flush()
        os.fsync(file.fileno())
    written = len(pending)
    pending.clear()
    return written
