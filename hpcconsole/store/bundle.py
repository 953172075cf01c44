"""A run in one zip file: its manifest, one journal, and the data that the journal points into.

A bundle is outside input. Its members are read by their fixed names and never unpacked by a path.
"""

import io
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import IO, cast

import msgspec

from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import one_line
from hpcconsole.store import codec
from hpcconsole.store.events import Event, LeaseReleased, LeaseTaken, LinkChanged
from hpcconsole.store.header import FORMAT, Header
from hpcconsole.store.model import Blob, Origin

VERSION = 1
"""Of the file's layout. The run in it has a format of its own."""
MANIFEST, JOURNAL, DATA = "hpcconsole-bundle.json", "journal.jsonl", "data.bin"
LIMITS = {MANIFEST: 1 << 20, JOURNAL: 1 << 30, DATA: 2 << 30}
"""In bytes, unpacked."""
MOST_BYTES = 1 << 30
LONGEST_EVENT = 128 << 20
LONGEST_BLOB = 64 << 20
# Real journals shrink 5 to 50 times. Replaying one takes several times its size in memory.
_MOST_SHRINKAGE = 200
_SMALL_JOURNAL = 16 << 20
_LONGEST_DIRECTORY = 128 << 10
_BUFFER = 256 << 10
_NO_BUNDLE = "it is a zip file, but no bundle. Unpack outputs to import them"
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
NO_BLOB = Blob(1, 0, 0)
LEFT_OUT = (LeaseTaken, LeaseReleased, LinkChanged)
"""These events are about a run's driver."""

Keep = Callable[[bytes], Blob]


class Manifest(msgspec.Struct, frozen=True):
    version: int
    origin: Origin
    header: Header


class Damaged(Exception):
    """Says what is wrong with a bundle."""


def is_bundle(path: Path) -> bool:
    """Whether it is meant to be one. A damaged one counts, so that it gets a clear error."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(64)
    is_zip = start.startswith((b"PK\x03\x04", b"PK\x05\x06"))
    has_manifest = b"\0" in start and MANIFEST.encode() in start
    return is_zip or has_manifest or path.suffix.lower() in (".zip", ".bundle")


def write(
    out: IO[bytes], origin: Origin, header: Header, events: Callable[[Keep], Iterable[Event]]
) -> None:
    """`events` is given a function that stores data, and returns where an event can point to."""
    with (
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        tempfile.TemporaryFile() as journal,  # a zip file takes one member at a time
    ):
        with archive.open(MANIFEST, "w") as member:
            member.write(codec.encode(Manifest(VERSION, origin, header)))
        with archive.open(DATA, "w", force_zip64=True) as data:
            for event in events(_DataWriter(data).keep):
                journal.write(codec.encode(event) + b"\n")
        journal.seek(0)
        with archive.open(JOURNAL, "w", force_zip64=True) as member:
            shutil.copyfileobj(journal, member)
        if why := _too_large(archive):
            raise BadInput(f"Run {origin.id} is too large for a bundle: {why}.")


class _DataWriter:
    """Stores equal data once: in a sweep, many logs are the same."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = 0
        self._blobs: dict[bytes, Blob] = {}

    def keep(self, data: bytes) -> Blob:
        if not data:
            return NO_BLOB
        digest = sha256(data).digest()
        if digest not in self._blobs:
            self._blobs[digest] = Blob(1, self._size, len(data))
            self._size += self._file.write(data)
        return self._blobs[digest]


