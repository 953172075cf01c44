"""Runs the console, and says what goes on after it."""

import contextlib
import errno
import io
import signal
import sys
from pathlib import Path
from typing import Any

from hpcconsole.base import log
from hpcconsole.base.errors import BadInput
from hpcconsole.base.text import clean
from hpcconsole.tui.session import Session


class _Terminal(io.FileIO):
    """Drops what is written once it is closed. Else Textual's writer dies, and the rest waits."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            return len(data)


def _draw_on_a_terminal_that_may_close() -> None:
    buffer = io.BufferedWriter(_Terminal(sys.stderr.fileno(), "w", closefd=False))
    stream = io.TextIOWrapper(buffer, sys.stderr.encoding, "replace", line_buffering=True)
    sys.__stderr__ = stream  # type: ignore[misc]  # it is where Textual draws


def start(cluster: str, flags: dict[str, str], tests: list[Path], screen: str | None) -> int:
    # At the default of 5 ms, a busy thread makes each of a key's many steps wait that long.
    sys.setswitchinterval(0.0005)
    session = Session(cluster, flags, tests)
    if screen == "queue":
        session.poll_early()
    from hpcconsole.tui.app import Console

    _draw_on_a_terminal_that_may_close()
    console = Console(session, screen)
    for number in (signal.SIGHUP, signal.SIGTERM):  # a closed terminal is a quit like any other
        signal.signal(number, lambda *_: console.call_later(console.exit))
    try:
        with log.off_the_screen():
            gave_up = console.run()
    finally:
        lines = session.close()
    with contextlib.suppress(OSError):
        for line in lines:
            print(clean(line))
    if gave_up:
        raise BadInput(gave_up)
    return console.return_code or 0
