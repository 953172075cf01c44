"""The errors that reach the user as a message and an exit status."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path


class Problem(Exception):
    """Says what failed and what to do next."""

    exit_status = 1


class BadInput(Problem):
    """Bad usage, config or test file."""

    exit_status = 2
    path: Path | None = None
    """The test file that is at fault, if one is, so that the console can open it."""


class BadWorkdir(BadInput):
    """The work directory cannot be made or written to."""


class Unreachable(Problem):
    """The cluster or its scheduler did not answer. Trying again later may work."""

    exit_status = 3


class LoginNeeded(Unreachable):
    """Only a person can get us in. Retrying unaided could lock the account."""


class LoginLapsed(LoginNeeded):
    """A login that worked has ended, and a person who is there may be asked for a new one."""


@contextmanager
def in_file(path: Path) -> Iterator[None]:
    """Marks any BadInput that is raised inside as a fault of that file."""
    try:
        yield
    except BadInput as error:
        error.path = error.path or path
        raise


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    from difflib import get_close_matches

    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def describe(error: Exception) -> str:
    """An error as one message, without Python's errno prefix."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__
