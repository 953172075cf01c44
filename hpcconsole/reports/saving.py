"""Writes a file that the user has named."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from hpcconsole.base import paths
from hpcconsole.base.errors import BadInput, describe


@contextmanager
def saving(path: Path) -> Iterator[IO[bytes]]:
    """If the block fails, the file that was there before stays."""
    try:
        with _opened(path) if is_special(path) else _replacing(path.resolve()) as out:
            yield out
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror or describe(error)}.") from None


def is_special(path: Path) -> bool:
    """Such as /dev/stdout."""
    return path.exists() and not path.is_file()


def _opened(path: Path) -> IO[bytes]:
    return open(path, "wb", opener=paths.private)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A draft, which takes the file's place once it is whole."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with _opened(draft) as out:
            yield out
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
