"""Gathers what is wrong with a user's files, so that one message can name it all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hpcconsole.base.errors import BadInput

MOST_SHOWN = 100


class Faults:
    def __init__(self) -> None:
        self._lines: dict[str, None] = {}
        self._first_file: Path | None = None

    def add(self, message: str, path: Path | None = None) -> None:
        """A line of it that was added before is not repeated."""
        if not self._lines:
            self._first_file = path
        self._lines |= dict.fromkeys(message.split("\n"))

    @contextmanager
    def noting(self, path: Path | None = None) -> Iterator[None]:
        """Takes note of a BadInput that is raised inside, and goes on after the block."""
        try:
            yield
        except BadInput as error:
            self.add(str(error), error.path or path)

    def refuse(self) -> None:
        """Raises BadInput with a line for each fault, if there is any."""
        if not self._lines:
            return
        lines = list(self._lines)[:MOST_SHOWN]
        if more := len(self._lines) - len(lines):
            lines.append(f"And {more:,} more.")
        error = BadInput("\n".join(lines))
        error.path = self._first_file
        raise error
