"""Where `logging`'s records go: a private file a run, and stderr with --debug.

Every line is masked before it is written. Lines from before a run's file was opened, such as the
login, are kept in memory and become its start.
"""

from __future__ import annotations

import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from hpcconsole.base import paths
from hpcconsole.base.logfile import LogFile

if TYPE_CHECKING:
    from hpcconsole.base.redact import Redactor

FILE_NAME = "hpcconsole.log"
_MOST_EARLY_RECORDS = 200
_MOST_HELD_LINES = 10_000
_LONGEST_RECORD = 16_000


class SecretSource(Protocol):
    def add_secrets_to(self, redactor: Redactor) -> None: ...


class _Masker(logging.Formatter):
    """Builds its Redactor for the first line, so that a command that writes none pays nothing."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
        self.known: set[SecretSource] = set()
        self.unread: list[SecretSource] = []
        self.growing: list[SecretSource] = []
        """Asked again before each line."""
        self._redactor: Redactor | None = None

    def format(self, record: logging.LogRecord) -> str:
        if self._redactor is None:
            from hpcconsole.base.redact import Redactor

            self._redactor = Redactor()
            self._redactor.add_environment(os.environ)
        for source in (*self.unread, *self.growing):
            source.add_secrets_to(self._redactor)
        self.unread.clear()
        text = super().format(record)
        if len(text) > _LONGEST_RECORD:
            text = text[:_LONGEST_RECORD] + "..."
        return self._redactor.mask(text).replace("\n", "\n    ") + "\n"


class _Router(logging.Handler):
    """A thread that opened a run's log writes to that one, and any other thread to all."""

    def __init__(self) -> None:
        super().__init__()
        self.masker = _Masker()
        self.files: dict[LogFile, int] = {}
        """With the thread that opened each."""
        self.early: deque[logging.LogRecord] = deque(maxlen=_MOST_EARLY_RECORDS)
        self.last_path: Path | None = None
        self.to_stderr = False
        self.held: deque[str] | None = None
        self.mutex = threading.RLock()

    def handle(self, record: logging.LogRecord) -> bool:
        with self.mutex, suppress(Exception):  # no fault of the log's may reach a run
            self.emit(record)
        return True

    def emit(self, record: logging.LogRecord) -> None:
        own = [file for file, thread in self.files.items() if thread == record.thread]
        files = own or list(self.files)
        if not own:
            self.early.append(record)
        if files or self.to_stderr:
            line = self.masker.format(record)
            for file in files:
                file.write(line)
            if self.to_stderr:
                self.show(line)
        if not files and record.levelno >= logging.ERROR:
            self._save_outside_a_run()

    def show(self, line: str) -> None:
        if self.held is None:
            sys.stderr.write(line)
        else:
            self.held.append(line)

    def start_file(self, path: Path) -> LogFile:
        file = LogFile(path)
        for record in self.early:
            with suppress(Exception):
                file.write(self.masker.format(record))
        self.early.clear()
        if file.works:
            self.last_path = path
        return file

    def _save_outside_a_run(self) -> None:
        paths.user_data().mkdir(mode=0o700, parents=True, exist_ok=True)
        self.start_file(self.last_path or paths.user_data() / FILE_NAME).close()


_router = _Router()
_logger = logging.getLogger("hpcconsole")
_logger.addHandler(_router)
_logger.propagate = False  # any other handler would get the records unmasked


def start(*, debug: bool) -> None:
    """Without this, as in a program that imports hpcconsole, only warnings are logged."""
    _logger.setLevel(logging.DEBUG if debug else logging.INFO)
    _router.to_stderr = debug


def hide_secrets_of(source: SecretSource) -> None:
    with _router.mutex:
        if source not in _router.masker.known:
            _router.masker.known.add(source)
            _router.masker.unread.append(source)


@contextmanager
def into_folder(folder: Path, secrets: SecretSource) -> Iterator[None]:
    """Logs into a run's folder. `secrets` is asked before each line, since a run can grow."""
    with _router.mutex:
        _router.masker.growing.append(secrets)
        file = _router.start_file(folder / FILE_NAME)
        _router.files[file] = threading.get_ident()
    try:
        yield
    finally:
        with _router.mutex:
            del _router.files[file]
            _router.masker.growing.remove(secrets)
            file.close()


@contextmanager
def off_the_screen() -> Iterator[None]:
    """Holds back --debug's lines while the console has the terminal, and prints them afterwards."""
    held = _router.held = deque(maxlen=_MOST_HELD_LINES)
    try:
        yield
    finally:
        with _router.mutex, suppress(OSError):
            _router.held = None
            sys.stderr.writelines(held)


def last_path() -> Path | None:
    """The log that this process opened last, which is the one to send with a bug report."""
    return _router.last_path
