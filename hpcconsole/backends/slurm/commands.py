"""Slurm's listing commands, as rows of cells."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from hpcconsole.backends.listing import Listing
from hpcconsole.backends.slurm import nodes, replies

_QUEUE_FIELDS = ("%i", "%u", "%T", "%P", "%D", "%M", "%l", "%N", "%r", "%e", "%j")
Rows = list[list[str]]


@cache
def mark() -> str:
    """The random separator of cells. Control characters, so that no filter of rows matches it."""
    return "".join(chr(0x0E + byte % 13) for byte in os.urandom(6))


@dataclass(frozen=True)
class Commands:
    outputs_of: Callable[[Sequence[Sequence[str]]], list[str]]
    """Raises Unreachable."""
    cluster: str
    """Empty for the login node's own."""

    @property
    def on(self) -> list[str]:
        """The words that aim a command at the cluster."""
        return [f"--clusters={self.cluster}"] if self.cluster else []

    def queue(self, *options: str) -> Listing:
        argv = self._formatted(["squeue", *options], _QUEUE_FIELDS)
        return replies.listing(self.output_of(argv), mark())

    def sinfo(self, fields: Sequence[str], *options: str) -> Rows:
        return _rows(self.output_of(self._formatted(["sinfo", *options], fields)))

    def partitions_and_nodes(self) -> tuple[Rows, Rows]:
        """Rows of PARTITION_FIELDS and of NODE_FIELDS, in one round trip."""
        by_partition = self._formatted(["sinfo"], nodes.PARTITION_FIELDS)
        by_node = self._formatted(["sinfo", "--Node"], nodes.NODE_FIELDS)
        of_partitions, of_nodes = self.outputs_of([by_partition, by_node])
        return _rows(of_partitions), _rows(of_nodes)

    def job_fields(self, fields: Sequence[str], *options: str) -> Rows:
        """The user's jobs, by the fields that have no % letter. The first has to be one word."""
        layout = ",".join(f"{field}:{mark()}" for field in fields)
        argv = ["squeue", *options, "--noheader", "--all", *self.on, f"--Format={layout}"]
        rows = [row.split(mark()) for row in self.output_of(argv).split(f"{mark()}\n")]
        rows[0][0] = rows[0][0].rpartition("\n")[2]  # after a banner, or the cluster's name
        return [row for row in rows if len(row) == len(fields)]

    def records(self, kind: str, fields: Sequence[str], *conditions: str) -> Rows:
        """From the accounting database, which serves all clusters."""
        argv = ["sacctmgr", "-nP", "show", kind, *conditions, f"format={','.join(fields)}"]
        rows = (line.split("|") for line in self.output_of(argv).splitlines())
        return [row for row in rows if len(row) == len(fields)]

    def _formatted(self, argv: list[str], fields: Sequence[str]) -> list[str]:
        layout = "".join(mark() + field for field in fields)
        return [*argv, "--noheader", "--all", *self.on, f"--format={layout}"]

    def output_of(self, argv: Sequence[str]) -> str:
        return self.outputs_of([argv])[0]


def _rows(text: str) -> Rows:
    return [row.split(mark()) for row in replies.listing(text, mark()).rows]
