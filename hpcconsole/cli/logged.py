"""Logs a command's start, and the error that ends it."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hpcconsole import __version__
from hpcconsole.base import log
from hpcconsole.base.errors import Problem

_log = logging.getLogger(__name__)


@contextmanager
def logged(command: str, *, debug: bool) -> Iterator[None]:
    """The arguments are left out: nothing knows yet which of them are secrets."""
    log.start(debug=debug)
    system, python = os.uname(), sys.version.split()[0]
    _log.info(
        "hpcconsole %s, %s, on Python %s and %s %s",
        __version__,
        command,
        python,
        system.sysname,
        system.release,
    )
    try:
        yield
    except (Problem, OSError):
        raise  # the user is told in words
    except Exception as error:
        _log.exception("unexpected error")
        if path := log.last_path():
            error.add_note(f"This is a bug in hpcconsole. Please send {path} with your report.")
        raise