class Bundle:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        if MANIFEST not in archive.namelist():
            raise Damaged(_NO_BUNDLE)
        _check_member(archive.getinfo(MANIFEST))
        if why := _too_large(archive):
            raise Damaged(why)
        with archive.open(MANIFEST) as member:
            self.manifest = _manifest(member.read(LIMITS[MANIFEST]))
        _check_members(archive)

    def _buffered(self, name: str) -> IO[bytes]:
        """zipfile's own reading of a line or a few bytes is slow."""
        return io.BufferedReader(cast(io.RawIOBase, self._archive.open(name)), _BUFFER)

    def events(self) -> Iterator[Event]:
        with self._buffered(JOURNAL) as journal:
            number = 0
            while line := journal.readline(LONGEST_EVENT):
                number += 1
                if not line.endswith(b"\n"):
                    raise Damaged(f"line {number:,} of its journal is cut short or too long")
                try:
                    yield codec.decode(line)
                except ValueError as error:
                    why = one_line(str(error), 200)
                    raise Damaged(f"line {number:,} of its journal is damaged ({why})") from None

    @contextmanager
    def copying_data(self, keep: Keep) -> Iterator[Callable[[Blob], Blob]]:
        """Gives a function that copies a blob, and returns where the copy is.

        Blobs have to come in the order in which they were written, or be ones that came before.
        """
        copies: dict[Blob, Blob] = {NO_BLOB: NO_BLOB}
        copied = 0
        with self._buffered(DATA) as member:

            def copy(blob: Blob) -> Blob:
                nonlocal copied
                if blob not in copies:
                    is_next = blob.offset == copied and 0 < blob.length <= LONGEST_BLOB
                    if not is_next or len(data := member.read(blob.length)) < blob.length:
                        raise Damaged("its journal points to logs that it does not have")
                    copies[blob] = keep(data)
                    copied += blob.length
                return copies[blob]

            yield copy
            if member.read(1):  # reading to the end also checks its CRC
                raise Damaged("it has data that its journal does not account for")


@contextmanager
def opened(path: Path) -> Iterator[Bundle]:
    """Turns whatever is found to be wrong with it, in the block too, into BadInput."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise Damaged(f"it is larger than the limit of {MOST_BYTES >> 20:,} MiB")
        with _CheckedFile(io.FileIO(path)) as file, zipfile.ZipFile(file) as archive:
            file.limit = None
            yield Bundle(archive)
    except Damaged as error:
        raise BadInput(f"Cannot import {path}: {error}.") from None
    except DAMAGE as error:
        why = one_line(str(error), 200)
        raise BadInput(f"Cannot import {path}: it is damaged or cut short ({why}).") from None


class _CheckedFile(io.BufferedReader):
    """zipfile reads the list of members in one piece, and that list could run to millions."""

    limit: int | None = _LONGEST_DIRECTORY

    def read(self, size: int | None = -1) -> bytes:
        if self.limit and size and size > self.limit:
            raise Damaged(_NO_BUNDLE)
        return super().read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_SET and not 0 <= offset <= MOST_BYTES:
            raise zipfile.BadZipFile("it points outside itself")
        return super().seek(offset, whence)


def _manifest(data: bytes) -> Manifest:
    document = codec.parse(data)
    # Before the other fields, which a later release may have changed.
    if isinstance(document, dict):
        header = document.get("header")
        run_format = header.get("format") if isinstance(header, dict) else None
        for found, known in ((document.get("version"), VERSION), (run_format, FORMAT)):
            if isinstance(found, int) and found > known:
                raise Damaged("it was made by a newer hpcconsole. Upgrade")
    return msgspec.convert(document, Manifest)


def _check_members(archive: zipfile.ZipFile) -> None:
    names = archive.namelist()
    for info in archive.infolist():
        if info.filename not in LIMITS or names.count(info.filename) > 1:
            raise Damaged(f"it holds {one_line(info.filename, 80)!r}, which no bundle has")
        _check_member(info)
    if missing := LIMITS.keys() - set(names):
        raise Damaged(f"it lacks {min(missing)}")


def _check_member(info: zipfile.ZipInfo) -> None:
    if stat.S_IFMT(info.external_attr >> 16) not in (0, stat.S_IFREG):
        raise Damaged(f"its {info.filename} is a link, or no plain file")
    is_encrypted = info.flag_bits & 1
    # zipfile unpacks the other methods without a bound on memory.
    if is_encrypted or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Damaged(f"its {info.filename} is encrypted, or packed in a way that bundles are not")


def _too_large(archive: zipfile.ZipFile) -> str:
    """By the sizes that it declares. zipfile reads no further than those."""
    for info in archive.infolist():
        limit = LIMITS.get(info.filename, info.file_size)
        if info.filename == JOURNAL:
            limit = min(limit, max(_SMALL_JOURNAL, info.compress_size * _MOST_SHRINKAGE))
        if info.file_size > limit:
            size = f"{info.file_size / 2**20:,.0f} MiB"
            return f"its {info.filename} unpacks to {size}, over the limit of {limit >> 20:,} MiB"
    return ""
