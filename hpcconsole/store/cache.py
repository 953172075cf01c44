"""The files in a large run's `cache/`, which spare a command the replay of its journals.

Each is stamped with all that it was made from: the journals, `run.json`, the program and the time
zone. One that is stale, damaged or missing counts as missing, and one that cannot be written is
done without. They hold plain data, which is read back by type.
"""

import contextlib
import os
import time
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from hpcconsole import __version__
from hpcconsole.base import paths
from hpcconsole.store import codec, tenures

FOLDER = "cache"
CHECKPOINT = "run"
FEWEST_CASES = 1000
"""A smaller run is replayed in a few hundredths of a second."""
_MSGPACK, _JSON = b"M", b"J"
_NUMBER_BYTES = 4
_LARGEST_HEAD = 1 << 26


class Miss(Exception):
    """The cache has nothing that can be trusted."""


class _Contents(msgspec.Struct):
    """What a file begins with, after the size and the checksum of this."""

    stamp: str
    sizes: list[int]
    checksums: list[int]


class Parts:
    """An open file, of which any part can be read without the others."""

    def __init__(self, file: BinaryIO, stamp: str) -> None:
        self._file = file
        size, checksum = (int.from_bytes(file.read(_NUMBER_BYTES)) for _ in range(2))
        if size > _LARGEST_HEAD:
            raise Miss
        self._contents: _Contents = _unpack(self._checked(size, checksum), _Contents)
        if self._contents.stamp != stamp:
            raise Miss
        self._offsets = list(accumulate(self._contents.sizes, initial=file.tell()))

    def __len__(self) -> int:
        return len(self._contents.sizes)

    def read(self, number: int, shape: Any) -> Any:
        self._file.seek(self._offsets[number])
        size, checksum = self._contents.sizes[number], self._contents.checksums[number]
        return _unpack(self._checked(size, checksum), shape)

    def _checked(self, size: int, checksum: int) -> bytes:
        data = self._file.read(size)
        if zlib.crc32(data) != checksum:
            raise Miss
        return data


class Cache:
    """It stands for the run as it was on disk when this was made."""

    def __init__(self, folder: Path) -> None:
        self._run_folder = folder
        self._folder = folder / FOLDER
        self._first = tenures.first(folder)
        self._record = _record_of(folder, self._first)

    def ends_at(self, tenure: int, offset: int) -> bool:
        """Whether a reader that stands there has read these journals, no more and no less."""
        return len(self._record) == tenure - self._first + 2 and self._record[-1][0] == offset

    @property
    def exists(self) -> bool:
        return os.path.isdir(self._folder)

    @property
    def writable(self) -> bool:
        return is_writable(self._run_folder)

    @contextlib.contextmanager
    def reading(self, name: str, key: str = "") -> Iterator[Parts]:
        """Raises Miss, also from within the block."""
        try:
            with open(self._folder / name, "rb") as file:
                yield Parts(file, self._stamp(key))
        except (OSError, ValueError) as error:
            raise Miss from error

    def write(self, name: str, values: Sequence[object], key: str = "") -> None:
        """Each value becomes a part. Only a reader with the same `key` gets them."""
        with contextlib.suppress(OSError):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            paths.write_whole(self._folder / name, *packed(values, self._stamp(key)))

    def _stamp(self, key: str) -> str:
        zone = (os.environ.get("TZ"), time.tzname, time.timezone)
        return repr((key, self._run_folder.name, self._record, _program(), zone))


def is_writable(run_folder: Path) -> bool:
    """Not in another user's run, who could not delete what root left there."""
    with contextlib.suppress(OSError):
        return run_folder.stat().st_uid == os.geteuid() and os.access(run_folder, os.W_OK)
    return False


def packed(values: Sequence[object], stamp: str) -> list[bytes]:
    """The chunks of a file that `Parts` reads."""
    parts = list(map(_pack, values))
    head = _pack(_Contents(stamp, list(map(len, parts)), list(map(zlib.crc32, parts))))
    numbers = [number.to_bytes(_NUMBER_BYTES) for number in (len(head), zlib.crc32(head))]
    return [*numbers, head, *parts]


def _record_of(folder: Path, first: int) -> list[tuple[int, ...]]:
    """Of `run.json` and each journal. No edit or copy keeps a file's inode and time of change."""
    record: list[tuple[int, ...]] = []
    while True:
        name = f"journal-{first + len(record) - 1}.jsonl" if record else "run.json"
        try:
            with open(folder / name, "rb") as file:  # opening has NFS look afresh
                status = os.fstat(file.fileno())
        except OSError:
            return record
        record.append((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


@cache
def _program() -> tuple[str, int]:
    """Changes with any source file, and when a package is installed beside the libraries."""
    libraries = Path(msgspec.__file__).parent.parent
    found = [(str(libraries), 0, libraries.stat().st_mtime_ns)]
    folders = [str(Path(__file__).parent.parent)]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.name.endswith(".py"):
                    status = entry.stat()
                    found.append((entry.path, status.st_size, status.st_mtime_ns))
                elif entry.is_dir() and entry.name != "__pycache__":
                    folders.append(entry.path)
    return __version__, zlib.crc32(repr(sorted(found)).encode(errors="replace"))


def _pack(value: object) -> bytes:
    try:
        return _MSGPACK + msgspec.msgpack.encode(value)
    except (UnicodeError, OverflowError):  # bytes that are no UTF-8, or an integer past 64 bits
        return _JSON + codec.encode(value)


def _unpack(data: bytes, shape: Any) -> Any:
    if data.startswith(_MSGPACK):
        return msgspec.msgpack.decode(memoryview(data)[1:], type=shape)
    return codec.decode_as(data[1:], shape)
