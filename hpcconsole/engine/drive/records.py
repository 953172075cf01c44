"""The records that jobs leave in the inbox. `job/runner/records.sh` writes them."""

from typing import NamedTuple

from hpcconsole.base import hostlist
from hpcconsole.base.text import decode, one_line
from hpcconsole.readers.facts import Rise
from hpcconsole.store import events

KINDS = ("start", "facts", "exit", "left", "allocation")
"""In the order in which they are taken."""
_FACTS = ("kernel", "gpu_driver", "modules", "mpi", "cpu")
Fields = dict[str, str]


class Record(NamedTuple):
    kind: str
    fields: Fields


def parse(lines: bytes) -> dict[str, Record]:
    """Whole records by file name. A torn one is left for a later look."""
    records = {}
    for line in decode(lines).split("\n"):
        name, _, rest = line.partition(":")
        kind, *cells = rest.split("\t")
        whole = cells[-1:] == ["end"] and "\0" not in line
        if whole and kind in KINDS and name.endswith(f".{kind}"):
            pairs = (cell.partition("=") for cell in cells[:-1])
            records[name] = Record(kind, {key: value for key, _, value in pairs})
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
    return events.Exited(
        key=fields["key"],
        at=float(fields["at"]),
        code=int(fields["code"]),
        ok=bool(fields["ok"]),
        stopped=one_line(fields.get("stopped", "")),
        said=one_line(fields.get("said", "")),
        why=one_line(fields.get("why", "")),
        stdout=int(fields["stdout"]),
        stderr=int(fields["stderr"]),
        cleanup=one_line(fields.get("cleanup", "")),
        artifacts=tuple(fields.get("artifacts", "").split("/")[:-1]),
        suspended=bool(int(fields.get("suspended") or 0)),
        disk_full=bool(int(fields.get("disk_full") or 0)),
        files=tuple(map(int, fields.get("files", "").split())),
        rises=tuple(map(_rise, fields.get("rises", "").split())),
        building=int(fields.get("building") or 0) / 100,
        unbuilt=bool(fields.get("unbuilt")),
        failed_build=one_line(fields.get("failed_build", "")),
    )


def _rise(word: str) -> Rise:
    label, before, after = word.split(",")
    return Rise(one_line(label), int(before), int(after))


def facts(fields: Fields) -> dict[str, str]:
    return {name: one_line(fields[name]) for name in _FACTS if fields.get(name)}
