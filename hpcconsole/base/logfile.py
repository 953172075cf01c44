"""A private, bounded text file that never raises.

`logging.handlers` has much the same, but importing it would add 6 ms to every run.
"""

from contextlib import suppress
from io import FileIO
from pathlib import Path

from hpcconsole.base import paths

MOST_BYTES = 1 << 20


class LogFile:
    """When it is full it becomes NAME.1, which replaces the one before, and starts afresh."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = self._open()

    @property
    def works(self) -> bool:
        return self._file is not None

    def write(self, text: str) -> None:
        data = text.encode(errors="replace")
        with suppress(OSError):
            if self._file and self._file.tell() + len(data) > MOST_BYTES:
                self.close()
                self._path.replace(f"{self._path}.1")
                self._file = self._open()
            if self._file:
                self._file.write(data)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):
                file.close()

    def _open(self) -> FileIO | None:
        try:
            return FileIO(self._path, "a", opener=paths.private)
        except OSError:
            return None
