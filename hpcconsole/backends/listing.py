"""The queue as people see it. Rows stay unparsed text until they are drawn."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self


class QueueJob(NamedTuple):
    id: str
    """An array's tasks share what comes before the first `_` or `[`; a job's parts, before `+`."""
    user: str = ""
    state: str = ""
    """The scheduler's word, in lower case when shown."""
    partition: str = ""
    node_count: str = ""
    elapsed: str = ""
    limit: str = ""
    nodes: str = ""
    reason: str = ""
    ended: str = ""
    name: str = ""


class Listing:
    def __init__(self, rows: list[str], separator: str) -> None:
        self.rows = rows
        self.separator = separator

    @classmethod
    def of(cls, jobs: Iterable[Sequence[str]]) -> Self:
        return cls(["\0".join(job) for job in jobs], "\0")

    def job(self, row: str) -> QueueJob:
        return QueueJob(*row.split(self.separator)[: len(QueueJob._fields)])

    def jobs(self) -> list[QueueJob]:
        return [self.job(row) for row in self.rows]
