"""The records that jobs leave in the inbox. `job/runner/records.sh` writes them."""

from collections import Counter
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

from msgspec import Struct

from hpcconsole.base import hostlist
from hpcconsole.base.text import decode, one_line
from hpcconsole.readers.facts import Rise
from hpcconsole.store import events

_KINDS = ("start", "facts", "exit", "left", "allocation")
"""In the order in which they are taken."""
_END = "\tend"
_SHARED = ".records"
_FACTS = ("kernel", "gpu_driver", "modules", "mpi", "cpu")
Fields = dict[str, str]


class Record(Struct, frozen=True, gc=False):
    file: str
    kind: str
    cells: str

    def fields(self) -> Fields:
        fields = {}
        for cell in self.cells.split("\t"):
            key, _, value = cell.partition("=")
            fields[key] = value
        return fields


class Found(NamedTuple):
    records: list[Record]
    """Those that are whole, in the order in which they are taken."""
    finished_files: list[str]
    """Those that hold nothing else, and never will."""


def parse(lines: bytes) -> Found:
    """From `grep -H` of the inbox. A file holds one record, unless its name ends in `_SHARED`."""
    by_kind: dict[str, list[Record]] = {kind: [] for kind in _KINDS}
    finished = []
    counts: Counter[str] = Counter()
    for line in decode(lines).split("\n"):
        if not line.endswith(_END) or "\0" in line:
            continue
        file, _, text = line.removesuffix(_END).partition(":")
        kind, _, cells = text.partition("\t")
        if file.endswith(_SHARED):
            if kind in by_kind:
                by_kind[kind].append(Record(file, kind, cells))
                counts[file] += 1
            elif text == f"closed\tcount={counts[file]}":
                finished.append(file)
        elif kind in by_kind and file.endswith(f".{kind}"):
            by_kind[kind].append(Record(file, kind, cells))
            finished.append(file)
    return Found(list(chain.from_iterable(by_kind.values())), finished)


def started(fields: Fields) -> events.Started:
    return events.Started(
        key=fields["key"],
        token=fields["token"],
        task=int(fields["task"]),
        at=float(fields["at"]),
        job=one_line(fields["job"]),
        nodes=hostlist.expand(fields["nodes"]),
        cpus=one_line(fields["cpus"]),
    )


def exited(fields: Fields) -> events.Exited:
    unusual = {
        name: _UNUSUAL[name](text) for name, text in fields.items() if text and name in _UNUSUAL
    }
    return events.Exited(
        key=fields["key"],
        at=float(fields["at"]),
        code=int(fields["code"]),
        ok=bool(fields["ok"]),
        stdout=int(fields["stdout"]),
        stderr=int(fields["stderr"]),
        **unusual,
    )


def _rise(word: str) -> Rise:
    label, before, after = word.split(",")
    return Rise(one_line(label), int(before), int(after))


_UNUSUAL: dict[str, Callable[[str], Any]] = {
    "stopped": one_line,
    "said": one_line,
    "why": one_line,
    "cleanup": one_line,
    "artifacts": lambda text: tuple(text.split("/")[:-1]),
    "suspended": lambda text: bool(int(text)),
    "disk_full": lambda text: bool(int(text)),
    "files": lambda text: tuple(map(int, text.split())),
    "rises": lambda text: tuple(map(_rise, text.split())),
    "building": lambda text: int(text) / 100,
    "unbuilt": bool,
    "failed_build": one_line,
}
"""How to read those fields of an exit record that are mostly empty or left out."""


def facts(fields: Fields) -> dict[str, str]:
    return {name: one_line(fields[name]) for name in _FACTS if fields.get(name)}
