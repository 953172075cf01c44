"""Slurm's listing commands, as rows of cells."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from hpcconsole.backends.listing import Listing
from hpcconsole.backends.slurm import replies

_QUEUE_FIELDS = ("%i", "%u", "%T", "%P", "%D", "%M", "%l", "%N", "%r", "%e", "%j")


@cache
def mark() -> str:
    """The random separator of cells. Control characters, so that no filter of rows matches it."""
    return "".join(chr(0x0E + byte % 13) for byte in os.urandom(6))


@dataclass(frozen=True)
class Commands:
    output_of: Callable[[Sequence[str]], str]
    """Raises Unreachable."""
    cluster: str
    """Empty for the login node's own."""

    @property
    def on(self) -> list[str]:
        """The words that aim a command at the cluster."""
        return [f"--clusters={self.cluster}"] if self.cluster else []

    def queue(self, *options: str) -> Listing:
        return self._listing(["squeue", *options], _QUEUE_FIELDS)

    def sinfo(self, fields: Sequence[str], *options: str) -> list[list[str]]:
        return [row.split(mark()) for row in self._listing(["sinfo", *options], fields).rows]

    def _listing(self, argv: list[str], fields: Sequence[str]) -> Listing:
        layout = "".join(mark() + field for field in fields)
        text = self.output_of([*argv, "--noheader", "--all", *self.on, f"--format={layout}"])
        return replies.listing(text, mark())

    def job_fields(self, fields: Sequence[str], *options: str) -> list[list[str]]:
        """The user's jobs, by the fields that have no % letter. The first has to be one word."""
        layout = ",".join(f"{field}:{mark()}" for field in fields)
        argv = ["squeue", *options, "--noheader", "--all", *self.on, f"--Format={layout}"]
        rows = [row.split(mark()) for row in self.output_of(argv).split(f"{mark()}\n")]
        rows[0][0] = rows[0][0].rpartition("\n")[2]  # after a banner, or the cluster's name
        return [row for row in rows if len(row) == len(fields)]

    def records(self, kind: str, fields: Sequence[str], *conditions: str) -> list[list[str]]:
        """From the accounting database, which serves all clusters."""
        argv = ["sacctmgr", "-nP", "show", kind, *conditions, f"format={','.join(fields)}"]
        rows = (line.split("|") for line in self.output_of(argv).splitlines())
        return [row for row in rows if len(row) == len(fields)]
