"""The records that jobs leave in the inbox. `job/runner/records.sh` writes them."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from hpcconsole.base import hostlist
from hpcconsole.base.text import decode, one_line
from hpcconsole.readers.facts import Rise
from hpcconsole.store import events

KINDS = ("start", "facts", "exit", "left", "allocation")
"""In the order in which they are taken."""
_FACTS = ("kernel", "gpu_driver", "modules", "mpi", "cpu")
Fields = dict[str, str]


class Record(Struct):
    kind: str
    fields: Fields


def parse(lines: bytes) -> dict[str, Record]:
    """Whole records by file name. A torn one is left for a later look."""
    records = {}
    for line in decode(lines).split("\n"):
        name, _, rest = line.partition(":")
        kind, *cells = rest.split("\t")
        whole = cells and cells.pop() == "end" and "\0" not in line
        if whole and kind in KINDS and name.endswith(f".{kind}"):
            fields = {}
            for cell in cells:
                key, _, value = cell.partition("=")
                fields[key] = value
            records[name] = Record(kind, fields)
    return records


# These raise LookupError or ValueError for a damaged record.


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
