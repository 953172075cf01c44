"""`run.json`: the format's version, and how the run was asked for."""

import json
from pathlib import Path

import msgspec

from hpcconsole.base import paths
from hpcconsole.base.errors import Problem
from hpcconsole.config import Settings
from hpcconsole.store import codec
from hpcconsole.store.model import Options

FORMAT = 2
"""Raise it when an earlier release would misread what this one writes."""


class Header(msgspec.Struct, frozen=True):
    format: int
    created: codec.Moment
    settings: Settings
    options: Options


def read(folder: Path) -> Header:
    """Raises OSError or ValueError if the file is missing or damaged."""
    document = codec.parse((folder / "run.json").read_bytes())
    # Before the other fields, which a later format may have changed.
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise Problem(f"Run {folder.name} was stored by a newer hpcconsole. Upgrade.")
    return msgspec.convert(document, Header)


def write(folder: Path, header: Header) -> None:
    text = json.dumps(msgspec.to_builtins(header), indent=1)
    paths.write_whole(folder / "run.json", f"{text}\n".encode())


def raise_format(folder: Path) -> None:
    """Marks an older run as this format, before events of this format are added to it."""
    header = read(folder)
    if header.format < FORMAT:
        write(folder, msgspec.structs.replace(header, format=FORMAT))
