"""The errors that reach the user as a message and an exit status."""

from collections.abc import Iterable


class Problem(Exception):
    """Says what failed and what to do next."""

    exit_status = 1


class BadInput(Problem):
    """Bad usage, config or test file."""

    exit_status = 2


class BadWorkdir(BadInput):
    """The work directory cannot be made or written to."""


class Unreachable(Problem):
    """The cluster or its scheduler did not answer. Trying again later may work."""

    exit_status = 3


class LoginNeeded(Unreachable):
    """Only a person can get us in. Retrying unaided could lock the account."""


class LoginLapsed(LoginNeeded):
    """A login that worked has ended, and a person who is there may be asked for a new one."""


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
